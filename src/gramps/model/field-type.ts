import type { z } from "../../index.ts";
import type { Data } from "../data.ts";
import type { TypeList } from "./types.ts";

/** Read access to the records that a value refers to, which is needed to format the value. */
export interface View {
  get(kind: string, handle: string): Promise<Data | undefined>;
  /** The record's ID and a line about it. */
  label(kind: string, handle: string): Promise<string>;
}

export interface Link {
  readonly kind: string;
  readonly handle: string;
}

/** A change that is being prepared. Nothing is saved until all of it is ready. */
export interface Edit {
  /** Shows the tree as it will be. */
  readonly view: View & {
    /** What refers to a record, as kinds and handles. */
    referrers(kind: string, handle: string): Promise<Link[]>;
    /** Every record of a kind that has names instead of IDs. */
    named(kind: string): Promise<Data[]>;
  };
  /** True for an undo, which restores the earlier state even if that had a duplicate. */
  readonly isUndo: boolean;
  /** The handle of the record that a handle or ID names. Throws if there is none. */
  resolve(kind: string, reference: string): Promise<string>;
  type(list: TypeList, text: string): Promise<Data>;
  date(text: string): Data;
  /** Adds a record, from the arguments of its kind's `create_` tool. */
  create(kind: string, args: Data): Promise<Data>;
  /** Opens the records that exist among `handles`, to be changed in place. */
  open(kind: string, handles: readonly string[]): Promise<Data[]>;
  warn(message: string): void;
}

/** One sort of value: how a tool takes it, how Gramps stores it, and how an answer words it. */
export interface FieldType<Input = unknown> {
  readonly schema: z.ZodType<Input>;
  /** The list that the value comes from, if it is one of Gramps' types. */
  readonly types?: TypeList;
  /** Returns the value to store. It must keep the parts of `current` that the input does not mention. */
  write(input: Input, current: unknown, edit: Edit): unknown;
  /** Formats a value, which may be stored, fetched or malformed. Returns an empty string if there is nothing to show. */
  show(value: unknown, view: View): string | Promise<string>;
  /** For an item of a list, returns the key by which two values count as the same item. */
  identify?(value: unknown): string;
  /** What tells apart two items with one identity, such as the dates at which someone lived at one address. */
  distinguish?(value: unknown): string[];
}
