import { readFileSync } from "node:fs";
import { messageOf, SetupError } from "../core/errors.ts";
import { decodeText } from "../core/text.ts";

/** Reads a data file as people save one: with a BOM, or as the UTF-16 that PowerShell's `>` writes. */
export function readTextFile(path: string): string {
  return decodeFile(readBytes(path), path);
}

export function readBytes(path: string, name = path): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw cannotRead(name, error);
  }
}

export function cannotRead(path: string, error: unknown): SetupError {
  const isMissing = (error as NodeJS.ErrnoException).code === "ENOENT";
  return new SetupError(isMissing ? `There is no file ${path}.` : `Cannot read ${path}: ${messageOf(error)}`);
}

/** Decodes the bytes of the file `name`. Throws an error that names the file if they are invalid. */
export function decodeFile(bytes: Uint8Array, name: string): string {
  try {
    return decodeText(bytes);
  } catch {
    throw new SetupError(`${name} is neither UTF-8 nor UTF-16. Save it as UTF-8.`);
  }
}

/** Decodes a file that may be either text or binary. Returns undefined for a binary one. */
export function textOrUndefined(bytes: Uint8Array): string | undefined {
  try {
    const text = decodeText(bytes);
    return text.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  }
}

export function withoutBom(text: string): string {
  return text.replace(/^\ufeff/, "");
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split(/\r\n?|\n/).length;
}

const signs: readonly (readonly [sign: RegExp, cause: string])[] = [
  [/^\s*<(!doctype|html)/i, "This is a web page. Use the raw file, or its address."],
  [/^\s*```/, "This is a Markdown code block. Remove its ``` lines."],
  [
    /^ *(-|(- )?"?[\w-]+"?:)? *\u00a0/m,
    "This line has a no-break space, as text from a web page does. Use a plain one.",
  ],
  [/^[ \t{]*[“”][\w-]+[“”] *:/m, "This line has curly quotes, as a word processor writes them. Use straight ones."],
];

/** Finds the line and cause of a bad copy and paste in faulty YAML or JSON, which an editor may not show. */
export function findMiscopied(text: string): { line: number; cause: string } | undefined {
  for (const [sign, cause] of signs) {
    const at = text.search(sign);
    if (at >= 0) return { line: lineAt(text, at), cause };
  }
  return undefined;
}
