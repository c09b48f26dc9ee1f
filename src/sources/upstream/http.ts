import {
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type FetchLike,
  type Transport,
} from "@modelcontextprotocol/client";
import { getGlobalDispatcher } from "undici";
import { withTimeout } from "../../core/async.ts";
import { getOwn } from "../../core/json.ts";
import { withBareNumerals } from "../../core/numerals.ts";
import { decodePercents } from "../../core/uri-template.ts";
import type { Login } from "./login.ts";
import { mendResponse } from "./rewrite.ts";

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
