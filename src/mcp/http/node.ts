import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { Server, Socket } from "node:net";
import { codes, invalidRequest, RpcError } from "../jsonrpc.ts";
import { overloaded } from "../ledger.ts";
import type { Endpoint } from "./endpoint.ts";
import { isLoopback } from "./guard.ts";
import type { Headers, HttpRequest, HttpResponse } from "./message.ts";
import type { Transfers } from "./transfers.ts";

/** A client that holds less than this is not tracked. Node announces "drain" only after more than this was waiting. */
const NOTABLE_BYTES = 64 * 1024;

/** With no `path`, the host app has done the routing, and any path is the endpoint. */
export function nodeHandler(endpoint: Endpoint, path?: string): RequestListener {
  const { transfers } = endpoint;
  return (request, response) =>
    void endpoint.handle(new NodeRequest(request, transfers), new NodeResponse(response, transfers), path);
}

/** A request of Node's `http`, or of a framework on top of it. */
export class NodeRequest implements HttpRequest {
  readonly method: string;
  readonly url: string;
  readonly #request: IncomingMessage & { body?: unknown };
  readonly #transfers: Transfers | undefined;

  constructor(request: IncomingMessage, transfers?: Transfers) {
    this.method = request.method ?? "GET";
    // Express takes the mount path off `url`.
    this.url = (request as { originalUrl?: string }).originalUrl ?? request.url ?? "/";
    this.#request = request;
    this.#transfers = transfers;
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
    const headers = Object.keys(this.#request.headers).flatMap((name) =>
      name.startsWith(":") ? [] : [[name, this.header(name) ?? ""] as [string, string]],
    );
    const url = `${"encrypted" in this.#request.socket ? "https" : "http"}://${this.header("host")}${this.url}`;
    if (!URL.canParse(url) || new URL(url).username) throw invalidRequest("The Host header is not a host name.");
    return new Request(url, { method: this.method, headers });
  }

  header(name: string): string | undefined {
    const value = this.#request.headers[name];
    return Array.isArray(value) ? value.join(", ") : value;
  }

  body(limit: number): ReturnType<HttpRequest["body"]> {
    const request = this.#request;
    if (request.readableEnded) return Promise.resolve(parsedByHost(request.body, limit));
    return new Promise((resolve, reject) => {
      // Undefined once the body is refused. The rest is then read and dropped, so that the client sees the refusal.
      let chunks: Buffer[] | undefined = [];
      let length = 0;
      const release = (): void => {
        if (length > NOTABLE_BYTES) this.#transfers?.delete(request);
        chunks = undefined;
      };
      const refuse = (error: Error): void => {
        release();
        reject(error);
      };
      request.on("data", (chunk: Buffer) => {
        if (!chunks) return;
        chunks.push(chunk);
        length += chunk.length;
        if (length > limit) {
          release();
          resolve(undefined);
        } else if (length > NOTABLE_BYTES) {
          this.#transfers?.set(request, { bytes: length, drop: () => refuse(overloaded()) });
        }
      });
      request.on("end", () => {
        if (chunks) resolve(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
        release();
      });
      request.on("error", () => refuse(invalidRequest("The request ended before its body did.")));
    });
  }
}

/** What a body parser such as `express.json()`, `text()` or `raw()` has left in `request.body`. */
function parsedByHost(body: unknown, limit: number): Buffer | { parsed: unknown } | undefined {
  if (body === undefined) {
    const message = "Something read the request's body before the MCP handler, and did not leave it in request.body.";
    throw new RpcError(codes.internal, message, { status: 500 });
  }
  if (typeof body !== "string" && !Buffer.isBuffer(body)) return { parsed: body };
  return Buffer.byteLength(body) > limit ? undefined : Buffer.from(body);
}

class NodeResponse implements HttpResponse {
  readonly #response: ServerResponse;
  readonly #transfers: Transfers;
  #isWatched = false;

  constructor(response: ServerResponse, transfers: Transfers) {
    this.#response = response;
    this.#transfers = transfers;
  }

  get backlog(): number {
    return this.#response.writableLength;
  }

  setHeader(name: string, value: string): void {
    this.#response.setHeader(name, value);
  }

  send(status: number, json?: string): void {
    if (this.#response.headersSent) return this.end();
    if (json === undefined)
      return void this.#response.writeHead(status, status === 204 ? {} : { "content-length": 0 }).end();
    this.#response.writeHead(status, { "content-type": "application/json", "content-length": Buffer.byteLength(json) });
    this.#response.end(json);
    this.#noteBacklog();
  }

  open(headers: Headers): void {
    if (!this.#response.headersSent) this.#response.writeHead(200, headers).flushHeaders();
  }

  write(text: string): void {
    if (!this.#response.writableEnded) this.#response.write(text);
    this.#noteBacklog();
  }

  end(): void {
    this.#response.end();
  }

  onLeave(listener: () => void): void {
    const response = this.#response;
    const { socket } = response.req;
    if (response.destroyed || socket.destroyed) return listener();
    response.on("close", () => response.writableFinished || listener());
    if (response.socket || response.writableEnded) return;
    // A pipelined request's response hears nothing of its connection until those before it have been sent.
    socket.setMaxListeners(0).once("close", listener);
    response.once("socket", () => socket.off("close", listener));
  }

  #noteBacklog(): void {
    const [response, bytes] = [this.#response, this.backlog];
    if (bytes <= NOTABLE_BYTES || response.destroyed) return;
    this.#transfers.set(response, { bytes, drop: () => void response.destroy() });
    if (this.#isWatched) return;
    this.#isWatched = true;
    const release = (): void => this.#transfers.delete(response);
    response.on("drain", release).on("close", release);
  }
}
