import { getOwn, preview } from "../core/json.ts";
import type { Running } from "../runtime/call/request.ts";
import type { VisibleCatalog } from "../runtime/catalog/visible-catalog.ts";
import type { CompletionRequest } from "../runtime/complete.ts";
import { RequestError } from "../runtime/errors.ts";
import { callTool, requireCapability } from "./call.ts";
import { codes, invalidParams, objectParam, RpcError, stringParam, type Params } from "./jsonrpc.ts";
import { encodePage } from "./pages.ts";
import { adaptBlock, adaptTool, encodeResult, uncacheable } from "./results.ts";
import type { Method, Scope } from "./scope.ts";
import { legacyTaskMethods, modernTaskMethods } from "./task/methods.ts";

const MAX_URI_LENGTH = 8192;
const MAX_COMPLETIONS = 100;

/** The methods that both eras have. */
const methods: ReadonlyMap<string, Method> = new Map(
  Object.entries<Method>({
    "tools/list": (params, scope) =>
      page(scope, params, "tools", offer(scope).tools, (tool) => adaptTool(tool, scope.revision)),

    "tools/call": callTool,

    "prompts/list": (params, scope) => page(scope, params, "prompts", offer(scope).prompts),

    "prompts/get"(params, scope) {
      const running = scope.runtime.getPrompt(
        stringParam(params, "name"),
        objectParam(params, "arguments"),
        scope.caller,
      );
      return mapRequest(running, scope, ({ description, messages }) => {
        const adapted = messages.map(({ role, content }) => ({ role, content: adaptBlock(content, scope.revision) }));
        return encodeResult(scope, { description, messages: adapted });
      });
    },

    "resources/list": (params, scope) =>
      mapRequest(scope.runtime.listResources(scope.caller), scope, (items) => page(scope, params, "resources", items)),

    "resources/templates/list": (params, scope) =>
      page(scope, params, "resourceTemplates", offer(scope).resourceTemplates),

    "resources/read": (params, scope) =>
      mapRequest(scope.runtime.readResource(uriParam(params), scope.caller), scope, (result) =>
        encodeResult(scope, result, uncacheable),
      ),

    "completion/complete": (params, scope) =>
      mapRequest(scope.runtime.complete(toCompletionRequest(params), scope.caller), scope, (all) => {
        const values = all.slice(0, MAX_COMPLETIONS);
        return encodeResult(scope, { completion: { values, total: all.length, hasMore: all.length > values.length } });
      }),
  }),
);

export function callMethod(name: string, params: Params, scope: Scope): string | Running<string> {
  const method =
    methods.get(name) ??
    (getOwn(scope.revision.modern ? modernTaskMethods : legacyTaskMethods, name) as Method | undefined);
  if (method) return method(params, scope);
  const message = `There is no method ${preview(name)} in MCP ${scope.revision.version} on this server.`;
  throw new RpcError(codes.methodNotFound, message, { status: scope.revision.modern ? 404 : 200 });
}

export function uriParam(params: Params): string {
  const uri = stringParam(params, "uri");
  if (uri.length > MAX_URI_LENGTH) throw invalidParams(`The URI is longer than ${MAX_URI_LENGTH} characters.`);
  return uri;
}

function offer({ runtime, caller }: Scope): VisibleCatalog {
  return runtime.offer(caller);
}

function page<Item>(scope: Scope, params: Params, field: string, items: readonly Item[], adapt?: (item: Item) => Item) {
  return encodePage(scope, { field, items, adapt, pageSize: scope.runtime.limits.pageSize }, params);
}

/** For requests whose failures are errors whose code depends on the era. */
function mapRequest<Result>(
  running: Running<Result>,
  scope: Scope,
  encode: (result: Result) => string,
): Running<string> {
  const recode = (error: unknown): never => {
    if (!(error instanceof RequestError)) throw error;
    requireCapability(error.cause, scope);
    if (error.kind !== "resource-not-found" || scope.revision.modern) throw error;
    throw new RpcError(codes.resourceNotFound, error.message, { data: error.data });
  };
  return { result: running.result.then(encode, recode), cancel: (why) => running.cancel(why) };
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
