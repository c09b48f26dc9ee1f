import type { JsonSchema } from "../core/json.ts";
import { targets } from "../core/target.ts";
import { adaptTool } from "../mcp/convert.ts";
import { negotiate } from "../mcp/revisions.ts";
import type { CallRequest } from "../runtime/call/request.ts";
import type { Entry, ToolEntry } from "../runtime/catalog/entries.ts";
import { createView } from "../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { estimateTokens, lint } from "../schema/lint/index.ts";
import type { Inspection, Item } from "./protocol.ts";

/** Returns the tools, prompts and resources that are visible to the request's principal. */
export async function itemsFor(runtime: Runtime, request: CallRequest): Promise<Item[]> {
  const visible = runtime.visibleTo(request.principal);
  // A tool that clients find only by search can be tried too.
  const names = new Set([...visible.allowedTools, ...visible.tools].map(({ name }) => name));
  const tools = [...names].map((name) => visible.tool(name)!.entry);
  const prompts = visible.prompts.map(({ name }) => visible.prompt(name)!);
  // A template's `list` is the user's code. If it fails, that is logged, and the rest is still worth showing.
  const resources = await runtime.listResources(request).catch(() => visible.resources);
  return [
    ...[...tools, ...prompts].map((entry) => toItem(entry, entry.name, entry.arguments.json)),
    ...visible.templates.map((entry) =>
      toItem(entry, entry.definition.uri, formOf(entry.definition.uri, entry.template.variables)),
    ),
    ...resources.map(({ uri, title, name, description }): Item => {
      const origin = visible.resource(uri)?.origin;
      return { kind: "resource", id: uri, title: title ?? name, description, origin, traits: [], form: {} };
    }),
  ];
}

function toItem(entry: Entry, id: string, form: JsonSchema): Item {
  const { kind, origin, listing } = entry;
  return { kind, id, title: listing.title, description: listing.description, origin, traits: traitsOf(entry), form };
}

function traitsOf(entry: Entry): string[] {
  if (entry.kind !== "tool") return entry.kind === "resource" ? ["template"] : [];
  const { definition, rules, accompanies } = entry;
  const traits = {
    "read-only": definition.readOnly,
    destructive: definition.destructive,
    idempotent: definition.idempotent,
    "open world": definition.openWorld,
    consent: rules.consent,
    "rate limit": rules.rateLimits.length > 0,
    "built in": accompanies,
    task: definition.task,
  };
  return Object.entries(traits)
    .filter(([, holds]) => holds)
    .map(([name]) => name);
}

/** Only the variables of a template's query may be left out. */
function formOf(template: string, variables: readonly string[]): JsonSchema {
  return {
    type: "object",
    properties: Object.fromEntries(variables.map((name) => [name, { type: "string" }])),
    required: variables.filter((name) => new RegExp(`\\{\\+?${name}\\}`).test(template)),
  };
}

/** Expands a URI template with these values. */
export function expand(template: string, values: Readonly<Record<string, unknown>>): string {
  const text = (name: string): string => (typeof values[name] === "string" ? values[name] : "");
  return template.replace(/\{([+?]?)([\w,]+)\}/g, (_, operator: string, names: string) => {
    if (operator !== "?") return (operator === "+" ? encodeURI : encodeURIComponent)(text(names));
    const given = names.split(",").filter(text);
    const query = new URLSearchParams(given.map((name): [string, string] => [name, text(name)]));
    return query.size > 0 ? `?${query.toString()}` : "";
  });
}

/** Lowers and lints one tool for each target. The cost does not depend on the number of other tools. */
export function inspect(entry: ToolEntry, { catalog, target: served }: Runtime): Inspection {
  const toListedTool = (listing: ToolEntry["listing"]) => {
    const sent = adaptTool(listing, negotiate());
    return { listing: sent, tokens: estimateTokens(sent) };
  };
  return {
    served,
    original: toListedTool(entry.listing),
    targets: targets.map((target) => {
      const shape = toListedTool(createView([entry], target).items[0]!);
      return { ...shape, target, findings: lint([shape.listing], { target, server: catalog.name }) };
    }),
  };
}
