import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseEnv } from "node:util";
import { isFolder } from "../../sources/paths.ts";
import { projectAt } from "../../sources/project/layout.ts";
import { readTextFile } from "../../sources/text-file.ts";

/** Reads the `.env` of the project that `path` is or lies in. A variable that is set already keeps its value. */
export function loadEnvFile(path: string): void {
  const root = projectAt(resolve(path));
  if (root === undefined) return;
  const file = join(root, ".env");
  // A folder of that name is usually a Python environment.
  if (!existsSync(file) || isFolder(file)) return;
  for (const [name, value] of Object.entries(parseEnv(readTextFile(file)))) process.env[name] ??= value;
}
