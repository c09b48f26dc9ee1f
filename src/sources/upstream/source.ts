import { z } from "zod";
import { markHandled } from "../../core/async.ts";
import { brand } from "../../core/brand.ts";
import { wholeResult, type Content, type ContentBlock, type ResourceContents } from "../../core/content.ts";
import { channelOf, type Context } from "../../core/context.ts";
import type { Completer } from "../../core/definition.ts";
import { SetupError, ToolError } from "../../core/errors.ts";
import { getOwn, isRecord, omitUndefined, preview } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import type { Prompt } from "../../core/prompt.ts";
import { codes } from "../../core/protocol.ts";
import type { Resource } from "../../core/resource.ts";
import type { Item, Problem, Source } from "../../core/source.ts";
import type { Tool } from "../../core/tool.ts";
import type { Duration } from "../../core/units.ts";
import { parseTemplate, type UriTemplate } from "../../core/uri-template.ts";
import { fromAnnotations, fromArguments, noTemplate } from "../listed.ts";
import { checkHeaders, type LoadContext } from "../locations.ts";
import { relayedMeta, withoutTasks } from "./client-requests.ts";
import { environmentFor } from "./environment.ts";
import type { Lists } from "./lists.ts";
import { toToolResult } from "./results.ts";
import type { Fields } from "./rpc.ts";
import { Upstream } from "./upstream.ts";

/** Connects to another MCP server, and serves what it offers as a source that follows its changes. */
export async function load(location: ServerLocation, context: LoadContext): Promise<void> {
  if ("url" in location && typeof location.headers !== "function") checkHeaders(location.headers);
  else if ("url" in location && location.shared)
    throw new SetupError('A source whose "headers" depend on the user cannot be "shared".');
  context.add(await context.through(location, (server) => connectUpstream(server, context)));
}

async function connectUpstream(location: ServerLocation, context: LoadContext): Promise<Source> {
  const upstream = new Upstream(location, {
    log: context.log,
    environment: () => ("command" in location ? environmentFor(location, context) : {}),
    login:
      context.ownsProcess && hasNoCredentials(location)
        ? new (await import("./login.ts")).Login(location.url)
        : undefined,
    firstRequest: await context.firstRequest?.(),
  });
  const timeout = location.timeout ?? context.serverTimeout;
  let converted: (ReturnType<typeof toItems> & { from: Lists }) | undefined;
  const current = (): ReturnType<typeof toItems> => {
    if (converted?.from !== upstream.lists) converted = { from: upstream.lists, ...toItems(upstream, timeout) };
    return converted;
  };
  const fallback = toFallback(upstream);
  const info = (): z.infer<typeof serverInfo> => serverInfo.parse(upstream.server?.info ?? {});

  return {
    starting: markHandled(upstream.start()),
    get isDown() {
      return upstream.server === undefined;
    },
    get name() {
      return info().name;
    },
    get version() {
      return info().version;
    },
    get details() {
      const { name: _name, version: _version, ...details } = info();
      return omitUndefined(details);
    },
    get instructions() {
      return upstream.server?.instructions;
    },
    get capabilities() {
      const { extensions, experimental } = upstream.server?.capabilities ?? {};
      return { extensions: withoutTasks(extensions), experimental: isRecord(experimental) ? experimental : undefined };
    },
    get items() {
      return current().items;
    },
    get problems() {
      if (upstream.server) return current().problems;
      return [{ origin: "a wrapped server", message: `${upstream.downReason} It is served once it answers.` }];
    },
    get listedTools() {
      return upstream.lists.tools;
    },
    get fallbacks() {
      return upstream.server?.capabilities["resources"] ? [fallback] : [];
    },
    attach: (client) => upstream.attach(client),
    notifyRootsChanged: () => upstream.notifyRootsChanged(),
    onChange: (listener) => {
      upstream.onChange = listener;
    },
    watch: (uri, share) => upstream.watch(uri, share),
    close: () => upstream.close(),
  };
}

