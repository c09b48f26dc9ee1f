import { readFileSync } from "node:fs";
import { join } from "node:path";

interface PackageJson {
  version: string;
  files: string[];
  exports: Record<string, string | { default: string }>;
  scripts?: Record<string, string>;
  devDependencies?: Record<string, string>;
  [field: string]: unknown;
}

/** The folder of the running copy of toolwright. */
export const packageRoot: string = join(import.meta.dirname, "..", "..");

export const packageJson = JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8")) as PackageJson;
