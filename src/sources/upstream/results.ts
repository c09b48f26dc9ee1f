// Turns what a wrapped server returns into what every client can read.
import type { ContentBlock, ToolResult } from "../../core/content.ts";
import { messageOf } from "../../core/errors.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { stringifyExact } from "../../core/numerals.ts";
import { parseToolResult } from "../../schema/result.ts";
import { relayedMeta } from "./client-requests.ts";
import type { Fields } from "./rpc.ts";

const TASK_TOOL = /\btask_(status|answer|cancel)\b/g;

/** The call has run, so nothing about the result's shape makes it a failure. `prefix` is that of the tool's name. */
export function toToolResult({ content = [], structuredContent, isError, _meta }: Fields, prefix: string): ToolResult {
  const blocks = (Array.isArray(content) ? content : [content]).map(toBlock);
  const namesTaskTools = prefix !== "" && getOwn(_meta, "toolwright/task") !== undefined;
  const result: ToolResult = {
    content: namesTaskTools ? blocks.map((block) => withTaskPrefix(block, prefix)) : blocks,
  };
  const meta = relayedMeta(_meta);
  if (structuredContent !== undefined) result.structuredContent = structuredContent;
  if (isError === true || isError === "true") result.isError = true;
  if (meta) result._meta = meta;
  return result;
}

/** A wrapped Toolwright tells the model to call its task tools, by the names that they have without our prefix. */
function withTaskPrefix(block: ContentBlock, prefix: string): ContentBlock {
  return block.type === "text" ? { ...block, text: block.text.replace(TASK_TOOL, (name) => prefix + name) } : block;
}

/** A client would refuse the whole result for one malformed block, so that block is replaced by text. */
function toBlock(block: unknown, index: number): ContentBlock {
  if (!isRecord(block)) return { type: "text", text: typeof block === "string" ? block : stringifyExact(block) };
  const fault = faultOf(block);
  if (fault === undefined) return block as unknown as ContentBlock;
  const { annotations: _annotations, _meta, ...bare } = block;
  if (faultOf(bare) === undefined) return bare as unknown as ContentBlock;
  const { text } = block;
  if (text !== undefined) return { type: "text", text: typeof text === "string" ? text : stringifyExact(text) };
  const note = `[${fault.replace("content[0]", `content[${index}]`)}]`;
  const hasBytes = "data" in block && typeof block["data"] === "string";
  return { type: "text", text: hasBytes ? note : `${stringifyExact(block)}\n${note}` };
}

function faultOf(block: Fields): string | undefined {
  // Most blocks are only text, which takes no parser to check.
  if (block["type"] === "text" && typeof block["text"] === "string" && Object.keys(block).length === 2)
    return undefined;
  try {
    parseToolResult({ content: [block] }, "The server's result");
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
