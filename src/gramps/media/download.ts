import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { embed, ToolError, type Content } from "../../index.ts";
import type { Thumbnail } from "../backend.ts";
import { handleOf, idOf, type Data } from "../data.ts";
import { kindOf } from "../model/kinds.ts";
import { find } from "../read/find.ts";
import type { Tree } from "../tree.ts";
import { checkType, mimeTypeOf, sniff } from "./files.ts";

interface MediaFile {
  readonly record: Data;
  /** The record's ID and summary. */
  readonly label: string;
  readonly bytes: Buffer;
  readonly type: string;
}

/** The types of picture that models read. */
export const readableImages = new Set(["image/jpeg", "image/png", "image/gif", "image/webp"]);

export async function loadFile(tree: Tree, reference: string, thumbnail?: Thumbnail): Promise<MediaFile> {
  const { media } = tree.settings;
  const reader = tree.reader();
  const kind = kindOf("media");
  const record = await find(reader, kind, reference);
  const id = idOf(record);
  if (record["private"] && !media.allowPrivate) {
    throw new ToolError(`${id} is marked private. Its file is shown only if GRAMPS_MEDIA_ALLOW_PRIVATE is true.`);
  }
  const type = mimeTypeOf(record);
  checkType(media, type);
  const bytes = await reader.tree.mediaFile(record, thumbnail);
  // A model's provider refuses a picture whose type is stated wrongly.
  return { record, label: await reader.line(kind, record), bytes, type: sniff(bytes) ?? type };
}

/** `region` is left, top, right and bottom, in per cent. */
export async function loadThumbnail(
  tree: Tree,
  reference: string,
  size: number,
  region: readonly number[] = [],
): Promise<MediaFile> {
  const file = await loadFile(tree, reference, { size, region });
  // Older servers send JPEG.
  if (readableImages.has(sniff(file.bytes) ?? "")) return file;
  const bytes = await avifToJpeg(file.bytes).catch((cause: unknown) => {
    throw new ToolError(`The thumbnail of ${idOf(file.record)} could not be read. Try get_media_file.`, { cause });
  });
  return { ...file, bytes, type: "image/jpeg" };
}

export const THUMBNAIL_PIXELS = 600;

/** A file as the embedded resource that it also is. */
export function embedded({ record, bytes, type: mimeType }: MediaFile, part = "file"): Content {
  const uri = `gramps://media/${encodeURIComponent(handleOf(record))}/${part}`;
  const text = bytes.toString();
  const isText = mimeType.startsWith("text/") && Buffer.from(text).equals(bytes);
  return embed(isText ? { uri, mimeType, text } : { uri, mimeType, blob: bytes });
}

/** The part of the decoder that is used. The library's own types need the DOM's. */
interface Decoder {
  init(options: { wasmBinary: Uint8Array }): Promise<void>;
  default(bytes: Uint8Array): Promise<{ data: Uint8ClampedArray; width: number; height: number }>;
}

let decoder: Promise<Decoder> | undefined;

async function loadDecoder(): Promise<Decoder> {
  const library = (await import("@jsquash/avif/decode.js")) as unknown as Decoder;
  // By default the library fetches its WebAssembly, which Node cannot do from a file.
  const wasm = createRequire(import.meta.url).resolve("#avif-decoder");
  await library.init({ wasmBinary: await readFile(wasm) });
  return library;
}

async function avifToJpeg(avif: Uint8Array): Promise<Buffer> {
  decoder ??= loadDecoder();
  const [library, { onWhite, toJpeg }] = await Promise.all([decoder, import("./thumbnail.ts")]);
  return toJpeg(onWhite(await library.default(avif)));
}
