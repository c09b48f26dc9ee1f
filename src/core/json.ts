import { stringifyExact } from "./numerals.ts";
import { shorten } from "./text.ts";

/** A JSON Schema, as plain data. Draft 2020-12 unless `$schema` names another. */
export type JsonSchema = { readonly [keyword: string]: unknown };

/** True for what JSON calls an object: neither null nor an array. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads an own member, so that a key such as `constructor` or `__proto__` never reaches the prototype. */
export function getOwn(value: unknown, key: string | number): unknown {
  return typeof value === "object" && value !== null && Object.hasOwn(value, key)
    ? (value as Record<string | number, unknown>)[key]
    : undefined;
}

/** `fields` without the members that are undefined. */
export function omitUndefined<Fields extends object>(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Fields;
}

/** A copy of a JSON value that shares only its strings. For small values it is many times faster than `structuredClone`. */
export function copyJson(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyJson);
  const copy: Record<string, unknown> = { ...value };
  for (const key in copy) if (typeof copy[key] === "object") copy[key] = copyJson(copy[key]);
  return copy;
}

/** The same text for equal values, whatever the order of their keys. Stored digests depend on it. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, typeof value === "object" ? withSortedKeys : undefined);
}

function withSortedKeys(_key: string, item: unknown): unknown {
  return isRecord(item) ? Object.fromEntries(Object.entries(item).toSorted(([a], [b]) => (a < b ? -1 : 1))) : item;
}

/** Whether objects and arrays nest more than `limit` levels deep. Never descends further than that. */
export function nestsDeeperThan(value: unknown, limit: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (limit <= 0) return true;
  if (Array.isArray(value)) return value.some((item) => nestsDeeperThan(item, limit - 1));
  for (const key in value) if (nestsDeeperThan((value as Record<string, unknown>)[key], limit - 1)) return true;
  return false;
}

/** A value as short JSON, for quoting in a message. */
export function preview(value: unknown, length = 80): string {
  // JSON would show each of these as null.
  const isJson = !["number", "undefined", "function", "symbol"].includes(typeof value);
  return shorten(isJson ? stringifyExact(value) : String(value), length);
}
