import { realpathSync, statSync } from "node:fs";
import type { AppConfig } from "../core/app.ts";
import type { Logger } from "../core/context.ts";
import { SetupError } from "../core/errors.ts";
import type { SourceLocation } from "../core/location.ts";
import { closeSources, type Item, type Source } from "../core/source.ts";
import { toLocation, type Location } from "./locations.ts";
import { SCRIPT } from "./scan.ts";
import { fromValues, type Values } from "./values.ts";

/** What to serve. With none of these, the current folder. */
export interface SourceOptions extends Values {
  /** A project folder, one tool file or another MCP server; or a list of them. */
  source?: SourceLocation | readonly SourceLocation[];
}

/** Loads each source, and those that a project's config names. If one fails, none is left open. */
export async function loadSources(options: SourceOptions, log: Logger): Promise<Source[]> {
  const { app, tools, prompts, resources } = options;
  const hasValues = Boolean(tools ?? prompts ?? resources);
  const sources = app || hasValues ? [fromValues(options)] : [];

  const add = async (
    location: Location,
    parents: readonly Source[],
    outer: readonly (string | undefined)[],
  ): Promise<void> => {
    const prefixes = [...outer, location.prefix];
    const includers = parents.flatMap((parent) => parent.app ?? []);
    if (!("path" in location)) {
      const { connectUpstream } = await import("./upstream/source.ts");
      return void sources.push(placed(await connectUpstream(location, log), prefixes, includers));
    }
    const { path } = location;
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) throw new SetupError(`There is no folder or file ${path}.`);
    if (!stats.isDirectory() && !SCRIPT.test(path)) {
      throw new SetupError(`${path} is neither a project folder nor a TypeScript or JavaScript file.`);
    }
    const real = realpathSync(path);
    if (parents.some(({ root }) => root === real))
      throw new SetupError(`The sources of ${path} include that project itself.`);

    const { loadFile, loadProject } = await import("./project.ts");
    const source = await (stats.isDirectory() ? loadProject(real) : loadFile(real));
    if (app && source.app)
      throw new SetupError(`${path} has a config of its own, which is loaded with it. Leave "app" out.`);
    sources.push(placed(source, prefixes, includers));
    for (const given of (stats.isDirectory() && source.app?.config.sources) || []) {
      await add(toLocation(given, real), [...parents, source], prefixes);
    }
  };

  try {
    const named = [options.source ?? (hasValues ? [] : "."), app?.config.sources ?? []].flat();
    for (const given of named) await add(toLocation(given), [], []);
    return sources;
  } catch (error) {
    await closeSources(sources);
    throw error;
  }
}

/** A source in its place: under the prefixes, and the apps, of the configs that lead to it. */
function placed(source: Source, prefixes: readonly (string | undefined)[], includers: readonly AppConfig[]): Source {
  const prefixed = (items: readonly Item[]): readonly Item[] =>
    items.map((item) => {
      const names = prefixes.map((_, index) => [...prefixes.slice(index), item.name].filter(Boolean).join("_"));
      return { ...item, name: names[0]!, formerNames: [...names.slice(1), item.name] };
    });
  return {
    ...source,
    includers,
    fallbacks: prefixed(source.fallbacks ?? []),
    get items() {
      return prefixed(source.items);
    },
    get problems() {
      return source.problems;
    },
  };
}
