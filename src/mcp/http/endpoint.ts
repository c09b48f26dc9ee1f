import { addressBehind, type ReadAddress } from "../../access/addresses.ts";
import type { Caller } from "../../access/authenticate.ts";
import type { Principal } from "../../access/principal.ts";
import { SetupError } from "../../core/errors.ts";
import { preview } from "../../core/json.ts";
import { targets, type Target } from "../../core/target.ts";
import type { BufferBudget } from "../buffer-budget.ts";
import type { Dispatcher } from "../dispatcher.ts";
import type { Route } from "../extension.ts";
import { invalidRequest, requestIdOf, shuttingDown, toRpcError } from "../jsonrpc.ts";
import { findAppRoute } from "./app-routes.ts";
import { AuthQueues, createAuthentication, type Authenticate } from "./authentication.ts";
import { asksForStream, HttpResponseWriter, respond, type HttpRequest, type HttpResponse } from "./message.ts";
import { readPost, servePost, type Post } from "./post.ts";
import { Sessions, withSession } from "./sessions.ts";
import { webRoute } from "./web-route.ts";

const MCP_METHODS = ["POST", "GET", "DELETE"];
const ANONYMOUS: Caller = {};
const READ_METHODS = ["GET", "HEAD"];
const PROXY_HEADERS = ["x-forwarded-for", "x-forwarded-host", "x-real-ip", "forwarded"];

interface EndpointOptions {
  readonly allowedOrigins?: readonly string[];
  readonly allowedHosts?: readonly string[];
  /** Replaces the way that sessions are kept. */
  readonly sessions?: typeof Sessions;
  /** Counts the requests that are being authenticated, if several endpoints share that limit. */
  readonly authQueues?: AuthQueues;
}

/** Serves HTTP: every protocol version on one URL, and a table of other routes beside it. */
export class Endpoint {
  /** Whether the server has begun to close. Its health check fails from then on, even while it still serves. */
  isClosing = false;
  /** Whether it listens or has had a request, so that a load balancer may know of it. */
  isInUse = false;
  readonly bufferBudget: BufferBudget;
  readonly #dispatcher: Dispatcher;
  readonly #routes: readonly Route[];
  readonly #originCheck: OriginCheck;
  readonly #readAddress: ReadAddress | undefined;
  readonly #authQueues: AuthQueues;
  readonly #authenticate: Authenticate;
  readonly #sessions: Sessions;
  #isPrepared = false;

  constructor(dispatcher: Dispatcher, options: EndpointOptions) {
    const { runtime, admission } = dispatcher;
    this.bufferBudget = admission.bufferBudget;
    this.#dispatcher = dispatcher;
    this.#originCheck = createOriginCheck(options, runtime.catalog.app.config.url);
    const { trustProxy } = runtime.catalog.app.config;
    this.#readAddress = trustProxy ? addressBehind(trustProxy) : undefined;
    this.#authQueues = options.authQueues ?? new AuthQueues(runtime.limits);
    this.#authenticate = createAuthentication(runtime, this.#authQueues);
    this.#sessions = new (options.sessions ?? Sessions)(runtime, this.#authQueues.recognised, admission.streams);
    this.#routes = [
      // These come first, since the link to a file can end in any name.
      ...runtime.extensions.flatMap(({ routes = [] }) => routes),
      // It is public because a load balancer's probe sends whatever Host it likes, and learns nothing here.
      {
        methods: READ_METHODS,
        path: /\/health$/,
        isPublic: true,
        handle: (_, response) => sendStatus(response, this.#health),
      },
      {
        methods: READ_METHODS,
        path: /\/ready$/,
        isPublic: true,
        handle: (_, response) => this.#serveReadiness(response),
      },
      {
        methods: READ_METHODS,
        path: /^\/\.well-known\/oauth-protected-resource(\/|$)/,
        isPublic: true,
        handle: (_, response) => this.#serveResourceMetadata(response),
      },
    ];
  }

