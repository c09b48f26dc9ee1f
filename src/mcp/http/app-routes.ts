// Serves the `routes` of the app's config.
import { withTimeout } from "../../core/async.ts";
import type { RouteContext, RouteHandler } from "../../core/routes.ts";
import type { Dispatcher } from "../dispatcher.ts";
import type { Route } from "../extension.ts";
import { invalidRequest, overloaded, shuttingDown, unavailable } from "../jsonrpc.ts";
import type { Authenticate } from "./authentication.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";
import { toWebRequest } from "./web-route.ts";

interface Match {
  readonly name: string;
  readonly handler: RouteHandler;
  /** The values of the path's variables, still encoded. */
  readonly params: [name: string, value: string][];
}

/** Returns the app's route for a request. Of several that match, the one with the fewest variables wins. */
export function findAppRoute(
  dispatcher: Dispatcher,
  authenticate: Authenticate,
  method: string,
  pathname: string,
): Pick<Route, "isPublic" | "handle"> | undefined {
  const { routes } = dispatcher.runtime.catalog.app.config;
  if (!routes) return undefined;
  const asked = `${method === "HEAD" ? "GET" : method} ${pathname}`.split("/");
  const [match] = Object.entries(routes)
    .map(([name, handler]) => ({ name, handler, params: matchSegments(name.split("/"), asked) }))
    .filter((candidate): candidate is Match => candidate.params !== undefined)
    .toSorted((one, other) => one.params.length - other.params.length);
  return match && { handle: (request, response) => serve(dispatcher, authenticate, match, request, response) };
}

function matchSegments(pattern: readonly string[], asked: readonly string[]): Match["params"] | undefined {
  if (pattern.length !== asked.length) return undefined;
  const params: Match["params"] = [];
  for (const [index, segment] of pattern.entries()) {
    const value = asked[index]!;
    if (segment.startsWith(":") && value !== "") params.push([segment.slice(1), value]);
    else if (segment !== value) return undefined;
  }
  return params;
}

/** A route's request counts as a call does, so that it is bounded, and a shutdown or a reload waits for it. */
async function serve(
  dispatcher: Dispatcher,
  authenticate: Authenticate,
  { name, handler, params }: Match,
  request: HttpRequest,
  response: HttpResponse,
): Promise<void> {
  const { runtime, admission } = dispatcher;
  const { limits, deps } = runtime;
  const webRequest = withPublicScheme(await toWebRequest(request, limits.messageBytes), runtime.catalog.app.config.url);
  const share = runtime.shareOf({ remote: true });
  const size = Number(request.header("content-length")) || 0;
  if (dispatcher.isDraining) throw shuttingDown();
  if (!admission.requests.hasRoom(share, size)) throw overloaded();

  const answer = async (): Promise<Response> => {
    const context: RouteContext = {
      services: await deps.services.of(runtime.catalog.app),
      params: Object.fromEntries(params.map(([key, value]) => [key, decodeSegment(value)])),
      address: request.address,
      authenticate: async () => (await authenticate(request, response, { needsUser: true })).user!,
      notify: deps.notify,
      consent: runtime.pendingApprovals.api,
    };
    const answered: unknown = await handler(webRequest, context);
    if (answered instanceof Response)
      return request.method === "HEAD" ? withoutBody(answered) : dispatcher.watchBody(answered);
    throw new TypeError(`The route "${name}" must return a Response.`);
  };
  const giveUp = (): never => {
    runtime.log("warn", `The route "${name}" timed out after ${limits.timeout / 1000} s.`);
    throw unavailable("The server took too long to answer. The request may or may not have been acted on.");
  };
  admission.requests.add(share, size);
  try {
    await runtime.track(
      withTimeout(limits.timeout, answer(), giveUp).then((answered) => response.respondWith(answered)),
    );
  } finally {
    admission.requests.remove(share, size);
  }
}

/** Behind a proxy that ends TLS, a request arrives as http. A redirect, or a webhook's signature, needs the URL that was called. */
function withPublicScheme(request: Request, appUrl: string | undefined): Request {
  const secure = request.url.replace(/^http:/, "https:");
  const isPublic = appUrl !== undefined && new URL(secure).origin === new URL(appUrl).origin;
  return isPublic && secure !== request.url ? new Request(secure, request) : request;
}

async function withoutBody(response: Response): Promise<Response> {
  await response.body?.cancel();
  return new Response(null, response);
}

function decodeSegment(value: string): string {
  try {
    return decodeURIComponent(value);
  } catch {
    throw invalidRequest("The path has a % that does not begin a character.");
  }
}
