import { ToolError } from "../../index.ts";
import type { Api } from "../api/api.ts";
import { asText, handleOf, isData, toTable, type Data } from "../data.ts";
import { findKind, type Kind } from "../model/kinds.ts";
import { keyOf } from "../model/links.ts";
import type { Reader } from "../read/reader.ts";
import { capitalised } from "../wording.ts";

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

export function actionOf({ old, now }: Change): "add" | "update" | "delete" {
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

/** The keys whose values a GET turns into text: types, and handles that are null. */
const reworded = new Set(["type", "place_type", "media_type", "role", "father_handle", "mother_handle"]);

/**
 * Loads existing records exactly as they are stored, which a raw transaction needs and no single request returns. A GET
 * shows which keys a record has, unknown ones too, and returns its simple values. A structured query returns the
 * others, but would turn the text "12" into a number, and cannot reach a key that contains a full stop.
 */
export async function loadStored(api: Api, reader: Reader, kind: Kind, handles: readonly string[]): Promise<Data[]> {
  const shown = await reader.all(kind.name, handles);
  const isNested = ([key, value]: [string, unknown]): boolean => reworded.has(key) || [value].flat().some(isData);
  const keys = new Set(shown.flatMap((record) => Object.entries(record).filter(isNested)).map(([key]) => key));
  const select = ["handle", ...[...keys].map((key) => ({ json_path: [key], as: key }))];

  const rows = await api.selectAmong(kind.plural, select, "handle", shown.map(handleOf));
  const byHandle = toTable(rows);
  return shown.map((record) => {
    const row = byHandle.get(handleOf(record));
    if (!row) throw new Conflict(`a ${kind.name}`);
    const entries = Object.entries(record).map((entry) => (isNested(entry) ? [entry[0], row[entry[0]]] : entry));
    return { ...(Object.fromEntries(entries) as Data), _class: capitalised(kind.name) };
  });
}

/** Whether two stored records, or parts of them, hold the same, apart from what the server works out by itself. */
export function isSameStored(one: unknown, other: unknown): boolean {
  const derived = new Set(["change", "sortval", "thumb", "year"]);
  const canonical = (_: string, value: unknown): unknown => {
    if (!isData(value)) return value;
    const keys = Object.keys(value).filter((key) => !derived.has(key));
    return Object.fromEntries(keys.toSorted().map((key) => [key, value[key]]));
  };
  return JSON.stringify(one, canonical) === JSON.stringify(other, canonical);
}
