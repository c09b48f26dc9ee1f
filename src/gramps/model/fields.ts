// The fields of a record, or of a part of one, as a tool's arguments.
import { isDeepStrictEqual } from "node:util";
import { ToolError, z } from "../../index.ts";
import { asData, asHandle, asList, isData, type Data, type Link } from "../data.ts";
import { foldText, joined } from "../wording.ts";
import type { TypeList } from "./types.ts";

export interface Field {
  /** The key under which Gramps stores the field. */
  readonly key: string;
  /** The type of the value or, for a list, of each item. */
  readonly fieldType: FieldType;
  readonly isList?: boolean;
  /** A new record must have this field. */
  readonly isRequired?: boolean;
  /** The field is shown, but no tool sets it. */
  readonly isReadOnly?: boolean;
  /** The record's one-line summary already includes this field. */
  readonly inSummary?: boolean;
  readonly about?: string;
}

/** Fields by the name of their argument, which is also their label in results. */
export type Fields = Readonly<Record<string, Field>>;

/** The arguments that set `fields`. To update, none is required, and each list also has `add_` and `remove_`. */
export function argumentsOf(fields: Fields, purpose: "create" | "update"): Record<string, z.ZodType> {
  const shape: Record<string, z.ZodType> = {};
  for (const [name, { fieldType, isList, isRequired, isReadOnly, about }] of Object.entries(fields)) {
    if (isReadOnly) continue;
    const value = isList ? z.array(fieldType.schema) : fieldType.schema;
    const optional = purpose === "update" ? keptIfNull(value) : value.optional();
    const schema = isRequired && purpose === "create" ? value : optional;
    shape[name] = about ? schema.describe(about) : schema;
    if (!isList || purpose === "create") continue;
    shape[`add_${name}`] = optional;
    shape[`remove_${name}`] = keptIfNull(z.array(z.string()));
  }
  return shape;
}

/** A create tool lists the whole schema of an item that has at most this many parts. */
const MAX_LISTED_PARTS = 4;

/**
 * The arguments as a tool lists them. The parts of a list's items are named once, in words, since their schemas would
 * take a quarter of the whole tool list. Check a call against `argumentsOf` as well.
 */
export function briefArgumentsOf(fields: Fields, purpose: "create" | "update"): Record<string, z.ZodType> {
  const shape = argumentsOf(fields, purpose);
  const items = keptIfNull(z.array(z.unknown().meta({ anyOf: [{ type: "string" }, { type: "object" }] })));
  for (const [name, { fieldType, isList, isReadOnly, about }] of Object.entries(fields)) {
    const { parts } = fieldType;
    if (!isList || isReadOnly || !parts || (purpose === "create" && parts.length <= MAX_LISTED_PARTS)) continue;
    const described = items.describe(about?.includes("{") ? about : joined(", or ", about, `{${parts.join(", ")}}`));
    shape[name] = items;
    shape[purpose === "create" ? name : `add_${name}`] = described;
  }
  return shape;
}

/** In an update, null means "keep it". Repair never reads a destructive tool's null that way, so the field does. */
function keptIfNull(schema: z.ZodType): z.ZodType {
  return z.preprocess((value) => value ?? undefined, schema.optional()).optional();
}

/** Writes the arguments into `target`, and touches nothing else in it. */
export async function writeFields(fields: Fields, args: Data, target: Data, edit: Edit): Promise<void> {
  for (const [name, { key, fieldType, isList, isRequired }] of Object.entries(fields)) {
    const whole = args[name];
    const added = args[`add_${name}`];
    const removed = args[`remove_${name}`];
    try {
      if (isRequired && typeof whole === "string" && whole.trim() === "") throw new ToolError("It cannot be empty.");
      // Some clients turn every value into text.
      if (whole === "null")
        throw new ToolError('"null" is not a value. Leave it out to keep it, or give "" to clear it.');
      if (isList && [whole, added, removed].some((given) => given !== undefined)) {
        const hidden = edit.hiddenIn(target[key]);
        let items = asList(target[key]).filter((item) => !hidden.has(item));
        if (whole !== undefined) items = await replaceItems(fieldType, whole, items, edit);
        if (removed !== undefined) items = await removeItems(fieldType, removed, items, edit);
        if (added !== undefined) items = await addItems(fieldType, added, items, edit);
        target[key] = withHiddenItems(fieldType, items, asList(target[key]), hidden);
      } else if (whole !== undefined) {
        const isKeptFromWrites = asData(target[key])["private"] || fieldType.identify?.(target[key]);
        if (isKeptFromWrites && edit.hiddenIn(target).has(key))
          throw new ToolError("Its value is hidden by GRAMPS_PRIVACY, so it can only be changed in Gramps.");
        target[key] = await fieldType.write(whole, target[key], edit);
      }
    } catch (error) {
      if (error instanceof ToolError) error.message = `${name}: ${error.message}`;
      throw error;
    }
  }
}

