// What `search_tools` and `describe_tool` answer. Each answer has a budget, however large the tools' schemas are.
import { result, type ContentBlock, type Result } from "../../core/content.ts";
import { ToolError } from "../../core/errors.ts";
import { globMatcher } from "../../core/glob.ts";
import { omitUndefined, preview, type JsonSchema } from "../../core/json.ts";
import { didYouMean } from "../../core/spelling.ts";
import { headOf, shorten } from "../../core/text.ts";
import { isViewOnly } from "../../core/view.ts";
import type { CallRequest } from "../../runtime/call/request.ts";
import type { ToolEntry, ToolListing } from "../../runtime/catalog/entries.ts";
import type { VisibleCatalog } from "../../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { addToGroup } from "../../schema/values.ts";
import { indexOf, type Scope, type SearchIndex } from "./ranking.ts";
import { isIdentifier, propertiesIn, typeText } from "./signature.ts";

/** The most characters that each part of an answer may have. */
const BUDGET = {
  hits: 16_000,
  hitDescription: 240,
  hitArguments: 400,
  description: 4000,
  arguments: 10_000,
  result: 4000,
  schema: 6000,
  hint: 4000,
};
const DEFAULT_LIMIT = 5;
const MAX_LIMIT = 100;
/** Only the start of a longer query is read. */
const MAX_QUERY_LENGTH = 10_000;
const MAX_GROUPS = 40;

export interface SearchRequest {
  readonly query?: string;
  readonly limit?: number;
  readonly offset?: number;
}

/** What one caller can find. Tools are known by their position in the index. */
interface Searchable extends Scope {
  /** The listed name of each tool. */
  readonly names: ReadonlyMap<number, string>;
  /** The tools by their own and their listed name. */
  readonly byName: ReadonlyMap<string, number>;
  readonly byLowerCase: ReadonlyMap<string, number[]>;
  /** Says which groups of tools there are. */
  readonly groups: string;
}

/** Answers `search_tools`. */
export function search(
  catalog: VisibleCatalog,
  { query = "", limit = DEFAULT_LIMIT, offset = 0 }: SearchRequest,
): Result {
  const index = indexOf(catalog.whole);
  const searchable = searchableIn(catalog, index);
  const end = offset + Math.min(limit, MAX_LIMIT);
  const { best, matches } = find(index, searchable, headOf(query.trim(), MAX_QUERY_LENGTH), end);

  const tools: ReturnType<typeof toHit>[] = [];
  let room = BUDGET.hits;
  for (const position of best.slice(offset, end)) {
    const hit = toHit(index.entries[position]!, searchable.names.get(position)!);
    room -= JSON.stringify(hit).length;
    if (room < 0 && tools.length > 0) break;
    tools.push(hit);
  }

  const total = searchable.size;
  const nextOffset = offset + tools.length < matches ? offset + tools.length : undefined;
  const groups = tools.length === 0 || query.trim() === "" ? searchable.groups : "";
  const summary = [
    `${matches} of ${total} tools match.`,
    nextOffset === undefined ? "" : `For more, give the offset ${nextOffset}.`,
    matches === 0 ? "Try other words, or an empty query to browse." : "describe_tool has the details of each.",
    groups,
  ];
  const lines = tools.map(
    (hit) => `${hit.name}(${hit.arguments}) [${effectOf(hit)}]${hit.description ? `\n  ${hit.description}` : ""}`,
  );
  const data = omitUndefined({ tools, matches, total, nextOffset, groups: groups || undefined });
  return result({ text: [...lines, summary.filter(Boolean).join(" ")].join("\n"), data });
}

/** Returns at least the first `count` tools for a query, and how many match in all. */
function find(
  index: SearchIndex,
  searchable: Searchable,
  query: string,
  count: number,
): { best: number[]; matches: number } {
  if (query === "" || /^[\w.-]*\*[\w.*-]*$/.test(query)) {
    const isMatch = globMatcher([query || "*"]);
    const all = [...searchable.names].filter(
      ([position, name]) => isMatch(name) || isMatch(index.entries[position]!.name),
    );
    if (all.length > 0) return { best: all.map(([position]) => position), matches: all.length };
  }
  const named = namedIn(query, searchable);
  const { best, matches } = index.rank(query, searchable, count);
  const all = named.length === 0 ? matches.length : new Set([...named, ...matches]).size;
  return { best: [...new Set([...named, ...best])], matches: all };
}

