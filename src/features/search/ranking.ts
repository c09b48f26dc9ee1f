// Ranks tools for a query with BM25F, in which each field of a tool has a weight and a usual length of its own.
import { searchOptionsOf, type SearchOptions } from "../../core/app-config.ts";
import { globMatcher } from "../../core/glob.ts";
import { isRecord } from "../../core/json.ts";
import type { Tool } from "../../core/tool.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { ToolEntry, ToolListing } from "../../runtime/catalog/entries.ts";
import { constantsOf } from "../../schema/tree.ts";
import { addToGroup } from "../../schema/values.ts";
import { termsOf } from "./words.ts";

const WEIGHTS = { name: 2, keywords: 2, summary: 1, description: 0.5, parameters: 0.5, details: 0.5, values: 0.5 };
/** BM25's k1, which says how soon the repeats of a term stop counting. */
const SATURATION = 1;
/** BM25's b, which says how much a long field is discounted. */
const LENGTH_DISCOUNT = 0.75;
/** A query's term also matches the terms that begin it or that it begins, for this part of their score. */
const PREFIX_WEIGHT = 0.5;
const MIN_PREFIX_LENGTH = 4;
/** Only this many of the objects in a schema are read, the shallowest first. */
const MAX_SCHEMA_NODES = 2000;

type Field = keyof typeof WEIGHTS;
const FIELDS = Object.keys(WEIGHTS) as Field[];

/** The tools that have a term, by their position, and how much the term counts in each. */
interface Postings {
  readonly tools: number[];
  readonly weights: number[];
}

/** The tools that a search may return. `mask` has a 1 at each one's position. */
export interface Scope {
  readonly mask: Uint8Array;
  readonly size: number;
}

export interface Ranking {
  /** The positions of the best tools, in order. */
  readonly best: number[];
  /** The positions of all tools that match. */
  readonly matches: readonly number[];
}

/** What the index reads of a tool. */
export interface IndexedTool {
  readonly listing: ToolListing;
  readonly definition?: Pick<Tool, "keywords">;
}

const indexes = new WeakMap<Catalog, SearchIndex>();

/** Returns the index of a catalog's own tools. It is built on first use. */
export function indexOf(catalog: Catalog): SearchIndex {
  if (!indexes.has(catalog)) indexes.set(catalog, new SearchIndex(ownToolsOf(catalog), searchOptionsOf(catalog.app)));
  return indexes.get(catalog)!;
}

export function ownToolsOf({ tools }: Catalog): ToolEntry[] {
  return [...tools.values()].filter((entry) => !entry.accompanies);
}

export class SearchIndex<Entry extends IndexedTool = ToolEntry> {
  readonly entries: readonly Entry[];
  /** Each tool's own keywords, and those that the app adds. */
  readonly keywords: readonly string[][];
  readonly #postings = new Map<string, Postings>();
  /** The terms, grouped by their first letters. */
  readonly #termsByStart = new Map<string, string[]>();

  constructor(entries: readonly Entry[], { keywords = {} }: SearchOptions) {
    const added = Object.entries(keywords).map(([glob, words]) => ({ matches: globMatcher([glob]), words }));
    this.entries = entries;
    this.keywords = entries.map(({ listing, definition }) => [
      ...(definition?.keywords ?? []),
      ...added.filter(({ matches }) => matches(listing.name)).flatMap(({ words }) => words),
    ]);
    const known = new Map<string, string[]>();
    const documents = entries.map(({ listing }, position) => {
      const texts = textsOf(listing, this.keywords[position]!);
      return FIELDS.map((field) => termsOf(texts[field].join(" "), known));
    });
    const usualLengths = FIELDS.map((_, field) => {
      const lengths = documents.map((fields) => fields[field]!.length).filter((length) => length > 0);
      return lengths.reduce((sum, length) => sum + length, 0) / lengths.length;
    });
    for (const [position, fields] of documents.entries()) this.#add(position, fields, usualLengths);
  }

