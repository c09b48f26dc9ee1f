// What npm's layout says about a folder. A package's name stays the same when its folder changes.
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { SetupError } from "../core/errors.ts";
import { getOwn } from "../core/json.ts";

const MODULES = `${sep}node_modules${sep}`;

export function isInstalled(path: string): boolean {
  return path.includes(MODULES);
}

/** The name of the package that `folder` is in, followed by the path from there, such as `shop` or `shop/mcp`. */
export function nameInPackage(folder: string): string | undefined {
  const own = packageName(folder);
  if (own !== undefined || dirname(folder) === folder) return own;
  const outer = nameInPackage(dirname(folder));
  return outer && `${outer}/${basename(folder)}`;
}

/**
 * For a folder inside node_modules: its path below that, and the package that has installed it. Neither changes with an
 * update. Nothing has installed a global package, or one in npx's cache.
 */
export function installationOf(folder: string): { path: string; dependent: string | undefined } {
  const parts = folder.split(MODULES);
  return { path: parts.at(-1)!.replaceAll(sep, "/"), dependent: packageName(parts[0]! + sep) };
}

function packageName(folder: string): string | undefined {
  const file = join(folder, "package.json");
  if (!existsSync(file)) return undefined;
  try {
    const name = getOwn(JSON.parse(new TextDecoder().decode(readFileSync(file))), "name");
    return typeof name === "string" && name !== "" ? name : undefined;
  } catch (cause) {
    throw new SetupError(`${file} cannot be read as JSON, and its "name" says whose state is whose`, { cause });
  }
}
