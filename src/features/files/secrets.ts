// Keeps the tokens of `ctx.account` out of a call's files, which the model can read as resources.
import type { FileData } from "../../core/content.ts";
import { ToolError } from "../../core/errors.ts";
import type { Run } from "../../runtime/call/run.ts";

/** This much of a part is searched again with the next one. A token has to fit in a header, so it is shorter. */
const OVERLAP_LENGTH = 32 * 1024;

/** Masks the tokens in a file that is made from a string, as in any other text of a result. */
export function maskSecrets(run: Run, data: FileData): FileData {
  return typeof data === "string" ? run.redacted(data) : data;
}

/** Passes a file's parts on, and throws at one that holds a token. Masking could break a file that is not plain text. */
export async function* refuseSecrets(
  run: Run,
  name: string,
  parts: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  const decoder = new TextDecoder();
  let overlap = "";
  for await (const part of parts) {
    if (run.redact) {
      const text = overlap + decoder.decode(part);
      if (run.redact(text) !== text)
        throw new ToolError(
          `The file ${name} holds an access token, which must not leave the server. It was not saved.`,
        );
      overlap = text.slice(-OVERLAP_LENGTH);
    }
    yield part;
  }
}
