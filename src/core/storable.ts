interface NotJson {
  "This is stored, so it has to be JSON": never;
}

type Scalar = string | number | boolean | null;

/** `Value`, but for the parts that JSON would change, so that only a value that survives storing is assignable. */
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

const MAX_DEPTH = 200;

/**
 * Says which part of `value` would not come back from JSON as it is, such as `a Date at rows[2].seen`.
 * Members that are undefined may be lost, and so may an undefined `value`.
 */
export function findUnstorable(value: unknown): string | undefined {
  const fault = value === undefined ? undefined : faultOf(value, MAX_DEPTH);
  return fault && (fault.path === "" ? fault.what : `${fault.what} at ${fault.path.replace(/^\./, "")}`);
}

function faultOf(value: unknown, depth: number): { what: string; path: string } | undefined {
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value))
    return undefined;
  if (typeof value === "number" || value === undefined) return { what: String(value), path: "" };
  if (typeof value !== "object") return { what: `a ${typeof value}`, path: "" };
  if (depth === 0) return { what: "a cycle", path: "" };
  const isList = Array.isArray(value);
  if (!isList && !isPlain(value)) return { what: `an instance of ${value.constructor?.name || "a class"}`, path: "" };
  for (const [key, item] of isList ? (value as unknown[]).entries() : Object.entries(value)) {
    const fault = item === undefined && !isList ? undefined : faultOf(item, depth - 1);
    if (fault?.what === "a cycle") return fault;
    if (fault) return { what: fault.what, path: (isList ? `[${key}]` : `.${key}`) + fault.path };
  }
  return undefined;
}

/** Not by comparing with `Object.prototype`, since each realm has its own. */
export function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
