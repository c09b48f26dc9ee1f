import { ToolError } from "../../index.ts";
import type { Api } from "../api/api.ts";
import { ApiError, type Query } from "../api/transport.ts";
import { asData, asEntries, asHandle, asHandles, asNumber, asText, type Data } from "../data.ts";
import { findKind, kinds } from "../model/kinds.ts";
import { joined, someBullets } from "../wording.ts";
import { listLinks } from "./describe.ts";
import { pageOf, type Paging } from "./list.ts";
import type { Reader } from "./reader.ts";

export async function treeStats(reader: Reader): Promise<string> {
  const metadata = asData(await reader.api.get("/metadata/"));
  const part = (key: string, member: string): string => asText(asData(metadata[key])[member]) || "unknown";
  const home = asHandle(metadata["default_person"]);
  return joined(
    "\n",
    `Tree: ${part("database", "name")}`,
    `Records: ${kinds.map(({ plural }) => `${part("object_counts", plural)} ${plural}`).join(", ")}`,
    home && `Home person: ${await reader.label("person", home)}`,
    `Server: Gramps Web API ${part("gramps_webapi", "version")}, Gramps ${part("gramps", "version")}`,
  );
}

export async function bookmarks(reader: Reader): Promise<string> {
  const all = asData(await reader.api.get("/bookmarks/"));
  const links = kinds.flatMap(({ name, plural }) => asHandles(all[plural]).map((handle) => ({ kind: name, handle })));
  const records = await Promise.all(links.map(({ kind, handle }) => reader.get(kind, handle)));
  const shown = links.filter((_, index) => records[index] || !reader.privacy);
  return shown.length > 0 ? `Bookmarks:\n${await listLinks(reader, shown, 200)}` : "No bookmarks.";
}

export interface HistoryEntry {
  readonly id: number;
  readonly description: string;
  readonly user: string;
  readonly seconds: number;
  /** The changes, in the shape of a write's response. `old` and `new` are present only if they were asked for. */
  readonly items: readonly Data[];
}

/** The descriptions that name no value. Any other may quote one that is hidden, as Gramps' own editors do. */
const PLAIN_DESCRIPTION = new RegExp(
  `^(?:(?:New|Edit|Delete) (?:${kinds.map(({ name }) => name).join("|")})|Add multiple objects|` +
    "Assistant: (?:add an? [a-z]+|undo change \\d+|(?:update [a-z]+|delete [a-z]+|add an event to) [A-Z]\\d+))$",
  "i",
);

const HISTORY_ACTIONS = ["add", "update", "delete"];

/** Returns one page of the tree's history, newest first. */
export async function history(api: Api, query: Query & Paging): Promise<{ entries: HistoryEntry[]; total: number }> {
  const { items, total } = await api
    .page("/transactions/history/", { sort: "-id", ...query })
    .catch((error: unknown) => {
      if (!(error instanceof ApiError) || error.status !== 403) throw error;
      throw new ToolError("A guest of Gramps Web cannot see the history. It takes the role of member or above.");
    });
  return { entries: items.map(toEntry), total };
}

function toEntry(entry: Data): HistoryEntry {
  const user = asData(asData(entry["connection"])["user"]);
  return {
    id: asNumber(entry["id"]),
    description: asText(entry["description"]),
    user: asText(user["name"]),
    seconds: asNumber(entry["timestamp"]),
    // Changes that belong to no kind of record are the database's own index of references.
    items: asEntries(entry["changes"])
      .filter((change) => findKind(change["obj_class"]))
      .map((change) => ({
        type: HISTORY_ACTIONS[asNumber(change["trans_type"])],
        _class: change["obj_class"],
        handle: change["obj_handle"],
        old: change["old_data"],
        new: change["new_data"],
      })),
  };
}

export async function recentChanges(reader: Reader, paging: Paging): Promise<string> {
  const { entries, total } = await history(reader.api, paging);
  const lines = entries.map(async ({ id, description, user, seconds, items }) => {
    const time = new Date(seconds * 1000).toJSON()?.replace(/T(\d\d:\d\d).*/, " $1 UTC");
    const records = await someBullets(items, 4, async ({ type, _class, handle }) => {
      const kind = findKind(_class)!;
      const record = await reader.get(kind.name, asText(handle));
      const absent = reader.privacy ? "(hidden, or no longer in the tree)" : "(no longer in the tree)";
      return `${asText(type)} ${kind.name} ${record ? await reader.line(kind, record) : absent}`;
    });
    const about = (!reader.privacy || PLAIN_DESCRIPTION.test(description)) && description;
    return joined("\n", joined(": ", `Change ${id}, ${joined(", by ", time, user)}`, about), records);
  });
  return pageOf("changes", await Promise.all(lines), total, paging);
}
