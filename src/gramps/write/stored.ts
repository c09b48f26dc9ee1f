// Records in the form in which they are stored. A raw transaction takes that form, and no one request gives it.
import { handleOf, isData, type Data } from "../data.ts";
import type { Kind } from "../model/kinds.ts";
import type { Reader } from "../read/reader.ts";
import { capitalised } from "../wording.ts";
import { Conflict } from "./changes.ts";

/** The keys whose values a GET turns into text: types, and handles that are null. */
const reworded = new Set(["type", "place_type", "media_type", "role", "father_handle", "mother_handle"]);

/**
 * Those of the records that exist, exactly as they are stored. A GET tells which keys a record has, unknown ones too,
 * and gives its simple values and lists of them. A structured query gives the others, but would make a number of the
 * text "12", and cannot reach a key with a full stop in it.
 */
export async function loadStored(reader: Reader, kind: Kind, handles: readonly string[]): Promise<Data[]> {
  const shown = await reader.all(kind.name, handles);
  const isNested = ([key, value]: [string, unknown]): boolean => reworded.has(key) || [value].flat().some(isData);
  const keys = new Set(shown.flatMap((record) => Object.entries(record).filter(isNested)).map(([key]) => key));
  const select = ["handle", ...[...keys].map((key) => ({ json_path: [key], as: key }))];

  const rows = await reader.api.selectAmong(kind.plural, select, "handle", shown.map(handleOf));
  const byHandle = new Map(rows.map((row) => [handleOf(row), row]));
  return shown.map((record) => {
    const row = byHandle.get(handleOf(record));
    if (!row) throw new Conflict(`a ${kind.name}`);
    const entries = Object.entries(record).map((entry) => (isNested(entry) ? [entry[0], row[entry[0]]] : entry));
    return { ...(Object.fromEntries(entries) as Data), _class: classOf(kind) };
  });
}

export function classOf({ name }: Kind): string {
  return capitalised(name);
}

/** Whether two stored records, or parts of them, hold the same, apart from what the server works out by itself. */
export function isSameStored(one: unknown, other: unknown): boolean {
  const derived = new Set(["change", "sortval", "thumb"]);
  const canonical = (_: string, value: unknown): unknown => {
    if (!isData(value)) return value;
    const keys = Object.keys(value).filter((key) => !derived.has(key));
    return Object.fromEntries(keys.toSorted().map((key) => [key, value[key]]));
  };
  return JSON.stringify(one, canonical) === JSON.stringify(other, canonical);
}
