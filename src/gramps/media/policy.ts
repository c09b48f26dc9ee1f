import { ToolError } from "../../index.ts";
import type { MediaOptions } from "../settings.ts";

export function checkType({ allowedTypes }: Required<MediaOptions>, type: string): void {
  const patterns = ["*", "*/*", type, `${type.split("/")[0]}/*`];
  if (allowedTypes.some((allowed) => patterns.includes(allowed))) return;
  const list = allowedTypes.join(", ");
  throw new ToolError(`Files of the type "${type}" are not allowed. GRAMPS_MEDIA_ALLOWED_TYPES allows ${list}.`);
}

export function tooLarge({ maxBytes }: Required<MediaOptions>, advice = ""): ToolError {
  return new ToolError(
    `The file is larger than the ${maxBytes} bytes that GRAMPS_MEDIA_MAX_BYTES allows. ${advice}`.trim(),
  );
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
