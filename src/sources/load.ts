import { realpathSync, statSync } from "node:fs";
import type { Logger } from "../core/context.ts";
import { SetupError } from "../core/errors.ts";
import type { SourceLocation } from "../core/location.ts";
import { closeSources, type Source } from "../core/source.ts";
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

  const add = async (location: Location, includers: readonly string[]): Promise<void> => {
    if (!("path" in location)) {
      const { connectUpstream } = await import("./upstream/source.ts");
      return void sources.push(withPrefix(await connectUpstream(location, log), location.prefix));
    }
    const { path, prefix } = location;
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) throw new SetupError(`There is no folder or file ${path}.`);
    if (!stats.isDirectory() && !SCRIPT.test(path)) {
      throw new SetupError(`${path} is neither a project folder nor a TypeScript or JavaScript file.`);
    }
    const real = realpathSync(path);
    if (includers.includes(real)) throw new SetupError(`The sources of ${path} include that project itself.`);

    const { loadFile, loadProject } = await import("./project.ts");
    const source = await (stats.isDirectory() ? loadProject(real) : loadFile(real));
    if (app && source.app)
      throw new SetupError(`${path} has a config of its own, which is loaded with it. Leave "app" out.`);
    sources.push(withPrefix(source, prefix));
    for (const given of (stats.isDirectory() && source.app?.config.sources) || []) {
      const included = toLocation(given, real);
      await add({ ...included, prefix: [prefix, included.prefix].filter(Boolean).join("_") }, [...includers, real]);
    }
  };

  try {
    const named = [options.source ?? (hasValues ? [] : "."), app?.config.sources ?? []].flat();
    for (const given of named) await add(toLocation(given), []);
    return sources;
  } catch (error) {
    await closeSources(sources);
    throw error;
  }
}

function withPrefix(source: Source, prefix: string | undefined): Source {
  if (!prefix) return source;
  return {
    ...source,
    get items() {
      return source.items.map((item) => ({ ...item, name: `${prefix}_${item.name}` }));
    },
    get problems() {
      return source.problems;
    },
  };
}
