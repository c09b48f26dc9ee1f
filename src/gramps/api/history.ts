import { ToolError } from "../../index.ts";
import type { HistoryEntry, HistoryPage, Paging } from "../backend.ts";
import { asData, asEntries, asNumber, asText, type Data } from "../data.ts";
import { findKind } from "../model/kinds.ts";
import type { Api } from "./api.ts";
import { ApiError, type Query } from "./transport.ts";

const HISTORY_ACTIONS = ["add", "update", "delete"];

/** Returns one page of the tree's history, newest first. */
export async function history(api: Api, query: Query & Paging): Promise<HistoryPage> {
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