function hasNoCredentials(location: ServerLocation): location is Extract<ServerLocation, { url: unknown }> {
  if (!("url" in location) || typeof location.headers === "function") return false;
  const { username, password } = new URL(location.url);
  return !username && !password && !("authorization" in checkHeaders(location.headers));
}

/** A field that is malformed, or null as some languages write an absent one, is left out; it does not cost the item. */
const lenient = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);
const text = lenient(z.string());
const flag = lenient(z.boolean());
const object = z.record(z.string(), z.unknown());

const common = {
  name: z.string().min(1),
  title: text,
  description: text,
  icons: lenient(z.array(z.looseObject({ src: z.string() }))),
  _meta: lenient(object),
};
const serverInfo = z.object({ ...common, name: text, version: text, websiteUrl: text }).omit({ _meta: true });
const hints = z.looseObject({
  title: text,
  readOnlyHint: flag,
  destructiveHint: flag,
  idempotentHint: flag,
  openWorldHint: flag,
});
const listedTool = z.object({
  ...common,
  inputSchema: lenient(object),
  outputSchema: lenient(object),
  annotations: lenient(hints),
  execution: lenient(object),
});
const argument = z.object({ name: z.string(), title: text, description: text, required: flag });
const listedPrompt = z.object({ ...common, arguments: lenient(z.array(argument)) });
// A client can read a resource without knowing its name.
const resourceFields = { ...common, name: text, mimeType: text, annotations: lenient(object) };
const listedResource = z.object({ ...resourceFields, uri: z.string(), size: lenient(z.number()) });
const listedTemplate = z.object({ ...resourceFields, uriTemplate: z.string() });

const NOT_FOUND = new Set<unknown>([codes.resourceNotFound, codes.invalidParams, codes.methodNotFound]);

/** Converts everything that a server lists into definitions whose `execute` calls that server. */
function toItems(upstream: Upstream, timeout: Duration | undefined): { items: Item[]; problems: Problem[] } {
  const origin = `the server ${upstream.label}`;
  const problems: Problem[] = upstream.failures.map((message) => ({ origin, message }));
  const convert = <Listed>(
    field: keyof Lists,
    schema: z.ZodType<Listed>,
    make: (listed: Listed) => Pick<Item, "definition" | "template" | "annotations" | "size">,
  ): Item[] => {
    const byKey = new Map<unknown, Item>();
    const seen = new Set<string>();
    for (const [index, entry] of upstream.lists[field].entries()) {
      // Pages may overlap, and an exact copy costs nothing.
      const json = JSON.stringify(entry);
      if (seen.has(json)) continue;
      seen.add(json);
      const { data, error } = schema.safeParse(entry);
      if (error) {
        const unusable = error.issues[0]?.path.join(".") || "name";
        problems.push({ origin, message: `${field}[${index}] has no usable "${unusable}".` });
        continue;
      }
      const made = make(data);
      const definition = { ...made.definition, timeout };
      const key = getOwn(definition, "uri") ?? definition.name;
      if (byKey.has(key))
        problems.push({ origin, message: `${field}[${index}] repeats ${preview(key)}, and is left out.` });
      else byKey.set(key, { ...made, definition, name: definition.name!, origin, relayed: true });
    }
    return [...byKey.values()];
  };

  const items = [
    ...convert("tools", listedTool, (tool) => ({
      definition: toTool(upstream, tool),
      annotations: tool.annotations,
    })),
    ...convert("prompts", listedPrompt, (prompt) => ({ definition: toPrompt(upstream, prompt) })),
    ...convert("resources", listedResource, (resource) => ({
      definition: toResource(upstream, resource),
      template: noTemplate,
      size: resource.size,
    })),
    ...convert("resourceTemplates", listedTemplate, ({ uriTemplate: uri, ...fields }) => {
      const template = readTemplate(uri);
      const complete = completers(upstream, { type: "ref/resource", uri }, template.variables);
      return { definition: { ...toResource(upstream, { ...fields, uri }), complete }, template };
    }),
  ];
  return { items, problems };
}

/** Creates the resource that relays unlisted URIs, since a server may link to resources that it does not list. */
function toFallback(upstream: Upstream): Item {
  const name = upstream.label.replaceAll('"', "");
  const definition = toResource(upstream, { name, uri: "" });
  return { name, origin: name, relayed: true, definition, template: noTemplate };
}

