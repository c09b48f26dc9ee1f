import { shuttingDown } from "../admission-control.ts";
import type { BufferBudget } from "../buffer-budget.ts";
import type { Dispatcher } from "../dispatcher.ts";
import type { Peer } from "../exchange.ts";
import { toRpcError } from "../failure.ts";
import { invalidRequest, requestIdOf } from "../jsonrpc.ts";
import { Authentication, serveMetadata } from "./authentication.ts";
import { Guard, type GuardOptions } from "./guard.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";
import { peerOf, withSession } from "./peer.ts";
import { PendingAuth } from "./pending-auth.ts";
import { readPost, servePost, type Post } from "./post.ts";
import { HttpResponseWriter, respond } from "./response-writer.ts";
import { Sessions } from "./sessions.ts";

const methods = ["POST", "GET", "DELETE"];

/** MCP over HTTP: both eras on one URL, and `GET /health`. */
export class Endpoint {
  /** The server has begun to close. Its health check fails from then on, even while it still serves. */
  isLeaving = false;
  /** It listens, or has had a request, so a load balancer may know of it. */
  isInUse = false;
  readonly bufferBudget: BufferBudget;
  readonly #dispatcher: Dispatcher;
  readonly #guard: Guard;
  readonly #pendingAuth: PendingAuth;
  readonly #authentication: Authentication;
  readonly #sessions: Sessions;
  #isPrepared = false;

  constructor(dispatcher: Dispatcher, options: GuardOptions) {
    this.#dispatcher = dispatcher;
    this.#guard = new Guard(options);
    this.#pendingAuth = new PendingAuth(dispatcher.runtime.limits);
    this.#authentication = new Authentication(dispatcher.runtime, this.#pendingAuth);
    this.#sessions = new Sessions(dispatcher.runtime, this.#pendingAuth, dispatcher.admission.streams);
    this.bufferBudget = dispatcher.admission.bufferBudget;
  }

  /** With no `path`, the host app has done the routing, and any path is the endpoint. Never rejects. */
  async handle(request: HttpRequest, response: HttpResponse, path: string | undefined): Promise<void> {
    const { runtime } = this.#dispatcher;
    const { users, limits } = runtime;
    let post: Post | undefined;
    this.isInUse = true;
    try {
      const pathname = request.url === path ? path : request.url.replace(/\?.*$/s, "").replace(/(?<=.)\/$/, "");
      const isProbe = request.method === "GET" || request.method === "HEAD";
      // Before the guard, since a load balancer's probe sends whatever Host it likes, and learns nothing here.
      if (isProbe && pathname !== path && pathname.endsWith("/health")) return this.#health(response);
      if (isProbe && serveMetadata(users, pathname, response)) return;
      this.#checkOrigin(request, response);
      if (path !== undefined && pathname !== path) throw invalidRequest(`Not found. The MCP endpoint is ${path}.`, 404);
      if (request.method === "OPTIONS") return response.send(204);
      if (!methods.includes(request.method)) throw notAllowed(response);

      // Before the body is read, so that a stranger cannot make the server hold one.
      const user = users.checksRequests ? await this.#authentication.userOf(request, response) : undefined;
      response.share = runtime.shareOf({ remote: true, user, address: request.address });
      if (!this.#isPrepared) await this.#pendingAuth.wait(response.share, () => this.prepare());
      if (request.method !== "POST") return await this.#manageSession(request, response, peerOf(request, user));
      post = await readPost(request, response, limits);
      // The peer is read after the body, so that the refusal of an unknown target has the request's id.
      await servePost(post, peerOf(request, user), this.#dispatcher, this.#sessions);
    } catch (thrown) {
      const error = toRpcError(thrown, runtime.log);
      respond(response, error.details.status ?? 400, error.encode(requestIdOf(post?.value)));
    }
  }

  /** Joins the other replicas, if there is a store that they may share. A store that cannot be used is refused here. */
  async prepare(): Promise<void> {
    const { store } = this.#dispatcher.runtime;
    if (store.isExpected) await store.events.start();
    this.isInUse = this.#isPrepared = true;
  }

  close(): void {
    this.#sessions.close();
  }

  #health(response: HttpResponse): void {
    // A mounted server has no start at which to stop, so this is how a deploy learns that a key is not set.
    const whileOpen = this.#dispatcher.runtime.users.canCheck ? "ok" : "misconfigured";
    const status = this.isLeaving ? "draining" : whileOpen;
    response.send(status === "ok" ? 200 : 503, JSON.stringify({ status }));
  }

  #checkOrigin(request: HttpRequest, response: HttpResponse): void {
    const reason = this.#guard.check(request, response);
    if (reason === undefined) return;
    this.#dispatcher.runtime.users.refusals.record({ outcome: "forbidden", status: 403, reason }, request);
    throw invalidRequest(reason, 403);
  }

  async #manageSession(request: HttpRequest, response: HttpResponse, peer: Peer): Promise<void> {
    const named = withSession(request, peer);
    if (!named) throw notAllowed(response);
    if (this.#dispatcher.draining) throw shuttingDown();
    if (request.method === "GET")
      return this.#sessions.stream(named, new HttpResponseWriter(request, response), response);
    await this.#sessions.end(named);
    response.send(204);
  }
}

function notAllowed(response: HttpResponse): Error {
  response.setHeader("allow", "POST");
  return invalidRequest("This is an MCP endpoint: send JSON-RPC with POST.", 405);
}
