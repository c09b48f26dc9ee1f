import type { ContentBlock, ResourceContents } from "../core/content.ts";
import { ToolError } from "../core/errors.ts";
import type { ToolResult } from "../core/result.ts";
import type { Run } from "./call/run.ts";

/** Fails a call whose structured data is too large. Data is never cut, since half of it would be wrong. */
export function checkDataSize(run: Run, json: string): void {
  const limit = run.deps.limits.dataBytes;
  if (json.length * 3 > limit) check(run, "data", Buffer.byteLength(json), limit);
}

/** Fails a call whose content, which cannot be cut either, is too large. */
export function checkContentSize(run: Run, parts: readonly (ContentBlock | ResourceContents)[]): void {
  check(run, "content", contentSize(parts), run.deps.limits.contentBytes);
}

/** Room for escapes. With the default limits it makes 9.5 MiB; the official stdio client hangs up at 10. */
const ESCAPES = 19 / 16;

/** Fails a call whose result is too large as it is sent: escaped, and with `json`, its parts beside the content. */
export function checkEncodedSize(run: Run, result: ToolResult, json: string): ToolResult {
  const { dataBytes, contentBytes } = run.deps.limits;
  const limit = Math.floor(Math.max(2 * dataBytes, contentBytes) * ESCAPES);
  // No character takes more than six bytes, so most results need no measuring.
  if ((contentSize(result.content) + json.length) * 6 > limit) {
    check(run, "encoded result", Buffer.byteLength(JSON.stringify(result)), limit);
  }
  return result;
}

export function contentSize(parts: readonly (ContentBlock | ResourceContents)[]): number {
  let bytes = 0;
  for (const part of parts) bytes += sizeOf(part);
  return bytes;
}

function sizeOf(part: ContentBlock | ResourceContents): number {
  if ("text" in part) return Buffer.byteLength(part.text);
  if ("blob" in part) return part.blob.length;
  if ("data" in part) return part.data.length;
  return "resource" in part ? sizeOf(part.resource) : 0;
}

function check(run: Run, what: string, bytes: number, limit: number): void {
  if (bytes <= limit) return;
  const message = `${run.entry.subject} returned ${bytes} bytes of ${what}, over the limit of ${limit}.`;
  throw new ToolError(`${message} Ask for less at a time.`);
}
