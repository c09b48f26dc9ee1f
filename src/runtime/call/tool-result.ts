import { toBlocks, type ContentBlock } from "../../core/content.ts";
import { toJsonData } from "../../core/json-data.ts";
import { omitUndefined, getOwn } from "../../core/json.ts";
import { withBareNumerals } from "../../core/numerals.ts";
import { isResult, isWholeResult, type Capping, type Result, type ToolResult } from "../../core/result.ts";
import { explain } from "../../schema/explain.ts";
import { nameOf, valueAt } from "../../schema/path.ts";
import { isToolResult, parseToolResult } from "../../schema/result.ts";
import type { ToolEntry } from "../catalog/entries.ts";
import { checkContentSize, checkDataSize, checkEncodedSize } from "../size.ts";
import { restOf } from "./overflow.ts";
import type { Run } from "./run.ts";

const ORIGIN = "The tool returned";

/** What a tool rendered and returned, as a result that is checked and within the size limits. */
export async function toResult(
  run: Run,
  entry: ToolEntry,
  rendered: ContentBlock[],
  returned: unknown,
): Promise<ToolResult> {
  if (isWholeResult(returned)) {
    if (entry.output && !returned.result.isError) await checkOutput(entry, returned.result.structuredContent);
    return withinLimits(run, rendered, returned.result, returned);
  }
  if (isResult(returned)) return withinLimits(run, rendered, await checkResult(entry, fromParts(returned)));
  if (isToolResult(returned) && !isOutput(entry, returned)) {
    return withinLimits(run, rendered, await checkResult(entry, returned));
  }

  const blocks = entry.output ? undefined : asContent(returned);
  if (blocks) return withinLimits(run, rendered, { content: blocks });

  const data = entry.output ? await checkOutput(entry, returned) : returned;
  return withinLimits(run, rendered, { content: [], structuredContent: toJsonData(data ?? null, ORIGIN) });
}

/** Undefined if the value is data. */
function asContent(value: unknown): ContentBlock[] | undefined {
  if (value === undefined || value === null) return [];
  if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean") return toBlocks(`${value}`);
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) {
    throw new TypeError("The tool returned bytes. Wrap them in image(), audio() or embed().");
  }
  return toBlocks(value);
}

/** A tool with an output schema must give data, so its value is a result only if a field that it does not declare says so. */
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
function withinLimits(run: Run, rendered: ContentBlock[], result: ToolResult, capping?: Capping): ToolResult {
  const hasData = result.structuredContent !== undefined;
  const json = hasData ? withBareNumerals(JSON.stringify(result.structuredContent)) : "";
  checkDataSize(run, json);

  // Many clients show the model only the content, and older revisions carry nothing else.
  const own: ContentBlock[] = hasData && result.content.length === 0 ? [{ type: "text", text: json }] : result.content;
  const cap = (blocks: ContentBlock[]): ContentBlock[] =>
    run.deps.overflow.cap(blocks, run.owner, hasData ? undefined : capping?.limits);
  // Long output must not push out the reason for a failure.
  const content = result.isError ? [...cap(rendered), ...cap(own)] : cap([...rendered, ...own]);
  checkContentSize(run, content);

  const capped = { ...result, content };
  const rest = restOf(content);
  if (capping?.metaIfCut && rest !== undefined) capped._meta = capping.metaIfCut(rest);
  return checkEncodedSize(run, capped, capped._meta ? json + JSON.stringify(capped._meta) : json);
}
