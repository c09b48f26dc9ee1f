import { execSync } from "node:child_process";
import { cpSync, existsSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { messageOf, SetupError } from "../../core/errors.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { packageJson, packageRoot } from "../../sources/paths.ts";
import { readTextFile } from "../../sources/text-file.ts";
import type { Path } from "../edit/format.ts";
import { json } from "../edit/json.ts";
import { announce, inTemporaryFolder, pathExists, readJsonFile } from "../files.ts";
import { firstLine } from "../terminal.ts";

const SCRIPTS = { dev: "toolwright dev", start: "toolwright serve", test: "vitest run", typecheck: "tsc" };
const DEV_TOOLS = ["@types/node", "esbuild", "typescript", "vitest"];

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

/**
 * Packs the running copy of Toolwright into a project, and returns the dependency on it. The package is not on the npm
 * registry, and a path to this copy would break on any other machine.
 */
async function vendorSelf(root: string): Promise<string> {
  const path = `vendor/toolwright-${packageJson.version}.tgz`;
  const target = join(root, path);
  if (!pathExists(target)) {
    await inTemporaryFolder((stage) => {
      pack(stage);
      cpSync(join(stage, basename(path)), target);
    });
    announce("create", target);
  }
  return `file:${path}`;
}

function pack(stage: string): void {
  for (const path of [...packageJson.files, "README.md", "LICENSE"]) {
    if (existsSync(join(packageRoot, path))) cpSync(join(packageRoot, path), join(stage, path), { recursive: true });
  }
  // The scripts are left out, because the code is built already and an installed copy has no compiler.
  writeFileSync(join(stage, "package.json"), JSON.stringify({ ...packageJson, scripts: undefined }, null, 2));
  try {
    execSync("npm pack", { cwd: stage, stdio: "pipe" });
  } catch (error) {
    throw new SetupError(`Could not pack toolwright for the project. Is npm installed? ${firstLine(messageOf(error))}`);
  }
}
