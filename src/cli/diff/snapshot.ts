import { SetupError } from "../../core/errors.ts";
import { getOwn, isRecord, type JsonSchema } from "../../core/json.ts";
import type { ManifestOptions } from "../../core/location.ts";
import type { Target } from "../../core/target.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { Entry } from "../../runtime/catalog/entries.ts";
import { viewOf } from "../../runtime/catalog/visible-catalog.ts";
import { toolsIn } from "../../schema/lint/linted-tool.ts";
import { sizeOf } from "../../schema/values.ts";
import { createRuntime } from "../../server/runtime.ts";
import type { Location } from "../../sources/locations.ts";
import { forgetImports, importedFiles } from "../../sources/project/watched-modules.ts";
import { readJsonFile } from "../files.ts";
import { GuardSources } from "./guard-source.ts";

/** The field that identifies an item of each list. */
export const keyFields = { tools: "name", prompts: "name", resources: "uri", resourceTemplates: "uriTemplate" };
export type ListName = keyof typeof keyFields;

/** A view's URI changes with its document, but an older one still answers. So a view is known by the part before its hash. */
const HASHED_VIEW = /^(ui:\/\/views\/[^/]+)\/[\da-f]+\.html$/;

/** What one version of a server offers. A saved list may lack any list but the tools, and has no guards. */
export interface Snapshot {
  readonly lists: Partial<Record<ListName, ReadonlyMap<string, JsonSchema>>>;
  readonly guards?: Guards;
  /** Returns the template whose `list` function may list this URI. Such functions are not run for a snapshot. */
  readonly templateListing?: (uri: string) => string | undefined;
}

export interface Guards {
  readonly catalog: Catalog;
  readonly sources: GuardSources;
  entryOf(list: ListName, key: string): Entry;
  profilesOf(list: ListName, key: string): string[];
}

export function isSavedList(location: Location): location is Location & { path: string } {
  return "path" in location && /\.json$/i.test(location.path);
}

export function readSavedList(path: string): Snapshot {
  const json = readJsonFile(path);
  const result = getOwn(json, "result") ?? json;
  if (getOwn(result, "nextCursor")) throw new SetupError(`${path} is only one page of a list. Save the whole list.`);
  const given = Array.isArray(result) || getOwn(result, "tools") || getOwn(result, "inputSchema");
  if (!given) throw new SetupError(`${path} holds no list of tools. Save one with "toolwright list --json".`);
  const snapshot = { lists: toLists({ ...(isRecord(result) && result), tools: toolsIn(json) }, path) };
  const { tools } = snapshot.lists;
  if (tools?.has("search_tools") && tools.has("call_read_tool"))
    throw new SetupError(`${path} has the search tools in place of those that they find. Save it with --no-search.`);
  return snapshot;
}

interface LoadOptions {
  /** Whether to take what a client is listed, which is all that the other version shows, and not what is enforced. */
  readonly asListed: boolean;
  readonly target: Target | undefined;
  readonly manifests: ManifestOptions;
}

export async function loadSnapshot(location: Location, name: string, options: LoadOptions): Promise<Snapshot> {
  const { asListed, target, manifests } = options;
  // Each version imports its files anew, so that the imported files are exactly those that it is made from.
  forgetImports(importedFiles());
  const runtime = await createRuntime({ source: [location], manifests, target, search: false, audit: false });
  const user = await runtime.users.local().finally(() => runtime.close());
  const { catalog } = runtime;
  // A tool that fails to load would look like one that is gone, or like one that never existed.
  const problems = catalog.problems.map(({ origin, message }) => `${origin}: ${message}`);
  if (problems.length > 0)
    throw new SetupError(`${name} cannot be compared, as it does not load. ${problems.join(" ")}`);
  if (asListed) {
    const { tools, prompts, resources, resourceTemplates, templates } = runtime.visibleTo({ remote: false, user });
    const templateListing = (uri: string): string | undefined =>
      templates.find(({ definition, template }) => definition.list && template.match(uri))?.definition.uri;
    return { lists: toLists({ tools, prompts, resources, resourceTemplates }, name), templateListing };
  }
  const { prompts, resources, resourceTemplates } = catalog.listed;
  const lists = {
    tools: viewOf(catalog, "raw").entries.map(({ listing }) => listing),
    prompts: prompts.items,
    resources: resources.items,
    resourceTemplates: resourceTemplates.items,
  };
  const byKey = toLists(lists, name);
  const entryOf = (list: ListName, key: string): Entry =>
    catalog[list === "resourceTemplates" ? "resources" : list].get(String(byKey[list]!.get(key)![keyFields[list]]))!;
  return {
    lists: byKey,
    guards: {
      catalog,
      sources: new GuardSources(catalog),
      entryOf,
      profilesOf: (list, key) =>
        [...catalog.profiles].filter(([, members]) => members.has(entryOf(list, key))).map(([own]) => String(own)),
    },
  };
}

function toLists(given: Record<string, unknown>, origin: string): Snapshot["lists"] {
  const lists: Snapshot["lists"] = {};
  for (const [list, field] of Object.entries(keyFields)) {
    const items = given[list];
    if (!Array.isArray(items)) continue;
    const byKey = new Map<string, JsonSchema>();
    for (const [index, item] of items.entries()) {
      const value = getOwn(item, field);
      if (typeof value !== "string") throw new SetupError(`${origin}: ${list}[${index}] has no "${field}".`);
      const key = value.replace(HASHED_VIEW, "$1");
      if (byKey.has(key)) throw new SetupError(`${origin}: "${key}" is among the ${list} twice.`);
      if (list === "tools" && !isRecord(getOwn(item, "inputSchema")))
        throw new SetupError(`${origin}: the tool "${key}" has no "inputSchema".`);
      if (Object.values(item).some((value) => sizeOf(value) === Infinity))
        throw new SetupError(`${origin}: "${key}" is too large or too deeply nested to compare.`);
      byKey.set(key, item);
    }
    lists[list as ListName] = byKey;
  }
  return lists;
}
