import type { RequestHead } from "../../access/credentials.ts";
import { unref, type Timer } from "../../core/async.ts";
import type { Share } from "../../core/capacity.ts";
import { TRACKED_BYTES, type BufferBudget, type Transfer } from "../buffer-budget.ts";
import { BACKPRESSURE_BYTES, type ResponseWriter } from "../exchange.ts";
import { ByteBuffer, invalidRequest, overloaded } from "../jsonrpc.ts";

export const SESSION_HEADER = "mcp-session-id";

/** An HTTP request, whichever server it came through. */
export interface HttpRequest extends RequestHead {
  readonly method: string;
  /** "http:" or "https:", for the connection to this server. */
  readonly protocol: string;
  /** The path and query. */
  readonly url: string;
  /** Whether it reached a server that listens on a loopback address only. */
  readonly loopbackOnly: boolean;
  /** Reads the body's bytes, or its value if the host app has parsed it. Resolves with undefined if it is over `limit`. */
  body(limit: number, share?: Share): Promise<Uint8Array | { readonly parsed: unknown } | undefined>;
  /** Reads the body as it arrives, in place of `body`. If the reader stops early, the client still gets its response. */
  chunks(): AsyncGenerator<Uint8Array>;
  /** Lets the request and its response take any time, unless no bytes move for `idleMs`. A host may have its own rules. */
  allowSlowTransfer?(idleMs: number): void;
}

export type HeaderMap = Record<string, string>;

/** The response to an `HttpRequest`. Call either `send`, or `open`, any number of `write`s and `end`. */
export interface HttpResponse {
  /** The caller that an unread response counts against. It is set before anything is written. */
  share: Share;
  /** The bytes that were written, but that the client has not taken yet. */
  readonly backlog: number;
  /** Sets a header of whichever response follows. */
  setHeader(name: string, value: string): void;
  send(status: number, json?: string): void;
  open(headers: HeaderMap): void;
  write(text: string): void;
  end(): void;
  /** Sends a web-standard response in place of all that. Resolves once its body is written, or the host has taken it. */
  respondWith(response: Response): Promise<void>;
  /** Sets the one listener that is called if the client disconnects before the whole response has been written. */
  onDisconnect(listener: () => void): void;
}

/** A request's body as it arrives. It settles once, and ignores whatever comes after that. */
export class RequestBody implements Transfer {
  readonly kind = "request";
  readonly share: Share;
  /** Resolves with the bytes, or with undefined if they are over the limit. */
  readonly body: Promise<Uint8Array | undefined>;
  readonly #limit: number;
  readonly #bufferBudget: BufferBudget | undefined;
  #buffer: ByteBuffer | undefined = new ByteBuffer();
  #resolve!: (body: Uint8Array | undefined) => void;
  #reject!: (error: Error) => void;

  constructor(limit: number, bufferBudget: BufferBudget | undefined, share: Share) {
    this.share = share;
    this.#limit = limit;
    this.#bufferBudget = bufferBudget;
    this.body = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  get isOver(): boolean {
    return this.#buffer === undefined;
  }

  add(chunk: Uint8Array): void {
    const buffer = this.#buffer;
    if (!buffer) return;
    if (buffer.length + chunk.length > this.#limit) {
      this.#resolve(undefined);
      return this.#close();
    }
    buffer.add(chunk);
    if (buffer.length > TRACKED_BYTES) this.#bufferBudget?.hold(this, buffer.length);
  }

  end(): void {
    this.#resolve(this.#buffer?.bytes);
    this.#close();
  }

  abort(): void {
    if (!this.isOver) this.#reject(invalidRequest("The request ended before its body did."));
    this.#close();
  }

  drop(): void {
    this.#reject(overloaded());
    this.#close();
  }

  #close(): void {
    if (this.#buffer && this.#buffer.length > TRACKED_BYTES) this.#bufferBudget?.release(this);
    this.#buffer = undefined;
  }
}

/** Proxies cut a response that is silent for long, and Bun does so after 10 s. */
const KEEP_ALIVE_MS = 5000;

const streamHeaders = {
  "content-type": "text/event-stream",
  // `no-transform` keeps compression middleware, and the last header keeps nginx, from holding events back.
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

/** Sends a whole response. A 503 also tells the client when to try again. */
export function respond(response: HttpResponse, status: number, json: string | undefined): void {
  if (status === 503) response.setHeader("retry-after", "1");
  response.send(status, json);
}

/** Answers with plain JSON, and turns into an event stream only if the response is slow or something is sent ahead of it. */
export class HttpResponseWriter implements ResponseWriter {
  readonly #request: HttpRequest;
  readonly #response: HttpResponse;
  /** `padded` is a JSON response that has begun with white space, as a keep-alive for a client that reads no stream. */
  #state: "waiting" | "stream" | "padded" | "ended" = "waiting";
  #keepAlive: Timer | undefined;

  constructor(request: HttpRequest, response: HttpResponse) {
    this.#request = request;
    this.#response = response;
  }

  get streams(): boolean {
    return this.#state !== "padded" && /text\/(event-stream|\*)|\*\/\*/i.test(this.#request.header("accept") ?? "*/*");
  }

  get hasBackpressure(): boolean {
    return this.#response.backlog > BACKPRESSURE_BYTES;
  }

  /** Sends keep-alives until the response ends. One that ends before the first is due is not affected. */
  keepAlive(): void {
    if (this.#state !== "ended") this.#keepAlive ??= setInterval(() => this.#sendKeepAlive(), KEEP_ALIVE_MS);
  }

  open(): void {
    if (this.#state !== "waiting") return;
    this.#state = "stream";
    this.#response.open(streamHeaders);
    this.keepAlive();
    // A stream may stay open for good, and must not keep its host from exiting.
    unref(this.#keepAlive!);
  }

  write(message: string): void {
    this.open();
    this.#response.write(this.#state === "padded" ? message : `event: message\ndata: ${message}\n\n`);
  }

  end(response: string | undefined, status: number, challenge?: string): void {
    // A cancelled request has no response, and only a stream can be empty.
    const isCancelled = response === undefined && status === 200;
    if (this.#state === "waiting" && !isCancelled) {
      if (challenge !== undefined) this.#response.setHeader("www-authenticate", challenge);
      respond(this.#response, status, response);
    } else {
      if (response === undefined) this.open();
      else this.write(response);
      this.#response.end();
    }
    this.#state = "ended";
    clearInterval(this.#keepAlive);
  }

  #sendKeepAlive(): void {
    // A script that accepts anything has had JSON for its quick calls, and could not read a stream for a slow one.
    if (this.#state === "waiting" && !asksForStream(this.#request)) {
      this.#state = "padded";
      this.#response.open({ ...streamHeaders, "content-type": "application/json" });
    }
    this.open();
    if (!this.hasBackpressure) this.#response.write(this.#state === "padded" ? "\n" : ":\n\n");
  }
}

/** Whether a request names event streams among the types that it accepts. */
export function asksForStream(request: HttpRequest): boolean {
  return /text\/event-stream/i.test(request.header("accept") ?? "");
}
