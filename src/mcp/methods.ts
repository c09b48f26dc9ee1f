import { stepUp } from "../access/authenticate.ts";
import { ConsentRequired } from "../access/consent.ts";
import { ScopeRequired } from "../access/scopes.ts";
import type { ToolResult } from "../core/content.ts";
import { MissingCapability, ToolError } from "../core/errors.ts";
import { getOwn, omitUndefined, preview } from "../core/json.ts";
import { codes } from "../core/protocol.ts";
import type { CompletionRequest } from "../runtime/call/prompts.ts";
import type { ToolOutcome } from "../runtime/call/request.ts";
import type { Catalog } from "../runtime/catalog/catalog.ts";
import type { ListedTool, VisibleCatalog } from "../runtime/catalog/visible-catalog.ts";
import { RequestError } from "../runtime/errors.ts";
import { adaptBlock, adaptTool, adaptToolResult, cacheHints, completeResult } from "./convert.ts";
import type { Capabilities, Extension, Method, MethodContext } from "./extension.ts";
import { cacheJson, invalidParams, objectParam, RpcError, stringParam, type Params } from "./jsonrpc.ts";
import type { Revision } from "./revisions.ts";

const MAX_URI_LENGTH = 8192;
const MAX_COMPLETIONS = 100;
/** The error with which a server of protocol version 2025-11-25 asks its user to open a page first. */
const URL_ELICITATION_REQUIRED = -32_042;

/** These are declared whether or not there is anything to list, as that can change while a client is connected. */
const BASE_CAPABILITIES: Capabilities = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};

/** The methods that every protocol version has. */
const BASE_METHODS: Readonly<Record<string, Method>> = {
  "tools/list": (params, context) =>
    page(context, params, "tools", visibleIn(context).tools, (tool) => adaptTool(tool, context.revision)),

  async "tools/call"(params, context) {
    const { runtime, request } = context;
    const tool = runtime.findTool(stringParam(params, "name"), request);
    return answerCall(await runtime.callTool(tool, objectParam(params, "arguments"), request), tool, context);
  },

  "prompts/list": (params, context) => page(context, params, "prompts", visibleIn(context).prompts),

  async "prompts/get"(params, { runtime, request, revision }) {
    const prompt = await runtime.getPrompt(stringParam(params, "name"), objectParam(params, "arguments"), request);
    const messages = prompt.messages.map(({ role, content }) => ({ role, content: adaptBlock(content, revision) }));
    return { ...prompt, messages };
  },

  "resources/list": async (params, context) =>
    page(context, params, "resources", await context.runtime.listResources(context.request)),

  "resources/templates/list": (params, context) =>
    page(context, params, "resourceTemplates", visibleIn(context).resourceTemplates),

  "resources/read": async (params, { runtime, request, revision }) => ({
    ...(await runtime.readResource(uriParam(params), request)),
    ...cacheHints(revision),
  }),

  async "completion/complete"(params, { runtime, request }) {
    const all = await runtime.complete(toCompletionRequest(params), request);
    const values = all.slice(0, MAX_COMPLETIONS);
    return { completion: { values, total: all.length, hasMore: all.length > values.length } };
  },
};

/** The methods and capabilities of one server: its own, and those of its extensions. */
export class MethodTable {
  readonly #extensions: readonly Extension[];
  readonly #methods = new Map(Object.entries(BASE_METHODS));

  constructor(extensions: readonly Extension[]) {
    this.#extensions = extensions;
    for (const [name, method] of extensions.flatMap(({ methods = {} }) => Object.entries(methods))) {
      const inner = this.#methods.get(name) ?? unknownMethod(name);
      this.#methods.set(name, (params, context) => method(params, context, () => inner(params, context)));
    }
  }

  has(name: string): boolean {
    return this.#methods.has(name);
  }

  /** Runs a method, and resolves with its result as the revision has it. */
  async call(name: string, params: Params, context: MethodContext): Promise<object> {
    const method = this.#methods.get(name) ?? unknownMethod(name);
    try {
      const result = await method(params, context);
      // The client may ask any replica for the rest of a long text as soon as it has the link.
      const { overflow } = context.runtime.deps;
      return completeResult(overflow.writes.size > 0 ? await overflow.whenStored(result) : result, context);
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      requireCapability(error.cause, context);
      if (error.kind !== "resource-not-found" || context.revision.modern) throw error;
      throw new RpcError(codes.resourceNotFound, error.message, { data: error.data });
    }
  }

