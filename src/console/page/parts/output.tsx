import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { ContentBlock, ResourceContents } from "../../../core/content.ts";
import { getOwn, isRecord } from "../../../core/json.ts";
import { digitsOf, stringifyExact } from "../../../core/numerals.ts";
import type { Output } from "../../protocol.ts";
import { count } from "../format.ts";
import { linkTo } from "../state.ts";
import { Part } from "./elements.tsx";

/** Shows a result. Whatever a tool returns is shown as text or as media, and never becomes a part of the page. */
export function Result({ isError, content = [], structuredContent, messages = [], contents = [] }: Output): VNode {
  const json = structuredContent === undefined ? undefined : stringifyExact(structuredContent);
  const blocks = content.filter((block) => block.type !== "text" || block.text !== json);
  const isEmpty = json === undefined && blocks.length + messages.length + contents.length === 0;
  return (
    <Part title="Result">
      <div class={`result ${isError ? "failed" : ""}`}>
        {blocks.map((block) => (
          <Block block={block} />
        ))}
        {json !== undefined && <Json value={structuredContent} />}
        {messages.map(({ role, content: block }) => (
          <figure>
            <figcaption>{role}</figcaption>
            <Block block={block} />
          </figure>
        ))}
        {contents.map((resource) => (
          <Resource resource={resource} />
        ))}
        {isEmpty && <p class="muted">The result is empty.</p>}
      </div>
    </Part>
  );
}

function Block({ block }: { block: ContentBlock }): VNode {
  switch (block.type) {
    case "text":
      return <pre class="code text">{block.text}</pre>;
    case "resource":
      return <Resource resource={block.resource} />;
    case "resource_link":
      return (
        <p>
          <a href={linkTo("resources", block.uri)}>{block.title ?? block.name}</a>{" "}
          <span class="muted">{block.description}</span>
        </p>
      );
    default:
      return <Media data={block.data} mimeType={block.mimeType} />;
  }
}

function Resource({ resource }: { resource: ResourceContents }): VNode {
  const { uri, mimeType } = resource;
  return (
    <figure>
      <figcaption>{[uri, mimeType ?? []].flat().join(" · ")}</figcaption>
      {"text" in resource ? (
        <pre class="code text">{resource.text}</pre>
      ) : (
        <Media data={resource.blob} mimeType={mimeType} />
      )}
    </figure>
  );
}

function Media({ data, mimeType = "" }: { data: string; mimeType: string | undefined }): VNode {
  if (mimeType.startsWith("image/"))
    return <img src={`data:${mimeType};base64,${data}`} alt={`A picture (${mimeType})`} />;
  if (mimeType.startsWith("audio/")) return <audio src={`data:${mimeType};base64,${data}`} controls />;
  return (
    <a href={`data:application/octet-stream;base64,${data}`} download>
      Save {count(Math.floor((data.replace(/=+$/, "").length * 3) / 4), "byte")}
    </a>
  );
}

interface Line {
  readonly depth: number;
  readonly key: string | undefined;
  readonly text: string;
  readonly isChanged: boolean;
}

const MAX_LINES = 2000;
const MAX_INLINE_LENGTH = 36;
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*":?|[\w.+-]+)/;

/** Shows a value as JSON. With `other`, the lines that differ from it are marked as `mark`. */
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
  return (
    Object.values(value).every((item) => typeof item !== "object") && JSON.stringify(value).length <= MAX_INLINE_LENGTH
  );
}
