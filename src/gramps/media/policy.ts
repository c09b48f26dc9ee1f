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
