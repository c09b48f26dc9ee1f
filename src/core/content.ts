import { fromUint8Array } from "js-base64";
import { brand, unsavedFile, type Branded } from "./brand.ts";
import { checkFields, is, type FieldRule } from "./fields.ts";
import { getOwn, isRecord, preview, toJsonData } from "./json.ts";
import type { ResolvedLimits } from "./limits.ts";
import { isBase64 } from "./text.ts";

/** The optional metadata of a piece of content. */
export interface ContentOptions {
  /** Hints for the client: whom the content is for, its importance from 0 to 1, and when it last changed. */
  annotations?: { audience?: ("user" | "assistant")[]; priority?: number; lastModified?: string };
  /** Metadata for the client. */
  _meta?: Record<string, unknown>;
}

/** The contents of a resource. `blob` is in base64. */
export type ResourceContents = { uri: string; mimeType?: string; _meta?: Record<string, unknown> } & (
  | { text: string }
  | { blob: string }
);

/** A resource as it is listed or linked to. */
export interface ResourceLink extends ContentOptions {
  /** The URI at which the resource is read. */
  uri: string;
  /** The resource's name, for programs. */
  name: string;
  /** A display name for people. */
  title?: string;
  /** What the resource holds, written for the model. */
  description?: string;
  /** The resource's MIME type. */
  mimeType?: string;
  /** The resource's size in bytes. */
  size?: number;
}

/** A piece of a result, in the form that clients receive. */
export type ContentBlock = ContentOptions &
  (
    | { type: "text"; text: string }
    | { type: "image" | "audio"; data: string; mimeType: string }
    | { type: "resource"; resource: ResourceContents }
    | ({ type: "resource_link" } & ResourceLink)
  );

/** What `text`, `image`, `audio`, `embed` and `link` return. The brand distinguishes it from data of the same shape. */
export type Content = ContentBlock & Branded<"content">;

/** Bytes, or their base64 text. */
export type Binary = Uint8Array | ArrayBuffer | string;

/**
 * Makes text content. Returning a plain string does the same, so use this only to pass `options`.
 *
 * @example
 * ```ts
 * text("Saved.", { annotations: { audience: ["user"] } });
 * ```
 */
export function text(value: string, options?: ContentOptions): Content {
  return {
    ...toJsonFields("text", options),
    type: "text",
    text: requireString("text", "its text", value),
    [brand]: "content",
  };
}

/**
 * Makes image content from bytes or base64 text.
 *
 * @example
 * ```ts
 * tool({ execute: async () => ["Sales by month:", image(await readFile("chart.png"), "image/png")] });
 * ```
 */
export function image(data: Binary, mimeType: string, options?: ContentOptions): Content {
  return media("image", data, mimeType, options);
}

/**
 * Makes audio content from bytes or base64 text.
 *
 * @example
 * ```ts
 * audio(await readFile("greeting.wav"), "audio/wav");
 * ```
 */
export function audio(data: Binary, mimeType: string, options?: ContentOptions): Content {
  return media("audio", data, mimeType, options);
}

/**
 * Makes an embedded resource, which is a document that is sent in full with the result.
 *
 * @example
 * ```ts
 * embed({ uri: "reports://today", mimeType: "text/csv", text: "item,count\npens,3" });
 * ```
 */
export function embed(
  resource: { uri: string; mimeType?: string; _meta?: Record<string, unknown> } & ({ text: string } | { blob: Binary }),
  options?: ContentOptions,
): Content {
  requireString("embed", "a uri", resource.uri);
  const contents =
    "blob" in resource
      ? { ...resource, blob: toBase64("embed", resource.blob) }
      : { ...resource, text: requireString("embed", "text or a blob", resource.text) };
  return { ...toJsonFields("embed", { ...options, resource: contents }), type: "resource", [brand]: "content" };
}

/**
 * Makes a link to a resource, which the client may read if it wants to. `name` defaults to the URI.
 *
 * @example
 * ```ts
 * link({ uri: "reports://today", name: "Today's report", mimeType: "text/csv" });
 * ```
 */
export function link(resource: Omit<ResourceLink, "name"> & { name?: string }): Content {
  const uri = requireString("link", "a uri", resource.uri);
  return { ...toJsonFields("link", resource), type: "resource_link", name: resource.name ?? uri, [brand]: "content" };
}

export function isContent(value: unknown): value is Content {
  return (value as Partial<Content> | null | undefined)?.[brand] === "content";
}

