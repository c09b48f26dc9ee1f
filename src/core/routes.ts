import type { User } from "./access.ts";
import type { ApprovalApi } from "./consent-api.ts";
import type { Notify } from "./context.ts";
import { SetupError } from "./errors.ts";
import type { MaybePromise } from "./infer.ts";
import { preview } from "./json.ts";

/** What a route's function gets beside its request. Every member may be destructured. */
export interface RouteContext<Services = unknown> {
  /** What the app's `services` function returned. */
  readonly services: Services;
  /** The parts of the path that `:name` stands for, decoded. */
  readonly params: Readonly<Record<string, string>>;
  /** The caller's network address, if the host tells it. */
  readonly address: string | undefined;
  /** Resolves with the caller, by the app's `authenticate`. If there is none, it throws, and the response is the refusal. */
  // With the app's own type of user here, TypeScript would settle that type before it has read a call such as `oauth()`.
  readonly authenticate: () => Promise<User>;
  /** Tells the connected clients that a list or a resource has changed. */
  readonly notify: Notify;
  /** Lists, approves and denies the calls that wait for consent. */
  readonly consent: ApprovalApi;
}

/**
 * Answers the requests of one of the app's own routes. Anyone can reach it, unless it checks who is asking.
 *
 * @example
 * ```ts
 * export default defineApp({
 *   routes: { "GET /orders/:id": (request, { params }) => Response.json({ id: params.id }) },
 * });
 * ```
 */
export type RouteHandler<Services = unknown> = (
  request: Request,
  context: RouteContext<Services>,
) => MaybePromise<Response>;

const ROUTE = /^(GET|POST|PUT|PATCH|DELETE) (\/|(\/(:[A-Za-z_]\w*|[\w.~@+-]+))+)$/;

export function checkRoutes(routes: object = {}): void {
  for (const [route, handler] of Object.entries(routes)) {
    if (!ROUTE.test(route))
      throw new SetupError(`The route ${preview(route)} must be a method and a path, such as "POST /orders/:id".`);
    if (typeof handler !== "function") throw new SetupError(`The route "${route}" must be a function.`);
  }
}
