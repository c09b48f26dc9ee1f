import type { Paging } from "../backend.ts";
import { asText } from "../data.ts";
import { findKind, kinds } from "../model/kinds.ts";
import { joined, someBullets } from "../wording.ts";
import { listLinks } from "./describe.ts";
import { pageOf } from "./pages.ts";
import type { Reader } from "./reader.ts";

export async function treeStats(reader: Reader): Promise<string> {
  const { name, counts, home, origin } = await reader.tree.about();
  return joined(
    "\n",
    `Tree: ${name}`,
    `Records: ${kinds.map(({ plural }) => `${asText(counts[plural]) || "unknown"} ${plural}`).join(", ")}`,
    home && `Home person: ${await reader.label("person", home)}`,
    origin,
  );
}

export async function bookmarks(reader: Reader): Promise<string> {
  const links = await reader.tree.bookmarks();
  const records = await Promise.all(links.map(({ kind, handle }) => reader.get(kind, handle)));
  const shown = links.filter((_, index) => records[index] || !reader.privacy);
  return shown.length > 0 ? `Bookmarks:\n${await listLinks(reader, shown, shown.length)}` : "No bookmarks.";
}

/** The descriptions that name no value. Any other may quote one that is hidden, as Gramps' own editors do. */
const PLAIN_DESCRIPTION = new RegExp(
  `^(?:(?:New|Edit|Delete) (?:${kinds.map(({ name }) => name).join("|")})|Add multiple objects|` +
    "Assistant: (?:add an? [a-z]+|undo change \\d+|(?:update [a-z]+|delete [a-z]+|add an event to|merge [a-z]+ [A-Z]\\d+ into) [A-Z]\\d+))$",
  "i",
);

const RECORDS_PER_PAGE = 50;

/** Lists changes with the first few of their records or, given `recordsPage`, with that page of their records. */
export async function recentChanges(reader: Reader, paging: Paging, recordsPage?: number): Promise<string> {
  const { entries, total } = await reader.tree.history(paging);
  const lines = entries.map(async ({ id, description, user, seconds, items }) => {
    const time = new Date(seconds * 1000).toJSON()?.replace(/T(\d\d:\d\d).*/, " $1 UTC");
    const rest = items.slice(((recordsPage ?? 1) - 1) * RECORDS_PER_PAGE);
    const records = await someBullets(rest, recordsPage ? RECORDS_PER_PAGE : 4, async ({ type, _class, handle }) => {
      const kind = findKind(_class)!;
      const record = await reader.get(kind.name, asText(handle));
      const absent = reader.privacy ? "(hidden, or no longer in the tree)" : "(no longer in the tree)";
      return `${asText(type)} ${kind.name} ${record ? await reader.line(kind, record) : absent}`;
    });
    const about = (!reader.privacy || PLAIN_DESCRIPTION.test(description)) && description;
    const heading = joined(", ", id !== undefined && `Change ${id}`, joined(", by ", time, user));
    return joined("\n", joined(": ", heading, about), records);
  });
  return pageOf("changes", await Promise.all(lines), total, paging);
}
