import {
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type FetchLike,
  type JSONRPCMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { createParser, type EventSourceParser } from "eventsource-parser";
import { getGlobalDispatcher } from "undici";
import { withTimeout } from "../../core/async.ts";
import { getOwn } from "../../core/json.ts";
import { withBareNumerals } from "../../core/numerals.ts";
import { decodePercents } from "../../core/uri-template.ts";
import type { Login } from "./login.ts";
import { idOfBroken, MAX_MESSAGE_BYTES, notJson, readMessages, unreadable } from "./rewrite.ts";

const END_SESSION_MS = 2000;

export interface HttpTarget {
  readonly url: string | URL;
  /** Returns the headers for the next request. */
  headers(): Promise<Record<string, string>>;
  readonly login: Login | undefined;
}

/** Creates a transport for Streamable HTTP, or for the HTTP+SSE transport of protocol version 2024-11-05. */
export function createHttpTransport(target: HttpTarget, kind: "streamable" | "sse"): Transport {
  const url = new URL(target.url);
  const basic = url.username || url.password ? [url.username, url.password].map(decodePercents).join(":") : undefined;
  // Fetch refuses a URL that has a login, and quotes it in the refusal.
  url.username = "";
  url.password = "";
  const send: FetchLike = async (address, init) => {
    const headers = new Headers(await target.headers());
    if (basic !== undefined && !headers.has("authorization"))
      headers.set("authorization", `Basic ${Buffer.from(basic).toString("base64")}`);
    for (const [name, value] of new Headers(init?.headers)) headers.set(name, value);
    const body = typeof init?.body === "string" ? withBareNumerals(init.body) : init?.body;
    const attempt = (token: string | undefined): Promise<Response> => {
      if (token !== undefined) headers.set("authorization", `Bearer ${token}`);
      return fetch(address, { ...init, headers, body, dispatcher: patientDispatcher() } as RequestInit);
    };
    const { login } = target;
    const token = login?.token;
    let response = await attempt(token);
    // A request that was refused for its token has not run, so it can be sent again.
    if (response.status === 401 && login && (await login.renew(token, response))) {
      await response.body?.cancel();
      response = await attempt(login.token);
    }
    // The older transport's own error has no status, and quotes the body, which may hold the refused credentials.
    if (kind === "sse" && init?.method === "POST" && response.status >= 400) {
      await response.body?.cancel();
      throw new SdkHttpError(SdkErrorCode.ClientHttpNotImplemented, "The POST failed.", { status: response.status });
    }
    return mendResponse(response, kind === "streamable" ? requestIdIn(body) : undefined);
  };
  if (kind === "streamable") return new SessionTransport(url, { fetch: send });
  const transport = new SSEClientTransport(url, { fetch: send });
  // The stream is the session. The transport would open another by itself, which no handshake has prepared.
  transport.onerror = (error) => {
    if (getOwn(error, "event") !== undefined) void transport.close();
  };
  return transport;
}

/** Returns the id of a request as `Peer` writes it, or undefined for a notification or a response. */
function requestIdIn(body: unknown): number | undefined {
  const id = typeof body === "string" ? /^\{"jsonrpc":"2.0","id":(\d+),"method"/.exec(body)?.[1] : undefined;
  return id === undefined ? undefined : Number(id);
}

/** Node's `fetch` gives up on a response that is silent for five minutes, and a call may take longer. */
function patientDispatcher(): unknown {
  const dispatcher = getGlobalDispatcher();
  const dispatch: typeof dispatcher.dispatch = (options, handler) =>
    dispatcher.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  return { dispatch };
}

/** Ends its session when it closes, so that the server can free what the session holds. */
class SessionTransport extends StreamableHTTPClientTransport {
  override async close(): Promise<void> {
    await withTimeout(END_SESSION_MS, this.terminateSession()).catch(() => {});
    await super.close();
  }
}

/** Mends the messages in an HTTP response. `requestId` is that of the request which it answers, if there is one. */
async function mendResponse(response: Response, requestId: number | undefined): Promise<Response> {
  const type = response.headers.get("content-type") ?? "";
  if (response.status !== 200 || !response.body) return response;
  const read = (text: string, id: number | undefined): JSONRPCMessage[] => {
    try {
      return readMessages(text, requestId);
    } catch {
      return id === undefined ? [] : [notJson(id, text)];
    }
  };
  if (/^text\/event-stream\b/i.test(type)) {
    const rewrite = (data: string): string[] => {
      const messages = read(data, idOfBroken(data));
      return messages.length > 0 ? messages.map((message) => JSON.stringify(message)) : [data];
    };
    const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(eventRewriter(rewrite));
    return new Response(events.pipeThrough(new TextEncoderStream()), response);
  }
  if (requestId === undefined) return response;
  // Nothing can follow this body, so a request that it does not answer must not go on waiting.
  const messages = [
    ...read(await response.text(), requestId),
    unreadable(requestId, "it is no response to the request"),
  ];
  const headers = new Headers(response.headers);
  headers.set("content-type", "application/json");
  return new Response(JSON.stringify(messages), { headers });
}

/** The data of one event may span several lines, so the stream is parsed and written again. A batch becomes several events. */
function eventRewriter(rewrite: (json: string) => string[]): TransformStream<string, string> {
  let parser: EventSourceParser;
  return new TransformStream({
    start(output) {
      parser = createParser({
        maxBufferSize: MAX_MESSAGE_BYTES,
        onRetry: (milliseconds) => output.enqueue(`retry: ${milliseconds}\n`),
        onEvent({ id, event, data }) {
          for (const text of rewrite(data)) {
            if (id !== undefined) output.enqueue(`id: ${id}\n`);
            if (event !== undefined) output.enqueue(`event: ${event}\n`);
            output.enqueue(`data: ${text.replaceAll("\n", "\ndata: ")}\n\n`);
          }
        },
        onError(error) {
          if (error.type === "max-buffer-size-exceeded") throw error;
        },
      });
    },
    transform: (text) => parser.feed(text),
  });
}
