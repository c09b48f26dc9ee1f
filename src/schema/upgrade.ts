import { isRecord, getOwn, type JsonSchema } from "../core/json.ts";
import { constrains, typeNames } from "./keywords.ts";
import { typesOf } from "./tree.ts";
import { distinct } from "./values.ts";

type Loose = Record<string, unknown>;

const typeAliases = new Map(
  Object.entries({
    number: "float double decimal",
    integer: "int long",
    string: "str text",
    boolean: "bool",
    array: "list tuple",
    object: "dict map",
    null: "none",
  }).flatMap(([type, aliases]) => aliases.split(" ").map((alias) => [alias, type] as const)),
);

/** The JSON type that a name such as `float` or `STRING` stands for, if it is clear. */
export function intendedType(name: unknown): string | undefined {
  const lower = String(name).toLowerCase();
  return typeNames.includes(lower) ? lower : typeAliases.get(lower);
}

export function isUnsigned(format: unknown): format is string {
  return typeof format === "string" && /^(uint\d*|usize)$/.test(format);
}

/**
 * Rewrites one schema, without its children, as draft 2020-12. It goes by the keywords that it finds, since `$schema`
 * is often missing or wrong. That is safe, because no older form means something else in the newer draft.
 */
export function upgrade(source: JsonSchema): Loose {
  const schema: Loose = { ...source };
  for (const step of [types, enums, references, tuples, bounds, unsigned, required, dependencies]) step(schema);
  return "nullable" in schema ? nullable(schema) : schema;
}

function types(schema: Loose): void {
  const { type } = schema;
  if (type === undefined || type === null || typeNames.includes(type as string)) return;
  const names = [type].flat();
  if (names.includes("any")) delete schema["type"];
  else {
    const intended = [...new Set(names.map((name) => intendedType(name) ?? name))];
    schema["type"] = intended.length === 1 ? intended[0] : intended;
  }
}

/** Draft-07, against which some clients check schemas, forbids repeated members. */
function enums(schema: Loose): void {
  if (Array.isArray(schema["enum"])) schema["enum"] = distinct(schema["enum"]);
}

/** Within one document, a dynamic reference leads where a plain one would. */
function references(schema: Loose): void {
  for (const keyword of ["$dynamicRef", "$recursiveRef"]) {
    if (!(keyword in schema)) continue;
    schema["$ref"] ??= schema[keyword];
    delete schema[keyword];
  }
}

function tuples(schema: Loose): void {
  const { items, additionalItems } = schema;
  if (Array.isArray(items)) {
    if (items.length > 0) schema["prefixItems"] = items;
    schema["items"] = additionalItems;
  }
  if (additionalItems !== undefined) delete schema["additionalItems"];
  if (schema["items"] === false) {
    const { prefixItems, maxItems } = schema;
    const length = Array.isArray(prefixItems) ? prefixItems.length : 0;
    schema["maxItems"] = typeof maxItems === "number" ? Math.min(maxItems, length) : length;
    delete schema["items"];
  }
}

export const boundPairs = [
  ["minimum", "exclusiveMinimum"],
  ["maximum", "exclusiveMaximum"],
] as const;

function bounds(schema: Loose): void {
  for (const [inclusive, exclusive] of boundPairs) {
    if (schema[exclusive] === false) delete schema[exclusive];
    if (schema[exclusive] !== true) continue;
    schema[exclusive] = schema[inclusive];
    delete schema[inclusive];
  }
}

function unsigned(schema: Loose): void {
  const { format } = schema;
  if (!isUnsigned(format) || typesOf(schema).includes("string")) return;
  delete schema["format"];
  schema["minimum"] ??= 0;
  if (format === "uint8") schema["maximum"] ??= 255;
  if (format === "uint16") schema["maximum"] ??= 65_535;
}

/** Draft 3, and many schemas written by hand, put `required: true` on the property. */
function required(schema: Loose): void {
  if (typeof schema["required"] === "boolean") delete schema["required"];
  const { properties, required: listed = [] } = schema;
  if (!Array.isArray(listed)) return;
  const marked = isRecord(properties)
    ? Object.keys(properties).filter((key) => getOwn(properties[key], "required") === true)
    : [];
  if (listed.length > 1 || marked.length > 0) schema["required"] = [...new Set([...listed, ...marked])];
}

function dependencies(schema: Loose): void {
  if (!isRecord(schema["dependencies"])) return;
  const entries = Object.entries(schema["dependencies"]);
  for (const keyword of ["dependentRequired", "dependentSchemas"]) {
    const own = entries.filter(([, value]) => Array.isArray(value) === (keyword === "dependentRequired"));
    if (own.length > 0) schema[keyword] = { ...(schema[keyword] as Loose | undefined), ...Object.fromEntries(own) };
  }
  delete schema["dependencies"];
}

/** OpenAPI's `nullable: true` is meant to admit null whatever else the schema says. */
function nullable({ nullable: allowed, ...schema }: Loose): Loose {
  if (allowed !== true) return schema;
  const entries = Object.entries(schema);
  if (["const", "$ref", "allOf", "anyOf", "oneOf", "not", "if"].some((keyword) => keyword in schema)) {
    const inner = Object.fromEntries(entries.filter(([keyword]) => constrains(keyword)));
    const outer = Object.fromEntries(entries.filter(([keyword]) => !constrains(keyword)));
    return { ...outer, anyOf: [inner, { type: "null" }] };
  }
  if (typesOf(schema).length > 0) schema["type"] = [...new Set([...typesOf(schema), "null"])];
  if (Array.isArray(schema["enum"]) && !schema["enum"].includes(null)) schema["enum"] = [...schema["enum"], null];
  return schema;
}