/** Returns the tools that a query names. In a sentence, a plain word such as "search" is a name only if it is quoted. */
function namedIn(query: string, { byName, byLowerCase }: Searchable): number[] {
  const lookUp = (name: string): number[] =>
    byName.has(name) ? [byName.get(name)!] : (byLowerCase.get(name.toLowerCase()) ?? []);
  if (lookUp(query).length > 0) return lookUp(query);
  const words = query.split(/[\s,;()]+/).filter(Boolean);
  const bare = (word: string): string => word.replace(/^["'`]{1,3}|["'`.:?!]{1,4}$/g, "");
  const isList = words.every((word) => byName.has(bare(word)));
  const names = words.filter((word) => isList || /^["'`]/.test(word) || /[_./-]|\p{Ll}\p{Lu}/u.test(bare(word)));
  return names.map(bare).flatMap(lookUp);
}

const searchables = new WeakMap<readonly ToolListing[], Searchable>();

function searchableIn(catalog: VisibleCatalog, index: SearchIndex): Searchable {
  const { modelTools } = catalog;
  const known = searchables.get(modelTools);
  if (known) return known;
  const listedNames = new Map(modelTools.map(({ name }) => [catalog.tool(name)!.entry, name]));
  const mask = new Uint8Array(index.entries.length);
  const names = new Map<number, string>();
  const byName = new Map<string, number>();
  const byLowerCase = new Map<string, number[]>();
  for (const [position, entry] of index.entries.entries()) {
    const listed = listedNames.get(entry);
    if (listed === undefined) continue;
    mask[position] = 1;
    names.set(position, listed);
    for (const name of [entry.name, listed]) {
      byName.set(name, position);
      addToGroup(byLowerCase, name.toLowerCase(), position);
    }
  }
  const searchable = { mask, size: names.size, names, byName, byLowerCase, groups: describeGroups(names.values()) };
  searchables.set(modelTools, searchable);
  return searchable;
}

/** Groups the names by their first word, and writes the largest groups as patterns that can be searched for. */
function describeGroups(names: Iterable<string>): string {
  const groups = new Map<string, string[]>();
  for (const name of names) {
    const start = /^[A-Za-z\d][a-z\d]*(?:[_.-]|(?=[A-Z]))/.exec(name)?.[0];
    if (start) addToGroup(groups, start, name);
  }
  const shared = [...groups].filter(([, members]) => members.length > 1);
  const largest = shared.toSorted(([, a], [, b]) => b.length - a.length).slice(0, MAX_GROUPS);
  const patterns = largest.map(([start, members]) => `${start}* (${members.length})`);
  return patterns.length === 0 ? "" : `The largest groups are ${patterns.join(", ")}.`;
}

function toHit({ listing }: ToolEntry, name: string) {
  const { inputSchema, annotations } = listing;
  const about = listing.description ?? listing.title;
  return omitUndefined({
    name,
    description: about && shorten(about.replace(/\s+/g, " ").trim(), BUDGET.hitDescription),
    arguments: typeText(inputSchema, [inputSchema], "args", { length: BUDGET.hitArguments, isBrief: true }),
    annotations,
  });
}

function effectOf({ annotations }: Pick<ToolListing, "annotations">): string {
  if (annotations?.destructiveHint) return "destructive";
  return annotations?.readOnlyHint ? "read-only" : "may write";
}

/** Answers `describe_tool`. */
export function describe(runtime: Runtime, request: CallRequest, asked: string, path = ""): Result {
  const visible = runtime.visibleTo(request.principal);
  const listed = visible.tool(asked);
  const { entry } = listed && !isViewOnly(listed.listing) ? listed : runtime.findInnerTool(asked, request);
  const { name } = visible.tool(entry.name)!.listing;
  if (path !== "") return describePart(entry, name, path);

  const { inputSchema, outputSchema, annotations } = entry.listing;
  const description = entry.listing.description && shorten(entry.listing.description, BUDGET.description);
  const args = typeText(inputSchema, [inputSchema], "args", { length: BUDGET.arguments });
  const returned = outputSchema
    ? typeText(outputSchema, [outputSchema], "result", { length: BUDGET.result })
    : "unknown";
  const signature = `tools${isIdentifier(name) ? `.${name}` : `[${JSON.stringify(name)}]`}(args: ${args}): Promise<${returned}>`;
  const heading = `${name} [${effectOf(entry.listing)}${entry.rules.consent ? ", asks for the user's consent" : ""}]`;
  const isSmall = JSON.stringify(inputSchema).length <= BUDGET.schema;
  return result({
    text: [heading, description, signature].filter(Boolean).join("\n"),
    data: omitUndefined({ name, description, annotations, signature, inputSchema: isSmall ? inputSchema : undefined }),
  });
}

function describePart({ listing }: ToolEntry, name: string, asked: string): Result {
  const path = /^(args|result)(\.|$)/.test(asked) ? asked : `args.${asked}`;
  const [side = "", ...steps] = path.split(".");
  const root: JsonSchema = side === "args" ? listing.inputSchema : (listing.outputSchema ?? {});
  let schemas: readonly unknown[] = [root];
  let property = "";
  for (const [index, step] of steps.entries()) {
    const properties = propertiesIn(root, schemas);
    // A property's name may have dots in it, and then takes several steps.
    property += step;
    const found = properties.get(property);
    if (!found && index === steps.length - 1) {
      throw new ToolError(
        `${name} has nothing at the path ${preview(asked)}.${didYouMean(property, properties.keys())}`,
      );
    }
    schemas = found ?? schemas;
    property = found ? "" : `${property}.`;
  }
  const type = typeText(root, schemas, path, { length: BUDGET.arguments });
  return result({ text: `${path}: ${type}`, data: { name, path, type } });
}

/** Returns the block that ends a refusal of a tool's arguments, since the model may never have seen their schema. */
export function argumentsHint({ listing: { inputSchema } }: ToolEntry): ContentBlock {
  const type = typeText(inputSchema, [inputSchema], "args", { length: BUDGET.hint });
  return { type: "text", text: `Its arguments are: ${type}` };
}
