import { isRecord, nestsDeeperThan } from "../core/json.ts";
import { digitsOf, parseExact, repeatsKey } from "../core/numerals.ts";

export const scalarTypes: readonly unknown[] = ["string", "number", "integer", "boolean"];

/** The JSON type of a value. Integers, bigints and exact numerals are numbers here. */
export function typeOf(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return digitsOf(value) === undefined ? typeof value : "number";
}

/** Whether a value is a JSON object or a list. An exact numeral is neither. */
export function isContainer(value: unknown): value is object {
  return typeof value === "object" && value !== null && digitsOf(value) === undefined;
}

/** The JSON type that a schema's type belongs to. */
export function broaden(type: string): string {
  return type === "integer" ? "number" : type;
}

export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  if (!isRecord(a) || !isRecord(b)) return false;
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && sameJson(a[key], b[key]))
  );
}

/** Makes a test for being one of `values`, which takes no longer for many scalars than for a few. */
export function among(values: readonly unknown[]): (value: unknown) => boolean {
  const all = new Set(values);
  const containers = values.filter((value) => typeof value === "object");
  return (value) => all.has(value) || (typeof value === "object" && containers.some((other) => sameJson(value, other)));
}

export function distinct<T>(values: readonly T[]): T[] {
  return [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];
}

/**
 * The value that `text` spells in JSON, with large numbers kept exact. Undefined if it is no JSON, if a repeated key
 * would lose a value, or if it nests too deeply: text must not be a way around the limit on a message's nesting.
 */
export function parseJson(text: string): unknown {
  try {
    const value = parseExact(text);
    return nestsDeeperThan(value, 64) || repeatsKey(text) ? undefined : value;
  } catch {
    return undefined;
  }
}

/** Whether a keyword is a bound that generators put on every integer, and that tells nobody anything. */
export function isSafeIntegerBound(keyword: string, value: unknown): boolean {
  if (typeof value !== "number") return false;
  return keyword === "minimum"
    ? value <= Number.MIN_SAFE_INTEGER
    : keyword === "maximum" && value >= Number.MAX_SAFE_INTEGER;
}
