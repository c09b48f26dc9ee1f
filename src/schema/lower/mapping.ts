import { isRecord, getOwn } from "../../core/json.ts";
import { propertyOf, type Node } from "../bundle.ts";
import { jsonTypeFor, parseJson, typeOf } from "../values.ts";

/** How the values of a lowered schema differ from those of its original. */
export type Mapping =
  /** JSON text, of one of `types` if they are known. Other text stands for itself. */
  | { readonly kind: "text"; readonly types: readonly string[] | undefined }
  /** A label for each constant. */
  | { readonly kind: "choice"; readonly values: ReadonlyMap<string, unknown> }
  | { readonly kind: "list"; readonly items: Mapping }
  | ObjectMapping
  | { readonly kind: "union"; readonly members: readonly LoweredNode[] };

interface ObjectMapping {
  readonly kind: "object";
  /** The fields, by the names under which they are listed. */
  readonly fields: ReadonlyMap<string, Field>;
  /** The listed property that holds all undeclared keys, as JSON text. */
  readonly extras?: string | undefined;
}

export interface Field {
  /** The name in the original schema. */
  readonly name: string;
  readonly mapping?: Mapping | undefined;
  /** The value that means "left out". It is null if this is null, and `{ [absent]: true }` if this is a string. */
  readonly absent?: null | string | undefined;
}

/** A node in a dialect, and the mapping that restores its values if they change their form. */
export interface LoweredNode {
  readonly schema: Node;
  readonly mapping?: Mapping | undefined;
}

/** A value in the original's form. Whatever does not look as `mapping` expects is left as it is. */
export function restore(mapping: Mapping | undefined, value: unknown): unknown {
  switch (mapping?.kind) {
    case undefined:
      return value;
    case "text": {
      const parsed = typeof value === "string" ? parseJson(value) : undefined;
      return parsed !== undefined && (mapping.types?.includes(typeOf(parsed)) ?? true) ? parsed : value;
    }
    case "choice":
      // A copy, since the constant belongs to the schema and a tool may change its arguments.
      return typeof value === "string" && mapping.values.has(value)
        ? structuredClone(mapping.values.get(value))
        : value;
    case "list":
      return Array.isArray(value) ? value.map((item) => restore(mapping.items, item)) : value;
    case "object":
      return isRecord(value) ? restoreObject(mapping, value) : value;
    case "union":
      return restore(memberFor(mapping.members, value)?.mapping, value);
  }
}

function restoreObject({ fields, extras }: ObjectMapping, value: Record<string, unknown>): Record<string, unknown> {
  const entries = new Map<string, unknown>();
  for (const [key, given] of Object.entries(value)) {
    const field = fields.get(key);
    if (field && isAbsent(field, given)) continue;
    // Given under both names, neither may silently win.
    if (!field || (field.name !== key && Object.hasOwn(value, field.name))) entries.set(key, given);
    else entries.set(field.name, restore(field.mapping, given));
  }
  if (extras !== undefined && entries.has(extras)) {
    const others = entries.get(extras) === "" ? {} : entries.get(extras);
    if (isRecord(others) && Object.keys(others).every((key) => key === extras || !entries.has(key))) {
      entries.delete(extras);
      for (const [key, other] of Object.entries(others)) entries.set(key, other);
    }
  }
  return Object.fromEntries(entries);
}

function isAbsent({ absent }: Field, value: unknown): boolean {
  if (typeof absent !== "string") return absent === null && value === null;
  return getOwn(value, absent) === true && Object.keys(value as object).length === 1;
}

type Test = (schema: Node, value: Record<string, unknown>) => boolean;

/** Tests for whether an object was written for a schema, from the weakest to the strongest. */
const memberTests: readonly Test[] = [
  (schema, value) => Object.keys(value).every((key) => propertyOf(schema, key)?.enum?.includes(value[key]) ?? true),
  (schema, value) => Object.keys(value).every((key) => propertyOf(schema, key)),
  (schema, value) => (schema.required ?? []).every((key) => Object.hasOwn(value, key)),
];

/** The member that a value was written for. Lowering leaves no union in which a valid value has two readings. */
function memberFor(members: readonly LoweredNode[], value: unknown): LoweredNode | undefined {
  let found = members.filter(({ schema }) => jsonTypeFor(schema.type as string) === typeOf(value));
  for (const test of memberTests) {
    if (found.length > 1 && isRecord(value)) found = found.filter(({ schema }) => test(schema, value));
  }
  return found.length === 1 ? found[0] : undefined;
}
