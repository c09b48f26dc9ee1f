import { brand, unsavedFile } from "./brand.ts";
import type { Content, ContentBlock, FileData, FileOptions, UnsavedFile } from "./content.ts";
import { checkFields, is } from "./fields.ts";
import { preview } from "./json.ts";
import type { Size } from "./units.ts";

/** The options of `ctx.upload`. */
export interface UploadOptions {
  /** The extensions and MIME types that the file may have, such as `[".csv", "image/*"]`. Its content is not checked. */
  accept?: readonly string[];
  /** The largest size of the file. It can only lower the `fileBytes` limit. */
  maxBytes?: Size;
}

/** A file that a person has given to `ctx.upload`. It can be read, any number of times, until the call ends. */
export interface Upload {
  /** The file's name, without its folder. */
  readonly name: string;
  /** The MIME type that its name or the browser claims. */
  readonly mimeType: string;
  /** The size in bytes. */
  readonly size: number;
  /** Reads the file piece by piece, with flat memory. */
  stream(): ReadableStream<Uint8Array>;
  /** Reads the whole file into memory. */
  bytes(): Promise<Uint8Array>;
  /** Reads the whole file as UTF-8, or in the encoding that its BOM declares. Throws a `ToolError` if it is not text. */
  text(): Promise<string>;
}

/** The key in `_meta` that marks the link to a saved file. */
export const FILE_LINK_KEY = "toolwright/file";

/**
 * Makes a file for the user to download. Over HTTP the result gets a link that only its caller can use, and on stdio and
 * the command line it gets a path. The model sees the file's name and address, and none of its content.
 *
 * @example
 * ```ts
 * tool({ execute: () => file("item,count\npens,3\n", { name: "stock.csv", mimeType: "text/csv" }) });
 * ```
 */
export function file(data: FileData, options: FileOptions): Content {
  checkFields("file()", options, { name: is.name, mimeType: is.name }, ["name"]);
  if (!isFileData(data)) throw new TypeError(`file() takes text, bytes, a Blob or a stream, not ${preview(data, 40)}.`);
  // A Node stream can fail before it is read, as for a missing path. Reading it then throws that error.
  (data as { on?(event: "error", listener: () => void): void }).on?.("error", () => {});
  return fileContent({ ...options, data });
}

/** Makes the content that stands for a file until the runtime has saved it. */
export function fileContent(unsaved: UnsavedFile): Content {
  const block = { type: "resource_link", uri: "toolwright://unsaved", name: "file", [brand]: "content" } as const;
  return Object.assign(block, { [unsavedFile]: unsaved });
}

function isFileData(data: unknown): boolean {
  if (typeof data === "string" || data instanceof ArrayBuffer || ArrayBuffer.isView(data)) return true;
  const members = Object(data) as Record<string | symbol, unknown>;
  return [Symbol.asyncIterator, Symbol.iterator, "getReader", "stream"].some(
    (key) => typeof members[key] === "function",
  );
}

/** Whether a block says that it is the link to a saved file. Any tool can say so, so this is no reason to trust its URI. */
export function isFileLink(block: ContentBlock): block is ContentBlock & { type: "resource_link" } {
  return block.type === "resource_link" && block._meta?.[FILE_LINK_KEY] === true;
}
