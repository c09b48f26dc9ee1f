import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { getOwn } from "../../core/json.ts";
import { readJsonc } from "../data-file.ts";
import { ancestry } from "../paths.ts";

/** Returns the nearest folder above `file` that has a `tsconfig.json`. */
export function nearestTsconfig(file: string): string | undefined {
  return ancestry(dirname(file)).find((folder) => existsSync(join(folder, "tsconfig.json")));
}

/** Jiti reads the tsconfig again for every module, so it is asked to only where that can matter. */
export function mayHavePathAliases(root: string): boolean {
  const file = join(root, "tsconfig.json");
  return existsSync(file) && /"(paths|baseUrl|extends)"/.test(readFileSync(file, "utf8"));
}

/** Returns an option as a tsconfig sets it, or else as the last of its bases that sets it does. */
export function compilerOption(tsconfig: string, name: string, seen: readonly string[] = []): unknown {
  if (seen.includes(tsconfig)) return undefined;
  const { compilerOptions, extends: bases = [] } = readJsonc(tsconfig).value;
  let value = getOwn(compilerOptions, name);
  for (const base of [bases].flat().toReversed()) {
    const file = resolveBase(String(base), tsconfig);
    if (file !== undefined) value ??= compilerOption(file, name, [...seen, tsconfig]);
  }
  return value;
}

function resolveBase(base: string, tsconfig: string): string | undefined {
  for (const candidate of [`${base}/tsconfig.json`, `${base}.json`, base]) {
    try {
      return createRequire(tsconfig).resolve(candidate);
    } catch {
      // The base may have one of the other forms, or be missing.
    }
  }
  return undefined;
}
