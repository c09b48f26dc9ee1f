// Edits a manifest by splicing its text, so that comments, quotes, indentation and line endings are kept.
import { realpathSync, statSync } from "node:fs";
import { isMap, isNode, isScalar, isSeq, stringify, type Pair, type YAMLMap } from "yaml";
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { bomEncodingOf } from "../../core/text.ts";
import { writeFileAtomically } from "../atomic-write.ts";
import { decodeFile, readBytes } from "../text-file.ts";
import { ManifestDocument } from "./document.ts";
import { labelOf } from "./file-or-url.ts";
import { bomOf, hashOf, manifestHome, TrustRecord } from "./trust.ts";

/** The fields of a tool that are needed to hash it. The rest of the manifest need not be valid yet. */
export interface ToolEntry {
  readonly index: number;
  readonly name: string;
  readonly action: string;
  /** The hash that the manifest declares, in lower case. */
  readonly hash: string | undefined;
  /** The file and line of the tool's action. */
  readonly origin: string;
}

export function listTools(text: string, label: string): ToolEntry[] {
  return toolsOf(new ManifestDocument(text, label));
}

function toolsOf(document: ManifestDocument): ToolEntry[] {
  const tools = getOwn(document.toData(), "tools") ?? [];
  if (!Array.isArray(tools)) throw new SetupError(document.describe(["tools"], "must be a list."));
  return tools.map((tool: unknown, index) => {
    const [name, action, hash] = ["name", "action", "actionHash"].map((field) => getOwn(tool, field));
    if (typeof action !== "string") throw new SetupError(document.describe(["tools", index, "action"], "is missing."));
    const origin = document.where(["tools", index, "action"]);
    return {
      index,
      name: String(name),
      action,
      hash: typeof hash === "string" ? hash.toLowerCase() : undefined,
      origin,
    };
  });
}

/** Sets each tool's hash to the one under its index in `hashes`. A shared hash stays shared where it can. */
export function withHashes(text: string, label: string, hashes: ReadonlyMap<number, string>): string {
  // The second pass is for the tools that refer to another's hash, which the first may have put right or wrong.
  for (const isFirstPass of [true, false]) {
    const document = new ManifestDocument(text, label);
    // The tools are edited from last to first, so that the offsets of the remaining ones stay valid.
    for (const { index, hash } of toolsOf(document).toReversed()) {
      const wanted = hashes.get(index);
      const tool = document.yaml.getIn(["tools", index], true);
      const isBorrowed = !isMap(tool) || (hash !== undefined && !isScalar(tool.get("actionHash", true)));
      if (wanted !== undefined && wanted !== hash && !(isFirstPass && isBorrowed))
        text = withHash(text, document, index, wanted);
    }
  }
  return text;
}