  /** Ranks the tools in `scope`. How rare a term is counts among those alone, so that hidden tools do not show in the order. */
  rank(query: string, scope: Scope, count: number): Ranking {
    const scores = new Float64Array(this.entries.length);
    const matches: number[] = [];
    /** What the current word of the query has added to each tool. Only its best match in a tool counts. */
    const gains = new Float64Array(this.entries.length);
    for (const word of new Set(termsOf(query))) {
      gains.fill(0);
      for (const term of this.#termsLike(word)) {
        const { tools, weights } = this.#postings.get(term)!;
        let found = tools.length;
        if (scope.size < this.entries.length) found = tools.reduce((sum, tool) => sum + scope.mask[tool]!, 0);
        const rarity = Math.log(1 + (scope.size - found + 0.5) / (found + 0.5));
        const factor = term === word ? rarity : PREFIX_WEIGHT * rarity;
        for (let index = 0; index < tools.length; index++) {
          const tool = tools[index]!;
          const gain = factor * weights[index]!;
          if (!scope.mask[tool] || gain <= gains[tool]!) continue;
          if (scores[tool] === 0) matches.push(tool);
          scores[tool]! += gain - gains[tool]!;
          gains[tool] = gain;
        }
      }
    }
    return { best: bestOf(matches, scores, count), matches };
  }

  #add(position: number, fields: readonly string[][], usualLengths: readonly number[]): void {
    const frequencies = new Map<string, number>();
    for (const [index, terms] of fields.entries()) {
      const length = 1 - LENGTH_DISCOUNT + (LENGTH_DISCOUNT * terms.length) / usualLengths[index]!;
      const weight = WEIGHTS[FIELDS[index]!] / length;
      for (const term of terms) frequencies.set(term, (frequencies.get(term) ?? 0) + weight);
    }
    for (const [term, frequency] of frequencies) {
      if (!this.#postings.has(term)) {
        this.#postings.set(term, { tools: [], weights: [] });
        addToGroup(this.#termsByStart, term.slice(0, MIN_PREFIX_LENGTH), term);
      }
      const { tools, weights } = this.#postings.get(term)!;
      tools.push(position);
      weights.push(frequency / (SATURATION + frequency));
    }
  }

  /** Returns the indexed terms that a word of a query matches. */
  #termsLike(word: string): string[] {
    const candidates = this.#termsByStart.get(word.slice(0, MIN_PREFIX_LENGTH)) ?? [];
    return candidates.filter((term) => term.startsWith(word) || word.startsWith(term));
  }
}

/** Returns the `count` best tools in order. Only those that may be among them are sorted. */
function bestOf(tools: readonly number[], scores: Float64Array, count: number): number[] {
  const byScore = (a: number, b: number): number => scores[b]! - scores[a]! || a - b;
  let best: number[] = [];
  let lowest = 0;
  for (const tool of tools) {
    if (scores[tool]! < lowest) continue;
    best.push(tool);
    if (best.length < 2 * count) continue;
    best = best.toSorted(byScore).slice(0, count);
    lowest = scores[best.at(-1)!]!;
  }
  return best.toSorted(byScore).slice(0, count);
}

function textsOf(listing: ToolListing, keywords: string[]): Record<Field, string[]> {
  // A first line says what the tool does, and must not count for less because a long text follows it.
  const [summary = "", ...description] = (listing.description ?? "").trim().split("\n");
  const texts: Record<Field, string[]> = {
    name: [listing.name],
    keywords,
    summary: [listing.title ?? "", summary],
    description,
    parameters: [],
    details: [],
    values: [],
  };
  const nodes: unknown[] = [listing.inputSchema];
  for (let index = 0; index < Math.min(nodes.length, MAX_SCHEMA_NODES); index++) {
    const node = nodes[index];
    if (!isRecord(node)) continue;
    if (typeof node["description"] === "string") texts.details.push(node["description"]);
    if (isRecord(node["properties"])) texts.parameters.push(Object.keys(node["properties"]).join(" "));
    texts.values.push((constantsOf(node) ?? []).filter((value) => typeof value === "string").join(" "));
    const named = ["properties", "$defs", "definitions"].flatMap((key) => Object.values(node[key] ?? {}));
    const others = ["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"].flatMap(
      (key) => node[key],
    );
    for (const child of [...named, ...others]) if (isRecord(child)) nodes.push(child);
  }
  return texts;
}
