import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { listNames } from "../../core/context.ts";
import { SetupError } from "../../core/errors.ts";
import { ancestry, displayPath } from "../paths.ts";
import { agentFolders, basesOf } from "../plugin/folders.ts";

export const folders: readonly string[] = listNames;
export const CONFIG = "toolwright.config";
const configNames = ["ts", "mts", "cts", "js", "mjs", "cjs"].map((extension) => `${CONFIG}.${extension}`);

export function findConfig(root: string): string | undefined {
  const [config, other] = configNames.map((name) => join(root, name)).filter((file) => existsSync(file));
  if (config && other) throw new SetupError(`Both ${displayPath(config)} and ${displayPath(other)} exist. Remove one.`);
  return config;
}

export function isProject(root: string): boolean {
  return findConfig(root) !== undefined || folders.some((folder) => existsSync(join(root, folder)));
}

/** The nearest folder with a config wins over one that only has a tools/ folder, so that no guard is skipped. */
export function projectAround(path: string): string | undefined {
  let plain: string | undefined;
  let hasLeftPackage = false;
  for (const folder of ancestry(dirname(path))) {
    const isScanned = folders.includes(basename(folder));
    if (!hasLeftPackage && findConfig(folder)) return folder;
    // A project loads all that lies in its tools/, also if that has a package.json of its own.
    if (isScanned && findConfig(dirname(folder))) return dirname(folder);
    hasLeftPackage ||= existsSync(join(folder, "package.json"));
    if (isScanned && !hasLeftPackage) plain = dirname(folder);
  }
  return plain;
}

/** Returns the project that `folder` is, or lies in. */
export function projectAt(folder: string): string | undefined {
  return isProject(folder) ? folder : projectAround(join(folder, "any"));
}

/** Returns the nearest project of either kind, which is where a package or an agent's tool file is added. */
export function agentProjectAt(folder: string): string {
  const agents = basesOf(folder).findLast((base) => agentFolders(base).length > 0);
  const own = projectAt(folder);
  return (own && agents && own.length > agents.length ? own : agents) ?? own ?? folder;
}
