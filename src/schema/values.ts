import { SetupError } from "../core/errors.ts";
import { getOwn, isRecord, nestsDeeperThan, preview } from "../core/json.ts";
import { digitsOf, parseExact, repeatsKey } from "../core/numerals.ts";

export const scalarTypes: readonly unknown[] = ["string", "number", "integer", "boolean"];

/** The JSON type of a value. Integers, bigints and exact numerals are numbers here. */
export function typeOf(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return digitsOf(value) === undefined ? typeof value : "number";
}

/** The JSON type that a schema's type belongs to. */
export function jsonTypeFor(type: string): string {
  return type === "integer" ? "number" : type;
}

/** Whether a value is of a schema's type. NaN and Infinity are of none. */
export function hasType(value: unknown, type: string): boolean {
  if (typeof value !== "number") return typeOf(value) === type;
  return type === "integer" ? Number.isInteger(value) : type === "number" && Number.isFinite(value);
}

/** Returns a type as a message names it, such as `an array` or `null`. */
export function withArticle(type: string): string {
  return type === "null" ? type : `${/^[aeiou]/.test(type) ? "an" : "a"} ${type}`;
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
export function isOneOf(values: readonly unknown[]): (value: unknown) => boolean {
  const all = new Set(values);
  const containers = values.filter((value) => typeof value === "object");
  return (value) => all.has(value) || (typeof value === "object" && containers.some((other) => sameJson(value, other)));
}

/** Returns a copy of `record` with only those of `keys` that it has. */
export function pick(record: Readonly<Record<string, unknown>>, keys: readonly string[]): Record<string, unknown> {
  return Object.fromEntries(keys.filter((key) => Object.hasOwn(record, key)).map((key) => [key, record[key]]));
}

const MAX_JOINED = 50;

/** Joins the first of some names for a message, and says how many more there are. */
export function joinSome(names: ReadonlySet<string>, separator: string): string {
  const shown: string[] = [];
  for (const name of names) {
    if (shown.length === MAX_JOINED) return `${shown.join(separator)} and ${names.size - MAX_JOINED} more`;
    shown.push(name);
  }
  return shown.join(separator);
}

export function distinct<Value>(values: readonly Value[]): Value[] {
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

const MAX_DEPTH = 200;
const MAX_VALUES = 200_000;

/**
 * How many JSON values `value` is made of; Infinity once that passes `limit` or they nest deeper than `depth`.
 * It stops there, so a value that contains itself, or shares its parts exponentially, is safe to measure.
 */
export function sizeOf(value: unknown, limit = MAX_VALUES, depth = MAX_DEPTH): number {
  if (typeof value !== "object" || value === null) return 1;
  if (depth === 0) return Infinity;
  let size = 1;
  for (const part of Array.isArray(value) ? value : Object.values(value)) {
    size += sizeOf(part, limit - size, depth - 1);
    if (size > limit) return Infinity;
  }
  return size;
}

export const tooLarge = `The schema nests more than ${MAX_DEPTH} levels of JSON, expands to more than ${MAX_VALUES} values, or contains itself.`;

/** Refuses a schema that could not be walked quickly. Whatever runs after this may recurse freely. */
export function assertSize(schema: unknown): void {
  if (sizeOf(schema) === Infinity) throw new SetupError(`${tooLarge} Simplify it, and write recursion with $ref.`);
}

/** The steps from the root of a value, or of a schema, to one of its parts. */
export type Path = readonly (string | number)[];

export function toPointer(path: Path): string {
  return path.map((step) => `/${escapeStep(step)}`).join("");
}

/** Escapes one step of a JSON Pointer. */
export function escapeStep(step: string | number): string {
  return String(step).replaceAll("~", "~0").replaceAll("/", "~1");
}

export function fromPointer(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** The path that a JSON Pointer stands for in `value`, with a number for each index of a list. */
export function pathIn(value: unknown, pointer: string): Path {
  const path: (string | number)[] = [];
  let parent = value;
  for (const step of fromPointer(pointer)) {
    path.push(Array.isArray(parent) ? Number(step) : step);
    parent = getOwn(parent, step);
  }
  return path;
}

export function valueAt(value: unknown, path: Path): unknown {
  return path.reduce<unknown>((parent, step) => getOwn(parent, step), value);
}

/** A path as a model would write it, such as `stops[1].by`. */
export function nameOf(path: Path): string {
  const name = path.map((step, i) => (typeof step === "number" ? `[${step}]` : i === 0 ? step : `.${step}`)).join("");
  return name.length > 200 || /\p{Cc}/u.test(name) ? preview(name, 200) : name;
}

/** Returns the value under `key`, which `create` makes the first time that it is asked for. */
export function getOrCreate<Key, Value>(map: Map<Key, Value>, key: Key, create: () => Value): Value {
  if (!map.has(key)) map.set(key, create());
  return map.get(key)!;
}

export function addToGroup<Key, Value>(groups: Map<Key, Value[]>, key: Key, value: Value): void {
  getOrCreate(groups, key, () => []).push(value);
}
