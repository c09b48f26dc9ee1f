import { text, wholeResult, type TextLimits, type WholeResult } from "../../core/content.ts";
import type { ToolContext } from "../../core/context.ts";
import { messageOf } from "../../core/errors.ts";
import { getOwn, isRecord, omitUndefined, preview, toJsonData } from "../../core/json.ts";
import { fromAttachments } from "./attachments.ts";

/** What one call has said about itself, through `metadata()` and in what it returns. */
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
    const content = [
      text(
        typeof output === "string"
          ? output
          : (JSON.stringify(toJsonData(output ?? undefined, "The tool returned")) ?? ""),
      ),
      ...(await fromAttachments(attachments)),
    ];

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
    const [title, metadata] = [getOwn(update, "title"), getOwn(update, "metadata")];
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
