import { closest } from "../index.ts";

/** Joins the parts that are non-empty strings. */
export function joined(separator: string, ...parts: readonly unknown[]): string {
  return parts.filter((part) => typeof part === "string" && part !== "").join(separator);
}

/** Text, with whichever remarks are not empty in brackets after it. */
export function withRemarks(text: string, ...remarks: readonly unknown[]): string {
  const inside = joined("; ", ...remarks);
  return joined(" ", text, inside && `(${inside})`);
}

/** A line for each item. An item's further lines are indented beneath it. */
export function bullets(items: readonly string[]): string {
  return items.map((item) => `- ${item.replaceAll("\n", "\n  ")}`).join("\n");
}

/** Returns bullets for the first few items, and a count of the rest, which are never formatted. */
export async function someBullets<Item>(
  items: readonly Item[],
  most: number,
  word: (item: Item) => string | Promise<string>,
): Promise<string> {
  const shown = await Promise.all(items.slice(0, most).map(async (item) => word(item)));
  return bullets(items.length > most ? [...shown, `and ${items.length - most} more`] : shown);
}

/** The start of a text, on one line. */
export function excerpt(text: string, length: number): string {
  const line = text.replace(/\s+/g, " ").trim();
  return line.length > length ? `${line.slice(0, length - 1).toWellFormed()}…` : line;
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Text without its letter case, accents and extra spaces, for comparing. */
export function foldText(text: string): string {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().replace(/\s+/g, " ").trim();
}

/** Returns ` Did you mean "x"?` for a near spelling, or else for a name that contains the text. It may be empty. */
export function didYouMean(text: string, names: readonly string[]): string {
  const meant =
    closest(text, names) ?? names.find((name) => text.length > 2 && foldText(name).includes(foldText(text)));
  return meant === undefined ? "" : ` Did you mean "${meant}"?`;
}
