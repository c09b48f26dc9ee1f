import { toBlocks, type ContentBlock } from "../core/content.ts";
import { isWholeResult, type ToolResult } from "../core/result.ts";
import { explain } from "../schema/explain.ts";
import type { ToolEntry } from "./entries.ts";
import type { Run } from "./run.ts";
import { checkContentSize, checkDataSize } from "./size.ts";

const opaque = [Map, Set, Error];

/** What a tool rendered and returned, as a result that is checked and within the size limits. */
export async function toResult(
  run: Run,
  entry: ToolEntry,
  rendered: ContentBlock[],
  returned: unknown,
): Promise<ToolResult> {
  const withinLimits = (blocks: ContentBlock[]): ContentBlock[] => {
    const content = run.host.overflow.cap([...rendered, ...blocks], run.owner);
    checkContentSize(run, content);
    return content;
  };

  if (isWholeResult(returned)) {
    const { result } = returned;
    if (entry.output && !result.isError) await checkOutput(entry, result.structuredContent);
    if (result.structuredContent !== undefined) checkDataSize(run, JSON.stringify(result.structuredContent));
    return { ...result, content: withinLimits(result.content) };
  }

  const blocks = entry.output ? undefined : asContent(returned);
  if (blocks) return { content: withinLimits(blocks) };

  const data = (entry.output ? await checkOutput(entry, returned) : returned) ?? null;
  const json = JSON.stringify(data);
  checkDataSize(run, json);
  return { content: [...withinLimits([]), { type: "text", text: json }], structuredContent: data };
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
    throw new TypeError(`The tool returned a value of type ${value.constructor.name}, which JSON cannot carry.`);
  }
  return toBlocks(value);
}

async function checkOutput({ output, subject }: ToolEntry, value: unknown): Promise<unknown> {
  const checked = await output!.check(value);
  if (!checked.issues) return checked.value;
  const problem = explain(output!.json, value, checked.issues);
  throw new TypeError(`${subject} returned a value that does not match its output schema:\n${problem}`);
}
