import { IS_WRAPPED } from "./protocol.ts";

/** A block of a result's content, such as `{ type: "text", text }` or `{ type: "image", data, mimeType }`. */
export interface ViewContent {
  readonly type: string;
  readonly text?: string;
  readonly [field: string]: unknown;
}

/** A tool's result, as a view reads it. */
export interface ViewResult<Data = unknown> {
  /** The structured content. It is undefined if the tool returned none, or if the host left it out. */
  readonly data: Data | undefined;
  /** The text that the model reads. */
  readonly text: string;
  readonly content: readonly ViewContent[];
  /** The `meta` of the tool's `result()`. It is empty if the host left it out. */
  readonly meta: Readonly<Record<string, unknown>>;
}

/** A result as MCP has it. */
export interface SentResult {
  readonly content?: readonly ViewContent[];
  readonly structuredContent?: unknown;
  readonly isError?: boolean;
  readonly _meta?: Record<string, unknown>;
}

/** Reads a result, so that its data has one shape whatever the protocol version, and whatever the host has dropped. */
export function readResult({ content = [], structuredContent, isError, _meta: meta = {} }: SentResult): ViewResult {
  const texts = content.filter(({ type }) => type === "text").map(({ text }) => text!);
  const inText = (): unknown => texts.map(parseJson).findLast((value) => value !== undefined);
  let data = structuredContent === undefined && !isError ? inText() : structuredContent;
  // Before protocol version 2026-07-28, data that is not an object is sent as `{ result }`.
  if (isObject(structuredContent) && Object.keys(structuredContent).join() === "result") {
    const { result } = structuredContent;
    const fromText = inText();
    const seemsWrapped =
      fromText === undefined ? !isObject(result) : JSON.stringify(fromText) === JSON.stringify(result);
    if (meta[IS_WRAPPED] ?? seemsWrapped) data = result;
  }
  return { data, text: texts.join("\n"), content, meta };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
