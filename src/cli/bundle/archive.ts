import { copyFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { zipSync, type Zippable } from "fflate";
import { SetupError } from "../../core/errors.ts";
import type { Contents, Packed } from "./plan.ts";

/** The most that a zip without extensions can hold. */
const MAX_FILES = 65_535;
const MAX_MIB = 512;
/** Fixed, so that the same files give the same bytes. A zip's times have no zone. */
const mtime = new Date(2000, 0, 1);
const UNIX = 3;

export function checkSize(files: number, bytes: number): void {
  if (files <= MAX_FILES && bytes <= MAX_MIB * 1024 ** 2) return;
  throw new SetupError(
    `A bundle may have 65,535 files and ${MAX_MIB} MiB, and this has more. List what it does not need in .mcpbignore.`,
  );
}

export function sizeOf(contents: Contents): number {
  const size = (packed: Packed): number =>
    "text" in packed ? Buffer.byteLength(packed.text) : statSync(packed.file).size;
  return [...contents.values()].reduce((sum, packed) => sum + size(packed), 0);
}

export function toZip(contents: Contents): Uint8Array {
  const files: Zippable = {};
  for (const [path, packed] of contents) {
    const isExecutable = "file" in packed && (statSync(packed.file).mode & 0o100) !== 0;
    const bytes = "text" in packed ? Buffer.from(packed.text) : readFileSync(packed.file);
    files[path] = [bytes, { os: UNIX, attrs: (isExecutable ? 0o100755 : 0o100644) * 2 ** 16 }];
  }
  return zipSync(files, { mtime });
}

export function unpackInto(folder: string, contents: Contents): void {
  for (const [path, packed] of contents) {
    const target = join(folder, path);
    mkdirSync(dirname(target), { recursive: true });
    if ("text" in packed) writeFileSync(target, packed.text);
    else copyFileSync(packed.file, target);
  }
}
