import { ToolError } from "../../index.ts";
import { asText, isData, type Data } from "../data.ts";
import { findKind, type Kind } from "../model/kinds.ts";
import { keyOf } from "../model/links.ts";

/** What a write does to one record. Without `old` it adds the record, and without `now` it deletes it. */
export interface Change {
  readonly kind: Kind;
  readonly handle: string;
  readonly old: Data | undefined;
  now: Data | undefined;
}

/** A record is not as a write expects it to be. */
export class Conflict extends ToolError {
  constructor(what: string) {
    super(`Nothing was saved: someone else has changed ${what} in the meantime. Read it again before you retry.`);
  }
}

type Action = "add" | "update" | "delete";

export function actionOf({ old, now }: Change): Action {
  return !old ? "add" : now ? "update" : "delete";
}

/** Reads the API's `{ type, _class, handle, old, new }`. A record that was written several times gives one change. */
export function toChanges(items: readonly Data[]): Change[] {
  const changes = new Map<string, Change>();
  for (const item of items) {
    const kind = findKind(item["_class"]);
    if (!kind) continue;
    const handle = asText(item["handle"]);
    const key = keyOf({ kind: kind.name, handle });
    const old = item["type"] !== "add" && isData(item["old"]) ? item["old"] : undefined;
    const now = item["type"] !== "delete" && isData(item["new"]) ? item["new"] : undefined;
    changes.set(key, { kind, handle, old, ...changes.get(key), now });
  }
  return [...changes.values()].filter(({ old, now }) => old ?? now);
}
