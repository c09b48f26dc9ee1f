import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { repository, startNode } from "./process.ts";

/** Gives a folder this checkout's packages, and the checkout itself as toolwright, as an install would. */
export function linkPackages(root) {
  mkdirSync(join(root, "node_modules"));
  symlinkSync(repository, join(root, "node_modules/toolwright"), "junction");
  for (const name of readdirSync(join(repository, "node_modules")).filter((entry) => !entry.startsWith("."))) {
    symlinkSync(join(repository, "node_modules", name), join(root, "node_modules", name), "junction");
  }
}

/** Runs a script of one of this checkout's packages, and gives its exit code and all its output. */
export async function runPackage(script, args, cwd) {
  const handle = startNode([join(repository, "node_modules", script), ...args], { cwd, env: { NO_COLOR: "1" } });
  return { code: await handle.exited, output: handle.stdout + handle.stderr };
}

export const typeCheck = (folder) => runPackage("typescript/bin/tsc", ["-p", "."], folder);
