import { readFileSync } from "node:fs";
import { messageOf, SetupError } from "../core/errors.ts";

/** Reads a data file as people save one: with a BOM, or as the UTF-16 that PowerShell's `>` writes. */
export function readTextFile(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new SetupError(isMissing ? `There is no file ${path}.` : `Cannot read ${path}: ${messageOf(error)}`);
  }
  const encoding =
    bytes[0] === 0xff || bytes[1] === 0 ? "utf-16le" : bytes[0] === 0xfe || bytes[0] === 0 ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new SetupError(`${path} is neither UTF-8 nor UTF-16. Save it as UTF-8.`);
  }
}
