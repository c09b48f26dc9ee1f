import { readFile, realpath, stat } from "node:fs/promises";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { ToolError, z } from "../../index.ts";
import { asText, idOf, type Data } from "../data.ts";
import type { MediaSettings } from "../settings.ts";

export function checkType({ allowedTypes }: MediaSettings, type: string): void {
  const patterns = ["*", "*/*", type, `${type.split("/")[0]}/*`];
  if (allowedTypes.some((allowed) => patterns.includes(allowed))) return;
  const list = allowedTypes.join(", ");
  throw new ToolError(`Files of the type "${type}" are not allowed. GRAMPS_MEDIA_ALLOWED_TYPES allows ${list}.`);
}

export function tooLarge({ maxBytes }: MediaSettings, advice = ""): ToolError {
  return new ToolError(
    `The file is larger than the ${maxBytes} bytes that GRAMPS_MEDIA_MAX_BYTES allows. ${advice}`.trim(),
  );
}

export function noThumbnail(media: Data): ToolError {
  return new ToolError(`${idOf(media)} is ${mimeTypeOf(media)}, which has no thumbnail. Use get_media_file.`);
}

export function mimeTypeOf(media: Data): string {
  return asText(media["mime"]).toLowerCase().split(";")[0]!.trim();
}

const signatures: readonly [type: string, start: RegExp][] = [
  ["image/jpeg", /^\xff\xd8\xff/],
  ["image/png", /^\x89PNG/],
  ["image/gif", /^GIF8[79]a/],
  ["image/webp", /^RIFF.{4}WEBP/s],
  ["image/avif", /^.{4}ftypavi[fs]/s],
  ["image/tiff", /^(?:II\*[^ -~]|MM[^ -~]\*)/],
  ["application/pdf", /^%PDF-/],
  ["audio/x-wav", /^RIFF.{4}WAVE/s],
  ["audio/mpeg", /^ID3[^ -~]/],
];

/** The MIME type that a file's first bytes show, if it is a common one. */
export function sniff(bytes: Buffer): string | undefined {
  return signatures.find(([, start]) => start.test(bytes.toString("latin1", 0, 16)))?.[0];
}

/** What `create_media` takes beside the fields of the record. */
export const fileArguments = {
  data: z.string().optional().describe("The file's content, in base64"),
  filename: z.string().optional().describe("Instead of data: a file in the server's upload folder"),
  mime_type: z.string().optional().describe("Needed unless it is a common picture, a sound or a PDF"),
};

type GivenFile = z.infer<z.ZodObject<typeof fileArguments>>;

export async function readGivenFile(media: MediaSettings, given: GivenFile): Promise<{ bytes: Buffer; type: string }> {
  const { data, filename, mime_type: stated } = given;
  if (!data === !filename) throw new ToolError("Give the file as either data or filename.");
  const [head = "", typeInUrl] = /^data:([^;,]+)(?:;[^;,]+)*?;base64,/.exec(data ?? "") ?? [];
  const bytes = filename ? await readFromFolder(media, filename) : fromBase64(data!.slice(head.length));
  if (bytes.length === 0) throw new ToolError("The file is empty.");
  if (bytes.length > media.maxBytes) throw tooLarge(media);
  const claimed = (stated || typeInUrl || (/\.txt$/i.test(filename ?? "") ? "text/plain" : "")).toLowerCase();
  const type = sniff(bytes) ?? claimed;
  if (!/^[\w-]+\/[\w.+-]+$/.test(type)) throw new ToolError("Give the file's mime_type, such as text/plain.");
  if (!sniff(bytes) && /^(?:image\/(?:jpe?g|png|gif|webp)|application\/pdf)$/.test(type)) {
    throw new ToolError(`The file's content is not ${type}.`);
  }
  checkType(media, type);
  return { bytes, type };
}

/** Node's decoder skips what it cannot read and stops at the first `=`, which would store a part of the file. */
function fromBase64(text: string): Buffer {
  const digits = text.replace(/\s+/g, "").replace(/={1,2}$/, "");
  if (/[^\w+/-]/.test(digits) || digits.length % 4 === 1) throw new ToolError("data has to be base64, in one piece.");
  return Buffer.from(digits, "base64");
}

/** Reads a file that a model has named. */
async function readFromFolder(media: MediaSettings, filename: string): Promise<Buffer> {
  const { uploadDir } = media;
  if (!uploadDir) throw new ToolError("Uploading by name needs GRAMPS_MEDIA_UPLOAD_DIR to be set. Or give data.");
  const file = await findInFolder(uploadDir, filename);
  if (!file) throw new ToolError(`There is no file "${filename}" in the upload folder.`);
  if (file.size > media.maxBytes) throw tooLarge(media);
  return readFile(file.path);
}

/** Finds an ordinary file by a path that cannot be trusted. With symbolic links resolved, it must lie in the folder. */
export async function findInFolder(folder: string, name: string): Promise<{ path: string; size: number } | undefined> {
  const named = resolve(folder, name);
  const root = await realpath(folder).catch(() => undefined);
  // A path outside is never looked up, since on Windows that alone would connect to a network share.
  if (!root || !(isInside(resolve(folder), named) || isInside(root, named))) return undefined;
  const path = await realpath(named).catch(() => undefined);
  if (!path || !isInside(root, path)) return undefined;
  const stats = await stat(path);
  return stats.isFile() ? { path, size: stats.size } : undefined;
}

function isInside(folder: string, path: string): boolean {
  const inside = relative(folder, path);
  return inside.split(sep)[0] !== ".." && !isAbsolute(inside);
}
