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

type Types<S extends StandardSchema> = NonNullable<S["~standard"]["types"]>;
type Flatten<T> = { [K in keyof T]: T[K] } & {};

// A shape's fields are read through Standard Schema, not zod's own types, so that any copy of zod will do.
type Fields<S extends Shape, Side extends "input" | "output"> = Flatten<
  { -readonly [K in keyof S as undefined extends Types<S[K]>[Side] ? never : K]: Types<S[K]>[Side] } & {
    -readonly [K in keyof S as undefined extends Types<S[K]>[Side] ? K : never]?: Types<S[K]>[Side];
  }
>;

/** The type of a value after a schema has validated it, with defaults and transforms applied. */
export type Parsed<S> = S extends StandardSchema
  ? Types<S>["output"]
  : S extends Shape
    ? Fields<S, "output">
    : Record<string, unknown>;

/** The type of a value that a schema accepts. The value is only read, so it may be a constant. */
export type Accepted<S> = DeepReadonly<
  S extends StandardSchema ? Types<S>["input"] : S extends Shape ? Fields<S, "input"> : unknown
>;

type DeepReadonly<T> = T extends Date | ((...args: never) => unknown)
  ? T
  : T extends readonly (infer Item)[]
    ? Item[] extends T
      ? readonly DeepReadonly<Item>[]
      : { readonly [K in keyof T]: DeepReadonly<T[K]> }
    : T extends object
      ? { readonly [K in keyof T]: DeepReadonly<T[K]> }
      : T;

/** The schema of something that takes no arguments. */
export type NoArgs = Record<never, z.ZodType>;

export type MaybePromise<T> = T | PromiseLike<T>;
