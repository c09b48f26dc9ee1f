// Pages of an answer that is one long text, such as a record with its evidence or an outline of descendants.
import { ToolError } from "../../index.ts";
import { joined } from "../wording.ts";

// A page stays below the size at which the server cuts a tool's text, which is 50 KB or 2,000 lines.
const PAGE_BYTES = 40_000;
const PAGE_LINES = 1500;

/** Splits a text between its lines. Only a line that is longer than a page is itself split. */
export function splitIntoPages(text: string): string[] {
  const pages = [""];
  let bytes = 0;
  let lines = 0;
  // No character takes more than four bytes.
  for (const piece of text.match(new RegExp(`[^\\n]{1,${PAGE_BYTES / 4}}\\n?|\\n`, "gu")) ?? []) {
    if (bytes + Buffer.byteLength(piece) > PAGE_BYTES || lines === PAGE_LINES) {
      pages.push("");
      bytes = 0;
      lines = 0;
    }
    pages[pages.length - 1] += piece;
    bytes += Buffer.byteLength(piece);
    lines++;
  }
  return pages;
}

/** Says where a page stands among several, and throws if there is no such page. */
export function pageFooter(page: number, count: number): string {
  if (page > count) throw new ToolError(`There is no page ${page}. This answer has ${count}.`);
  return count > 1
    ? joined(" ", `This is page ${page} of ${count}.`, page < count && `Page ${page + 1} has more.`)
    : "";
}

export function pageOfText(text: string, page = 1): string {
  const pages = splitIntoPages(text);
  return joined("\n", pages[page - 1], pageFooter(page, pages.length));
}
