import { isRecord, nestsDeeperThan } from "../core/json.ts";

export const scalarTypes: readonly unknown[] = ["string", "number", "integer", "boolean"];

/** The JSON type of a value. Integers are numbers here. */
export function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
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

/** Whether `value` holds, at any depth, a number that passes `test`. */
export function hasNumber(value: unknown, test: (number: number) => boolean): boolean {
  if (typeof value === "number") return test(value);
  return typeof value === "object" && value !== null && Object.values(value).some((part) => hasNumber(part, test));
}

/**
 * The value that `text` spells in JSON, or undefined. Text must not be a way around the limit on a message's nesting,
 * nor a way to send Infinity.
 */
export function parseJson(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return nestsDeeperThan(value, 64) || hasNumber(value, (number) => !Number.isFinite(number)) ? undefined : value;
  } catch {
    return undefined;
  }
}

/** Whether a number is too large to be sure of its last digits. */
export function isRounded(number: number): boolean {
  return Math.abs(number) > Number.MAX_SAFE_INTEGER;
}

/** Whether a keyword is a bound that generators put on every integer, and that tells nobody anything. */
export function isSafeIntegerBound(keyword: string, value: unknown): boolean {
  if (typeof value !== "number") return false;
  return keyword === "minimum"
    ? value <= Number.MIN_SAFE_INTEGER
    : keyword === "maximum" && value >= Number.MAX_SAFE_INTEGER;
}
