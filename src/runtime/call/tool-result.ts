import { callerKey } from "../../access/principal.ts";
import {
  hasFiles,
  isResult,
  isWholeResult,
  toBlocks,
  type Capping,
  type ContentBlock,
  type ResourceContents,
  type Result,
  type ToolResult,
} from "../../core/content.ts";
import { ToolError } from "../../core/errors.ts";
import { getOwn, NotJsonError, omitUndefined, toJsonData } from "../../core/json.ts";
import type { ResolvedLimits } from "../../core/limits.ts";
import { withBareNumerals } from "../../core/numerals.ts";
import { byteLength } from "../../core/text.ts";
import { explain } from "../../schema/explain.ts";
import { isToolResult, parseToolResult } from "../../schema/result.ts";
import { nameOf, valueAt } from "../../schema/values.ts";
import type { ToolEntry } from "../catalog/entries.ts";
import { saveRendered, withoutFiles, withSavedFiles } from "./files.ts";
import { restOf } from "./overflow.ts";
import type { Run } from "./run.ts";

const ORIGIN = "The tool returned";

/** Turns what a tool rendered and returned into a result that is checked and within the size limits. */
export async function toResult(run: Run<ToolEntry>, rendered: ContentBlock[], returned: unknown): Promise<ToolResult> {
  const { entry } = run;
  if (hasFiles(rendered) || hasFiles(returned)) {
    await saveRendered(run, rendered);
    return toResult(run, rendered, await withSavedFiles(run, returned));
  }
  if (isWholeResult(returned)) {
    // A wrapped server has already done the work, and its output is for its client to judge.
    if (entry.output && !entry.relayed && !returned.result.isError)
      await checkOutput(entry, returned.result.structuredContent);
    return withinLimits(run, rendered, returned.result, returned);
  }
  if (isResult(returned)) return withinLimits(run, rendered, await checkResult(entry, fromParts(returned)));
  if (getOwn(returned, "content") !== undefined && isToolResult(returned) && !isOutput(entry, returned)) {
    return withinLimits(run, rendered, await checkResult(entry, returned));
  }

  const blocks = entry.output ? undefined : asContent(returned);
  if (blocks) return withinLimits(run, rendered, { content: blocks });

  const data = entry.output ? await checkOutput(entry, returned) : returned;
  return withinLimits(run, rendered, { content: [], structuredContent: toJsonData(data ?? null, ORIGIN) });
}

/** Converts a returned value to content. Returns undefined if the value is data. */
function asContent(value: unknown): ContentBlock[] | undefined {
  if (value === undefined || value === null) return [];
  if (Number.isFinite(value) || typeof value === "bigint" || typeof value === "boolean")
    return toBlocks(`${value as number | bigint | boolean}`);
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) {
    throw new NotJsonError("The tool returned bytes. Wrap them in file(), image(), audio() or embed().");
  }
  return toBlocks(value);
}

/**
 * Whether a value that looks like a result is really the tool's output. With an output schema, it is a result only if
 * it has an `isError` or a `structuredContent` that the schema does not declare.
 */
function isOutput({ output }: ToolEntry, value: Record<string, unknown>): boolean {
  if (!output) return false;
  const isDeclared = (field: string): boolean => getOwn(output.json["properties"], field) !== undefined;
  if (value["isError"] === true && !isDeclared("isError")) return false;
  return value["structuredContent"] === undefined || isDeclared("structuredContent");
}

function fromParts({ text, content = [], data, meta }: Result): Record<string, unknown> {
  const items = [text ?? [], content].flat();
  const blocks = items.map((item) => (typeof item === "string" ? { type: "text", text: item } : item));
  return { content: blocks, structuredContent: data, _meta: meta };
}

/** Checks a whole result that the tool's own code has put together. */
async function checkResult(entry: ToolEntry, given: Record<string, unknown>): Promise<ToolResult> {
  const { structuredContent, ...rest } = given;
  const result = parseToolResult(toJsonData(rest, ORIGIN), "The tool's result");
  const data = entry.output && !result.isError ? await checkOutput(entry, structuredContent) : structuredContent;
  return omitUndefined({ ...result, structuredContent: toJsonData(data, ORIGIN) });
}

async function checkOutput({ output, subject }: ToolEntry, value: unknown): Promise<unknown> {
  const checked = await output!.check(value);
  if (!checked.issues) return checked.value;
  const problem = explain(output!.json, value, checked.issues);
  // The explanation shows a BigInt by its digits, so it would seem to refuse a good integer.
  const bigint = checked.issues.find(({ path }) => typeof valueAt(value, path) === "bigint");
  const hint = bigint ? `\n${nameOf(bigint.path) || "The value"} is a BigInt. In zod, that is z.bigint().` : "";
  throw new TypeError(`${subject} returned a value that does not match its output schema:\n${problem}${hint}`);
}

