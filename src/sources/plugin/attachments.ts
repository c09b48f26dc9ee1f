import { isUtf8 } from "node:buffer";
import { readFile } from "node:fs/promises";
import { audio, embed, image, link, text, type Content } from "../../core/content.ts";
import { messageOf } from "../../core/errors.ts";
import { isRecord, preview } from "../../core/json.ts";

/** The tool's work has been done, so a bad attachment becomes a note, and does not cost the rest of the result. */
export function fromAttachments(attachments: unknown): Promise<Content[]> {
  const contents = (Array.isArray(attachments) ? attachments : []).map((attachment, index) =>
    toContent(attachment, index).catch((error: unknown) =>
      text(`Note: attachment ${index + 1} was left out. ${messageOf(error)}`),
    ),
  );
  return Promise.all(contents);
}

/** An attachment that holds its data, or names a local file, is sent whole. Any other is a link. */
async function toContent(attachment: unknown, index: number): Promise<Content> {
  const { url, mime, filename } = isRecord(attachment) ? attachment : {};
  if (typeof url !== "string" || typeof mime !== "string" || !URL.canParse(url)) {
    throw new TypeError(`An attachment needs a "mime" and a whole "url", but the tool gave ${preview(attachment)}.`);
  }
  const name = typeof filename === "string" ? filename : undefined;
  const location = new URL(url);
  const isFile = location.protocol === "file:";
  if (!isFile && location.protocol !== "data:") return link({ uri: url, name, mimeType: mime });

  const bytes = isFile ? await readFile(location) : Buffer.from(await (await fetch(location)).arrayBuffer());
  if (mime.startsWith("image/")) return image(bytes, mime);
  if (mime.startsWith("audio/")) return audio(bytes, mime);
  const uri = isFile ? url : `attachment:///${encodeURIComponent(name ?? index + 1)}`;
  const isText = /^text\/|^application\/json\b/.test(mime) && isUtf8(bytes);
  return embed({ uri, mimeType: mime, ...(isText ? { text: bytes.toString() } : { blob: bytes }) });
}
