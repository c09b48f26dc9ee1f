// Checks the types, and writes the declarations that the public entries reach into dist/.
import { spawnSync } from "node:child_process";
import { readdirSync, rmdirSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import packageJson from "../package.json" with { type: "json" };

const require = createRequire(import.meta.url);
const typescript = require.resolve("typescript/package.json");

/** It has to run while dist/ holds nothing else. */
export function writeDeclarations() {
  // The client for views runs in a browser, and so has settings of its own.
  for (const project of [".", "src/view"]) tsc("-p", project, "--emitDeclarationOnly");
  const entries = Object.values(packageJson.exports).flatMap(({ types }) => types ?? []);
  const reached = tsc("--ignoreConfig", "--module", "nodenext", "--listFilesOnly", ...entries).split(/\r?\n/);
  keepOnly(new Set(reached.map((file) => resolve(file))), resolve("dist"));
}

/** Returns what the compiler prints. If it fails, the build ends with that text. */
function tsc(...args) {
  const program = join(dirname(typescript), require(typescript).bin.tsc);
  const options = { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"], maxBuffer: Infinity };
  const { status, stdout } = spawnSync(process.execPath, [program, ...args], options);
  if (status === 0) return stdout;
  console.error(stdout);
  return process.exit(status ?? 1);
}

function keepOnly(files, folder) {
  for (const name of readdirSync(folder)) {
    const path = join(folder, name);
    if (statSync(path).isDirectory()) keepOnly(files, path);
    else if (!files.has(path)) rmSync(path);
  }
  if (readdirSync(folder).length === 0) rmdirSync(folder);
}