/** Puts a list's hidden items back where they stood. A hidden link is not added a second time. */
function withHiddenItems(
  fieldType: FieldType,
  items: readonly unknown[],
  before: readonly unknown[],
  hidden: ReadonlySet<unknown>,
): unknown[] {
  const links = [...hidden].filter(asHandle);
  const all = items.filter((item) => !links.some((link) => isSameItem(fieldType, link, item)));
  for (const [index, item] of before.entries()) if (hidden.has(item)) all.splice(index, 0, item);
  return all;
}

/** A detail that only one of the two has does not make them different. */
export function isSameItem(fieldType: FieldType, one: unknown, other: unknown): boolean {
  if (fieldType.identify?.(one) !== fieldType.identify?.(other)) return false;
  const [ours = [], theirs = []] = [fieldType.distinguish?.(one), fieldType.distinguish?.(other)];
  return ours.every((detail, index) => !detail || !theirs[index] || detail === theirs[index]);
}

interface ItemInput {
  /** The input as a new item. */
  readonly fresh: unknown;
  /** The result of applying the input to each item with its identity. `isSame` is false if that gives another item. */
  readonly matches: readonly { index: number; edited: unknown; isSame: boolean }[];
}

async function readItem(
  fieldType: FieldType,
  input: unknown,
  items: readonly unknown[],
  edit: Edit,
): Promise<ItemInput> {
  if (typeof input === "string" && input.trim() === "") throw new ToolError("An item cannot be empty.");
  const fresh = await fieldType.write(input, undefined, edit);
  const matches = [];
  for (const [index, item] of items.entries()) {
    if (fieldType.identify?.(item) !== fieldType.identify?.(fresh)) continue;
    const edited = isData(item) ? await fieldType.write(input, item, edit) : fresh;
    matches.push({ index, edited, isSame: isSameItem(fieldType, item, edited) });
  }
  return { fresh, matches };
}

async function replaceItems(fieldType: FieldType, inputs: unknown, current: unknown, edit: Edit): Promise<unknown[]> {
  const readings: ItemInput[] = [];
  for (const input of asList(inputs)) readings.push(await readItem(fieldType, input, asList(current), edit));

  // Items that are named as they stand are paired off first, so that a correction cannot take one of them.
  const paired = new Map<ItemInput, unknown>();
  const taken = new Set<number>();
  for (const mayDiffer of [false, true]) {
    for (const reading of readings.filter((each) => !paired.has(each))) {
      const match = reading.matches.find(({ index, isSame }) => !taken.has(index) && (isSame || mayDiffer));
      if (!match) continue;
      taken.add(match.index);
      paired.set(reading, match.edited);
    }
  }

  const items = readings.map((reading) => paired.get(reading) ?? reading.fresh);
  const repeated = readings.find(
    (reading, at) =>
      !paired.has(reading) && items.some((item, index) => index !== at && isSameItem(fieldType, item, reading.fresh)),
  );
  if (repeated) throw new ToolError(`${await edit.show(fieldType, repeated.fresh)} is listed twice.`);

  const dropped = asList(current).filter((_, index) => !taken.has(index));
  for (const item of paired.size < readings.length ? dropped : []) {
    if (!asData(item)["private"] && asList(asData(item)["citation_list"]).length === 0) continue;
    edit.warn(`${await edit.show(fieldType, item)} is gone, and no new item has taken over its citations or privacy.`);
  }
  return items;
}

async function addItems(fieldType: FieldType, inputs: unknown, current: unknown, edit: Edit): Promise<unknown[]> {
  const items = [...asList(current)];
  for (const input of asList(inputs)) {
    const { fresh, matches } = await readItem(fieldType, input, items, edit);
    const match = matches.find(({ isSame }) => isSame);
    if (match) items[match.index] = withDetailsOf(items[match.index], match.edited);
    else items.push(fresh);
  }
  return items;
}

