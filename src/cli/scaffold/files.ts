import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { displayPath } from "../../sources/display-path.ts";
import { paint, print } from "../terminal.ts";

/** Contents by path, relative to a project. */
export type Files = Readonly<Record<string, string>>;

/** True for a link that points at nothing, too. */
export function isTaken(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

/** Throws if there is something at any of the paths. */
export function checkFree(paths: readonly string[]): void {
  const taken = paths.find(isTaken);
  if (taken) throw new SetupError(`${displayPath(taken)} already exists, so nothing was written. Choose another name.`);
}

/** Writes all of the files or, if any exists, none. */
export function createFiles(root: string, files: Files): void {
  checkFree(Object.keys(files).map((path) => join(root, path)));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text, { flag: "wx" });
    announce("create", join(root, path));
  }
}

export function announce(verb: "create" | "update" | "keep", path: string): void {
  print(`${paint(verb === "keep" ? "dim" : "green", verb.padEnd(6))}  ${displayPath(path)}`);
}
