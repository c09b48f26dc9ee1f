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

/** Writes all of the files or, if any exists, none. */
export function createFiles(root: string, files: Files): void {
  const taken = Object.keys(files).find((path) => isTaken(join(root, path)));
  if (taken !== undefined) {
    throw new SetupError(
      `${displayPath(join(root, taken))} already exists, so nothing was written. Choose another name.`,
    );
  }
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text, { flag: "wx" });
    announce("create", join(root, path));
  }
}

export function announce(verb: "create" | "update" | "keep", path: string): void {
  print(`${paint(verb === "keep" ? "dim" : "green", verb.padEnd(6))}  ${displayPath(path)}`);
}