/** Keeps an item's citations, notes and attributes, so that adding a known fact from a second source drops none. */
function withDetailsOf(old: unknown, edited: unknown): unknown {
  if (!isData(old) || !isData(edited)) return edited;
  const changed = ["citation_list", "note_list", "attribute_list"].filter((key) => old[key] !== edited[key]);
  const merged = changed.map((key) => {
    const added = asList(edited[key]).filter((item) => !asList(old[key]).some((had) => isDeepStrictEqual(had, item)));
    return [key, [...asList(old[key]), ...added]];
  });
  return { ...edited, ...Object.fromEntries(merged) };
}

async function removeItems(fieldType: FieldType, names: unknown, current: unknown, edit: Edit): Promise<unknown[]> {
  let items = asList(current);
  for (const name of asList(names)) {
    const named = await findItems(fieldType, name as string, items, edit);
    if (named.length === 0) {
      const shown = await Promise.all(items.map((item) => edit.show(fieldType, item)));
      throw new ToolError(`"${name as string}" is not in the list, which has: ${shown.join("; ") || "nothing"}.`);
    }
    items = items.filter((item) => !named.includes(item));
  }
  return items;
}

async function findItems(
  fieldType: FieldType,
  name: string,
  items: readonly unknown[],
  edit: Edit,
): Promise<unknown[]> {
  const identify = (item: unknown): string => fieldType.identify?.(item) ?? "";
  // The name is first tried as it is, since a reference to a deleted record cannot be looked up.
  const exact = items.filter((item) => identify(item) === name);
  if (exact.length > 0) return exact;

  const { fresh, matches } = await readItem(fieldType, name, items, edit);
  if (matches.length > 0) return matches.filter(({ isSame }) => isSame).map(({ index }) => items[index]);
  // Müller and Muller may both be there, so case and accents are overlooked only if that leaves one.
  const alike = items.filter((item) => foldText(identify(item)) === foldText(identify(fresh)));
  return alike.length === 1 ? alike : [];
}

/** Read access to the records that a value refers to, which is needed to format the value. */
export interface View {
  get(kind: string, handle: string): Promise<Data | undefined>;
  /** The record's ID and a line about it. A place is named as it was at `date`. */
  label(kind: string, handle: string, date?: unknown): Promise<string>;
}

/** A change that is being prepared. Nothing is saved until all of it is ready. */
export interface Edit {
  /** Shows the tree as it will be. Only its labels are free of hidden values. */
  readonly view: View & {
    /** What refers to a record, as kinds and handles. */
    referrers(kind: string, handle: string): Promise<Link[]>;
    /** Every record of a kind that has names instead of IDs. */
    named(kind: string): Promise<Data[]>;
  };
  /** What the model may see of the tree. Anything that a message depends on is read here. */
  readonly shown: View;
  /** Formats a part of an opened record without what is hidden in it. */
  show(fieldType: FieldType, value: unknown): Promise<string>;
  /** Returns the hidden items of a list, or the hidden keys of an object, in the record that is being changed. */
  hiddenIn(part: unknown): ReadonlySet<unknown>;
  /** True for an undo, which restores the earlier state even if that had a duplicate. */
  readonly isUndo: boolean;
  /** True for a merge, which moves links that were there already. */
  readonly isMerge: boolean;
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
  /** The keys that the value may have, if it can be given as an object. */
  readonly parts?: readonly string[];
  /** The list that the value comes from, if it is one of Gramps' types. */
  readonly types?: TypeList;
  /** The words that the stored numbers stand for, if it is a choice. */
  readonly words?: readonly string[];
  /** Returns the value to store. It must keep the parts of `current` that the input does not mention. */
  write(input: Input, current: unknown, edit: Edit): unknown;
  /** Formats a value, which may be stored, fetched or malformed. Returns an empty string if there is nothing to show. */
  show(value: unknown, view: View): string | Promise<string>;
  /** For an item of a list, returns the key by which two values count as the same item. */
  identify?(value: unknown): string;
  /** What tells apart two items with one identity, such as the dates at which someone lived at one address. */
  distinguish?(value: unknown): string[];
}
