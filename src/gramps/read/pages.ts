// Pages of a list, and of an answer that is one long text, such as a record with its evidence.
import { ToolError } from "../../index.ts";
import type { Paging } from "../backend.ts";
import { bullets, joined } from "../wording.ts";

export function itemsOnPage<Item>(items: readonly Item[], { page, pagesize }: Paging): Item[] {
  return items.slice((page - 1) * pagesize, page * pagesize);
}

/** A page's lines, under a heading that says where in the whole they stand. */
export function pageOf(
  things: string,
  lines: readonly string[],
  total: number,
  { page, pagesize }: Paging,
  count = lines.length,
): string {
  if (lines.length === 0)
    return total > 0 ? `There are ${total} ${things}, so page ${page} is empty.` : `No ${things}.`;
  const first = (page - 1) * pagesize + 1;
  const more = page * pagesize < total ? `Page ${page + 1} has more.` : "";
  return joined("\n", `${first}–${first + count - 1} of ${total} ${things}:`, bullets(lines), more);
}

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
