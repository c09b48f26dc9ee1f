/** Returns at most the first `length` UTF-16 units of `text`, without splitting a character. */
export function headOf(text: string, length: number): string {
  return text.length > length ? text.slice(0, length).replace(/[\ud800-\udbff]$/, "") : text;
}

/** Returns `text`, or its start and an ellipsis if it is longer than `length`. */
export function shorten(text: string, length: number): string {
  return text.length > length ? `${headOf(text, length)}…` : text;
}

/**
 * Replaces control characters, so that text from callers and tools cannot move a terminal's cursor or change its
 * colours.
 */
export function printable(text: string): string {
  return text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]/gu, "\ufffd");
}

const decoder = new TextDecoder("utf-8", { fatal: true });
const encoder = new TextEncoder();

/** Reads bytes as UTF-8 text, without its BOM. Throws a `TypeError` if they are not valid UTF-8. */
export function decodeText(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

/** Returns a text as UTF-8. */
export function encodeText(text: string): Uint8Array {
  return encoder.encode(text);
}

/** Returns how many bytes a text takes in UTF-8. */
export function byteLength(text: string): number {
  return encodeText(text).length;
}