/** Puts what was rendered first, cuts long text, and fails the call if a part that cannot be cut is too large. */
function withinLimits(run: Run, rendered: ContentBlock[], given: ToolResult, capping?: Capping): ToolResult {
  // The rest of a long text is kept elsewhere, so secrets have to go before it is cut.
  const result = run.redacted(given);
  const hasData = result.structuredContent !== undefined;
  const json = hasData ? withBareNumerals(JSON.stringify(result.structuredContent)) : "";
  checkDataSize(run, json);

  // Many clients show the model only the content, and older revisions carry nothing else.
  const own: ContentBlock[] = hasData && result.content.length === 0 ? [{ type: "text", text: json }] : result.content;
  const limits =
    hasData || !capping?.limits ? run.deps.limits : { ...run.deps.limits, ...omitUndefined(capping.limits) };
  const cap = (blocks: ContentBlock[]): ContentBlock[] => capText(run, blocks, limits);
  // Long output must not push out the reason for a failure.
  const content = result.isError ? [...cap(rendered), ...cap(own)] : cap([...rendered, ...own]);
  checkContentSize(run, content);

  const capped = { ...result, content };
  const rest = capping?.metaIfCut && restOf(content);
  if (rest !== undefined) capped._meta = capping!.metaIfCut!(rest);
  checkEncodedSize(run, capped, capped._meta ? json + JSON.stringify(capped._meta) : json);
  return capped;
}

/** Builds the result of a failed call. Output and message are capped apart, so that long output cannot push out the message. */
export function failedResult(
  run: Run,
  rendered: ContentBlock[],
  message: string,
  notes: readonly ContentBlock[],
): ToolResult {
  const output = capText(run, withoutFiles(rendered));
  const fits = contentSize(output, byteLength) <= run.deps.limits.contentBytes;
  const kept = output.map((block): ContentBlock => {
    if (fits || block.type === "text" || block.type === "resource_link") return block;
    return { type: "text", text: `[Content of type ${block.type} was left out, because the result is too large.]` };
  });
  return { content: [...kept, ...capText(run, [{ type: "text", text: message }]), ...notes], isError: true };
}

/** Returns limits under which no text is cut. They are for a result that code reads, or that is capped later. */
export function withoutTextLimits(limits: ResolvedLimits): ResolvedLimits {
  return { ...limits, textLines: Infinity, textBytes: Infinity };
}

/** A UTF-16 unit takes at most this many bytes in UTF-8. Most results are so small that they need no measuring. */
const MAX_BYTES_PER_UNIT = 3;
/** As an escape in JSON, a unit takes at most this many bytes. */
const MAX_ESCAPED_BYTES_PER_UNIT = 6;
/** The factor that leaves room for escapes. The default limits then give 9.5 MiB, and the official stdio client stops at 10. */
const ESCAPE_ALLOWANCE = 19 / 16;

type Part = ContentBlock | ResourceContents;

function capText({ deps, request }: Run, blocks: ContentBlock[], limits: ResolvedLimits = deps.limits): ContentBlock[] {
  let length = 0;
  for (const block of blocks) if (block.type === "text") length += block.text.length + 1;
  if (length <= limits.textLines && length * MAX_BYTES_PER_UNIT <= limits.textBytes) return blocks;
  return deps.overflow.cap(blocks, callerKey(request.principal), limits);
}

/** Fails a call whose structured data is too large. Data is never cut, since half of it would be wrong. */
function checkDataSize(run: Run, json: string): void {
  const limit = run.deps.limits.dataBytes;
  if (json.length * MAX_BYTES_PER_UNIT > limit) checkSize(run, "data", byteLength(json), limit);
}

/** Fails a call whose content, which cannot be cut either, is too large. */
export function checkContentSize(run: Run, parts: readonly Part[]): void {
  const limit = run.deps.limits.contentBytes;
  const mostBytes = contentSize(parts, (text) => text.length * MAX_BYTES_PER_UNIT);
  if (mostBytes > limit) checkSize(run, "content", contentSize(parts, byteLength), limit);
}

/** Fails a call whose result is too large as it is sent. `json` is the text of its parts beside the content. */
function checkEncodedSize(run: Run, result: ToolResult, json: string): void {
  const { dataBytes, contentBytes } = run.deps.limits;
  const limit = Math.floor(Math.max(2 * dataBytes, contentBytes) * ESCAPE_ALLOWANCE);
  const units = contentSize(result.content, (text) => text.length) + json.length;
  if (units * MAX_ESCAPED_BYTES_PER_UNIT > limit)
    checkSize(run, "encoded result", byteLength(JSON.stringify(result)), limit);
}

function contentSize(parts: readonly Part[], measureText: (text: string) => number): number {
  let bytes = 0;
  for (const block of parts) {
    const part = "resource" in block ? block.resource : block;
    if ("text" in part) bytes += measureText(part.text);
    else if ("blob" in part) bytes += part.blob.length;
    else if ("data" in part) bytes += part.data.length;
  }
  return bytes;
}

function checkSize(run: Run, what: string, bytes: number, limit: number): void {
  if (bytes <= limit) return;
  const message = `${run.entry.subject} returned ${bytes} bytes of ${what}, over the limit of ${limit}.`;
  throw new ToolError(`${message} Ask for less at a time.`);
}
