import { isUtf8 } from "node:buffer";
import { readFile } from "node:fs/promises";
import {
  audio,
  embed,
  image,
  link,
  text,
  wholeResult,
  type Content,
  type TextLimits,
  type WholeResult,
} from "../../core/content.ts";
import type { ToolContext } from "../../core/context.ts";
import { messageOf } from "../../core/errors.ts";
import { getOwn, isRecord, omitUndefined, preview, toJsonData } from "../../core/json.ts";

/** Builds a call's result from its `metadata()` updates and its return value. */
export class ResultBuilder {
  readonly #ctx: ToolContext;
  #title: string | undefined;
  #metadata: Record<string, unknown> | undefined;

  constructor(ctx: ToolContext) {
    this.#ctx = ctx;
  }

  readonly metadata = (update: unknown): void => {
    this.#take(update);
    this.#ctx.progress({ message: this.#title ?? (this.#metadata && preview(this.#metadata, 200)) });
  };

  async toResult(returned: unknown, limits: TextLimits): Promise<WholeResult> {
    // Anything else breaks the agents' contract, but is better shown than lost.
    const given = isRecord(returned) && "output" in returned ? returned : { output: returned };
    this.#take(given);
    const { output, attachments } = given;
    const shown =
      typeof output === "string" ? output : JSON.stringify(toJsonData(output ?? undefined, "The tool returned"));
    const content = [text(shown ?? ""), ...(await fromAttachments(attachments))];

    const _meta = omitUndefined({ title: this.#title, metadata: this.#metadata });
    return wholeResult(
      { content, ...(Object.keys(_meta).length > 0 && { _meta }) },
      {
        limits,
        metaIfCut: (outputPath) => ({ ..._meta, metadata: { ..._meta.metadata, truncated: true, outputPath } }),
      },
    );
  }

  #take(update: unknown): void {
    const title = getOwn(update, "title");
    const metadata = getOwn(update, "metadata");
    if (typeof title === "string" && title !== "") this.#title = title;
    if (!isRecord(metadata)) return;
    try {
      this.#metadata = { ...this.#metadata, ...(toJsonData(metadata, "It holds") as object) };
    } catch (error) {
      // The work has been done, so this is no reason to report a failure.
      this.#ctx.log.warn(`Metadata that is not JSON was left out: ${messageOf(error)}`);
    }
  }
}

/** The tool's work has been done, so a bad attachment becomes a note, and does not cost the rest of the result. */
function fromAttachments(attachments: unknown): Promise<Content[]> {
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
