import { toBlocks, type ContentBlock } from "../core/content.ts";
import { member, preview } from "../core/json.ts";
import { isWholeResult, type TextLimits, type ToolResult } from "../core/result.ts";
import { explain } from "../schema/explain.ts";
import { cannotCarry, toJsonText } from "../schema/json-text.ts";
import type { ToolEntry } from "./entries.ts";
import { restOf } from "./overflow.ts";
import type { Run } from "./run.ts";
import { checkContentSize, checkDataSize, checkEncodedSize } from "./size.ts";

const opaque = [Map, Set, Error];

/** What a tool rendered and returned, as a result that is checked and within the size limits. */
export async function toResult(
  run: Run,
  entry: ToolEntry,
  rendered: ContentBlock[],
  returned: unknown,
): Promise<ToolResult> {
  const withinLimits = (blocks: ContentBlock[], own?: TextLimits): ContentBlock[] => {
    const content = run.host.overflow.cap([...rendered, ...blocks], run.owner, own);
    checkContentSize(run, content);
    return content;
  };

  if (isWholeResult(returned)) {
    const { result, limits, metaIfCut } = returned;
    if (entry.output && !result.isError) await checkOutput(entry, result.structuredContent);
    const json = result.structuredContent === undefined ? "" : JSON.stringify(result.structuredContent);
    checkDataSize(run, json);
    const capped = { ...result, content: withinLimits(result.content, limits) };
    const rest = restOf(capped.content);
    if (metaIfCut && rest !== undefined) capped._meta = metaIfCut(rest);
    return checkEncodedSize(run, capped, json + JSON.stringify(capped._meta ?? ""));
  }

  const blocks = entry.output ? undefined : asContent(returned);
  if (blocks) return checkEncodedSize(run, { content: withinLimits(blocks) }, "");

  const data = (entry.output ? await checkOutput(entry, returned) : returned) ?? null;
  const json = toJsonText(data);
  checkDataSize(run, json);
  const content: ContentBlock[] = [...withinLimits([]), { type: "text", text: json }];
  return checkEncodedSize(run, { content, structuredContent: data }, json);
}

/** Undefined if the value is data. */
function asContent(value: unknown): ContentBlock[] | undefined {
  if (value === undefined || value === null) return [];
  if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean") return toBlocks(`${value}`);
  // JSON would turn each of these into `{}` or nothing, and the model would never know.
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) {
    throw new TypeError("The tool returned bytes. Wrap them in image(), audio() or embed().");
  }
  if (typeof value === "function" || typeof value === "symbol" || opaque.some((type) => value instanceof type)) {
    throw cannotCarry(Object(value) as object);
  }
  // Any plain object is data, but a failure written for the official SDK must not pass for a success.
  const content = member(value, "content");
  if (member(value, "isError") === true && Array.isArray(content)) {
    throw new TypeError(
      `The tool returned { content, isError: true }. To fail a call, throw new ToolError(message). The content was: ${preview(content, 500)}`,
    );
  }
  return toBlocks(value);
}

async function checkOutput({ output, subject }: ToolEntry, value: unknown): Promise<unknown> {
  const checked = await output!.check(value);
  if (!checked.issues) return checked.value;
  const problem = explain(output!.json, value, checked.issues);
  throw new TypeError(`${subject} returned a value that does not match its output schema:\n${problem}`);
}
