import { readFileSync } from "node:fs";
import { join } from "node:path";

export interface Manifest {
  version: string;
  files: string[];
  scripts?: Record<string, string>;
  devDependencies?: Record<string, string>;
  [field: string]: unknown;
}

/** The folder of the running copy of toolwright. */
export const packageRoot: string = join(import.meta.dirname, "..", "..");

export const manifest = JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8")) as Manifest;