  /** Answers a request, and never rejects. Without a `path`, the host app has done the routing, and any path is MCP's. */
  async handle(request: HttpRequest, response: HttpResponse, path: string | undefined): Promise<void> {
    const { runtime } = this.#dispatcher;
    let post: Post | undefined;
    this.isInUse = true;
    try {
      if (this.#readAddress) {
        const value = this.#readAddress(request.address, request.header("x-forwarded-for"));
        Object.defineProperty(request, "address", { value });
      }
      const pathname = request.url === path ? path : request.url.replace(/\?.*$/s, "").replace(/(?<=.)\/$/, "");
      const route = pathname === path ? undefined : this.#findRoute(request.method, pathname);
      if (!route?.isPublic) this.#checkOrigin(request, response);
      if (route) return await route.handle(request, response, this.#authenticate);
      if (path !== undefined && pathname !== path)
        throw invalidRequest(`Not found. The MCP endpoint is ${path}.${transportHint(request)}`, 404);
      if (request.method === "GET" && isFromBrowser(request)) return explainToPerson(response);
      if (request.method === "OPTIONS") return response.send(204);
      if (!MCP_METHODS.includes(request.method)) throw notAllowed(request, response);

      // The caller is authenticated before the body is read, so that a stranger cannot make the server hold one.
      const { user, token } = runtime.users.checksRequests ? await this.#authenticate(request, response) : ANONYMOUS;
      const { address } = request;
      response.share = runtime.shareOf({ remote: true, user });
      if (!this.#isPrepared) await this.#authQueues.recognised.wait(response.share, () => this.prepare());
      if (request.method === "POST") post = await readPost(request, response, runtime.limits);
      // The target is read after the body, so that the refusal of an unknown one has the request's id.
      const urlParams = paramsOf(request);
      const loopbackUrl = loopbackUrlOf(request, pathname);
      const principal = { remote: true, user, token, address, target: targetOf(urlParams), urlParams, loopbackUrl };
      if (post) await servePost(post, principal, this.#dispatcher, this.#sessions);
      else await this.#manageSession(request, response, principal);
    } catch (thrown) {
      const error = toRpcError(thrown, runtime.log);
      respond(response, error.details.status ?? 400, error.encode(requestIdOf(post?.value)));
    }
  }

  /** Joins the other replicas, if there is a store that they may share. A store that cannot be used is refused here. */
  async prepare(): Promise<void> {
    const { store } = this.#dispatcher.runtime;
    if (store.isExpected) await store.events.start();
    this.isInUse = true;
    this.#isPrepared = true;
  }

  close(): void {
    this.#sessions.close();
  }

  #findRoute(method: string, pathname: string): Pick<Route, "isPublic" | "handle"> | undefined {
    const { signIn } = this.#dispatcher.runtime.users;
    if (signIn?.path.test(pathname))
      return webRoute({
        methods: [method],
        path: signIn.path,
        handle: (request, { address }) =>
          signIn.serve(request, address, (fingerprint) => this.#authQueues.holdBack(address, fingerprint)),
      });
    return (
      findAppRoute(this.#dispatcher, this.#authenticate, method, pathname) ??
      this.#routes.find(({ methods, path }) => methods.includes(method) && path.test(pathname))
    );
  }

  get #health(): string {
    if (this.isClosing) return "draining";
    // A mounted server has no start at which to stop, so this is how a deploy learns that a key is not set.
    return this.#dispatcher.runtime.users.canCheck ? "ok" : "misconfigured";
  }

  async #serveReadiness(response: HttpResponse): Promise<void> {
    const lacksStore = this.#health === "ok" && !(await this.#dispatcher.runtime.store.isAnswering());
    sendStatus(response, lacksStore ? "store-unavailable" : this.#health);
  }

  #serveResourceMetadata(response: HttpResponse): void {
    const resource = this.#dispatcher.runtime.users.authenticator?.resource;
    if (!resource) throw invalidRequest("Not found. This server does not use OAuth.", 404);
    response.setHeader("access-control-allow-origin", "*");
    response.send(200, JSON.stringify(resource.metadata));
  }

  #checkOrigin(request: HttpRequest, response: HttpResponse): void {
    const reason = this.#originCheck(request, response);
    if (reason === undefined) return;
    this.#dispatcher.runtime.users.recordRefusal({ outcome: "forbidden", status: 403, reason }, request);
    throw invalidRequest(reason, 403);
  }

  /** Opens a session's stream for a GET, and ends the session for a DELETE. */
  async #manageSession(request: HttpRequest, response: HttpResponse, principal: Principal): Promise<void> {
    const named = withSession(request, principal);
    if (!named) throw notAllowed(request, response);
    if (this.#dispatcher.isDraining) throw shuttingDown();
    if (request.method === "GET")
      return this.#sessions.stream(named, new HttpResponseWriter(request, response), response);
    await this.#sessions.end(named);
    response.send(204);
  }
}

function sendStatus(response: HttpResponse, status: string): void {
  response.send(status === "ok" ? 200 : 503, JSON.stringify({ status }));
}

function notAllowed(request: HttpRequest, response: HttpResponse): Error {
  response.setHeader("allow", "POST");
  return invalidRequest(`This is an MCP endpoint: send JSON-RPC with POST.${transportHint(request)}`, 405);
}

/** Returns a sentence for a request that looks like the first one of the HTTP+SSE transport, and otherwise nothing. */
function transportHint(request: HttpRequest): string {
  if (request.method !== "GET" || !asksForStream(request)) return "";
  return ' The older HTTP+SSE transport is not served, so set the client to Streamable HTTP, often called "http".';
}

function isFromBrowser(request: HttpRequest): boolean {
  return /text\/html/i.test(request.header("accept") ?? "") && !asksForStream(request);
}

/** Says what the address is for. It needs no credentials, and so says nothing of this server. */
function explainToPerson(response: HttpResponse): void {
  response.open({ "content-type": "text/plain; charset=utf-8", "cache-control": "no-store" });
  response.write(
    "This address is a Model Context Protocol (MCP) server, and has no web page.\n" +
      "To use it, add the address to an MCP client, such as your AI assistant, as a Streamable HTTP server.\n",
  );
  response.end();
}

/** A proxy may name a loopback address as the `Host`, but its own callers cannot reach that. */
function loopbackUrlOf(request: HttpRequest, pathname: string): string | undefined {
  const host = request.header("host") ?? "";
  const isProxied = PROXY_HEADERS.some((name) => request.header(name) !== undefined);
  return isProxied || isPublicHost(host) ? undefined : `${request.protocol}//${host}${pathname}`;
}

function paramsOf({ url }: HttpRequest): URLSearchParams | undefined {
  return url.includes("?") ? new URLSearchParams(url.slice(url.indexOf("?"))) : undefined;
}

/** Reads the URL's `?target=`, by which a client chooses how schemas are listed. */
function targetOf(params: URLSearchParams | undefined): Target | undefined {
  const asked = params?.get("target") ?? null;
  if (asked === null) return undefined;
  const target = targets.find((name) => name === asked);
  if (target) return target;
  throw invalidRequest(`The URL's target ${preview(asked)} is not one of ${targets.join(", ")}.`);
}

export function isLoopback(hostname: string): boolean {
  return /^(localhost|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(hostname);
}

/** Whether an entry of `allowedHosts`, which may have a port, is anything but a loopback name. */
export function isPublicHost(host: string): boolean {
  return !isLoopback(host) && !isLoopback(hostnameOf(host));
}

/** Says what is wrong with a foreign `Origin` or `Host`. For an origin that the app lists, sets the CORS headers. */
type OriginCheck = (request: HttpRequest, response: HttpResponse) => string | undefined;

/** Keeps web pages from using the server, whether directly or by DNS rebinding. */
function createOriginCheck(
  { allowedOrigins = [], allowedHosts = [] }: EndpointOptions,
  url: string | undefined,
): OriginCheck {
  const ownHost = url && new URL(url).hostname;
  const ownOrigin = url && new URL(url).origin;
  const origins = new Set(allowedOrigins.map(toOrigin));
  const hosts = new Set(allowedHosts.map(toHostname));
  // The last `Host` that passed is cached, since nearly every request has the same one.
  let lastGoodHost: string | undefined;

  return (request, response) => {
    const host = request.header("host") ?? "";
    if (host !== lastGoodHost && (hosts.size > 0 || request.loopbackOnly)) {
      const hostname = hostnameOf(host);
      if (!isLoopback(hostname) && !hosts.has(hostname) && hostname !== ownHost) {
        return `The Host ${preview(host)} is not allowed. Add it to the app's allowedHosts, or pass --allowed-host.`;
      }
      lastGoodHost = host;
    }

    const origin = request.header("origin");
    if (origin === undefined || origin === ownOrigin) return undefined;
    if (origins.has(origin) || origins.has("*")) {
      response.setHeader("access-control-allow-origin", origin);
      response.setHeader("access-control-allow-methods", "GET, POST, DELETE");
      response.setHeader("access-control-allow-headers", request.header("access-control-request-headers") ?? "*");
      response.setHeader("access-control-expose-headers", "mcp-session-id, www-authenticate, retry-after");
      response.setHeader("vary", "origin");
    } else if (!(URL.canParse(origin) && isLoopback(new URL(origin).hostname))) {
      // A loopback origin passes, but without CORS headers, so a page on another port still cannot call.
      return `The Origin ${preview(origin)} is not allowed. Add it to the app's allowedOrigins, or pass --allowed-origin.`;
    }
    return undefined;
  };
}

function hostnameOf(host: string): string {
  return host.replace(/:\d*$/, "").toLowerCase();
}

function toHostname(host: string): string {
  if (/^[\w.:[\]-]+$/.test(host)) return hostnameOf(host);
  throw new SetupError(`allowedHosts takes host names, such as "mcp.example.com", not "${host}".`);
}

function toOrigin(origin: string): string {
  if (origin === "*") return origin;
  const url = URL.canParse(origin) ? new URL(origin) : undefined;
  if (url?.host) return `${url.protocol}//${url.host}`;
  throw new SetupError(`allowedOrigins takes origins, such as "https://app.example.com", not "${origin}".`);
}
