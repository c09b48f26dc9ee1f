// Decides from a schema how a value can be entered.
import { getOwn, isRecord, type JsonSchema } from "../../../core/json.ts";
import { stringifyExact } from "../../../core/numerals.ts";
import { constantsOf, propertiesOf, requiredOf, typesOf, type Resolve } from "../../../schema/tree.ts";
import { distinct } from "../../../schema/values.ts";

export interface Choice {
  /** The value as JSON. */
  readonly json: string;
  readonly label: string;
}

/** One way to enter a value. A union has several, and their labels differ. */
export type Control = { readonly label: string; readonly schema: JsonSchema } & (
  | { readonly kind: "text" | "number" | "null" | "json" | "list" | "object" }
  | { readonly kind: "choice" | "choices"; readonly choices: readonly Choice[] }
  | { readonly kind: "variants"; readonly tag: string; readonly variants: readonly JsonSchema[] }
);

/** The control for a value that has no simpler one, or that does not fit its schema. */
export const JSON_CONTROL: Control = { kind: "json", label: "JSON", schema: {} };

const MAX_DEPTH = 8;
/** A schema that expands to more alternatives than this is typed as JSON. */
const MAX_ALTERNATIVES = 5000;

/** Returns at least one control. The first is the usual one, and is never that for null. */
export function controlsFor(schema: unknown, resolve: Resolve, isRoot = false): Control[] {
  const alternatives = alternativesOf(schema, resolve);
  const constants = alternatives.filter(isConstant);
  const others = alternatives.filter((alternative) => !isConstant(alternative));
  if (others.length === 0)
    return [{ kind: "choice", label: "choice", schema: constants[0]!, choices: choicesIn(constants) }];

  const objects = others.filter((alternative) => hasFields(alternative, isRoot));
  const tag = objects.length > 1 ? findTag(objects) : undefined;
  const controls = others.map((alternative): Control => {
    if (!objects.includes(alternative)) return controlFor(alternative, resolve);
    if (tag !== undefined) return { kind: "variants", label: "object", schema: {}, tag, variants: objects };
    const keys = Object.keys(propertiesOf(alternative)).join(", ");
    return { kind: "object", label: objects.length > 1 ? `{ ${keys} }` : "object", schema: alternative };
  });
  const choices = choicesIn(constants);
  const named = choices.filter(({ json }) => json !== "null");
  if (named.length > 0) controls.push({ kind: "choice", label: "choice", schema: {}, choices: named });
  if (named.length < choices.length) controls.push({ kind: "null", label: "null", schema: {} });
  return controls.filter(({ label }, index) => controls.findIndex((other) => other.label === label) === index);
}

function controlFor(schema: JsonSchema, resolve: Resolve): Control {
  const { type, items, prefixItems } = schema;
  if (type === "string") return { kind: "text", label: "string", schema };
  if (type === "number" || type === "integer") return { kind: "number", label: "number", schema };
  if (type !== "array" || !isRecord(items) || prefixItems) return { ...JSON_CONTROL, schema };
  const members = alternativesOf(items, resolve);
  if (members.every((member) => constantsOf(member)))
    return { kind: "choices", label: "choices", schema, choices: choicesIn(members) };
  return { kind: "list", label: `list of ${distinct(members.flatMap(typesOf)).join(" or ") || "values"}`, schema };
}

/** Returns the plain schemas of which a value has to fit one. None has a reference, a combinator or a list of types. */
function alternativesOf(
  given: unknown,
  resolve: Resolve,
  depth = 0,
  budget = { left: MAX_ALTERNATIVES },
): JsonSchema[] {
  budget.left--;
  if (!isRecord(given) || depth > MAX_DEPTH || budget.left < 0) return [{}];
  const { $ref, allOf, anyOf, oneOf, title, ...own } = given;
  const expand = (schema: unknown): JsonSchema[] => alternativesOf(schema, resolve, depth + 1, budget);
  const parts = [typeof $ref === "string" ? [resolve($ref)] : [], allOf ?? []].flat().map(expand);
  const members = [anyOf ?? oneOf ?? []].flat().flatMap(expand);
  // A union that only says which properties go together adds no control.
  if (members.some((member) => !own["properties"] || member["properties"])) parts.push(members);

  // The title of a constant in a union is the label of its choice.
  let merged: JsonSchema[] = [depth > 0 && "const" in own ? { ...own, title } : own];
  for (const part of parts) {
    if (budget.left < 0 || merged.length * part.length > MAX_ALTERNATIVES) return [{}];
    merged = merged.flatMap((outer) => part.map((inner) => merge(outer, inner)));
  }
  return merged.flatMap((schema): JsonSchema[] =>
    typesOf(schema).length === 0 || constantsOf(schema)
      ? [schema]
      : typesOf(schema).map((type) => ({ ...schema, type })),
  );
}

