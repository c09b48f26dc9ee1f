/** Text from callers and tools must not be able to move a terminal's cursor or recolour it. */
export function printable(text: string): string {
  return text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]/gu, "\ufffd");
}
