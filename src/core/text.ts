/** The first `length` UTF-16 units of `text` at most, never ending in half a character. */
export function headOf(text: string, length: number): string {
  return text.length > length ? text.slice(0, length).replace(/[\ud800-\udbff]$/, "") : text;
}

/** `text`, or its head and an ellipsis if it is longer than `length`. */
export function shorten(text: string, length: number): string {
  return text.length > length ? `${headOf(text, length)}…` : text;
}