/** Converts a string, content, or a list that has some content in it, to blocks. Returns undefined for other values. */
export function toBlocks(value: unknown): ContentBlock[] | undefined {
  if (typeof value === "string") return [{ type: "text", text: value }];
  if (isContent(value)) return [value];
  if (!Array.isArray(value) || !value.some(isContent)) return undefined;
  return value.map((item: unknown) => {
    if (typeof item === "string") return { type: "text", text: item };
    if (isContent(item)) return item;
    throw new TypeError(`A list of content may hold only content and strings, not ${preview(item)}.`);
  });
}

export function toBase64(helper: string, data: Binary): string {
  if (data instanceof ArrayBuffer) return fromUint8Array(new Uint8Array(data));
  if (ArrayBuffer.isView(data)) return fromUint8Array(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
  const compact = typeof data === "string" ? data.replace(/\s+/g, "") : "?";
  if (isBase64(compact)) return compact;
  throw new TypeError(`${helper}() takes bytes or base64 text, not ${preview(data, 40)}.`);
}

function media(type: "image" | "audio", data: Binary, mimeType: string, options?: ContentOptions): Content {
  requireString(type, "a MIME type as its second argument", mimeType);
  return { ...toJsonFields(type, options), type, data: toBase64(type, data), mimeType, [brand]: "content" };
}

function toJsonFields<Fields>(helper: string, fields: Fields): Fields {
  return fields && toJsonData(fields, `${helper}() was given`);
}

/** Tool files are not type-checked when they load, and one malformed block makes a client reject the whole result. */
function requireString(helper: string, what: string, value: unknown): string {
  if (typeof value === "string") return value;
  throw new TypeError(`${helper}() needs ${what}, as a string; it got ${preview(value, 40)}.`);
}

/** MCP's result of a tool call. */
export interface ToolResult {
  /** The content that the model reads. */
  content: ContentBlock[];
  /** The result as data, for programs. */
  structuredContent?: unknown;
  /** Whether the call failed. */
  isError?: boolean;
  /** Metadata for the client. */
  _meta?: Record<string, unknown>;
}

/** MCP's result of getting a prompt. */
export interface PromptResult {
  /** Describes these messages. The default is the prompt's own description. */
  description?: string;
  /** The messages, in order. */
  messages: { role: "user" | "assistant"; content: ContentBlock }[];
  /** Metadata for the client. */
  _meta?: Record<string, unknown>;
}

/** What `result()` takes. */
export interface ResultParts<Data = unknown> {
  /** The text that the model reads. */
  readonly text?: string | undefined;
  /** Further content for the model, such as `image()` or `link()`. It follows `text`. */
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
  data: is.anything,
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
  return (value as Partial<Result> | null | undefined)?.[brand] === "result";
}

/** The limits at which a result's text is truncated. The server's limit applies to any that is left out. */
export type TextLimits = Partial<Pick<ResolvedLimits, "textLines" | "textBytes">>;

/** How a source wants its result truncated. */
export interface Capping {
  /** They do not apply to a result with structured content, whose text is usually a copy of that. */
  readonly limits?: TextLimits;
  /** Returns the `_meta` for a result whose text was truncated, given the URI of the rest. */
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
  return (value as Partial<WholeResult> | null | undefined)?.[brand] === "source-result";
}

type Piece = string | Uint8Array | ArrayBuffer;

/** What a file is made from: text, bytes, a `Blob`, an upload, or a stream or generator of text and bytes. */
export type FileData =
  | Piece
  | AsyncIterable<Piece>
  | Iterable<Piece>
  | { getReader(): unknown }
  | { stream(): unknown };

/** The options of `file()`. */
export interface FileOptions {
  /** The name that the file is saved under. Characters that a file's name cannot have are replaced. */
  name: string;
  /** The file's MIME type. By default it follows from the name's extension. */
  mimeType?: string | undefined;
}

/** A file that a tool has made, and that has not been saved yet. */
export interface UnsavedFile extends FileOptions {
  readonly data: FileData;
  /** Whether a name without an extension gets that of the file's type. */
  readonly addsExtension?: boolean;
  /** What the model also has to know if the file cannot be saved. */
  readonly failureNote?: string | undefined;
}

export function unsavedFileOf(value: unknown): UnsavedFile | undefined {
  return (value as { [unsavedFile]?: UnsavedFile } | null | undefined)?.[unsavedFile];
}

/** Returns the part of what a tool has returned that may be content. */
export function contentOf(returned: unknown): unknown {
  return isWholeResult(returned) ? returned.result.content : (getOwn(returned, "content") ?? returned);
}

/** Whether what a tool has returned or rendered has a `file()` among its content. */
export function hasFiles(returned: unknown): boolean {
  const content = contentOf(returned);
  return Array.isArray(content) ? content.some(unsavedFileOf) : unsavedFileOf(content) !== undefined;
}