function merge(outer: JsonSchema, inner: JsonSchema): JsonSchema {
  const merged = { ...outer, ...inner, required: [...requiredOf(outer), ...requiredOf(inner)] };
  if (!outer["properties"] || !inner["properties"]) return merged;
  const own = Object.entries(propertiesOf(inner)).map(([name, schema]) => {
    const shared = getOwn(outer["properties"], name);
    return [name, isRecord(shared) && isRecord(schema) ? { ...shared, ...schema } : schema] as const;
  });
  return { ...merged, properties: { ...propertiesOf(outer), ...Object.fromEntries(own) } };
}

/** An object without properties is typed as JSON, unless it is known to take no keys. */
function hasFields(schema: JsonSchema, isRoot: boolean): boolean {
  if ((schema["type"] ?? "object") !== "object") return false;
  if (Object.keys(propertiesOf(schema)).length > 0 || schema["additionalProperties"] === false) return true;
  return isRoot && !schema["additionalProperties"] && !schema["patternProperties"];
}

/** Returns the property whose constant tells each object from the others. */
function findTag(objects: readonly JsonSchema[]): string | undefined {
  return Object.keys(propertiesOf(objects[0]!)).find((name) => {
    const tags = objects.map((object) => tagOf(object, name));
    return !tags.includes(undefined) && distinct(tags).length === tags.length;
  });
}

/** Returns the only value that a property of `variant` can have, if there is one. */
export function tagOf(variant: JsonSchema, name: string): unknown {
  const property = getOwn(variant["properties"], name);
  const constants = isRecord(property) ? constantsOf(property) : undefined;
  return constants?.length === 1 ? constants[0] : undefined;
}

function isConstant(schema: JsonSchema): boolean {
  return valuesOf(schema).length > 0;
}

function valuesOf(schema: JsonSchema): unknown[] {
  const { type } = schema;
  return constantsOf(schema) ?? (type === "boolean" ? [true, false] : type === "null" ? [null] : []);
}

function choicesIn(schemas: readonly JsonSchema[]): Choice[] {
  const titled = schemas.flatMap((schema) =>
    valuesOf(schema).map((value, index) => toChoice(value, schema["title"] ?? getOwn(schema["enumNames"], index))),
  );
  return [...new Map(titled.map((choice) => [choice.json, choice])).values()];
}

/** Labels a value. A string is shown without quotes, unless it could then be taken for something else. */
export function toChoice(value: unknown, title?: unknown): Choice {
  const json = stringifyExact(value);
  const isPlain = typeof value === "string" && !/^(null|true|false|Not set|-?[\d.]+|)$|^[\s"[{]|\s$/.test(value);
  return { json, label: typeof title === "string" ? title : isPlain ? value : json };
}

/** Describes a type, such as `integer, 1 to 10`. */
export function typeInWords({ type, format, minimum, maximum }: JsonSchema): string {
  // Zod gives every integer the bounds of a safe one.
  const [low, high] = [minimum, maximum].map((bound) =>
    Math.abs(Number(bound)) < Number.MAX_SAFE_INTEGER ? Number(bound) : undefined,
  );
  return [format ?? type, rangeInWords(low, high)].filter((part) => typeof part === "string").join(", ");
}

function rangeInWords(low: number | undefined, high: number | undefined): string | undefined {
  if (high === undefined) return low === undefined ? undefined : `at least ${low}`;
  return low === undefined ? `at most ${high}` : `${low} to ${high}`;
}
