import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join, normalize, sep } from "node:path";
import { packageRoot } from "../paths.ts";
import { readTextFile } from "../text-file.ts";
import { CONFIG } from "./layout.ts";

/** Jiti keeps its modules in Node's cache for CommonJS, which all of its instances share. */
const { cache } = createRequire(import.meta.url);
const ownManifest = join(packageRoot, "package.json");
/** In a clone, the libraries that are compiled in lie outside any node_modules. */
const ownBuild = join(packageRoot, "dist", sep);

const texts = new Set<string>();
/** Each config that has loaded, with itself and all that it was the first to import. */
const configs = new Map<string, readonly string[]>();

export function importText(file: string): string {
  texts.add(normalize(file));
  return readTextFile(file);
}

/** A config is loaded ahead of its tools, so whatever is new afterwards is what it depends on. */
export async function noteImportsOfConfig<Module>(file: string, load: () => Promise<Module>): Promise<Module> {
  if (!basename(file).startsWith(`${CONFIG}.`) || configs.has(file)) return load();
  const before = new Set(importedFiles());
  const module = await load();
  configs.set(file, [file, ...importedFiles().filter((imported) => !before.has(imported))]);
  return module;
}

export function importedFiles(): string[] {
  return [...Object.keys(cache), ...texts].filter((file) => isReloadable(file)).map((file) => normalize(file));
}

/**
 * Has the projects' files run again when they are next imported. Unless one of their own files has `changed`, configs
 * and their imports are kept, and so their services stay open.
 */
export function forgetImports(changed: readonly string[]): void {
  const kept = new Set([...configs.values()].flat());
  // The files that they have imported since, as `services` may do, are kept too.
  for (const file of kept) for (const { filename } of moduleOf(file)?.children ?? []) kept.add(normalize(filename));
  // One config may use what another has imported, so they go together.
  if (changed.some((file) => kept.has(file))) for (const known of [configs, kept]) known.clear();
  for (const file of texts) if (!kept.has(file)) texts.delete(file);
  for (const file of Object.keys(cache)) if (isReloadable(file) && !kept.has(normalize(file))) delete cache[file];
}

/** Drops `modules` from the cache, so that they run again when they are next imported. */
export function forgetModules(modules: readonly NodeJS.Module[]): void {
  for (const { filename } of modules) if (isReloadable(filename)) delete cache[filename];
}

/** Returns the modules of those `files` that have loaded, and all that they were the first to import. */
export function loadedWith(files: readonly string[]): NodeJS.Module[] {
  // The cache knows a module by its real path, which most paths already are.
  const found = files.map((file) => moduleOf(file) ?? (existsSync(file) ? moduleOf(realpathSync(file)) : undefined));
  const modules = new Set(found.filter((module) => module !== undefined));
  for (const { children } of modules) for (const child of children) modules.add(child);
  return [...modules].filter(({ loaded }) => loaded);
}

/** Jiti writes paths with forward slashes on Windows too. */
function moduleOf(file: string): NodeJS.Module | undefined {
  return cache[file] ?? cache[file.replaceAll("\\", "/")];
}

function isReloadable(file: string): boolean {
  return !/[/\\]node_modules[/\\]|\.node$/.test(file) && file !== ownManifest && !file.startsWith(ownBuild);
}
