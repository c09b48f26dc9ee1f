// Lays JSON out as lines. The page bundles this file.
import { getOwn, isRecord } from "../core/json.ts";
import { isContainer, stringifyExact } from "../core/numerals.ts";

export interface Line {
  readonly depth: number;
  readonly key: string | undefined;
  /** What follows the key, without a comma. */
  readonly text: string;
  readonly isChanged?: boolean;
}

const MAX_INLINE_LENGTH = 36;

/** Returns the lines of a value. Those that differ from `other` are marked, and both values are laid out alike. */
export function linesOf(value: unknown, other: unknown, depth = 0, key?: string): Line[] {
  const isList = Array.isArray(value);
  const entries = isContainer(value) ? Object.entries(value) : [];
  if (entries.length === 0 || (depth > 0 && fitsLine(value) && fitsLine(other))) {
    const text = stringifyExact(value, 1)
      .replace(/(?<=\[)\n |\n(?=\])/g, "")
      .replace(/\n ?/g, " ");
    return [{ depth, key, text, isChanged: JSON.stringify(value) !== JSON.stringify(other) }];
  }
  const isChanged = isList ? !Array.isArray(other) : !isRecord(other);
  return [
    { depth, key, text: isList ? "[" : "{", isChanged },
    ...entries.flatMap(([name, item]) => linesOf(item, getOwn(other, name), depth + 1, isList ? undefined : name)),
    { depth, key: undefined, text: isList ? "]" : "}", isChanged },
  ];
}

/** Whether a comma goes between a line and the next. */
export function needsComma(line: Line, next: Line | undefined): boolean {
  return next?.depth === line.depth && line.text !== "{" && line.text !== "[";
}

function fitsLine(value: unknown): boolean {
  if (!isContainer(value)) return true;
  return !Object.values(value).some(isContainer) && JSON.stringify(value).length <= MAX_INLINE_LENGTH;
}
