import { once } from "node:events";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { AddressInfo, Server, Socket } from "node:net";
import type { Duplex } from "node:stream";
import { asDelay } from "../core/async.ts";
import type { Share } from "../core/capacity.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import { defaultLimits } from "../core/limits.ts";
import { codes } from "../core/protocol.ts";
import { TRACKED_BYTES, type BufferBudget, type Transfer } from "../mcp/buffer-budget.ts";
import { isLoopback, type Endpoint } from "../mcp/http/endpoint.ts";
import { RequestBody, type HeaderMap, type HttpRequest, type HttpResponse } from "../mcp/http/message.ts";
import { invalidRequest, RpcError } from "../mcp/jsonrpc.ts";

/** Adapts the endpoint to `node:http`. Without a `path`, the host app has done the routing, and any path is accepted. */
export function nodeHandler(endpoint: Endpoint, path?: string): RequestListener {
  const { bufferBudget } = endpoint;
  return (request, response) => {
    // A TCP load balancer cannot move an open connection, but it sends the client's next one to another replica.
    if (endpoint.isClosing && path !== undefined) response.setHeader("connection", "close");
    void endpoint.handle(new NodeRequest(request, bufferBudget), new NodeResponse(response, bufferBudget), path);
  };
}

let turnEnd: Promise<void> | undefined;

/**
 * Resolves once the event loop has read all the sockets that are ready. The requests that wait for it then go through
 * each stage together, while its code is in the processor's cache. Under load that saves up to a third of a call's time.
 */
function endOfTurn(): Promise<void> {
  turnEnd ??= new Promise((resolve) =>
    setImmediate(() => {
      turnEnd = undefined;
      resolve();
    }),
  );
  return turnEnd;
}

/** For each connection, its latest request that may take longer than the others, such as an upload. */
const slowRequests = new WeakMap<object, IncomingMessage>();

/** A request of Node's `http`, or of a framework on top of it. */
export class NodeRequest implements HttpRequest {
  readonly method: string;
  readonly url: string;
  readonly #request: IncomingMessage & { body?: unknown };
  readonly #bufferBudget: BufferBudget | undefined;

  constructor(request: IncomingMessage, bufferBudget?: BufferBudget) {
    this.method = request.method ?? "GET";
    // Express takes the mount path off `url`.
    this.url = (request as { originalUrl?: string }).originalUrl ?? request.url ?? "/";
    this.#request = request;
    this.#bufferBudget = bufferBudget;
  }

  get protocol(): string {
    return "encrypted" in this.#request.socket ? "https:" : "http:";
  }