function toTool(upstream: Upstream, listed: z.infer<typeof listedTool>): Tool {
  const { annotations, execution, ...fields } = listed;
  // Arguments are always an object, and clients refuse a whole list for one schema that does not say so.
  const inputSchema = { type: "object", ...listed.inputSchema };
  const { name } = fields;
  const tool = { name, inputSchema, isTaskOnly: execution?.["taskSupport"] === "required" };
  return {
    ...fields,
    inputSchema,
    ...fromAnnotations(fields.title, annotations),
    async execute(args, ctx) {
      const result = await upstream.relay({ method: "tools/call", params: { name, arguments: args }, ctx, tool });
      const prefix = channelOf(ctx).name.slice(0, -name.length);
      return wholeResult(toToolResult(result, prefix));
    },
    [brand]: "tool",
  };
}

function toPrompt(upstream: Upstream, { arguments: args = [], ...fields }: z.infer<typeof listedPrompt>): Prompt {
  const { name } = fields;
  const names = args.map((arg) => arg.name);
  return {
    ...fields,
    args: fromArguments(args),
    complete: completers(upstream, { type: "ref/prompt", name }, names),
    async execute(given, ctx) {
      const result = await upstream.relay({ method: "prompts/get", params: { name, arguments: given }, ctx });
      const description = text.parse(result["description"]);
      channelOf(ctx).setResultFields(omitUndefined({ description, _meta: relayedMeta(result["_meta"]) }));
      const messages = listIn<{ role: string; content: ContentBlock }>(upstream, result, "messages");
      return messages.map(({ role, content }) => ({ role, content: asContent(content) }));
    },
    [brand]: "prompt",
  };
}

function toResource(upstream: Upstream, listed: z.infer<typeof listedResource>): Resource {
  return {
    ...listed,
    name: listed.name || listed.uri,
    async execute(_variables, ctx) {
      try {
        const result = await upstream.relay({ method: "resources/read", params: { uri: ctx.uri }, ctx });
        channelOf(ctx).setResultFields(omitUndefined({ _meta: relayedMeta(result["_meta"]) }));
        const contents = listIn<ResourceContents>(upstream, result, "contents");
        return contents.length > 0 ? contents.map((resource) => asContent({ type: "resource", resource })) : undefined;
      } catch (error) {
        if (NOT_FOUND.has(getOwn(getOwn(error, "cause"), "code"))) return undefined;
        throw error;
      }
    },
    [brand]: "resource",
  };
}

function asContent(block: ContentBlock): Content {
  return { ...block, [brand]: "content" };
}

/** Go writes an empty list as null, so one that is absent is empty. */
function listIn<Entry>({ label }: Upstream, result: Fields, field: string): Entry[] {
  const list = result[field] ?? [];
  if (Array.isArray(list) && list.every(isRecord)) return list as Entry[];
  throw new ToolError(`The server ${label} gave "${field}" that are not a list of objects.`);
}

/** A form of template that we cannot match is still listed and completed; reads of it arrive through the fallback. */
function readTemplate(uri: string): UriTemplate {
  try {
    return parseTemplate(uri);
  } catch {
    const expressions = uri.match(/(?<=\{).*?(?=\})/g) ?? [];
    const variables = expressions.flatMap((expression) => expression.match(/[A-Za-z_][\w.]*/g) ?? []);
    return { ...noTemplate, variables };
  }
}

function completers(upstream: Upstream, ref: object, names: readonly string[]): Record<string, Completer> {
  const completer = (name: string) => async (value: string, ctx: Context & { args: object }) => {
    if (!(await upstream.connect()).server.capabilities["completions"]) return [];
    const params = { ref, argument: { name, value }, context: { arguments: ctx.args } };
    const result = await upstream.relay({ method: "completion/complete", params, ctx });
    return (getOwn(result["completion"], "values") ?? []) as string[];
  };
  return Object.fromEntries(names.map((name) => [name, completer(name)]));
}
