// The API stores whatever it is sent, so nothing that it returns can be trusted to have its documented shape.
// Everything is read through these functions, which give an empty value where they find anything else.

/** A Gramps object, or a part of one. */
export type Data = Record<string, unknown>;

/** A reference to a record. */
export interface Link {
  readonly kind: string;
  readonly handle: string;
}

/** The records of one kind, by their handles. */
export type Table = ReadonlyMap<string, Data>;

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isData(value: unknown): value is Data {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function asData(value: unknown): Data {
  return isData(value) ? value : {};
}

export function asList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function asEntries(value: unknown): Data[] {
  return asList(value).filter(isData);
}

export function asText(value: unknown): string {
  return typeof value === "string" || typeof value === "number" ? `${value}` : "";
}

export function asNumber(value: unknown): number {
  return typeof value === "number" ? value : 0;
}

/** Every text in a value, at any depth. */
export function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

/** The handle in a reference, which is either bare or an object's `ref`. */
export function asHandle(value: unknown): string {
  return asText(isData(value) ? value["ref"] : value);
}

export function asHandles(value: unknown): string[] {
  return asList(value).map(asHandle).filter(Boolean);
}

export function handleOf(record: Data): string {
  return asText(record["handle"]);
}

export function toTable(records: readonly Data[]): Map<string, Data> {
  return new Map(records.map((record) => [handleOf(record), record]));
}

/** What a person would call a record by: its Gramps ID, or its handle if it has none. */
export function idOf(record: Data): string {
  return asText(record["gramps_id"]) || handleOf(record);
}
