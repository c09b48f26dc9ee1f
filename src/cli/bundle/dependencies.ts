import { existsSync, readdirSync, realpathSync } from "node:fs";
import { join, posix, sep } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { ancestry, displayPath, isFolder, packageRoot } from "../../sources/paths.ts";
import { pluginPackages } from "../../sources/plugin/module.ts";
import { readJsonFile } from "../files.ts";
import { ownFiles } from "./own-files.ts";
import { TOOLWRIGHT, type BundleContents, type Dependent, type SourceFiles } from "./plan.ts";

/** A project gets these packages from the Toolwright that serves it. */
const SUPPLIED = new Set(["toolwright", ...pluginPackages]);
/** Matches the files that are never loaded: type declarations and source maps. */
const UNUSED = /\.d\.[cm]?ts$|\.([cm]?[jt]s|css)\.map$/;
const MAX_DEPTH = 32;

export interface Dependencies extends Omit<SourceFiles, "dependents"> {
  /** The paths of the files that come from a workspace or a linked folder. */
  readonly linked: readonly string[];
  /** The packages that were built or chosen for this machine. */
  readonly native: readonly string[];
}

/**
 * Lays out Toolwright and the installed dependencies of it and of `dependents` as a node_modules folder without links.
 * Each package gets the same copies that it resolves to here, whichever package manager installed them. Nothing is
 * downloaded, and nothing is compiled into one file, since much of the code is loaded by path.
 */
export function gatherDependencies(dependents: readonly Dependent[], secrets?: readonly string[]): Dependencies {
  const contents: BundleContents = new Map();
  const withheld: string[] = [];
  const linked: string[] = [];
  const native = new Set<string>();
  for (const name of ["package.json", "LICENSE", "dist"])
    addAll(contents, join(packageRoot, name), `${TOOLWRIGHT}/${name}`);

  const placed = new Map<string, string>();
  // The walk is breadth first, so that a package's own node_modules is complete before anything in it looks upwards.
  const queue: Dependent[] = [{ folder: packageRoot, at: TOOLWRIGHT }, ...dependents];
  for (const dependent of queue) {
    for (const [name, folder] of installedFor(dependent)) {
      const nearest = searchPaths(dependent.at, name).find((path) => placed.has(path));
      if (nearest && placed.get(nearest) === folder) continue;
      const at = posix.join(nearest ? dependent.at : "", "node_modules", name);
      if (at.split("node_modules").length > MAX_DEPTH)
        throw new SetupError(`Two versions of ${name} depend on each other, so they cannot be packed.`);
      placed.set(at, folder);
      queue.push({ folder, at });
      if (isForThisMachine(folder)) native.add(name);
      if (folder.split(sep).includes("node_modules")) addAll(contents, folder, at);
      else {
        // This is a workspace or a linked folder, so it may hold its author's private files.
        const own = ownFiles(folder, at, { only: [folder, ...builtParts(folder)], secrets });
        linked.push(...own.contents.keys());
        for (const [path, packed] of own.contents) contents.set(path, packed);
        withheld.push(...own.withheld);
      }
    }
  }
  return { contents, withheld, linked, native: [...native] };
}

/** Returns the real folder of each of a package's dependencies. */
function installedFor({ folder }: Dependent): [name: string, folder: string][] {
  const manifest = readJsonFile(join(folder, "package.json"));
  const namesIn = (section: string): string[] => Object.keys(getOwn(manifest, section) ?? {});
  const optional = namesIn("optionalDependencies");
  // An optional peer is packed only if something else needs it, since it is often a compiler.
  const peers = namesIn("peerDependencies").filter(
    (name) => !getOwn(getOwn(getOwn(manifest, "peerDependenciesMeta"), name), "optional"),
  );
  const required = namesIn("dependencies").filter((name) => !optional.includes(name));
  const installed: [name: string, folder: string][] = [];
  for (const name of new Set([...required, ...optional, ...peers])) {
    if (SUPPLIED.has(name)) continue;
    const found = ancestry(folder)
      .map((base) => join(base, "node_modules", name))
      .find((path) => existsSync(join(path, "package.json")));
    if (found) installed.push([name, realpathSync(found)]);
    // Toolwright supplies zod to a project that has none.
    if (found || !required.includes(name) || name === "zod") continue;
    throw new SetupError(
      `${displayPath(join(folder, "package.json"))} needs ${name}, which is not installed. Run "npm install".`,
    );
  }
  return installed;
}

/** Returns the top-level files and folders that a library's package.json points to. They are packed even if git ignores them. */
function builtParts(folder: string): string[] {
  const manifest = readJsonFile(join(folder, "package.json"));
  const pathsIn = (value: unknown): string[] =>
    typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(pathsIn);
  const named = ["main", "module", "exports", "imports", "bin", "files"]
    .flatMap((field) => pathsIn(getOwn(manifest, field)))
    .map((path) => path.replace(/^\.?\//, "").split("/")[0]);
  return readdirSync(folder)
    .filter((name) => ["index.js", "build", ...named].includes(name))
    .toSorted()
    .map((name) => join(folder, name));
}

/** Returns the paths at which Node looks for `name` from a folder of the bundle, the nearest first. */
function searchPaths(at: string, name: string): string[] {
  return [posix.join(at, "node_modules", name), ...(at === "." ? [] : searchPaths(posix.dirname(at), name))];
}

function isForThisMachine(folder: string): boolean {
  const systems = [getOwn(readJsonFile(join(folder, "package.json")), "os")].flat();
  return (systems.length === 1 && systems[0] === process.platform) || existsSync(join(folder, "build", "Release"));
}

function addAll(contents: BundleContents, file: string, at: string): void {
  if (UNUSED.test(at) || !existsSync(file)) return;
  if (!isFolder(file)) return void contents.set(at, { file });
  for (const name of readdirSync(file).toSorted())
    if (name !== "node_modules") addAll(contents, join(file, name), `${at}/${name}`);
}
