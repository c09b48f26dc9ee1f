import { searchOptionsOf } from "../../core/app-config.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import type { ToolListing } from "../../runtime/catalog/entries.ts";
import { viewOf } from "../../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Finding } from "../../schema/lint/index.ts";
import { ownToolsOf, SearchIndex, type IndexedTool } from "./ranking.ts";
import { termsOf } from "./words.ts";

/** A tool has to be among this many results when its own description is the query. */
const RESULTS = 5;
/** Two tools are twins if they share at least this part of the words that either has. */
const TWIN_OVERLAP = 0.85;

/** Names the tools that search cannot find, or cannot tell apart. `foreign` are tools as other servers list them. */
export function lintSearch(runtime: Runtime | undefined, foreign: readonly unknown[]): Finding[] {
  const own = runtime ? ownToolsOf(runtime.catalog) : [];
  const others = foreign.filter((tool) => isRecord(tool) && typeof tool["name"] === "string").map(toIndexed);
  const index = new SearchIndex<IndexedTool>([...own, ...others], runtime ? searchOptionsOf(runtime.catalog.app) : {});
  const listed = runtime && viewOf(runtime.catalog, runtime.target).byName;
  const names = index.entries.map(({ listing: { name } }) => listed?.get(name)?.listing.name ?? name);
  const texts = index.entries.map(({ listing: { title = "", description = "" } }, position) =>
    [title, description, ...index.keywords[position]!].join(" "),
  );
  const words = texts.map((text) => new Set(termsOf(text)));
  const scope = { mask: new Uint8Array(names.length).fill(1), size: names.length };

  const findings: Finding[] = [];
  for (const [position, tool] of names.entries()) {
    const warn = (rule: string, message: string): void =>
      void findings.push({ tool, target: "portable", rule, severity: "warning", path: "", message });
    if (words[position]!.size === 0) {
      warn("not-findable", 'Search has only its name and arguments to go by. Give it a description, or "keywords".');
      continue;
    }
    const { best } = index.rank(texts[position]!, scope, RESULTS);
    if (!best.includes(position)) {
      const problem = `A search for its own description finds ${RESULTS} other tools first, such as ${names[best[0]!]}.`;
      warn("not-findable", `${problem} Say what is particular to it, or give it "keywords".`);
    }
    const twin = best.find((other) => other !== position && overlapOf(words[position]!, words[other]!) >= TWIN_OVERLAP);
    if (twin !== undefined)
      warn(
        "near-twin",
        `It is described in nearly the same words as ${names[twin]}. Say when to use which, or merge them.`,
      );
  }
  return findings;
}

/** Another server's list has not been checked, so only fields of the right type are read. */
function toIndexed(tool: unknown): IndexedTool {
  const text = (field: string): string => {
    const value = getOwn(tool, field);
    return typeof value === "string" ? value : "";
  };
  const inputSchema = getOwn(tool, "inputSchema") as ToolListing["inputSchema"];
  return { listing: { name: text("name"), title: text("title"), description: text("description"), inputSchema } };
}

function overlapOf(a: ReadonlySet<string>, b: ReadonlySet<string>): number {
  const shared = [...a].filter((word) => b.has(word)).length;
  return shared / (a.size + b.size - shared);
}
