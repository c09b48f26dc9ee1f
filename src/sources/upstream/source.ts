import { z } from "zod";
import { brand } from "../../core/brand.ts";
import { wholeResult, type ContentBlock, type ResourceContents } from "../../core/content.ts";
import type { Context } from "../../core/context.ts";
import type { Completer } from "../../core/definition.ts";
import { messageOf, SetupError, ToolError } from "../../core/errors.ts";
import { getOwn, isRecord, preview } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import type { Logger } from "../../core/log.ts";
import type { Prompt } from "../../core/prompt.ts";
import type { Resource } from "../../core/resource.ts";
import type { Item, Problem, Source } from "../../core/source.ts";
import type { Tool } from "../../core/tool.ts";
import { parseTemplate, type UriTemplate } from "../../core/uri-template.ts";
import { relayFaults } from "../../schema/patterns/json-schema.ts";
import { fromAnnotations, fromArguments, noTemplate } from "../listed.ts";
import type { LoadContext } from "../locations.ts";
import { asContent } from "./client-requests.ts";
import type { Fields } from "./connection.ts";
import type { Lists } from "./lists.ts";
import { Upstream } from "./upstream.ts";

/** Connects to another MCP server, and serves what it offers as a source that follows its changes. */
export async function load(location: ServerLocation, context: LoadContext): Promise<void> {
  context.add(await context.through(location, (server) => connectUpstream(server, context.log)));
}

async function connectUpstream(location: ServerLocation, log: Logger): Promise<Source> {
  const upstream = new Upstream(location, log);
  const { server } = await upstream.connect().catch((error: unknown) => {
    throw new SetupError(messageOf(error), { cause: error });
  });
  const warned = new Set<string>();
  let converted: (ReturnType<typeof toItems> & { from: Lists }) | undefined;
  const current = (): ReturnType<typeof toItems> => {
    if (converted?.from === upstream.lists) return converted;
    for (const warning of patternWarnings(upstream)) {
      if (!warned.has(warning)) log("warn", warning);
      warned.add(warning);
    }
    converted = { from: upstream.lists, ...toItems(upstream) };
    return converted;
  };

  return {
    name: server.name,
    version: server.version,
    instructions: server.instructions,
    get items() {
      return current().items;
    },
    get problems() {
      return current().problems;
    },
    get listedTools() {
      return upstream.lists.tools;
    },
    fallbacks: server.capabilities["resources"] ? [toFallback(upstream)] : [],
    onChange: (listener) => {
      upstream.onChange = listener;
    },
    watch: (uri, share) => upstream.watch(uri, share),
    close: () => upstream.close(),
  };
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
const hints = z.object({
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
});
const argument = z.object({ name: z.string(), title: text, description: text, required: flag });
const listedPrompt = z.object({ ...common, arguments: lenient(z.array(argument)) });
const resourceFields = { ...common, mimeType: text, annotations: lenient(object) };
const listedResource = z.object({ ...resourceFields, uri: z.string() });
const listedTemplate = z.object({ ...resourceFields, uriTemplate: z.string() });

const NOT_FOUND = new Set<unknown>([-32002, -32602, -32601]);

/** Converts everything that a server lists into definitions whose `execute` calls that server. */
function toItems(upstream: Upstream): { items: Item[]; problems: Problem[] } {
  const origin = `the server ${upstream.label}`;
  const problems: Problem[] = upstream.failures.map((message) => ({ origin, message }));
  const convert = <Listed>(
    field: keyof Lists,
    schema: z.ZodType<Listed>,
    make: (listed: Listed) => Pick<Item, "definition" | "template" | "annotationsTitle">,
  ): Item[] =>
    upstream.lists[field].flatMap((entry, index) => {
      const { data, error } = schema.safeParse(entry);
      if (error) {
        const unusable = error.issues[0]?.path.join(".") || "name";
        problems.push({ origin, message: `${field}[${index}] has no usable "${unusable}".` });
        return [];
      }
      const made = make(data);
      return { ...made, name: made.definition.name!, origin, relayed: true };
    });

  const items = [
    ...convert("tools", listedTool, (tool) => ({
      definition: toTool(upstream, tool),
      annotationsTitle: tool.annotations?.title,
    })),
    ...convert("prompts", listedPrompt, (prompt) => ({ definition: toPrompt(upstream, prompt) })),
    ...convert("resources", listedResource, (resource) => ({
      definition: toResource(upstream, resource),
      template: noTemplate,
    })),
    ...convert("resourceTemplates", listedTemplate, ({ uriTemplate: uri, ...fields }) => {
      const template = readTemplate(uri);
      const complete = completers(upstream, { type: "ref/resource", uri }, template.variables);
      return { definition: { ...toResource(upstream, { ...fields, uri }), complete }, template };
    }),
  ];
  return { items, problems };
}

/** Returns a warning for each pattern in the tools' arguments that is not checked before a call is relayed. */
function patternWarnings({ label, lists }: Upstream): string[] {
  return lists.tools.flatMap((tool) => {
    const schema = getOwn(tool, "inputSchema");
    const faults = isRecord(schema) ? relayFaults(schema) : [];
    const subject = `Tool ${preview(getOwn(tool, "name"))} of the server ${label}`;
    return faults.map((fault) => `${subject}: ${fault} That server is left to check it.`);
  });
}

/** Creates the resource that relays unlisted URIs, since a server may link to resources that it does not list. */
function toFallback(upstream: Upstream): Item {
  const name = upstream.label.replaceAll('"', "");
  const definition = toResource(upstream, { name, uri: "" });
  return { name, origin: name, relayed: true, definition, template: noTemplate };
}

function toTool(upstream: Upstream, listed: z.infer<typeof listedTool>): Tool {
  const { annotations, inputSchema = { type: "object" }, ...fields } = listed;
  return {
    ...fields,
    inputSchema,
    ...fromAnnotations(fields.title, annotations),
    async execute(args, ctx) {
      const { name } = fields;
      const result = await upstream.relay("tools/call", { name, arguments: args }, ctx, { name, inputSchema });
      const { content = [], structuredContent, isError, _meta } = result;
      // The protocol's own keys describe the upstream connection, not ours.
      const meta = Object.entries(_meta ?? {}).filter(([key]) => !key.startsWith("io.modelcontextprotocol/"));
      return wholeResult({
        content: content as ContentBlock[],
        ...(structuredContent !== undefined && { structuredContent }),
        ...(isError === true && { isError }),
        ...(meta.length > 0 && { _meta: Object.fromEntries(meta) }),
      });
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
      const result = await upstream.relay("prompts/get", { name, arguments: given }, ctx);
      const messages = listIn<{ role: string; content: ContentBlock }>(upstream, result, "messages");
      return messages.map(({ role, content }) => ({ role, content: asContent(content) }));
    },
    [brand]: "prompt",
  };
}

function toResource(upstream: Upstream, listed: z.infer<typeof listedResource>): Resource {
  return {
    ...listed,
    async execute(_variables, ctx) {
      try {
        const result = await upstream.relay("resources/read", { uri: ctx.uri }, ctx);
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
    const result = await upstream.relay("completion/complete", params, ctx);
    return (getOwn(result["completion"], "values") ?? []) as string[];
  };
  return Object.fromEntries(names.map((name) => [name, completer(name)]));
}
