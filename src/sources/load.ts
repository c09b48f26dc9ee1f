import { realpathSync, statSync } from "node:fs";
import { SetupError } from "../core/errors.ts";
import type { Source } from "../core/source.ts";
import { fromValues, type Values } from "./values.ts";

/** What to serve. With none of these, the current folder. */
export interface SourceOptions extends Values {
  /** A project folder or one tool file, or a list of them. */
  source?: string | URL | readonly (string | URL)[];
}

export async function loadSources(options: SourceOptions): Promise<Source[]> {
  const { app, tools, prompts, resources } = options;
  const hasValues = Boolean(tools ?? prompts ?? resources);
  const sources = app || hasValues ? [fromValues(options)] : [];
  for (const location of [options.source ?? (hasValues ? [] : ".")].flat()) {
    const source = await loadSource(location);
    if (app && source.app) {
      throw new SetupError(`${String(location)} has a config of its own, which is loaded with it. Leave "app" out.`);
    }
    sources.push(source);
  }
  return sources;
}

async function loadSource(location: string | URL): Promise<Source> {
  const stats = statSync(location, { throwIfNoEntry: false });
  if (!stats) throw new SetupError(`There is no folder or file ${String(location)}.`);
  const path = realpathSync(location);
  const { loadFile, loadProject } = await import("./project.ts");
  if (stats.isDirectory()) return loadProject(path);
  if (/\.[cm]?[jt]s$/.test(path)) return loadFile(path);
  throw new SetupError(`${String(location)} is neither a project folder nor a TypeScript or JavaScript file.`);
}
