import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { isRecord, getOwn } from "../../core/json.ts";
import { packageJson } from "../../sources/own-package.ts";
import { readTextFile } from "../../sources/text-file.ts";
import type { Path } from "../edit/format.ts";
import { json } from "../edit/json.ts";
import { readJsonFile } from "../open/json-file.ts";
import { announce } from "./files.ts";
import { vendorSelf } from "./vendor.ts";

const SCRIPTS = { dev: "toolwright dev", start: "toolwright serve", test: "vitest run", typecheck: "tsc" };
const DEV_TOOLS = ["@types/node", "typescript", "vitest"];

/** Makes a project's package.json, or adds what one lacks and leaves the rest of its text as it is. */
export async function writePackageJson(root: string, name: string): Promise<void> {
  const file = join(root, "package.json");
  const isNew = !existsSync(file);
  const present = isNew ? { name, version: "0.1.0", private: true, type: "module" } : readJsonFile(file);
  if (!isRecord(present)) throw new SetupError(`${file} has to hold a JSON object.`);

  let text = isNew ? `${JSON.stringify(present, null, 2)}\n` : readTextFile(file);
  const add = (path: Path, value: string): void => void (text = json.set(text, path, value));
  const lacks = (dependency: string): boolean =>
    ["dependencies", "devDependencies"].every((section) => getOwn(present[section], dependency) === undefined);

  for (const [script, command] of Object.entries(SCRIPTS)) {
    const own = getOwn(present["scripts"], script);
    // The test script that `npm init` writes only says that there is none.
    if (typeof own !== "string" || own.includes("no test specified")) add(["scripts", script], command);
  }
  if (lacks("toolwright")) add(["dependencies", "toolwright"], await vendorSelf(root));
  for (const tool of DEV_TOOLS.filter(lacks)) add(["devDependencies", tool], `^${packageJson.devDependencies?.[tool]}`);

  writeFileSync(file, text);
  announce(isNew ? "create" : "update", file);
}
