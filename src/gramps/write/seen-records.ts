import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import { asList, handleOf, idOf, type Data } from "../data.ts";
import type { Kind } from "../model/kinds.ts";
import { keyOf } from "../model/links.ts";
import { showField } from "../read/describe.ts";
import type { Reader } from "../read/reader.ts";
import { excerpt } from "../wording.ts";
import { Conflict, isSameStored, type Change } from "./changes.ts";

const MAX_RECORDS = 5000;

/** A field's value as a GET gave it or, if the model wrote it, as it is stored. */
interface SeenField {
  readonly value: unknown;
  readonly origin: "fetched" | "stored";
}

/** Remembers what the model last read or wrote, to detect edits by others between one call and the next. */
export class SeenRecords {
  /** The known fields of each record, by their keys. */
  readonly #records = new LRUCache<string, Map<string, SeenField>>({ max: MAX_RECORDS, memoMethod: () => new Map() });

  noteRead(kind: Kind, record: Data, extent: "summary" | "whole"): void {
    const known = this.#records.memo(keyOf({ kind: kind.name, handle: handleOf(record) }));
    for (const { key, inSummary, isList } of Object.values(kind.fields)) {
      if (extent === "whole" || (inSummary && !isList)) known.set(key, { value: record[key], origin: "fetched" });
    }
  }

  noteWritten(changes: readonly Change[]): void {
    for (const { kind, handle, old = {}, now } of changes) {
      if (!now) continue;
      const known = this.#records.memo(keyOf({ kind: kind.name, handle }));
      for (const { key, fieldType } of Object.values(kind.fields)) {
        const items = (list: unknown): unknown[] => asList(list).map((item) => fieldType.identify?.(item));
        // Adding to a list does not show the model what someone else has added.
        const knewItems = !handleOf(old) || isDeepStrictEqual(items(known.get(key)?.value), items(old[key]));
        if (knewItems && !isSameStored(old[key], now[key])) known.set(key, { value: now[key], origin: "stored" });
      }
    }
  }

  /** Throws if one of the named fields, which are about to be lost, is no longer what the model knows. */
  async check(
    kind: Kind,
    whole: Record<SeenField["origin"], Data>,
    names: readonly string[],
    view: Reader,
  ): Promise<void> {
    const fetched = await view.screen(kind.name, whole.fetched);
    const record = { fetched, stored: await view.screen(kind.name, whole.stored) };
    if (!fetched) return;
    const knownFields = this.#records.peek(keyOf({ kind: kind.name, handle: handleOf(fetched) }));
    for (const [name, field] of Object.entries(kind.fields)) {
      const known = names.includes(name) && !field.isReadOnly && knownFields?.get(field.key);
      if (!known || isSameStored(known.value, record[known.origin]?.[field.key])) continue;
      const now = excerpt((await showField(field, fetched, view)).join("; "), 300) || "empty";
      throw new Conflict(`the ${name} of the ${kind.name} ${idOf(fetched)} (now: ${now})`);
    }
  }
}
