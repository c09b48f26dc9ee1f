import type { Cancellation } from "../core/cancellation.ts";
import type { MaybePromise } from "../core/infer.ts";
import type { CallRequest } from "../runtime/call/request.ts";
import type { RuntimeHooks } from "../runtime/extension.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Dialect } from "./convert.ts";
import type { Authenticate } from "./http/authentication.ts";
import type { HttpRequest, HttpResponse } from "./http/message.ts";
import type { Params, RpcRequest } from "./jsonrpc.ts";
import type { Revision } from "./revisions.ts";

/** Sends notifications on a stream that outlives the request. A session has one while its client listens. */
export interface SessionStream {
  notify(method: string, params?: object): void;
  /** It is cancelled when the stream ends. */
  readonly closed: Cancellation;
}

/** Everything that a method needs beside its parameters. */
export interface MethodContext extends Dialect {
  readonly runtime: Runtime;
  readonly request: CallRequest;
  readonly sessionStream?: SessionStream | undefined;
}

/** Handles one MCP method. It returns the result as an object, or throws an `RpcError`. */
export type Method = (params: Params, context: MethodContext) => MaybePromise<object>;

/** An extension's method. `next` runs what would have handled the request otherwise. */
export type ExtensionMethod = (
  params: Params,
  context: MethodContext,
  next: () => MaybePromise<object>,
) => MaybePromise<object>;

/** Handles the HTTP requests that have one of `methods`, and whose path matches. */
export interface Route {
  readonly methods: readonly string[];
  readonly path: RegExp;
  /** Skips the check of `Host` and `Origin`. It is for answers that anyone may read. */
  readonly isPublic?: boolean;
  /** `authenticate` checks credentials as for an MCP request, within the same limits. */
  readonly handle: (request: HttpRequest, response: HttpResponse, authenticate: Authenticate) => MaybePromise<void>;
}

/** What an extension adds to one `subscriptions/listen`. */
export interface Subscription {
  /** The part of the filter that was accepted, for the acknowledgement. */
  readonly accepted: object;
  /** Starts sending notifications. Returns a function that stops them. */
  start(notify: (method: string, params: object) => void): () => void;
}

/**
 * A feature that attaches to the server. Every member is optional. `RuntimeHooks` has those that add tools, change a
 * caller's list and take over a call. `docs/architecture.md` has a worked example.
 */
export interface Extension extends RuntimeHooks {
  /** Adds MCP methods, or wraps existing ones. */
  readonly methods?: Readonly<Record<string, ExtensionMethod>>;
  /** For each of its methods that has one, the parameter that the `Mcp-Name` header repeats. */
  readonly nameParams?: Readonly<Record<string, string>>;
  /** Adds HTTP routes beside the MCP endpoint. */
  readonly routes?: readonly Route[];
  /** Returns the capabilities to declare beside the server's own. */
  capabilities?(revision: Revision): Capabilities | undefined;
  /** Whether the extension issued this request's `requestState`. The request then goes to its method like any other. */
  ownsRequestState?(request: RpcRequest): boolean;
  /** Reads its own part of a `subscriptions/listen` filter. Returns undefined if the filter has none. */
  subscribe?(filter: Params, context: MethodContext): Promise<Subscription> | undefined;
}

export interface Capabilities {
  readonly extensions?: object;
  readonly [capability: string]: unknown;
}
