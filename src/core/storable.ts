import { convertToJson } from "./json-data.ts";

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

/**
 * Says which part of `value` would not come back from JSON as it is, such as `an instance of Date at rows[2].seen`.
 * Members that are undefined may be lost, and so may an undefined `value`.
 */
export function findUnstorable(value: unknown): string | undefined {
  return convertToJson(value, true).fault;
}
