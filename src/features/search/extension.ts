import { searchOptionsOf } from "../../core/app-config.ts";
import { SetupError } from "../../core/errors.ts";
import { globMatcher } from "../../core/glob.ts";
import { preview } from "../../core/json.ts";
import type { Logger } from "../../core/log.ts";
import type { Item } from "../../core/source.ts";
import { didYouMean } from "../../core/spelling.ts";
import type { Extension } from "../../mcp/extension.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { ToolListing } from "../../runtime/catalog/entries.ts";
import type { VisibleCatalog } from "../../runtime/catalog/visible-catalog.ts";
import { RequestError } from "../../runtime/errors.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { searchTools, TOOL_NAMES } from "./tools.ts";

/** The server's own settings, which win over the app's. */
interface Overrides {
  readonly search?: boolean | undefined;
  readonly code?: boolean | undefined;
}

/** A source that prefers search gets it once a caller's list is longer than this. It is about 10,000 tokens. */
const MAX_LIST_LENGTH = 40_000;

/** Tool search. A caller who has it is listed four tools, which find and call all the others. */
export function createSearchExtension(runtime: Runtime, overrides: Overrides): Extension {
  let items: { all: readonly Item[]; describeOnly: readonly Item[] } | undefined;
  const shortLists = new WeakMap<readonly ToolListing[], readonly ToolListing[]>();

  function isOn(catalog: VisibleCatalog): boolean {
    const { whole, allowedTools } = catalog;
    const isWanted = choiceInUrl(catalog) ?? overrides.search ?? wantsSearch(whole, allowedTools);
    return isWanted && allowedTools.length > 0 && !TOOL_NAMES.some((name) => whole.tools.has(name));
  }

  /** A model that writes scripts needs the tools' signatures, with or without search. */
  function needsSignatures({ whole, allowedTools }: VisibleCatalog): boolean {
    return !whole.tools.has("describe_tool") && allowedTools.length > 0;
  }

  return {
    callerTools(catalog) {
      const isSearching = isOn(catalog);
      const hasCode = overrides.code ?? catalog.whole.app.config.code;
      if (!isSearching && !(hasCode && needsSignatures(catalog))) return undefined;
      if (!items) {
        const all = searchTools(runtime);
        items = { all, describeOnly: all.filter(({ name }) => name === "describe_tool") };
      }
      return isSearching ? items.all : items.describeOnly;
    },

    transformTools(tools, catalog) {
      if (!isOn(catalog)) return tools;
      if (!shortLists.has(tools)) {
        const isKept = globMatcher(searchOptionsOf(catalog.whole.app).keep ?? []);
        const listed = tools.filter(({ name }) => {
          const { entry } = catalog.tool(name)!;
          // A host shows a view only for a listed tool, and lets a view call only listed ones.
          const isForViews = entry.definition.view !== undefined || entry.listing._meta?.["ui"] !== undefined;
          return entry.accompanies !== undefined || isForViews || isKept(entry.name);
        });
        shortLists.set(tools, listed);
      }
      return shortLists.get(tools)!;
    },

    async start() {
      if (overrides.search ?? runtime.catalog.app.config.search) checkSetup(runtime.catalog, runtime.log);
    },
  };
}

/** Whether the app and its sources want search for a caller who has `tools`. */
export function wantsSearch({ app, sources }: Catalog, tools: readonly ToolListing[]): boolean {
  return Boolean(app.config.search ?? (sources.some((source) => source.prefersSearch) && isLong(tools)));
}

/** Reads `?search=`, by which one client switches search on or off for itself. */
function choiceInUrl({ principal }: VisibleCatalog): boolean | undefined {
  const value = principal.urlParams?.get("search") ?? undefined;
  if (value === undefined) return undefined;
  if (["", "true", "on", "1"].includes(value)) return true;
  if (["false", "off", "0"].includes(value)) return false;
  throw new RequestError("invalid", `The URL's search ${preview(value)} is not true or false.`);
}

const longLists = new WeakMap<readonly ToolListing[], boolean>();

function isLong(tools: readonly ToolListing[]): boolean {
  if (!longLists.has(tools)) {
    let length = 0;
    for (const tool of tools) if (length <= MAX_LIST_LENGTH) length += JSON.stringify(tool).length;
    longLists.set(tools, length > MAX_LIST_LENGTH);
  }
  return longLists.get(tools)!;
}

/** Throws if search cannot be served. A name that matches nothing guards nothing, so it gets only a warning. */
function checkSetup(catalog: Catalog, log: Logger): void {
  const taken = TOOL_NAMES.map((name) => catalog.tools.get(name)).find((entry) => entry !== undefined);
  if (taken) {
    throw new SetupError(
      `${taken.origin} defines the tool "${taken.name}", and search needs that name. Give the tool another "name", or its source a prefix.`,
    );
  }
  const { keep = [], keywords = {} } = searchOptionsOf(catalog.app);
  const names = [...catalog.tools.keys()];
  for (const glob of [...keep, ...Object.keys(keywords)]) {
    if (!names.some(globMatcher([glob])))
      log("warn", `"${glob}" in "search" matches no tool.${didYouMean(glob, names)}`);
  }
}
