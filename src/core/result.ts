import { brand, kindOf, type Branded } from "./brand.ts";
import type { ContentBlock } from "./content.ts";

/** MCP's result of a tool call. */
export interface ToolResult {
  content: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
  _meta?: Record<string, unknown>;
}

/** What `execute` returns when a source has a finished result already. It is still checked and capped. */
export interface WholeResult extends Branded<"result"> {
  readonly result: ToolResult;
}

export function wholeResult(result: ToolResult): WholeResult {
  return { result, [brand]: "result" };
}

export function isWholeResult(value: unknown): value is WholeResult {
  return kindOf(value) === "result";
}
