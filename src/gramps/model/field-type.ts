import type { z } from "../../index.ts";
import type { Data } from "../data.ts";
import type { TypeList } from "./types.ts";

/** What is needed to word a value: the records that it refers to. */
export interface View {
  get(kind: string, handle: string): Promise<Data | undefined>;
  /** The record's ID and a line about it. */
  label(kind: string, handle: string): Promise<string>;
  /** What refers to a record, as kinds and handles. */
  referrers(kind: string, handle: string): Promise<Link[]>;
  /** Every record of a kind that has names instead of IDs. */
  named(kind: string): Promise<Data[]>;
}

export interface Link {
  readonly kind: string;
  readonly handle: string;
}

/** A change in the making. Nothing is saved until all of it is ready. */
export interface Edit {
  /** Shows the tree as it will be. */
  readonly view: View;
  /** It puts back what was there before, which may have been a duplicate. */
  readonly isUndo: boolean;
  /** The handle of the record that a handle or ID names. Throws if there is none. */
  resolve(kind: string, reference: string): Promise<string>;
  type(list: TypeList, text: string): Promise<Data>;
  date(text: string): Data;
  /** Adds a record, from the arguments of its kind's `create_` tool. */
  create(kind: string, args: Data): Promise<Data>;
  /** Those of the records that exist, to be changed in place. */
  open(kind: string, handles: readonly string[]): Promise<Data[]>;
  warn(message: string): void;
}

/** One sort of value: how a tool takes it, how Gramps stores it, and how an answer words it. */
export interface FieldType<Input = unknown> {
  readonly schema: z.ZodType<Input>;
  /** The value to store. Whatever of `current` the input does not speak of has to be kept. */
  write(input: Input, current: unknown, edit: Edit): unknown;
  /** Takes the value as stored or as a GET gives it, or anything else. Empty if there is nothing to say. */
  show(value: unknown, view: View): string | Promise<string>;
  /** For an item of a list: what makes two values the same item. */
  identify?(value: unknown): string;
  /** What tells apart two items with one identity, such as the dates at which someone lived at one address. */
  distinguish?(value: unknown): string[];
}
