import { asDelay } from "../../core/async.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { BlockedError, checkUrl, hostMatcher, nextHop, type Hop } from "./rules.ts";

/** The part of a `Response` that is needed. Undici's class differs from Node's own. */
interface TransportResponse {
  readonly status: number;
  readonly statusText: string;
  readonly headers: Iterable<[string, string]> & { get(name: string): string | null };
  readonly body: (AsyncIterable<Uint8Array> & { cancel(): Promise<void> }) | null;
}

/** Sends one request, and follows no redirect. */
export interface Transport {
  send(hop: Hop, options: { signal: AbortSignal; isAllowedHost: boolean }): Promise<TransportResponse>;
  close(): Promise<unknown>;
}

/** A function that answers requests in place of the network, for tests. */
export type FetchStub = (request: Request) => Response | Promise<Response>;

export interface FetchOptions extends Partial<Omit<Hop, "url">> {
  /** The size limit of the body, after decompression. */
  readonly maxBytes: number;
  /** The time limit in milliseconds, with all redirects. The default is `DEFAULT_TIMEOUT_MS`. */
  readonly timeout?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  /** Permits plain http to public hosts. */
  readonly allowHttp?: boolean | undefined;
  /** Sees each hop before it is sent, and may throw. */
  readonly inspect?: (hop: Hop) => void;
  /** Says whether a redirect is followed. If it is not, it is the reply. By default all are. */
  readonly follows?: (hop: Hop, status: number) => boolean;
  readonly onRedirect?: (from: URL, to: URL) => void;
  /** Says whether a reply's body is left unread, in `stream`. Then `maxBytes` and `timeout` do not apply to it. */
  readonly streams?: (head: ReplyHead) => boolean;
}

export interface ReplyHead {
  readonly status: number;
  readonly statusText: string;
  /** The headers, by lower-case name. */
  readonly headers: Readonly<Record<string, string>>;
}

export interface Reply extends ReplyHead {
  /** The body. It is empty if that is in `stream`. */
  readonly bytes: Buffer;
  /** The body, if `streams` has asked for that. It has to be read or ended. */
  readonly stream?: AsyncIterable<Uint8Array>;
}

const MAX_REDIRECTS = 5;
export const DEFAULT_TIMEOUT_MS = 30_000;

/** The HTTP client for scripts and downloads, which applies the rules in rules.ts to every request. */
export class Network {
  readonly #isAllowed: (url: URL) => boolean;
  #transport: Promise<Transport> | undefined;

  constructor(allowHosts: readonly string[], stub?: FetchStub) {
    this.#isAllowed = hostMatcher(allowHosts);
    this.#transport = stub && Promise.resolve(stubbed(stub));
  }

  /** Follows redirects, and applies every rule to each hop. Throws `BlockedError` if a rule forbids one. */
  async fetch(url: string, options: FetchOptions): Promise<Reply> {
    if (!URL.canParse(url)) throw new BlockedError(`"${url}" is not a URL.`);
    const { method = "GET", headers = {}, body, signal, timeout = DEFAULT_TIMEOUT_MS } = options;
    const first = { url: new URL(url), method, headers, body };

    const expiry = new AbortController();
    const timer = setTimeout(() => expiry.abort(new Error(`it timed out after ${timeout / 1000} s`)), asDelay(timeout));
    try {
      signal?.throwIfAborted();
      return await this.#follow(first, options, signal ? AbortSignal.any([signal, expiry.signal]) : expiry.signal);
    } catch (error) {
      throw explain(error, first.url);
    } finally {
      clearTimeout(timer);
    }
  }

  async close(): Promise<void> {
    await (await this.#transport)?.close();
  }

  async #follow(hop: Hop, options: FetchOptions, signal: AbortSignal): Promise<Reply> {
    for (let redirects = 0; ; redirects++) {
      const isAllowedHost = this.#isAllowed(hop.url);
      checkUrl(hop.url, { isAllowedHost, allowHttp: options.allowHttp });
      options.inspect?.(hop);
      this.#transport ??= import("./transport.ts").then(({ openTransport }) => openTransport());
      const { status, statusText, headers, body } = await (await this.#transport).send(hop, { signal, isAllowedHost });
      let isStreamed = false;
      try {
        const isFollowed = options.follows?.(hop, status) ?? true;
        const next = isFollowed ? nextHop(hop, status, headers.get("location")) : undefined;
        if (!next) {
          // Set-Cookie is listed once for each value, but `get` joins them.
          const joined = Array.from(headers, ([name]) => [name, headers.get(name)!] as const);
          const head = { status, statusText, headers: Object.fromEntries(joined) };
          isStreamed = body !== null && options.streams?.(head) === true;
          if (isStreamed) return { ...head, bytes: Buffer.alloc(0), stream: explained(body!, hop.url) };
          return { ...head, bytes: await readUpTo(body, options.maxBytes) };
        }
        if (redirects === MAX_REDIRECTS) throw new BlockedError(`Too many redirects: ${MAX_REDIRECTS} are followed.`);
        options.onRedirect?.(hop.url, next.url);
        hop = next;
      } finally {
        if (!isStreamed) body?.cancel().catch(() => {});
      }
    }
  }
}

async function readUpTo(body: TransportResponse["body"], maxBytes: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > maxBytes)
      throw new BlockedError(`The response is too large: it exceeds the limit of ${maxBytes} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Gives a body whose failure says why. It is no generator, since ending one that has not begun would leave the body open. */
function explained(body: AsyncIterable<Uint8Array>, url: URL): AsyncIterable<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]();
  const next = (): Promise<IteratorResult<Uint8Array>> =>
    chunks.next().catch((error: unknown) => Promise.reject(new ToolError(explain(error, url).message)));
  return { [Symbol.asyncIterator]: () => ({ next, return: () => chunks.return!() }) };
}

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
function explain(error: unknown, url: URL): Error {
  const cause = getOwn(error, "cause") ?? error;
  if (cause instanceof BlockedError) return cause;
  const first = cause instanceof AggregateError ? (cause.errors[0] as unknown) : cause;
  return new Error(`The request to ${url.origin} failed: ${messageOf(first)}`, { cause });
}

function stubbed(stub: FetchStub): Transport {
  return {
    async send({ url, ...init }, { signal }) {
      const response: unknown = await stub(new Request(url, { ...init, signal }));
      if (response instanceof Response) return response;
      throw new TypeError(`the fetch stub gave no Response for ${url.pathname}`);
    },
    close: async () => {},
  };
}