  capabilities(revision: Revision, { sources }: Catalog): Capabilities {
    let all = BASE_CAPABILITIES;
    const wrapped = sources.map((source) => omitUndefined(source.capabilities ?? {}) as Capabilities);
    for (const added of [...wrapped, ...this.#extensions.map((extension) => extension.capabilities?.(revision))]) {
      const extensions = added?.extensions ? { ...all.extensions, ...added.extensions } : all.extensions;
      all = { ...all, ...added, extensions };
    }
    return all;
  }
}

/** Returns the result of a tool call as the client reads it, or throws the error that takes its place. */
export function answerCall(
  { result, error }: Pick<ToolOutcome, "result" | "error">,
  { listing }: ListedTool,
  context: MethodContext,
): object {
  if (error === undefined) return adaptToolResult(result, listing, context.revision);
  throwProtocolError(error, context);
  const answer = error instanceof ScopeRequired ? askToStepUp(error, result, context) : result;
  return adaptToolResult(answer, listing, context.revision);
}

/** Most failures of a tool call are results that the model reads. This throws for those that have an error code. */
function throwProtocolError(error: unknown, context: MethodContext): void {
  requireCapability(error, context);
  const cause = error instanceof ToolError ? error.cause : undefined;
  const opensPages = !context.revision.modern && context.request.client.capabilities.elicitation?.url;
  if (opensPages && cause instanceof Error && getOwn(cause, "code") === URL_ELICITATION_REQUIRED)
    throw new RpcError(URL_ELICITATION_REQUIRED, cause.message, { data: getOwn(cause, "data") as object });
  // Protocol version 2026-07-28 forbids this code, so there the call stays a failed result. So it does for a
  // link, which the model has to read in order to pass it on.
  if (error instanceof ConsentRequired && error.url === undefined && !context.revision.modern) {
    throw new RpcError(codes.consentRequired, error.message, { data: { id: error.id, command: error.command } });
  }
}

/**
 * A client that can sign in for more scopes is told to, and then sends its call again. Nothing of that call has run or
 * been sent, since scopes are checked first. A scope that a `ctx.call` lacks never gets here, as code has run by then.
 */
function askToStepUp(
  error: ScopeRequired,
  failed: ToolResult,
  { runtime: { users }, request }: MethodContext,
): ToolResult {
  const { principal, client } = request;
  const resource = users.authenticator?.resource;
  if (!resource || !principal.remote) return failed;
  const { resultMeta, ...refusal } = stepUp(error, principal, resource, users.scopes());
  // ChatGPT starts a sign-in during a call from a failed result, where other clients do so from a status.
  if (/openai|chatgpt/i.test(client.name)) return { ...failed, _meta: resultMeta };
  throw new RpcError(codes.notAdmitted, error.message, refusal);
}

/**
 * Protocol version 2026-07-28 has an error for a capability that the client lacks. Elicitation is the exception: as a failed
 * result it reaches the model, which can then ask the user itself.
 */
function requireCapability(error: unknown, { revision }: MethodContext): void {
  if (!revision.modern || !(error instanceof MissingCapability) || error.capability === "elicitation") return;
  const data = { requiredCapabilities: { [error.capability]: {} } };
  throw new RpcError(codes.missingCapability, error.message, { data, status: 400 });
}

export function uriParam(params: Params): string {
  const uri = stringParam(params, "uri");
  if (uri.length > MAX_URI_LENGTH) throw invalidParams(`The URI is longer than ${MAX_URI_LENGTH} characters.`);
  return uri;
}

function unknownMethod(name: string): Method {
  return (_params, { revision }) => {
    const message = `There is no method ${preview(name)} in MCP ${revision.version} on this server.`;
    throw new RpcError(codes.methodNotFound, message, { status: revision.modern ? 404 : 200 });
  };
}

function visibleIn({ runtime, request }: MethodContext): VisibleCatalog {
  return runtime.visibleTo(request.principal);
}

/** The pages that have been built, by list. A list never changes in place, so its pages stay right while it lives. */
const pages = new WeakMap<readonly unknown[], Map<string, object>>();

/** Returns the page of a list that `params` asks for. `field` is the result's field for the items. */
function page<Item>(
  context: MethodContext,
  params: Params,
  field: string,
  items: readonly Item[],
  adapt: (item: Item) => Item = (item) => item,
): object {
  const { pageSize } = context.runtime.limits;
  const start = startOf(params["cursor"], items.length, pageSize);
  const key = `${context.revision.version} ${start}`;
  const built = pages.get(items) ?? new Map<string, object>();
  if (!built.has(key)) {
    const end = start + pageSize;
    const nextCursor = end < items.length ? `from-${end}` : undefined;
    const result = { [field]: items.slice(start, end).map(adapt), nextCursor, ...cacheHints(context.revision) };
    pages.set(items, built.set(key, cacheJson(completeResult(result, context))));
  }
  return built.get(key)!;
}

function startOf(cursor: unknown, length: number, pageSize: number): number {
  if (cursor === undefined || cursor === null || cursor === "") return 0;
  const start = typeof cursor === "string" ? Number(/^from-(\d+)$/.exec(cursor)?.[1]) : NaN;
  if (start % pageSize === 0 && start <= length) return start;
  throw unknownCursor();
}

export function unknownCursor(): RpcError {
  return invalidParams("The cursor is not one that this list gave out. List again from the start.");
}

function toCompletionRequest(params: Params): CompletionRequest {
  const { ref, argument, context } = params;
  const type = getOwn(ref, "type");
  if (type !== "ref/prompt" && type !== "ref/resource") {
    throw invalidParams('The parameter "ref" must have the type "ref/prompt" or "ref/resource".');
  }
  const filled = Object.entries(objectParam(context, "arguments")).filter(([, value]) => typeof value === "string");
  return {
    of: type === "ref/prompt" ? { prompt: stringParam(ref, "name") } : { resource: stringParam(ref, "uri") },
    argument: stringParam(argument, "name"),
    typed: stringParam(argument, "value"),
    args: Object.fromEntries(filled) as Record<string, string>,
  };
}
