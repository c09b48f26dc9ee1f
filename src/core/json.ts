import { stringifyExact } from "./numerals.ts";
import { shorten } from "./text.ts";

/** A JSON Schema, as plain data. It is read as draft 2020-12 unless `$schema` names another draft. */
export type JsonSchema = { readonly [keyword: string]: unknown };

/** Whether a value is a JSON object, and so neither null nor an array. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads an own member, so that a key such as `constructor` or `__proto__` never reaches the prototype. */
export function getOwn(value: unknown, key: string | number): unknown {
  return typeof value === "object" && value !== null && Object.hasOwn(value, key)
    ? (value as Record<string | number, unknown>)[key]
    : undefined;
}

/** Returns a copy of `fields` without the members that are undefined. */
export function omitUndefined<Fields extends object>(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Fields;
}

/** Returns a deep copy of a JSON value. For small values this is many times faster than `structuredClone`. */
export function copyJson(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyJson);
  const copy: Record<string, unknown> = { ...value };
  for (const key in copy) if (typeof copy[key] === "object") copy[key] = copyJson(copy[key]);
  return copy;
}

/** Returns the same JSON text for equal values, whatever the order of their keys. Stored digests depend on this format. */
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

/** Returns a value as shortened JSON, to quote in a message. */
export function preview(value: unknown, length = 80): string {
  // JSON would show each of these as null.
  const isJson = !["number", "undefined", "function", "symbol"].includes(typeof value);
  return shorten(isJson ? stringifyExact(value) : String(value), length);
}

/** Data that JSON carries unchanged, or the first part that it cannot carry, such as `NaN at rows[2].mean`. */
export type Converted = { readonly data: unknown; readonly fault?: undefined } | { readonly fault: string };

/**
 * Copies `root` as plain JSON data, and finds any part that `JSON.stringify` would change or drop without an error.
 * Members that are undefined are left out, and an undefined `root` stays undefined.
 *
 * With `exact`, only values that come back from JSON as they are pass. Otherwise the conversions that lose nothing are
 * made: `toJSON` is called, an instance of a class gives its fields, and a BigInt becomes a number if it is a safe
 * integer. A larger one becomes what `writeLarge` makes of its digits: by default text, because JavaScript clients round
 * such a numeral.
 *
 * The sandbox runs this function's source inside its engine, so it must not refer to anything outside itself.
 */
