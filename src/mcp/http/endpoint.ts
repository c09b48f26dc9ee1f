import { preview } from "../../core/json.ts";
import { targets } from "../../core/target.ts";
import { dispatchBatch } from "../batch.ts";
import { shuttingDown, type Dispatcher } from "../dispatcher.ts";
import type { Exchange, Peer } from "../exchange.ts";
import { invalidRequest, parseJson, requestIdOf, toMessage, tooLarge, type Id, type RpcRequest } from "../jsonrpc.ts";
import { claimedVersion, isModern, unsupportedVersion } from "../modern/envelope.ts";
import { revisions } from "../revisions.ts";
import { Guard, type GuardOptions } from "./guard.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";
import { checkMirroredHeaders } from "./mirrored.ts";
import { HttpOutlet } from "./outlet.ts";
import { Sessions } from "./sessions.ts";

const SESSION_HEADER = "mcp-session-id";

/** MCP over HTTP: both eras on one URL, and `GET /health`. */
export class Endpoint {
  readonly #dispatcher: Dispatcher;
  readonly #guard: Guard;
  readonly #sessions: Sessions;

  constructor(dispatcher: Dispatcher, options: GuardOptions) {
    this.#dispatcher = dispatcher;
    this.#guard = new Guard(options);
    this.#sessions = new Sessions(dispatcher.runtime);
  }

  /** With no `path`, the host app has done the routing, and any path is the endpoint. Never rejects. */
  async handle(request: HttpRequest, response: HttpResponse, path: string | undefined): Promise<void> {
    let id: Id | undefined;
    try {
      const pathname = request.url === path ? path : request.url.replace(/\?.*$/s, "").replace(/(?<=.)\/$/, "");
      const isProbe = request.method === "GET" || request.method === "HEAD";
      // Before the guard, since a load balancer's probe sends whatever Host it likes, and learns nothing here.
      if (isProbe && pathname !== path && pathname.endsWith("/health")) return this.#health(response);
      this.#guard.check(request, response);
      if (path !== undefined && pathname !== path) throw invalidRequest(`Not found. The MCP endpoint is ${path}.`, 404);
      if (request.method !== "POST") return this.#manageSession(request, response);
      const value = await this.#read(request);
      id = requestIdOf(value);
      this.#post(request, response, value);
    } catch (thrown) {
      const error = this.#dispatcher.toRpcError(thrown);
      response.send(error.details.status ?? 400, error.encode(id));
    }
  }

  close(): void {
    this.#sessions.close();
  }

  #health(response: HttpResponse): void {
    const { draining } = this.#dispatcher;
    response.send(draining ? 503 : 200, JSON.stringify({ status: draining ? "draining" : "ok" }));
  }

  async #read(request: HttpRequest): Promise<unknown> {
    const { limits } = this.#dispatcher.runtime;
    // A web page can send other types to any address without asking the browser's leave.
    if (!/^application\/json\s*(;|$)/i.test(request.header("content-type") ?? "")) {
      throw invalidRequest("The Content-Type must be application/json.", 415);
    }
    if (Number(request.header("content-length")) > limits.messageBytes) throw tooLarge(limits);
    const body = await request.body(limits.messageBytes);
    if (!body) throw tooLarge(limits);
    return "parsed" in body ? body.parsed : parseJson(body);
  }

  #post(http: HttpRequest, response: HttpResponse, value: unknown): void {
    const dispatcher = this.#dispatcher;
    const outlet = new HttpOutlet(http, response);
    const id = http.header(SESSION_HEADER);
    let exchanges: Exchange[];

    if (Array.isArray(value)) {
      const session = id === undefined ? undefined : this.#sessions.get(id);
      exchanges = dispatchBatch(value, outlet, { dispatcher, peer: peerOf(http, id), session });
    } else {
      const message = toMessage(value, dispatcher.runtime.limits);
      if (message.type !== "request") {
        if (id !== undefined) this.#sessions.get(id).receive(message);
        return response.send(202);
      }
      exchanges = [this.#dispatch(http, response, message, outlet)];
    }
    // Streams cannot be resumed, so nobody could ever receive the result.
    response.onLeave(() => exchanges.forEach((exchange) => exchange.abandon("the client disconnected")));
  }

  #dispatch(http: HttpRequest, response: HttpResponse, request: RpcRequest, outlet: HttpOutlet): Exchange {
    const dispatcher = this.#dispatcher;
    if (request.method === "initialize" && !isModern(request)) {
      const { id, session } = this.#sessions.create();
      response.setHeader(SESSION_HEADER, id);
      return dispatcher.dispatch(request, outlet, peerOf(http, id), session);
    }

    const version = http.header("mcp-protocol-version");
    if (isModern(request) || revisions.get(version)?.modern) {
      const peer = peerOf(http, undefined);
      if (claimedVersion(request) !== undefined) checkMirroredHeaders(http, request, dispatcher.runtime.tools(peer));
      return dispatcher.dispatch(request, outlet, peer);
    }

    if (version !== undefined && !revisions.has(version)) throw unsupportedVersion(version);
    const id = sessionIdOf(http);
    return dispatcher.dispatch(request, outlet, peerOf(http, id), this.#sessions.get(id));
  }

  #manageSession(request: HttpRequest, response: HttpResponse): void {
    const id = request.header(SESSION_HEADER);
    if (request.method === "OPTIONS") {
      response.send(204);
    } else if (request.method === "DELETE" && id !== undefined) {
      this.#sessions.end(id);
      response.send(204);
    } else if (request.method === "GET" && id !== undefined) {
      if (this.#dispatcher.draining) throw shuttingDown();
      this.#sessions.stream(id, new HttpOutlet(request, response), response);
    } else {
      response.setHeader("allow", "POST");
      throw invalidRequest("This is an MCP endpoint: send JSON-RPC with POST.", 405);
    }
  }
}

function peerOf({ url }: HttpRequest, id: string | undefined): Peer {
  const asked = url.includes("?") ? new URLSearchParams(url.slice(url.indexOf("?"))).get("target") : null;
  const target = targets.find((name) => name === asked);
  if (asked === null || target) return { remote: true, id, target };
  throw invalidRequest(`The URL's target ${preview(asked)} is not one of ${targets.join(", ")}.`);
}

function sessionIdOf(http: HttpRequest): string {
  const id = http.header(SESSION_HEADER);
  if (id !== undefined) return id;
  const message = 'The request has no session. Send "initialize" and then its Mcp-Session-Id, or use MCP 2026-07-28.';
  throw invalidRequest(message);
}
