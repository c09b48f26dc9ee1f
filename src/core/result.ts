import { brand, kindOf, type Branded } from "./brand.ts";
import type { ContentBlock } from "./content.ts";
import type { Limits } from "./limits.ts";

/** MCP's result of a tool call. */
export interface ToolResult {
  content: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
  _meta?: Record<string, unknown>;
}

/** Where a result's text is cut. Each that is left out is the server's. */
export type TextLimits = Partial<Pick<Limits, "textLines" | "textBytes">>;

/** How a source wants its result capped. */
export interface Capping {
  readonly limits?: TextLimits;
  /** The result's `_meta` if its text is cut, given the URI of the rest. */
  readonly metaIfCut?: (rest: string) => Record<string, unknown>;
}

/** What `execute` returns when a source has a finished result already. It is still checked and capped. */
export interface WholeResult extends Capping, Branded<"result"> {
  readonly result: ToolResult;
}

export function wholeResult(result: ToolResult, capping?: Capping): WholeResult {
  return { ...capping, result, [brand]: "result" };
}

export function isWholeResult(value: unknown): value is WholeResult {
  return kindOf(value) === "result";
}
