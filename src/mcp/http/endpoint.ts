import { preview } from "../../core/json.ts";
import type { Limits } from "../../core/limits.ts";
import { targets } from "../../core/target.ts";
import { currentSpan, isObserved } from "../../core/telemetry.ts";
import { dispatchBatch } from "../batch.ts";
import type { Dispatcher } from "../dispatcher.ts";
import type { Exchange, Peer } from "../exchange.ts";
import { toRpcError } from "../failure.ts";
import { invalidRequest, parseJson, requestIdOf, toMessage, tooLarge, type Id } from "../jsonrpc.ts";
import { shuttingDown } from "../ledger.ts";
import { claimedVersion, isModern, unsupportedVersion } from "../modern/envelope.ts";
import { revisions } from "../revisions.ts";
import type { Session } from "../session.ts";
import { admit, serveMetadata } from "./authentication.ts";
import { Guard, type GuardOptions } from "./guard.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";
import { checkMirroredHeaders } from "./mirrored-headers.ts";
import { HttpOutlet, respond } from "./outlet.ts";
import { Sessions, type SessionPeer } from "./sessions.ts";
import { createTransfers, type Transfers } from "./transfers.ts";

const SESSION_HEADER = "mcp-session-id";
const methods = ["POST", "GET", "DELETE"];

/** MCP over HTTP: both eras on one URL, and `GET /health`. */
export class Endpoint {
  /** The server is about to close. Its health check fails, while it still serves. */
  isLeaving = false;
  readonly transfers: Transfers;
  readonly #dispatcher: Dispatcher;
  readonly #guard: Guard;
  readonly #sessions: Sessions;
  #isPrepared = false;

  constructor(dispatcher: Dispatcher, options: GuardOptions) {
    this.#dispatcher = dispatcher;
    this.#guard = new Guard(options);
    this.#sessions = new Sessions(dispatcher.runtime, dispatcher.ledger);
    this.transfers = createTransfers(dispatcher.runtime.limits);
  }

  /** With no `path`, the host app has done the routing, and any path is the endpoint. Never rejects. */
  async handle(request: HttpRequest, response: HttpResponse, path: string | undefined): Promise<void> {
    const { runtime, ledger } = this.#dispatcher;
    const { users, limits } = runtime;
    let id: Id | undefined;
    try {
      const pathname = request.url === path ? path : request.url.replace(/\?.*$/s, "").replace(/(?<=.)\/$/, "");
      const isProbe = request.method === "GET" || request.method === "HEAD";
      // Before the guard, since a load balancer's probe sends whatever Host it likes, and learns nothing here.
      if (isProbe && pathname !== path && pathname.endsWith("/health")) return this.#health(response);
      if (isProbe && serveMetadata(users, pathname, response)) return;
      this.#guard.check(request, response);
      if (path !== undefined && pathname !== path) throw invalidRequest(`Not found. The MCP endpoint is ${path}.`, 404);
      if (request.method === "OPTIONS") return response.send(204);
      if (!methods.includes(request.method)) throw notAllowed(response);

      // Before the body is read, so that a stranger cannot make the server hold one.
      const user = users.checksRequests
        ? await ledger.arriving.during(() => admit(users, request, response))
        : undefined;
      if (!this.#isPrepared) await ledger.arriving.during(() => this.prepare());
      if (request.method !== "POST") return await this.#manageSession(request, response, peerOf(request, user));
      checkBody(request, limits);
      const body = await request.body(limits.messageBytes);
      if (!body) throw tooLarge(limits);
      const value = "parsed" in body ? body.parsed : parseJson(body);
      const size = "parsed" in body ? Number(request.header("content-length")) || 0 : body.length;
      id = requestIdOf(value);
      await this.#post(request, response, value, size, peerOf(request, user));
    } catch (thrown) {
      const error = toRpcError(thrown, runtime.log);
      respond(response, error.details.status ?? 400, error.encode(id));
    }
  }

  /** Joins the other replicas, if there is a store that they may share. A store that cannot be used is refused here. */
  async prepare(): Promise<void> {
    const { store } = this.#dispatcher.runtime;
    if (store.isExpected) await store.events.start();
    this.#isPrepared = true;
  }

  close(): void {
    this.#sessions.close();
  }

  #health(response: HttpResponse): void {
    const draining = this.isLeaving || this.#dispatcher.draining;
    response.send(draining ? 503 : 200, JSON.stringify({ status: draining ? "draining" : "ok" }));
  }

