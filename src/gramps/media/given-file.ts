// The file that `create_media` is given, read and checked.
import { readFile, realpath, stat } from "node:fs/promises";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { ToolError, z } from "../../index.ts";
import type { MediaOptions } from "../settings.ts";
import { checkType, tooLarge } from "./policy.ts";
import { sniff } from "./signatures.ts";

/** What `create_media` takes beside the fields of the record. */
export const fileArguments = {
  data: z.string().optional().describe("The file's content, in base64"),
  filename: z.string().optional().describe("Instead of data: a file in the server's upload folder"),
  mime_type: z.string().optional().describe("Needed unless it is a common picture, a sound or a PDF"),
};

type GivenFile = z.infer<z.ZodObject<typeof fileArguments>>;

export async function readGivenFile(
  media: Required<MediaOptions>,
  given: GivenFile,
): Promise<{ bytes: Buffer; type: string }> {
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

/** A model names the file, so it has to lie in the one folder that the user has set aside, links followed. */
async function readFromFolder(media: Required<MediaOptions>, filename: string): Promise<Buffer> {
  const { uploadDir } = media;
  if (!uploadDir) throw new ToolError("Uploading by name needs GRAMPS_MEDIA_UPLOAD_DIR to be set. Or give data.");
  const missing = new ToolError(`There is no file "${filename}" in the upload folder.`);
  const [folder, path] = await Promise.all([realpath(uploadDir), realpath(resolve(uploadDir, filename))]).catch(() => {
    throw missing;
  });
  const inside = relative(folder, path);
  const stats = await stat(path);
  if (inside.split(sep)[0] === ".." || isAbsolute(inside) || !stats.isFile()) throw missing;
  if (stats.size > media.maxBytes) throw tooLarge(media);
  return readFile(path);
}
