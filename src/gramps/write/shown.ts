import { isDeepStrictEqual } from "node:util";
import { asList, handleOf, idOf, type Data } from "../data.ts";
import type { View } from "../model/form.ts";
import type { Kind } from "../model/kinds.ts";
import { keyOf } from "../model/links.ts";
import { showField } from "../read/describe.ts";
import { excerpt } from "../wording.ts";
import type { Change } from "./changes.ts";
import { Conflict } from "./stored.ts";

const MOST_RECORDS = 5000;

/** Records as the model last read them. A write's own guard covers only the moments of that call. */
export class Shown {
  readonly #records = new Map<string, Data>();

  note(kind: Kind, record: Data, extent: "summary" | "whole"): void {
    const key = keyOf({ kind: kind.name, handle: handleOf(record) });
    const shown = this.#records.get(key) ?? {};
    for (const field of Object.values(kind.fields)) {
      if (extent === "whole" || (field.inSummary && !field.isList)) shown[field.key] = record[field.key];
    }
    this.#records.delete(key);
    this.#records.set(key, shown);
    if (this.#records.size > MOST_RECORDS) this.#records.delete(this.#records.keys().next().value!);
  }

  /** Stops watching the fields that the model has changed itself. */
  noteWritten(changes: readonly Change[]): void {
    for (const { kind, handle, old = {}, now = {} } of changes) {
      const shown = this.#records.get(keyOf({ kind: kind.name, handle })) ?? {};
      for (const { key, form } of Object.values(kind.fields)) {
        const items = (record: Data): unknown[] => asList(record[key]).map((item) => form.identify?.(item));
        // Adding to a list does not show the model what someone else has added.
        if (!isDeepStrictEqual(old[key], now[key]) && isDeepStrictEqual(items(shown), items(old))) delete shown[key];
      }
    }
  }

  /** Throws if one of the named fields, which are about to be lost, is no longer what the model read. */
  async check(kind: Kind, record: Data, names: readonly string[], view: View): Promise<void> {
    const shown = this.#records.get(keyOf({ kind: kind.name, handle: handleOf(record) })) ?? {};
    for (const [name, field] of Object.entries(kind.fields)) {
      const { key, isReadOnly } = field;
      if (isReadOnly || !names.includes(name) || !(key in shown) || isDeepStrictEqual(shown[key], record[key]))
        continue;
      const now = excerpt((await showField(field, record, view)).join("; "), 300) || "empty";
      throw new Conflict(`the ${name} of the ${kind.name} ${idOf(record)} (now: ${now})`);
    }
  }
}
