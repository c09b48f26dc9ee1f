import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Jiti, JitiOptions } from "jiti";
import * as zod from "zod";
import { kindOf } from "../core/brand.ts";
import * as core from "../core/index.ts";
import { isRecord, member } from "../core/json.ts";
import { bun, isBun } from "./bun/index.ts";
import { READ_TEXT, SYNTAX_REVISION, TEXT_FILE, withBunSyntax } from "./bun/syntax.ts";
import type { BunOnly } from "./bun/uses.ts";
import { displayPath } from "./display-path.ts";
import { ancestry } from "./plugin/folders.ts";
import { pluginModule, pluginPackages } from "./plugin/module.ts";
import { isInProject } from "./scan.ts";
import { importText, noteImportsOfConfig } from "./watched-modules.ts";

/** Runs a TypeScript or JavaScript file of one project, and gives its exports. */
export type ImportFile = (file: string) => Promise<Record<string, unknown>>;

type CreateJiti = (
  root: string,
  options: JitiOptions,
  hooks: { onError(error: unknown): never; nativeImport(id: string): Promise<unknown>; createRequire: unknown },
) => Jiti;

const require = createRequire(import.meta.url);
const ESM_SYNTAX = /(^|;)\s*(import[\s{*"']|export[\s{*])|\bimport\.meta\b/m;

const supplied = {
  toolwright: { ...core, z: zod.z },
  ...Object.fromEntries(pluginPackages.map((name) => [name, pluginModule])),
  bun: isBun ? member(globalThis, "Bun") : bun,
  [READ_TEXT]: importText,
};

/**
 * A loader for the project at `root`, in which `toolwright` always means the running copy, and `zod` means the
 * project's own zod 4 or else ours. So a project needs no install, and no build. Path aliases come from the
 * tsconfig in `tsconfigFolder`.
 *
 * It calls jiti's inner factory, which is why jiti is pinned. The public one lets Node import a project's ESM `.js`
 * files, and those would miss the names supplied here and get a second instance of the config.
 */
export function createImporter(root: string, tsconfigFolder = root): ImportFile {
  const dist = join(dirname(require.resolve("jiti/package.json")), "dist");
  const createJiti = require(join(dist, "jiti.cjs")) as CreateJiti;
  const ownZod = hasZod4(root);
  const options: JitiOptions = {
    interopDefault: false,
    tryNative: false,
    // Not jiti's default in the temporary folder, where another user could plant code.
    fsCache: join(cacheFolder(), "toolwright", "modules", SYNTAX_REVISION),
    virtualModules: { ...supplied, ...(!ownZod && { zod, "zod/v4": zod }) },
    alias: { ...subpaths(), ...(!ownZod && { zod: dirname(require.resolve("zod/package.json")) }) },
    // Babel is large, and is not needed while the cache is warm.
    transform: (input) =>
      withBunSyntax(require(join(dist, "babel.cjs")) as NonNullable<JitiOptions["transform"]>, input),
  };
  const hooks: Parameters<CreateJiti>[2] = {
    createRequire,
    onError(error) {
      throw error;
    },
    async nativeImport(id) {
      const file = id.startsWith("file:") ? fileURLToPath(id) : id;
      if (TEXT_FILE.test(file)) return { __esModule: true, default: importText(file) };
      if (!isAbsolute(file) || !/\.[cm]?js$/.test(file) || !isInProject(root, file)) return import(id);
      const source = readFileSync(file, "utf8");
      // Jiti transforms a module itself once Node's import of it fails.
      if (file.endsWith(".mjs") || ESM_SYNTAX.test(source)) throw new Error("A project's own module");
      return asNamespace(jiti.evalModule(source, { filename: file, forceTranspile: true }));
    },
  };
  let jiti: Jiti;
  try {
    jiti = createJiti(root, { ...options, tsconfigPaths: mayHavePathAliases(tsconfigFolder) && tsconfigFolder }, hooks);
  } catch {
    // A tsconfig that extends a package which is not installed. An import that needed it fails with its own line.
    jiti = createJiti(root, options, hooks);
  }
  return async (file) => {
    const module = await noteImportsOfConfig(file, () => jiti.import(file));
    // A TypeScript file can assign to `module.exports` too.
    return isRecord(module) && kindOf(module) === undefined ? module : { default: module };
  };
}

/** The folder of the tsconfig that governs `file`. */
export function nearestTsconfig(file: string): string | undefined {
  return ancestry(dirname(file)).find((folder) => existsSync(join(folder, "tsconfig.json")));
}

/** A line for each use of something that only Bun has, in those of `files` that are loaded and in all that they import. */
export function bunWarnings(files: readonly string[]): string[] {
  if (isBun) return [];
  const modules = new Set(files.flatMap((file) => (existsSync(file) && require.cache[realpathSync(file)]) || []));
  for (const { children } of modules) for (const child of children) modules.add(child);
  const warnings = [...modules].flatMap(({ filename, bunOnly = [] }: NodeJS.Module & { bunOnly?: BunOnly[] }) =>
    bunOnly.map(
      ({ name, line }) => `${displayPath(filename)}:${line}: ${name} works only when Toolwright runs under Bun.`,
    ),
  );
  return [...new Set(warnings)];
}

/** A CommonJS module's exports as an `import` of it sees them. */
function asNamespace(exports: unknown): unknown {
  if (member(exports, "__esModule")) return exports;
  return { ...Object.fromEntries(Object.entries(exports ?? {})), default: exports };
}

function subpaths(): Record<string, string> {
  const manifest = require.resolve("../../package.json");
  const { exports } = require(manifest) as { exports: Record<string, string | { default: string }> };
  return Object.fromEntries(
    Object.entries(exports).flatMap(([path, target]) =>
      path === "." || typeof target === "string"
        ? []
        : [[`toolwright${path.slice(1)}`, join(manifest, "..", target.default)]],
    ),
  );
}

/** Whether the project has a zod 4 that is another copy than ours. */
function hasZod4(root: string): boolean {
  try {
    const manifest = require.resolve("zod/package.json", { paths: [root] });
    if (manifest === require.resolve("zod/package.json")) return false;
    return Number.parseInt((require(manifest) as { version: string }).version) >= 4;
  } catch {
    return false;
  }
}

/** Jiti reads the tsconfig again for every module, so it is asked to only where that can matter. */
function mayHavePathAliases(root: string): boolean {
  const file = join(root, "tsconfig.json");
  return existsSync(file) && /"(paths|baseUrl|extends)"/.test(readFileSync(file, "utf8"));
}

function cacheFolder(): string {
  const { XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  return XDG_CACHE_HOME || LOCALAPPDATA || join(homedir(), ".cache");
}
