import { brand, kindOf, type Branded } from "./brand.ts";
import { toJsonData } from "./json-data.ts";
import { preview } from "./json.ts";

/** Optional details of any piece of content. */
export interface ContentOptions {
  annotations?: { audience?: ("user" | "assistant")[]; priority?: number; lastModified?: string };
  _meta?: Record<string, unknown>;
}

/** What a resource holds. `blob` is base64. */
export type ResourceContents = { uri: string; mimeType?: string; _meta?: Record<string, unknown> } & (
  | { text: string }
  | { blob: string }
);

/** A resource as it is listed or linked to. */
export interface ResourceLink extends ContentOptions {
  uri: string;
  name: string;
  title?: string;
  description?: string;
  mimeType?: string;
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

/** What `text`, `image`, `audio`, `embed` and `link` return. The brand tells it from data of the same shape. */
export type Content = ContentBlock & Branded<"content">;

/** Bytes, or their base64 text. */
export type Binary = Uint8Array | ArrayBuffer | string;

/** Text. Returning a plain string does the same, unless you need `options`. */
export function text(value: string, options?: ContentOptions): Content {
  return { ...sendable("text", options), type: "text", text: required("text", "its text", value), [brand]: "content" };
}

/** A picture, such as `image(bytes, "image/png")`. */
export function image(data: Binary, mimeType: string, options?: ContentOptions): Content {
  return media("image", data, mimeType, options);
}

/** A sound, such as `audio(bytes, "audio/wav")`. */
export function audio(data: Binary, mimeType: string, options?: ContentOptions): Content {
  return media("audio", data, mimeType, options);
}

/** A document, sent whole with the result. */
export function embed(
  resource: { uri: string; mimeType?: string; _meta?: Record<string, unknown> } & ({ text: string } | { blob: Binary }),
  options?: ContentOptions,
): Content {
  required("embed", "a uri", resource.uri);
  const contents =
    "blob" in resource
      ? { ...resource, blob: toBase64("embed", resource.blob) }
      : { ...resource, text: required("embed", "text or a blob", resource.text) };
  return { ...sendable("embed", { ...options, resource: contents }), type: "resource", [brand]: "content" };
}

/** A pointer to a resource, which the client may read if it wants to. `name` defaults to the URI. */
export function link(resource: Omit<ResourceLink, "name"> & { name?: string }): Content {
  const uri = required("link", "a uri", resource.uri);
  return { ...sendable("link", resource), type: "resource_link", name: resource.name ?? uri, [brand]: "content" };
}

export function isContent(value: unknown): value is Content {
  return kindOf(value) === "content";
}

/** A string, content, or a list of both with some content in it, as blocks. Anything else is data: undefined. */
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

export function toBase64(maker: string, data: Binary): string {
  if (data instanceof ArrayBuffer) return Buffer.from(data).toString("base64");
  if (ArrayBuffer.isView(data)) return Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("base64");
  const compact = typeof data === "string" ? data.replace(/\s+/g, "") : "?";
  if (/^[A-Za-z0-9+/]*={0,2}$/.test(compact) && compact.length % 4 === 0) return compact;
  throw new TypeError(`${maker}() takes bytes or base64 text, not ${preview(data, 40)}.`);
}

function media(type: "image" | "audio", data: Binary, mimeType: string, options?: ContentOptions): Content {
  required(type, "a MIME type as its second argument", mimeType);
  return { ...sendable(type, options), type, data: toBase64(type, data), mimeType, [brand]: "content" };
}

function sendable<Fields>(maker: string, fields: Fields): Fields {
  return fields && toJsonData(fields, `${maker}() was given`);
}

/** Tool files are not type-checked when they load, and one malformed block makes a client reject the whole result. */
function required(maker: string, what: string, value: unknown): string {
  if (typeof value === "string") return value;
  throw new TypeError(`${maker}() needs ${what}, as a string; it got ${preview(value, 40)}.`);
}
