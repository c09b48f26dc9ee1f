import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "es-module-lexer";
import type { Jiti, JitiOptions } from "jiti";
import * as zod from "zod";
import { kindOf } from "../../core/brand.ts";
import * as core from "../../core/index.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { bun, isBun } from "../bun/index.ts";
import { READ_TEXT, TEXT_FILE, type BunOnly } from "../bun/syntax.ts";
import { isMissingPackage, NoAliasesError } from "../load-error.ts";
import { displayPath, isInProject, packageJson, packageRoot } from "../paths.ts";
import { pluginModule, pluginPackages } from "../plugin/module.ts";
import { withoutBom } from "../text-file.ts";
import { checkImports, createJiti } from "./jiti.ts";
import { mayHavePathAliases } from "./tsconfig.ts";
import { forgetModules, importText, loadedWith, noteImportsOfConfig } from "./watched-modules.ts";

/** Runs a TypeScript or JavaScript file of one project, and returns its exports. */
export type ImportFile = (file: string) => Promise<Record<string, unknown>>;

const require = createRequire(import.meta.url);

export const supplied = {
  toolwright: { ...core, z: zod.z },
  ...Object.fromEntries(pluginPackages.map((name) => [name, pluginModule])),
  bun: isBun ? getOwn(globalThis, "Bun") : bun,
  [READ_TEXT]: importText,
};

/** The files that a loader has been asked for, which are the ones that a build has to compile. */
export const entryFiles = new Set<string>();

/** A project's modules as a build has compiled them, and the files that they were made from. */
interface Compiled {
  readonly modules: ReadonlyMap<string, () => unknown>;
  readonly files: readonly string[];
}

let compiled: Compiled | undefined;

/** Makes every loader in this process use a build's modules, and compile nothing. */
export function useCompiled(built: Compiled): void {
  compiled = built;
}

/** Returns those of `files` that have loaded, and the files that they import. */
export function filesLoadedWith(files: readonly string[]): readonly string[] {
  return compiled?.files ?? loadedWith(files).map(({ filename }) => resolve(filename));
}

async function importCompiled(file: string): Promise<Record<string, unknown>> {
  const load = compiled!.modules.get(file);
  if (!load) throw new Error("It was not there when this server was built. Build it again.");
  return toExports(await load());
}

/** A file can assign a definition to `module.exports`, which makes that its default export. */
function toExports(module: unknown): Record<string, unknown> {
  return isRecord(module) && kindOf(module) === undefined ? module : { default: module };
}

/**
 * Returns a loader for the project at `root`, in which `toolwright` always means the running copy, and `zod` means the
 * project's own zod 4 or else ours. So a project needs no install, and no build. Path aliases come from the tsconfig in
 * `tsconfigFolder`.
 */
export function createImporter(root: string, tsconfigFolder = root): ImportFile {
  if (compiled) return importCompiled;
  const ownZod = hasZod4(root);
  const options: JitiOptions = {
    virtualModules: { ...supplied, ...(!ownZod && { zod, "zod/v4": zod }) },
    alias: { ...subpaths(), ...(!ownZod && { zod: dirname(require.resolve("zod/package.json")) }) },
  };
  const nativeImport = async (id: string): Promise<unknown> => {
    const file = id.startsWith("file:") ? fileURLToPath(id) : id;
    if (TEXT_FILE.test(file)) return { [Symbol.toStringTag]: "Module", default: importText(file) };
    if (!isAbsolute(file) || !/\.[cm]?js$/.test(file) || !isInProject(root, file)) return import(id);
    const source = readFileSync(file, "utf8");
    const [, , , hasModuleSyntax] = parse(withoutBom(source));
    if (file.endsWith(".mjs") || hasModuleSyntax) throw new Error("A project's own module is for jiti");
    return jiti.evalModule(source, { filename: file, forceTranspile: true });
  };
  let jiti: Jiti;
  let tsconfigError: unknown;
  try {
    const tsconfigPaths = mayHavePathAliases(tsconfigFolder) && tsconfigFolder;
    jiti = createJiti(root, { ...options, tsconfigPaths }, nativeImport);
  } catch (error) {
    // The tsconfig may extend a package that is not installed. That matters only to an import that needs its aliases.
    tsconfigError = error;
    jiti = createJiti(root, options, nativeImport);
  }
  return (file) =>
    noteImportsOfConfig(file, async () => {
      entryFiles.add(file);
      const module = await jiti.import(file).catch((error: unknown) => {
        if (!tsconfigError || !isMissingPackage(error)) throw error;
        throw new NoAliasesError(error, join(tsconfigFolder, "tsconfig.json"), tsconfigError);
      });
      const loaded = loadedWith([file]);
      await checkImports(loaded).catch((error: unknown) => {
        // Otherwise the next file to import the faulty module would get it from the cache, unchecked.
        forgetModules(loaded);
        throw error;
      });
      return toExports(module);
    });
}

/** Returns a warning for each use of a Bun-only API in the loaded `files`, and in all that they import. */
export function bunWarnings(files: readonly string[]): string[] {
  if (isBun) return [];
  const warnings = loadedWith(files).flatMap(({ filename, bunOnly = [] }: NodeJS.Module & { bunOnly?: BunOnly[] }) =>
    bunOnly.map(
      ({ name, line }) => `${displayPath(filename)}:${line}: ${name} works only when Toolwright runs under Bun.`,
    ),
  );
  return [...new Set(warnings)];
}

/** Maps each of our entry points but the root to its file. */
function subpaths(): Record<string, string> {
  const files: Record<string, string> = {};
  for (const [path, target] of Object.entries(packageJson.exports)) {
    if (path === "." || typeof target === "string") continue;
    files[`toolwright${path.slice(1)}`] = join(packageRoot, target.default);
  }
  return files;
}

export function hasZod4(root: string): boolean {
  try {
    const { version } = require(require.resolve("zod/package.json", { paths: [root] })) as { version: string };
    return Number.parseInt(version) >= 4;
  } catch {
    return false;
  }
}
