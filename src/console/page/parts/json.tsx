import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { isRecord, getOwn } from "../../../core/json.ts";
import { digitsOf, stringifyExact } from "../../../core/numerals.ts";

interface Line {
  readonly depth: number;
  readonly key: string | undefined;
  readonly text: string;
  readonly isChanged: boolean;
}

const MAX_LINES = 2000;
const INLINE = 36;
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*":?|[\w.+-]+)/;

/** A value as JSON. With `other`, the lines that differ from it are marked as `mark`. */
export function Json({ value, other = value, mark }: { value: unknown; other?: unknown; mark?: "old" | "new" }): VNode {
  const lines = useMemo(() => linesOf(value, other, 0, undefined, ""), [value, other]);
  return (
    <pre class="code json" tabIndex={0}>
      {lines.slice(0, MAX_LINES).map(({ depth, key, text, isChanged }) => (
        <div class={isChanged ? mark : undefined} style={{ "--depth": depth }}>
          {"  ".repeat(depth)}
          {key !== undefined && <span class="key">{JSON.stringify(key)}: </span>}
          {coloured(text)}
        </div>
      ))}
      {lines.length > MAX_LINES && <div class="key">… {lines.length - MAX_LINES} more lines</div>}
    </pre>
  );
}

function coloured(text: string): VNode[] {
  const toneOf = (token: string): string => (token.endsWith(":") ? "key" : token.startsWith('"') ? "string" : "scalar");
  return text.split(TOKEN).map((part, index) => <span class={index % 2 === 1 ? toneOf(part) : undefined}>{part}</span>);
}

function linesOf(value: unknown, other: unknown, depth: number, key: string | undefined, comma: string): Line[] {
  const isList = Array.isArray(value);
  const entries = isList || (isRecord(value) && digitsOf(value) === undefined) ? Object.entries(value) : [];
  // Both sides of a comparison are laid out alike.
  if (entries.length === 0 || (depth > 0 && fitsLine(value) && fitsLine(other))) {
    const text = stringifyExact(value, 1)
      .replace(/(?<=\[)\n |\n(?=\])/g, "")
      .replace(/\n ?/g, " ");
    return [{ depth, key, text: text + comma, isChanged: JSON.stringify(value) !== JSON.stringify(other) }];
  }
  const isChanged = isList ? !Array.isArray(other) : !isRecord(other);
  return [
    { depth, key, text: isList ? "[" : "{", isChanged },
    ...entries.flatMap(([name, item], index) =>
      linesOf(item, getOwn(other, name), depth + 1, isList ? undefined : name, index < entries.length - 1 ? "," : ""),
    ),
    { depth, key: undefined, text: (isList ? "]" : "}") + comma, isChanged },
  ];
}

function fitsLine(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  return Object.values(value).every((item) => typeof item !== "object") && JSON.stringify(value).length <= INLINE;
}
