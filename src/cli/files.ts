import {
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  writeFileSync,
  type Dirent,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf, SetupError } from "../core/errors.ts";
import { displayPath } from "../sources/paths.ts";
import { findMiscopied, lineAt, readTextFile } from "../sources/text-file.ts";
import { paint, print } from "./terminal.ts";

/** The contents of files, by their paths relative to a project. */
export type Files = Readonly<Record<string, string>>;

/** Returns whether anything exists at `path`, including a broken link. */
export function pathExists(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

/** Returns what `read` gives, or undefined if it throws. It is for a file whose fault is reported elsewhere, or not at all. */
export function unlessUnreadable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Returns a folder's entries, or none if it cannot be read. */
export function entriesOf(folder: string): Dirent[] {
  return unlessUnreadable(() => readdirSync(folder, { withFileTypes: true })) ?? [];
}

/** Throws if there is something at any of the paths. */
export function checkFree(paths: readonly string[]): void {
  const taken = paths.find(pathExists);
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

/** Prints the commands to run after files have been written. */
export function announceNextSteps(commands: readonly string[]): void {
  print(`\nNext:\n${commands.map((command) => `  ${command}`).join("\n")}`);
}

export function readJsonFile(path: string): unknown {
  const text = readTextFile(path);
  try {
    return JSON.parse(text);
  } catch (error) {
    const miscopied = findMiscopied(text);
    if (miscopied) throw new SetupError(`${path}:${miscopied.line}: ${miscopied.cause}`);
    const position = /at position (\d+)/.exec(messageOf(error))?.[1];
    const line = position === undefined ? "" : `:${lineAt(text, Number(position))}`;
    throw new SetupError(`${path}${line} is not valid JSON: ${messageOf(error).replace(/\s+/g, " ")}`);
  }
}

/** Runs `work` with the real path of a new temporary folder, and then removes the folder. */
export async function inTemporaryFolder<Result>(work: (folder: string) => Result | Promise<Result>): Promise<Result> {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "toolwright-")));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
