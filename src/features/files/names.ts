// A file's name and type often come from a model or a browser, so both are cleaned before anything uses them.
import { getOwn } from "../../core/json.ts";
import { byteLength } from "../../core/text.ts";

export const UNKNOWN_TYPE = "application/octet-stream";

/** Most file systems allow 255 bytes, and a browser may add a number to the name. */
const MAX_NAME_BYTES = 200;
const MAX_EXTENSION_LENGTH = 16;

/** The usual extensions. Where a type has two, the first is the one that a nameless file gets. */
const TYPES: Readonly<Record<string, string>> = {
  aac: "audio/aac",
  avi: "video/x-msvideo",
  avif: "image/avif",
  bmp: "image/bmp",
  csv: "text/csv",
  doc: "application/msword",
  docx: "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
  flac: "audio/flac",
  gif: "image/gif",
  gz: "application/gzip",
  heic: "image/heic",
  heif: "image/heif",
  html: "text/html",
  ics: "text/calendar",
  jpg: "image/jpeg",
  jpeg: "image/jpeg",
  json: "application/json",
  m4a: "audio/mp4",
  md: "text/markdown",
  mkv: "video/x-matroska",
  mov: "video/quicktime",
  mp3: "audio/mpeg",
  mp4: "video/mp4",
  ogg: "audio/ogg",
  opus: "audio/ogg",
  pdf: "application/pdf",
  png: "image/png",
  pptx: "application/vnd.openxmlformats-officedocument.presentationml.presentation",
  svg: "image/svg+xml",
  tar: "application/x-tar",
  tif: "image/tiff",
  tiff: "image/tiff",
  tsv: "text/tab-separated-values",
  txt: "text/plain",
  log: "text/plain",
  wav: "audio/wav",
  webm: "video/webm",
  webp: "image/webp",
  xls: "application/vnd.ms-excel",
  xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
  xml: "application/xml",
  yaml: "application/yaml",
  yml: "application/yaml",
  zip: "application/zip",
};

/** Returns a name that is one harmless segment of a path on every system, and that looks as it is. */
export function toFileName(given: string): string {
  const cleaned = given
    .slice(-10 * MAX_NAME_BYTES)
    .toWellFormed()
    .replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029/\\:*?"<>|]/gu, "_")
    .replace(/^[\s.]+/, "")
    .replace(/[\s.]+$/, "")
    // Windows reads these as devices, whatever the extension.
    .replace(/^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))/i, "_");
  const extension = extensionOf(cleaned);
  const stem = Array.from(cleaned.slice(0, cleaned.length - extension.length)).slice(0, MAX_NAME_BYTES);
  while (byteLength(stem.join("") + extension) > MAX_NAME_BYTES) stem.pop();
  return (stem.join("") + extension).replace(/[\s.]+$/, "") || "file";
}

function extensionOf(name: string): string {
  const extension = /\.[^.]*$/.exec(name)?.[0] ?? "";
  return extension.length <= MAX_EXTENSION_LENGTH ? extension : "";
}

/** Returns the type that the name's extension stands for, if it is a usual one. */
export function typeOfName(name: string): string | undefined {
  return getOwn(TYPES, extensionOf(name).slice(1).toLowerCase()) as string | undefined;
}

/** Adds the usual extension of `mimeType` to a name that has none. */
export function withExtension(name: string, mimeType: string): string {
  const extension = Object.keys(TYPES).find((key) => TYPES[key] === essenceOf(mimeType));
  return extension === undefined || extensionOf(name) !== "" ? name : `${name}.${extension}`;
}

/** Whether a text is a MIME type that a header can carry. */
export function isMimeType(text: string): boolean {
  return text.length <= 255 && /^[\w.+-]+\/[\w.+-]+( *;[ -~]*)?$/.test(text);
}

/** Returns a MIME type without its parameters, in lower case. */
export function essenceOf(mimeType: string): string {
  return mimeType.split(";")[0]!.trim().toLowerCase();
}

/** Formats a size in the largest unit that fits, such as "1.5 MB". */
export function inSizeUnits(bytes: number): string {
  const power = [3, 2, 1].find((exponent) => bytes >= 1024 ** exponent);
  if (power === undefined) return bytes === 1 ? "1 byte" : `${bytes} bytes`;
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["KB", "MB", "GB"][power - 1]}`;
}
