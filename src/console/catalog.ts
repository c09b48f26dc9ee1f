import { SetupError } from "../core/errors.ts";
import { preview, type JsonSchema } from "../core/json.ts";
import { isContainer, stringifyExact } from "../core/numerals.ts";
import { targets, type Target } from "../core/target.ts";
import { adaptTool } from "../mcp/convert.ts";
import { negotiate } from "../mcp/revisions.ts";
import { operationsIn } from "../runtime/call/dry-run.ts";
import type { CallRequest } from "../runtime/call/request.ts";
import type { Entry, ToolEntry } from "../runtime/catalog/entries.ts";
import { createView } from "../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { estimateTokens, lint } from "../schema/lint/index.ts";
import type { Inspection, Item, Values } from "./protocol.ts";
import { diffListings } from "./schema-diff.ts";
import { purposes } from "./schema-reasons.ts";

/** The form of `run_code`. Its media type gives it a field in which Enter breaks the line. */
const SCRIPT_FORM: JsonSchema = {
  properties: {
    code: {
      type: "string",
      contentMediaType: "text/javascript",
      description: "The body of an async function, such as: return await tools.NAME({ … })",
    },
  },
  required: ["code"],
};

/** Returns the tools, prompts and resources that are visible to the request's principal. */
export async function itemsFor(runtime: Runtime, request: CallRequest): Promise<Item[]> {
  const visible = runtime.visibleTo(request.principal);
  // A tool that clients find only by search can be tried too.
  const listed = new Set(visible.tools.map(({ name }) => name));
  const names = new Set([...listed, ...visible.allowedTools.map(({ name }) => name)]);
  const operations = new Map(operationsIn(runtime.catalog).map(({ name, operation }) => [name, operation]));
  const tools = [...names].map((name): Item => {
    const { entry } = visible.tool(name)!;
    const item = toItem(entry, name, name === "run_code" && entry.accompanies ? SCRIPT_FORM : entry.arguments.json);
    const operation = operations.get(name);
    return {
      ...item,
      traits: listed.has(name) ? item.traits : [...item.traits, "found by search"],
      api: operation && { missingCredential: operation.missingCredential },
    };
  });
  const prompts = visible.prompts.map(({ name }) => visible.prompt(name)!);
  // A template's `list` is the user's code. If it fails, that is logged, and the rest is still worth showing.
  const resources = await runtime.listResources(request).catch(() => visible.resources);
  return [
    ...tools,
    ...prompts.map((entry) => toItem(entry, entry.name, entry.arguments.json)),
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
    view: definition.view,
    "view only": definition.viewOnly,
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

/** Expands a URI template. A number or a boolean is written as text, and a value that has no place is refused. */
export function expand(template: string, variables: readonly string[], values: Values): string {
  for (const [name, value] of Object.entries(values)) {
    if (!variables.includes(name)) throw new SetupError(`${template} has no variable ${preview(name)}.`);
    if (value === null || isContainer(value))
      throw new SetupError(`The variable "${name}" takes text or a number, and not ${preview(value)}.`);
  }
  const text = (name: string): string => (Object.hasOwn(values, name) ? asText(values[name]) : "");
  return template.replace(/\{([+?]?)([\w,]+)\}/g, (_, operator: string, names: string) => {
    if (operator !== "?") return (operator === "+" ? encodeURI : encodeURIComponent)(text(names));
    const given = names.split(",").filter((name) => Object.hasOwn(values, name));
    const query = new URLSearchParams(given.map((name): [string, string] => [name, text(name)]));
    return query.size > 0 ? `?${query.toString()}` : "";
  });
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : stringifyExact(value);
}

/** Lowers and lints one tool for each target. The cost does not depend on the number of other tools. */
export function inspect(entry: ToolEntry, shown: Target, { catalog, target: served }: Runtime): Inspection {
  const listingFor = (target: Target): object => adaptTool(createView([entry], target).items[0]!, negotiate());
  const before = adaptTool(entry.listing, negotiate());
  const after = listingFor(shown);
  return {
    served,
    shown,
    targets: targets.map((target) => {
      const findings = lint([listingFor(target)], { target, server: catalog.name });
      return { target, purpose: purposes[target], findings };
    }),
    tokens: { before: estimateTokens(before), after: estimateTokens(after) },
    blocks: diffListings(before, after, shown),
  };
}
