import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { stringifyExact } from "../../../core/numerals.ts";
import { linesOf, needsComma, type Line } from "../../json-lines.ts";
import { count } from "../format.ts";

/** Only this many lines are coloured, since each costs several elements. The others are plain text. */
const MAX_COLOURED_LINES = 2000;
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*":?|[\w.+-]+)/;

/** Shows a value as JSON. With `other`, the lines that differ from it are marked as `mark`. */
export function Json({ value, other = value, mark }: { value: unknown; other?: unknown; mark?: "old" | "new" }): VNode {
  const lines = useMemo(() => linesOf(value, other), [value, other]);
  const [isWhole, setWhole] = useState(false);
  const rest = lines.slice(MAX_COLOURED_LINES);
  return (
    <pre class="code json" tabIndex={0}>
      {lines.slice(0, MAX_COLOURED_LINES).map((line, index) => (
        <JsonLine line={line} next={lines[index + 1]} mark={line.isChanged ? mark : undefined} />
      ))}
      {rest.length > 0 &&
        (isWhole ? (
          <div class="rest">{rest.map((line, index) => plain(line, rest[index + 1])).join("\n")}</div>
        ) : (
          <button type="button" onClick={() => setWhole(true)}>
            Show {count(rest.length, "more line")}
          </button>
        ))}
    </pre>
  );
}

export function JsonLine({
  line,
  next,
  mark,
}: {
  line: Line;
  next: Line | undefined;
  mark?: string | undefined;
}): VNode {
  const { depth, key, text } = line;
  return (
    <div class={`line ${mark ?? ""}`} style={{ "--depth": depth }}>
      {"  ".repeat(depth)}
      {key !== undefined && <span class="key">{stringifyExact(key)}: </span>}
      {coloured(text)}
      {needsComma(line, next) && ","}
    </div>
  );
}

function plain(line: Line, next: Line | undefined): string {
  const key = line.key === undefined ? "" : `${stringifyExact(line.key)}: `;
  return `${"  ".repeat(line.depth)}${key}${line.text}${needsComma(line, next) ? "," : ""}`;
}

function coloured(text: string): VNode[] {
  const toneOf = (token: string): string => (token.endsWith(":") ? "key" : token.startsWith('"') ? "string" : "scalar");
  return text.split(TOKEN).map((part, index) => <span class={index % 2 === 1 ? toneOf(part) : undefined}>{part}</span>);
}
