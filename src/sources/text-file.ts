import { readFileSync } from "node:fs";
import { messageOf, SetupError } from "../core/errors.ts";

/** Reads a data file as people save one: with a BOM, or as the UTF-16 that PowerShell's `>` writes. */
export function readTextFile(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw cannotRead(path, error);
  }
  return withoutBom(decodeText(bytes, path));
}

export function cannotRead(path: string, error: unknown): SetupError {
  const isMissing = (error as NodeJS.ErrnoException).code === "ENOENT";
  return new SetupError(isMissing ? `There is no file ${path}.` : `Cannot read ${path}: ${messageOf(error)}`);
}

export function encodingOf(bytes: Uint8Array): "utf-8" | "utf-16le" | "utf-16be" {
  return bytes[0] === 0xff || bytes[1] === 0 ? "utf-16le" : bytes[0] === 0xfe || bytes[0] === 0 ? "utf-16be" : "utf-8";
}

/** A BOM is kept. */
export function decodeText(bytes: Uint8Array, name: string): string {
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new SetupError(`${name} is neither UTF-8 nor UTF-16. Save it as UTF-8.`);
  }
}

export function withoutBom(text: string): string {
  return text.replace(/^\ufeff/, "");
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split(/\r\n?|\n/).length;
}