  #post(http: HttpRequest, response: HttpResponse, value: unknown, size: number, sender: Peer): Promise<void> | void {
    const peer = isObserved() ? withTrace(http, sender) : sender;
    const dispatcher = this.#dispatcher;
    const outlet = new HttpOutlet(http, response);
    const named = withSession(http, peer);
    // Streams cannot be resumed, so nobody could ever receive the result.
    const watch = (...exchanges: Exchange[]): void =>
      response.onLeave(() => exchanges.forEach((exchange) => exchange.abandon("the client disconnected")));

    if (Array.isArray(value)) {
      const serve = (session?: Session): void =>
        watch(...dispatchBatch(value, outlet, { dispatcher, peer: named ?? peer, session, size }));
      return named ? this.#sessions.use(named, serve, size) : serve();
    }

    const message = toMessage(value, dispatcher.runtime.limits, size);
    if (message.type !== "request") {
      const accept = (session?: Session): void => {
        session?.receive(message);
        response.send(202);
      };
      return named ? this.#sessions.use(named, accept, size) : accept();
    }

    if (message.method === "initialize" && !isModern(message)) {
      const created = this.#sessions.create(peer);
      response.setHeader(SESSION_HEADER, created.peer.session);
      return watch(dispatcher.dispatch(message, outlet, created.peer, created.session));
    }

    const version = http.header("mcp-protocol-version");
    if (isModern(message) || revisions.get(version)?.modern) {
      if (claimedVersion(message) !== undefined) checkMirroredHeaders(http, message, dispatcher.runtime.offer(peer));
      return watch(dispatcher.dispatch(message, outlet, peer));
    }

    if (version !== undefined && !revisions.has(version)) throw unsupportedVersion(version);
    if (!named)
      throw invalidRequest(
        'The request has no session. Send "initialize" and then its Mcp-Session-Id, or use MCP 2026-07-28.',
      );
    return this.#sessions.use(named, (session) => watch(dispatcher.dispatch(message, outlet, named, session)), size);
  }

  async #manageSession(request: HttpRequest, response: HttpResponse, peer: Peer): Promise<void> {
    const named = withSession(request, peer);
    if (!named) throw notAllowed(response);
    if (this.#dispatcher.draining) throw shuttingDown();
    if (request.method === "GET") return this.#sessions.stream(named, new HttpOutlet(request, response), response);
    await this.#sessions.end(named);
    response.send(204);
  }
}

/** What can be refused from the headers alone. */
function checkBody(request: HttpRequest, limits: Limits): void {
  // A web page can send other types to any address without asking the browser's leave.
  if (!/^application\/json\s*(;|$)/i.test(request.header("content-type") ?? "")) {
    throw invalidRequest("The Content-Type must be application/json.", 415);
  }
  if (Number(request.header("content-length")) > limits.messageBytes) throw tooLarge(limits);
}

function peerOf({ url, address }: HttpRequest, user: Peer["user"]): Peer {
  const asked = url.includes("?") ? new URLSearchParams(url.slice(url.indexOf("?"))).get("target") : null;
  const target = targets.find((name) => name === asked);
  if (asked === null || target) return { remote: true, user, address, target };
  throw invalidRequest(`The URL's target ${preview(asked)} is not one of ${targets.join(", ")}.`);
}

/** Unless the HTTP server is traced itself, and has continued the trace already. */
function withTrace(http: HttpRequest, peer: Peer): Peer {
  if (currentSpan()) return peer;
  return { ...peer, traceHeaders: { traceparent: http.header("traceparent"), tracestate: http.header("tracestate") } };
}

/** Written out, since a spread with more members costs as much as the rest of a call. */
function withSession(
  http: HttpRequest,
  { remote, user, address, target, traceHeaders }: Peer,
): SessionPeer | undefined {
  const session = http.header(SESSION_HEADER);
  return session === undefined ? undefined : { remote, user, address, target, traceHeaders, session };
}

function notAllowed(response: HttpResponse): Error {
  response.setHeader("allow", "POST");
  return invalidRequest("This is an MCP endpoint: send JSON-RPC with POST.", 405);
}
