import { appendFileSync, chmodSync, existsSync, renameSync, statSync } from "node:fs";
import { makeFolderFor } from "./location.ts";

/** When a log file is rotated, and how many rotated files are kept. */
interface Rotation {
  readonly maxBytes: number;
  readonly keep: number;
}

/**
 * Returns a function that appends a line to a file which only its owner can read. Throws now if the file cannot be
 * written. The file is opened again for each line, so that every process that shares it follows a rotation.
 */
export function openLogFile(file: string, { maxBytes, keep }: Rotation): (line: string) => void {
  const append = (text: string): void => appendFileSync(file, text, { mode: 0o600 });
  makeFolderFor(file);
  append("");
  if (statSync(file).isFile()) chmodSync(file, 0o600);
  return (line) => {
    if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) >= maxBytes) rotate(file, keep);
    append(`${line}\n`);
  };
}

/** Rotates a file. It is first claimed by a rename, which only one of several processes can win. */
function rotate(file: string, keep: number): void {
  const claimed = `${file}.rotating-${process.pid}`;
  if (!move(file, claimed)) return;
  let last = 1;
  while (last < keep && existsSync(`${file}.${last}`)) last++;
  for (let number = last - 1; number >= 1; number--) move(`${file}.${number}`, `${file}.${number + 1}`);
  move(claimed, `${file}.1`);
}

function move(from: string, to: string): boolean {
  try {
    renameSync(from, to);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return false;
    throw error;
  }
}