function withHash(text: string, document: ManifestDocument, index: number, hash: string): string {
  const tool = document.yaml.getIn(["tools", index], true);
  if (!isMap(tool)) throw new SetupError(document.describe(["tools", index], "is an alias. Write it out."));
  const pair = pairOf(tool, "actionHash");
  if (pair) {
    const [start, end] = rangeOf(pair.value);
    if (start === end) return splice(text, text.indexOf(":", rangeOf(pair.key)[0]) + 1, 0, ` "${hash}"`);
    const [, quote = "", trail = ""] = /^(["']?).*?(\s*)$/s.exec(text.slice(start, end))!;
    return splice(text, start, end - start, `${quote}${hash}${quote}${trail}`);
  }
  const before = pairOf(tool, "action") ?? tool.items.at(-1)!;
  const [, end] = rangeOf(before.value);
  if (tool.flow) return splice(text, end, 0, `, "actionHash": "${hash}"`);
  return withLines(text, end, [`actionHash: "${hash}"`], columnOf(text, rangeOf(before.key)[0]));
}

export function withTool(text: string, label: string, tool: object): string {
  const { yaml } = new ManifestDocument(text, label);
  const root = yaml.contents as YAMLMap;
  const pair = pairOf(root, "tools");
  const tools = pair?.value;
  const block = stringify([tool], { lineWidth: 0 }).trimEnd().split("\n");

  if (isSeq(tools) && !tools.flow) return withLines(text, rangeOf(tools)[1], block, columnOf(text, rangeOf(tools)[0]));
  if (isSeq(tools) && (root.flow || tools.items.length > 0))
    return withJsonItem(text, tools, JSON.stringify(tool, null, 2));
  if (root.flow && !pair) return withJsonItem(text, root, `"tools": ${JSON.stringify([tool], null, 2)}`);
  if (root.flow) throw new SetupError(`${label}: "tools" must be a list.`);

  const indent = columnOf(text, rangeOf(root)[0]);
  if (!pair) return withLines(text, rangeOf(root)[1], ["tools:", ...block.map((line) => `  ${line}`)], indent);
  // It is `tools:` or `tools: []`.
  const [start, end] = rangeOf(tools);
  return withLines(splice(text, start, end - start, ""), start, block, indent + 2);
}

/** Inserts lines after the line that contains the offset `end`. */
function withLines(text: string, end: number, lines: readonly string[], indent: number): string {
  const last = text.slice(0, end).trimEnd().length;
  const endOfLine = last + text.slice(last).search(/\r?\n|$/);
  return splice(text, endOfLine, 0, onNewLines(text, lines, indent));
}

function withJsonItem(text: string, collection: { items: unknown[] }, json: string): string {
  const [start, end] = rangeOf(collection);
  const last = collection.items.at(-1);
  const after = last === undefined ? start + 1 : rangeOf(isNode(last) ? last : (last as Pair).value)[1];
  const outer = /^[ \t]*/.exec(text.slice(end - columnOf(text, end)))![0].length;
  return splice(text, after, 0, `${last === undefined ? "" : ","}${onNewLines(text, json.split("\n"), outer + 2)}`);
}

function onNewLines(text: string, lines: readonly string[], indent: number): string {
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  return lines.map((line) => `${newline}${" ".repeat(indent)}${line}`).join("");
}

function pairOf(map: YAMLMap, name: string): Pair | undefined {
  return map.items.find(({ key }) => isScalar(key) && key.value === name);
}

function rangeOf(node: unknown): readonly [start: number, end: number, ...number[]] {
  return (node as { range: [number, number] }).range;
}

function columnOf(text: string, offset: number): number {
  return offset - (text.lastIndexOf("\n", offset - 1) + 1);
}

function splice(text: string, at: number, length: number, insert: string): string {
  return text.slice(0, at) + insert + text.slice(at + length);
}

interface EditableManifest {
  readonly label: string;
  readonly text: string;
  /** Saves the text in its original encoding, and trusts it. Returns whether `--trust-changed` would have been needed. */
  save(text: string): boolean;
}

export function openDraft(path: string): EditableManifest {
  const label = labelOf(path);
  const bytes = readBytes(path, label);
  const original = decodeFile(bytes, label);
  const bom = bomOf(bytes);
  return {
    label,
    text: original,
    save(text) {
      const changed = bom + text;
      if (text !== original)
        writeFileAtomically(realpathSync(path), encode(changed, bomEncodingOf(bytes)), statSync(path).mode);
      const trust = new TrustRecord(manifestHome(), path, path);
      const recorded = trust.recorded();
      if (recorded.length > 0) trust.accept(changed);
      return recorded.some((hash) => hash !== hashOf(bom + original));
    },
  };
}

function encode(text: string, encoding: ReturnType<typeof bomEncodingOf> = "utf-8"): Buffer {
  const bytes = Buffer.from(text, encoding === "utf-8" ? "utf8" : "utf16le");
  return encoding === "utf-16be" ? bytes.swap16() : bytes;
}
