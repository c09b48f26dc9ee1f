import { brand, kindOf, type Branded } from "./brand.ts";
import type { ContentBlock } from "./content.ts";
import { checkFields, is, type FieldRule } from "./fields.ts";
import { isRecord } from "./json.ts";
import type { Limits } from "./limits.ts";

/** MCP's result of a tool call. */
export interface ToolResult {
  content: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
  _meta?: Record<string, unknown>;
}

/** What `result()` takes. */
export interface ResultParts<Data = unknown> {
  /** What the model reads. */
  readonly text?: string | undefined;
  /** More for the model, such as `image()` or `link()`. It follows `text`. */
  readonly content?: string | ContentBlock | readonly (string | ContentBlock)[] | undefined;
  /** The structured content. It is checked against the tool's `output`. */
  readonly data?: Data;
  /** The result's `_meta`, which is meant for the client and not for the model. */
  readonly meta?: Record<string, unknown> | undefined;
}

/** What `result()` returns. */
export interface Result<Data = unknown> extends ResultParts<Data>, Branded<"result"> {
  readonly data: Data;
}

/** A result as the official SDK's tools return it, for a tool whose output is `Data`. */
export type SdkResult<Data> = {
  readonly content: readonly ContentBlock[];
  readonly _meta?: Record<string, unknown>;
} & ({ readonly structuredContent: Data; readonly isError?: boolean } | { readonly isError: true });

const rules: Record<keyof ResultParts, FieldRule> = {
  text: is.string,
  content: [
    "a string, content or a list of them",
    (value) => [value].flat().every((item) => typeof item === "string" || isRecord(item)),
  ],
  data: ["anything", () => true],
  meta: is.object,
};

/**
 * Builds a tool's whole result, for when the model should read something other than the JSON of the data, or the client
 * needs `_meta`. With neither `text` nor `content`, the model reads the JSON of `data`.
 *
 * @example
 * ```ts
 * export default tool({
 *   output: { ids: z.array(z.int()) },
 *   execute: () => result({ text: "2 open tickets", data: { ids: [1, 2] }, meta: { cursor: "c" } }),
 * });
 * ```
 */
export function result<const Data = undefined>(parts: ResultParts<Data>): Result<NoInfer<Data>> {
  checkFields("result()", parts, rules);
  return { ...parts, data: parts.data as Data, [brand]: "result" };
}

export function isResult(value: unknown): value is Result {
  return kindOf(value) === "result";
}

/** Where a result's text is cut. Each that is left out is the server's. */
export type TextLimits = Partial<Pick<Limits, "textLines" | "textBytes">>;

/** How a source wants its result capped. */
export interface Capping {
  /** A result with structured content keeps to the server's limits instead, since its text is usually a copy. */
  readonly limits?: TextLimits;
  /** The result's `_meta` if its text is cut, given the URI of the rest. */
  readonly metaIfCut?: (rest: string) => Record<string, unknown>;
}

/**
 * What `execute` returns when a source has a finished result that is already valid JSON data. It is still checked
 * against the output schema, and capped.
 */
export interface WholeResult extends Capping, Branded<"source-result"> {
  readonly result: ToolResult;
}

export function wholeResult(finished: ToolResult, capping?: Capping): WholeResult {
  return { ...capping, result: finished, [brand]: "source-result" };
}

export function isWholeResult(value: unknown): value is WholeResult {
  return kindOf(value) === "source-result";
}