  get loopbackOnly(): boolean {
    const address = (this.#request.socket as Socket & { server?: Server }).server?.address();
    // A server that has stopped listening has no address, but its connections may go on.
    if (address === null) return isLoopback(this.#request.socket.localAddress ?? "");
    return typeof address === "object" && isLoopback(address.address);
  }

  get address(): string | undefined {
    // Express gives the client behind a proxy that it has been told to trust.
    const { ip } = this.#request as { ip?: unknown };
    return typeof ip === "string" ? ip : this.#request.socket.remoteAddress;
  }

  withoutBody(): Request {
    const names = Object.keys(this.#request.headers).filter((name) => !name.startsWith(":"));
    const headers = names.map((name): [string, string] => [name, this.header(name) ?? ""]);
    const url = `${this.protocol}//${this.header("host")}${this.url}`;
    if (!URL.canParse(url) || new URL(url).username) throw invalidRequest("The Host header is not a host name.");
    return new Request(url, { method: this.method, headers });
  }

  header(name: string): string | undefined {
    const value = this.#request.headers[name];
    return Array.isArray(value) ? value.join(", ") : value;
  }

  body(limit: number, share?: Share): ReturnType<HttpRequest["body"]> {
    const request = this.#request;
    if (request.readableEnded) return Promise.resolve(parsedByHost(request.body, limit));
    const upload = new RequestBody(limit, this.#bufferBudget, share);
    // The rest of a refused body is still read, so that the client sees the refusal.
    request.on("data", (chunk: Buffer) => upload.add(chunk));
    request.on("end", () => void endOfTurn().then(() => upload.end()));
    request.on("error", () => upload.abort());
    return upload.body;
  }

  async *chunks(): AsyncGenerator<Uint8Array> {
    const request = this.#request;
    try {
      yield* request.iterator({ destroyOnReturn: false });
    } finally {
      // A browser shows no response until it has sent its whole body, so the rest is read and dropped.
      request.resume();
    }
  }

  allowSlowTransfer(idleMs: number): void {
    slowRequests.set(this.#request.socket, this.#request);
    this.#request.setTimeout(idleMs);
  }
}

/** Returns what a body parser such as `express.json()`, `text()` or `raw()` has left in `request.body`. */
function parsedByHost(body: unknown, limit: number): Buffer | { parsed: unknown } | undefined {
  if (body === undefined) {
    const message = "Something read the request's body before the MCP handler, and did not leave it in request.body.";
    throw new RpcError(codes.internal, message, { status: 500 });
  }
  if (typeof body !== "string" && !Buffer.isBuffer(body)) return { parsed: body };
  return Buffer.byteLength(body) > limit ? undefined : Buffer.from(body);
}

/** Converts a long text to bytes. Node keeps several copies of unsent text, and counts it in characters. */
function toChunk(text: string): string | Buffer {
  return text.length > TRACKED_BYTES ? Buffer.from(text) : text;
}

class NodeResponse implements HttpResponse, Transfer {
  readonly kind = "response";
  share: Share;
  readonly #response: ServerResponse;
  readonly #bufferBudget: BufferBudget;
  #isWatched = false;
  /** It is cleared once everything is written, so that an unread response does not keep the call and its result in memory. */
  #onDisconnect: (() => void) | undefined;

  constructor(response: ServerResponse, bufferBudget: BufferBudget) {
    this.#response = response;
    this.#bufferBudget = bufferBudget;
  }

  get backlog(): number {
    return this.#response.writableLength;
  }

  setHeader(name: string, value: string): void {
    this.#response.setHeader(name, value);
  }

  send(status: number, json?: string): void {
    if (this.#response.headersSent) return this.end();
    if (json === undefined) {
      this.#response.writeHead(status, status === 204 ? {} : { "content-length": 0 });
      return this.end();
    }
    const body = toChunk(json);
    this.#response.writeHead(status, { "content-type": "application/json", "content-length": Buffer.byteLength(body) });
    this.end(body);
    this.#noteBacklog();
  }

  open(headers: HeaderMap): void {
    if (!this.#response.headersSent) this.#response.writeHead(200, headers).flushHeaders();
  }

  write(text: string): void {
    if (!this.#response.writableEnded) this.#response.write(toChunk(text));
    this.#noteBacklog();
  }

  end(body?: string | Buffer): void {
    this.#onDisconnect = undefined;
    this.#response.end(body);
  }

  async respondWith({ status, headers, body }: Response): Promise<void> {
    const response = this.#response;
    for (const [name, value] of headers)
      response.setHeader(name, name === "set-cookie" ? headers.getSetCookie() : value);
    response.statusCode = status;
    if (!body || response.req.method === "HEAD") {
      response.end();
      return body?.cancel();
    }
    const { pipeline } = await import("node:stream/promises");
    // If the client leaves or the body fails, both are destroyed, and there is nobody left to tell.
    await pipeline(body, response).catch(() => {});
  }

  onDisconnect(listener: () => void): void {
    const response = this.#response;
    const { socket } = response.req;
    if (response.destroyed || socket.destroyed) return listener();
    if (response.writableEnded) return;
    this.#onDisconnect = listener;
    const leave = (): void => this.#onDisconnect?.();
    response.on("close", leave);
    if (response.socket) return;
    // The response to a pipelined request gets no events from its socket until the earlier responses have been sent.
    socket.setMaxListeners(0).once("close", leave);
    response.once("socket", () => socket.off("close", leave));
  }

  drop(): void {
    this.#response.destroy();
  }

  #noteBacklog(): void {
    const response = this.#response;
    const bytes = this.backlog;
    if (bytes <= TRACKED_BYTES || response.destroyed) return;
    this.#bufferBudget.hold(this, bytes);
    if (this.#isWatched) return;
    this.#isWatched = true;
    const release = (): void => this.#bufferBudget.release(this);
    response.on("drain", release).on("close", release);
  }
}

/** This is longer than the idle time of common load balancers, so that they never reuse a connection as it closes. */
const KEEP_ALIVE_MS = 65_000;
/** How long a client gets to read its last response when the server closes. */
const LINGER_MS = 1000;

const reasons: Readonly<Record<string, string>> = {
  EADDRINUSE: "the port is in use. Stop what uses it, or choose another port.",
  EACCES: "permission denied. Choose a port above 1023.",
  EADDRNOTAVAIL: "this machine has no such address.",
  ENOTFOUND: "there is no such host.",
};

const CLIENT_ERROR_STATUS: Readonly<Record<string, string>> = {
  ERR_HTTP_REQUEST_TIMEOUT: "408 Request Timeout",
  HPE_HEADER_OVERFLOW: "431 Request Header Fields Too Large",
};

/** The response to each connection's latest request. */
const latestResponses = new WeakMap<object, ServerResponse>();

/** Does what Node does about a bad or late request, but spares a slow upload. Node has one time-out for all requests. */
function refuseConnection({ code = "" }: NodeJS.ErrnoException, socket: Duplex): void {
  if (code === "ERR_HTTP_REQUEST_TIMEOUT" && slowRequests.get(socket)?.complete === false) return;
  // The refusal must not land in the middle of a response. One that has no socket yet waits behind another.
  const latest = latestResponses.get(socket);
  const isBetweenResponses = !latest || latest.writableFinished || (latest.socket && !latest.headersSent);
  if (socket.writable && isBetweenResponses)
    socket.write(`HTTP/1.1 ${CLIENT_ERROR_STATUS[code] ?? "400 Bad Request"}\r\nConnection: close\r\n\r\n`);
  socket.destroy();
}

/**
 * Starts an HTTP server. `origin` is where it can be reached, with the port that it really got. A connection that takes
 * longer than `requestTimeoutMs` to send a request is closed.
 */
export async function listen(
  handler: RequestListener,
  host: string,
  port: number,
  requestTimeoutMs: number = defaultLimits.transferTimeout,
): Promise<{ origin: string; close(): Promise<void> }> {
  const timeout = asDelay(requestTimeoutMs);
  const timing = {
    requestTimeout: timeout,
    headersTimeout: timeout,
    connectionsCheckingInterval: Math.ceil(timeout / 4),
  };
  // The import is lazy, because a mounted server or one on stdio does not need it.
  const { createServer } = await import("node:http");
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS, ...timing }, handler);
  server.on("request", ({ socket }, response) => latestResponses.set(socket, response));
  server.on("clientError", refuseConnection);
  const name = host.includes(":") ? `[${host}]` : host;
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    const reason = reasons[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error);
    throw new SetupError(`Cannot listen on ${name}:${port}: ${reason}`, { cause: error });
  }
  return {
    origin: `http://${name}:${(server.address() as AddressInfo).port}`,
    async close() {
      const deadline = setTimeout(() => server.closeAllConnections(), LINGER_MS);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(deadline);
    },
  };
}
