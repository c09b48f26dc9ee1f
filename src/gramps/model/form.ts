import { ToolError, z } from "../../index.ts";
import type { Data } from "../data.ts";
import { addItems, removeItems, replaceItems } from "./items.ts";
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
export interface Form<Input = unknown> {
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

export interface Field {
  /** Where Gramps keeps it. */
  readonly key: string;
  /** For a list, the form of an item. */
  readonly form: Form;
  readonly isList?: boolean;
  /** A new record has to have it. */
  readonly isRequired?: boolean;
  /** It is shown, and no tool sets it. */
  readonly isReadOnly?: boolean;
  /** Wherever its record is mentioned, that says it already. */
  readonly inSummary?: boolean;
  readonly about?: string;
}

/** By the name of the argument, which is also its label in answers. */
export type Fields = Readonly<Record<string, Field>>;

/** The arguments that set `fields`. To update, none is required, and each list also has `add_` and `remove_`. */
export function argumentsOf(fields: Fields, purpose: "create" | "update"): Record<string, z.ZodType> {
  const shape: Record<string, z.ZodType> = {};
  for (const [name, { form, isList, isRequired, isReadOnly, about }] of Object.entries(fields)) {
    if (isReadOnly) continue;
    const value = isList ? z.array(form.schema) : form.schema;
    const schema = isRequired && purpose === "create" ? value : value.optional();
    shape[name] = about ? schema.describe(about) : schema;
    if (!isList || purpose === "create") continue;
    shape[`add_${name}`] = value.optional();
    shape[`remove_${name}`] = z.array(z.string()).optional();
  }
  return shape;
}

/** Writes the arguments into `target`, and touches nothing else in it. */
export async function writeFields(fields: Fields, args: Data, target: Data, edit: Edit): Promise<void> {
  for (const [name, { key, form, isList, isRequired }] of Object.entries(fields)) {
    const [whole, added, removed] = [args[name], args[`add_${name}`], args[`remove_${name}`]];
    try {
      if (isRequired && typeof whole === "string" && whole.trim() === "") throw new ToolError("It cannot be empty.");
      if (whole !== undefined) target[key] = await (isList ? replaceItems : writeOne)(form, whole, target[key], edit);
      if (removed !== undefined) target[key] = await removeItems(form, removed, target[key], edit);
      if (added !== undefined) target[key] = await addItems(form, added, target[key], edit);
    } catch (error) {
      if (error instanceof ToolError) error.message = `${name}: ${error.message}`;
      throw error;
    }
  }
}

function writeOne(form: Form, input: unknown, current: unknown, edit: Edit): unknown {
  return form.write(input, current, edit);
}
