import type { z } from "zod";
import type { JsonSchema } from "./json.ts";

/** The parts of the Standard Schema interface (standardschema.dev) that are used here. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly vendor: string;
    readonly validate: (value: unknown) => StandardResult<Output> | Promise<StandardResult<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly jsonSchema?: Readonly<Record<"input" | "output", (options: { target: string }) => JsonSchema>>;
  };
}

export type StandardResult<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | { readonly issues: readonly StandardIssue[] };

export interface StandardIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/** An object's fields, each a zod schema. */
export type Shape = { readonly [field: string]: StandardSchema };

/** Any way to describe a value: a zod shape, a Standard Schema that gives JSON Schema, or plain JSON Schema. */
export type Schema = Shape | StandardSchema | JsonSchema;

type Types<ValueSchema extends StandardSchema> = NonNullable<ValueSchema["~standard"]["types"]>;
type Flatten<Value> = { [Key in keyof Value]: Value[Key] } & {};

// A shape's fields are read through Standard Schema, not zod's own types, so that any copy of zod will do.
type Fields<ValueSchema extends Shape, Side extends "input" | "output"> = Flatten<
  {
    -readonly [Key in keyof ValueSchema as undefined extends Types<ValueSchema[Key]>[Side] ? never : Key]: Types<
      ValueSchema[Key]
    >[Side];
  } & {
    -readonly [Key in keyof ValueSchema as undefined extends Types<ValueSchema[Key]>[Side] ? Key : never]?: Types<
      ValueSchema[Key]
    >[Side];
  }
>;

/** The type of a value after a schema has validated it, with defaults and transforms applied. */
export type Parsed<ValueSchema> = ValueSchema extends StandardSchema
  ? Types<ValueSchema>["output"]
  : ValueSchema extends Shape
    ? Fields<ValueSchema, "output">
    : Record<string, unknown>;

/** The type of a value that a schema accepts. The value is only read, so it may be a constant. */
export type Accepted<ValueSchema> = DeepReadonly<Written<ValueSchema>>;

/** The type of a value as its author writes it, before a schema's defaults and transforms. */
export type Written<ValueSchema> = ValueSchema extends StandardSchema
  ? Types<ValueSchema>["input"]
  : ValueSchema extends Shape
    ? Fields<ValueSchema, "input">
    : unknown;

/** The type of a value once it has been sent as JSON. */
export type Sent<Value> = Value extends { toJSON(): infer Json }
  ? Json
  : Value extends readonly (infer Item)[]
    ? Sent<Item>[]
    : Value extends object
      ? { -readonly [Key in keyof Value]: Sent<Value[Key]> }
      : Value;

type DeepReadonly<Value> = Value extends Date | ((...args: never) => unknown)
  ? Value
  : Value extends readonly (infer Item)[]
    ? Item[] extends Value
      ? readonly DeepReadonly<Item>[]
      : { readonly [Key in keyof Value]: DeepReadonly<Value[Key]> }
    : Value extends object
      ? { readonly [Key in keyof Value]: DeepReadonly<Value[Key]> }
      : Value;

/** The schema of something that takes no arguments. */
export type NoArgs = Record<never, z.ZodType>;

export type MaybePromise<Value> = Value | PromiseLike<Value>;
