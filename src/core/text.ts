/** Returns at most the first `length` UTF-16 units of `text`, without splitting a character. */
export function headOf(text: string, length: number): string {
  return text.length > length ? text.slice(0, length).replace(/[\ud800-\udbff]$/, "") : text;
}

/** Returns `text`, or its start and an ellipsis if it is longer than `length`. */
export function shorten(text: string, length: number): string {
  return text.length > length ? `${headOf(text, length)}…` : text;
}

/** Replaces control characters, so that text from callers and tools cannot move a terminal's cursor or change its colours. */
export function printable(text: string): string {
  return text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]/gu, "\ufffd");
}

/** Whether text is padded base64, with no line breaks. */
export function isBase64(text: string): boolean {
  return text.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(text);
}

const utf8Decoder = new TextDecoder("utf-8", { fatal: true });
const encoder = new TextEncoder();

/** Returns the encoding that a byte-order mark (BOM) at the start of `bytes` declares, if there is one. */
export function bomEncodingOf(bytes: Uint8Array): "utf-8" | "utf-16le" | "utf-16be" | undefined {
  if (bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf) return "utf-8";
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  return bytes[0] === 0xfe && bytes[1] === 0xff ? "utf-16be" : undefined;
}

/** Reads bytes as UTF-8, or in the encoding that their BOM declares, and drops the BOM. Throws for invalid bytes. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = bomEncodingOf(bytes);
  const decoder = encoding ? new TextDecoder(encoding, { fatal: true }) : utf8Decoder;
  return decoder.decode(bytes);
}

export function encodeText(text: string): Uint8Array {
  return encoder.encode(text);
}

/** Returns how many bytes a text takes in UTF-8. */
export function byteLength(text: string): number {
  return encodeText(text).length;
}