export function convertToJson(
  root: unknown,
  exact: boolean,
  writeLarge: (digits: string) => unknown = String,
): Converted {
  const MAX_DEPTH = 1000;
  const MAX_PATH_LENGTH = 200;
  // This is `unsavedFile` of brand.ts, which the sandbox does not have.
  const UNSAVED_FILE = Symbol.for("toolwright.file");
  const path: (string | number)[] = [];
  const ancestors: object[] = [];
  let inheritedFields: Map<object, string[]> | undefined;
  let fault: string | undefined;

  function refuse(what: string): never {
    const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`));
    const where = steps.join("").replace(/^\./, "");
    const shown = where.length > MAX_PATH_LENGTH ? `${where.slice(0, MAX_PATH_LENGTH)}…` : where;
    fault = path.length === 0 ? what : `${what} at ${shown}`;
    throw new TypeError(fault);
  }

  function convert(value: unknown, mayCallToJson = true): unknown {
    if (value === null || typeof value === "string" || typeof value === "boolean") return value;
    if (typeof value === "number") return Number.isFinite(value) ? value : refuse(String(value));
    if (typeof value === "bigint" && !exact) {
      return Number.isSafeInteger(Number(value)) ? Number(value) : writeLarge(String(value));
    }
    if (typeof value !== "object") return refuse(value === undefined ? "undefined" : `a ${typeof value}`);
    if (UNSAVED_FILE in value) refuse("a file()");

    if (!Array.isArray(value) && !isPlain(value)) {
      if (exact) refuse(`an instance of ${typeName(value)}`);
      // These checks come before `toJSON`, which lists a Buffer's bytes, and can reveal the request behind an HTTP
      // error.
      if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) refuse("bytes");
      if (value instanceof Error) refuse(`a value of type ${typeName(value)}`);
    }
    const { toJSON } = value as { toJSON?: unknown };
    if (typeof toJSON === "function" && mayCallToJson && !exact) {
      const json: unknown = toJSON.call(value, String(path.at(-1) ?? ""));
      // Date, Day.js, Luxon and Moment all behave in this way when they are invalid.
      if (json === null && Number.isNaN(value.valueOf?.())) refuse("an invalid date");
      return convert(json, false);
    }

    if (ancestors.includes(value)) refuse("a cycle, closed");
    if (ancestors.length === MAX_DEPTH) refuse(`data nested over ${MAX_DEPTH} levels deep`);
    ancestors.push(value);
    const copy = Array.isArray(value) ? convertList(value) : convertObject(value);
    ancestors.pop();
    return copy;
  }

  function convertList(list: readonly unknown[]): unknown[] {
    const copy: unknown[] = [];
    for (let index = 0; index < list.length; index++) {
      path.push(index);
      // A list cannot leave an item out, so null is how JSON says that one is missing.
      copy.push(list[index] === undefined && !exact ? null : convert(list[index]));
      path.pop();
    }
    // The indexes come first among an array's keys, and none of them is missing here.
    const named = Object.keys(list).slice(list.length);
    const lost = named.find((key) => Reflect.get(list, key) !== undefined);
    return lost === undefined ? copy : refuse(`a list with the property "${lost}"`);
  }

  function convertObject(object: object): Record<string, unknown> {
    // Spreading reads each getter once, and keeps a member named `__proto__` as an ordinary one.
    const copy: Record<string, unknown> = { ...object };
    const keys = Object.keys(copy);
    if (!isPlain(object)) checkInstance(object, keys);
    for (const key of keys) {
      const isToJson = key === "toJSON" && typeof copy[key] === "function" && !exact;
      path.push(key);
      if (copy[key] === undefined || isToJson) delete copy[key];
      else copy[key] = convert(copy[key]);
      path.pop();
    }
    return copy;
  }

  /** JSON sees only own fields. A Map, a RegExp, a promise and a class with getters keep their data elsewhere. */
  function checkInstance(instance: object, keys: readonly string[]): void {
    if (keys.length === 0 || tagOf(instance) !== "Object") refuse(`a value of type ${typeName(instance)}`);
    const prototype = Object.getPrototypeOf(instance) as object;
    inheritedFields ??= new Map();
    const fields = inheritedFields.get(prototype) ?? fieldsOf(prototype);
    inheritedFields.set(prototype, fields);
    const lost = fields.find((field) => !Object.hasOwn(instance, field));
    if (lost !== undefined) refuse(`a value of type ${typeName(instance)} with no toJSON() for its "${lost}"`);
  }

  /** Returns the names of the getters and values, other than methods, that instances inherit from `prototype`. */
  function fieldsOf(prototype: object): string[] {
    const parent = Object.getPrototypeOf(prototype) as object | null;
    if (parent === null) return [];
    const fields = Object.entries(Object.getOwnPropertyDescriptors(prototype))
      .filter(
        ([, field]) => field.get !== undefined || (field.value !== undefined && typeof field.value !== "function"),
      )
      .map(([name]) => name);
    return [...fields, ...fieldsOf(parent)];
  }

  /** Whether an object is plain. This does not compare with `Object.prototype`, since each realm has its own. */
  function isPlain(value: object): boolean {
    const prototype: unknown = Object.getPrototypeOf(value);
    return prototype === null || Object.getPrototypeOf(prototype) === null;
  }

  function tagOf(value: object): string {
    return Object.prototype.toString.call(value).slice("[object ".length, -1);
  }

  function typeName(value: object): string {
    // A generator's constructor has no name.
    return value.constructor?.name || tagOf(value);
  }

  try {
    return { data: root === undefined ? undefined : convert(root) };
  } catch (error) {
    if (fault === undefined) throw error;
    return { fault };
  }
}

/** A value cannot be sent as JSON. The message has only its type and its path, so any caller may read it. */
export class NotJsonError extends TypeError {}

/**
 * Returns `value` as the JSON data that a client is sent. Throws a `NotJsonError` if JSON would change a part of it.
 * `origin` begins the error's message, as in "The tool returned".
 */
export function toJsonData<Value>(value: Value, origin: string, writeLarge?: (digits: string) => unknown): Value {
  const converted = convertToJson(value, false, writeLarge);
  if (converted.fault === undefined) return converted.data as Value;
  throw new NotJsonError(`${origin} ${converted.fault}, which JSON cannot carry.`);
}

interface NotJson {
  "This is stored, so it has to be JSON": never;
}

type Scalar = string | number | boolean | null;

/** Makes it a type error to pass a value that JSON would change, by replacing each such part with an impossible type. */
export type Storable<Value> = unknown extends Value
  ? Value
  : Value extends Scalar | undefined | void
    ? Value
    : Value extends
          | bigint
          | symbol
          | Date
          | ReadonlyMap<unknown, unknown>
          | ReadonlySet<unknown>
          | ((...args: never) => unknown)
      ? NotJson
      : { [Key in keyof Value]: Storable<Value[Key]> };

/**
 * Says which part of `value` would not come back from JSON as it is, such as `an instance of Date at rows[2].seen`.
 * Members that are undefined may be lost, and so may an undefined `value`.
 */
export function findUnstorable(value: unknown): string | undefined {
  return convertToJson(value, true).fault;
}
