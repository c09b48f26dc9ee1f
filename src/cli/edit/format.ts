import { findMiscopied, lineAt } from "../../sources/text-file.ts";

/** The keys that lead to a value, from the top of a file. */
export type Path = readonly string[];

/** Edits the text of a settings file, and leaves every other character of it as it is. */
export interface Format {
  /** Parses the text, or throws a `FormatError`. A blank text counts as an empty object. */
  parse(text: string): Record<string, unknown>;
  /** Adds a value, or replaces one that is not an object. */
  set(text: string, path: Path, value: unknown): string;
  remove(text: string, path: Path): string;
}

/** A syntax error in a settings file. The message never quotes the file, which may hold secrets. */
export class FormatError extends Error {
  readonly line: number;

  constructor(message: string, line: number) {
    super(message);
    this.line = line;
  }
}

export function syntaxError(language: string, reason: string, text: string, offset: number): FormatError {
  const miscopied = findMiscopied(text);
  if (miscopied) return new FormatError(miscopied.cause, miscopied.line);
  return new FormatError(`This is not valid ${language}: ${reason.toLowerCase()}.`, lineAt(text, offset));
}

/** Replaces a range of the text. The new part gets the same line endings as the text. */
export function splice(text: string, start: number, end: number, added = ""): string {
  return text.slice(0, start) + (text.includes("\r\n") ? added.replaceAll("\n", "\r\n") : added) + text.slice(end);
}

/** Removes a range, and its line too if nothing else is on it. */
export function cut(text: string, start: number, end: number): string {
  const from = lineStart(text, start);
  const rest = /^[ \t]*(\r?\n|$)/.exec(text.slice(end))?.[0];
  const isAlone = rest !== undefined && text.slice(from, start).trim() === "";
  return isAlone ? splice(text, from, end + rest.length) : splice(text, start, end);
}

export function lineStart(text: string, offset: number): number {
  return text.slice(0, offset).lastIndexOf("\n") + 1;
}

/** Wraps `value` in one object for each of `keys`, the first key outermost. */
export function nest(keys: Path, value: unknown): unknown {
  return keys.reduceRight((inner, key) => ({ [key]: inner }), value);
}
