import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { getOwn } from "../../core/json.ts";
import { displayPath } from "../display-path.ts";
import { LocatedError } from "../load-error.ts";
import { isFolder } from "../paths.ts";
import { filesUnder } from "./files.ts";
import { packageFolder, type Installed } from "./installed.ts";

/** Files that run, or that decide what runs. */
const CODE = /\.([cm]?[jt]sx?|node)$|(^|\/)(mend-package|package|tsconfig)\.json$/;

/** The same for a text file whatever git has done to its line ends. */
export function fingerprint(bytes: Buffer): string {
  return createHash("sha256").update(bytes.toString("latin1").replaceAll("\r\n", "\n"), "latin1").digest("hex");
}

/** Throws unless the package is there, and as it was approved. A tool may keep data beside itself, but not code. */
export function verifyPin(base: string, { id, pin }: Installed): void {
  const root = packageFolder(base, id);
  const refuse = (path: string, what: string): never => {
    const fix = `No tool of the package "${id}" is served. Add it again, or remove it.`;
    throw new LocatedError(displayPath(join(root, path)), `${what} ${fix}`);
  };
  if (!isFolder(root)) refuse(".", "This folder is missing.");
  if (!pin) return;
  const present = new Set(filesUnder(root));
  for (const [path, approved] of Object.entries(pin)) {
    if (!present.has(path)) refuse(path, "This file was removed after it was approved.");
    if (fingerprint(readFileSync(join(root, path))) !== approved)
      refuse(path, "This file has changed since it was approved.");
  }
  for (const path of present) if (CODE.test(path) && !getOwn(pin, path)) refuse(path, "This file was never approved.");
}
