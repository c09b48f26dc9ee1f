import { isRecord, type JsonSchema } from "../core/json.ts";
import type { Path } from "./values.ts";

export const typeNames: readonly string[] = ["string", "number", "integer", "boolean", "object", "array", "null"];

const isSchema = (value: unknown): boolean => typeof value === "boolean" || isRecord(value);
const isNames = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((name) => typeof name === "string") && new Set(value).size === value.length;
const mapOf = (test: (value: unknown) => boolean) => (value: unknown) =>
  isRecord(value) && Object.values(value).every(test);

/** The forms that a keyword's value can have in draft 2020-12, each under the name that error messages use. */
const forms = {
  "a schema": isSchema,
  "a list of schemas": (value) => Array.isArray(value) && value.length > 0 && value.every(isSchema),
  "an object of schemas": mapOf(isSchema),
  "an object of schemas or name lists": mapOf((value) => isSchema(value) || isNames(value)),
  "an object of name lists": mapOf(isNames),
  "a list of distinct names": isNames,
  "a JSON type or a list of them": (value) =>
    typeof value === "string"
      ? typeNames.includes(value)
      : isNames(value) && value.length > 0 && value.every((name) => typeNames.includes(name)),
  "a number": Number.isFinite,
  "a number above 0": (value) => Number.isFinite(value) && (value as number) > 0,
  "a count": (value) => Number.isInteger(value) && (value as number) >= 0,
  "a string": (value) => typeof value === "string",
  "a boolean": (value) => typeof value === "boolean",
  "a list": Array.isArray,
  "any value": () => true,
} satisfies Record<string, (value: unknown) => boolean>;

type ValueForm = keyof typeof forms;

/** A keyword constrains values of one type or of `any`, is an `annotation` for readers, or organises the `document`. */
type Role = "string" | "number" | "array" | "object" | "any" | "annotation" | "document";

const vocabulary: Record<Role, Partial<Record<ValueForm, string>>> = {
  any: {
    "a JSON type or a list of them": "type",
    "a list": "enum",
    "any value": "const",
    "a string": "$ref $dynamicRef $recursiveRef format",
    "a list of schemas": "allOf anyOf oneOf",
    "a schema": "not if then else",
  },
  string: {
    "a count": "minLength maxLength",
    "a string": "pattern contentEncoding contentMediaType",
    "a schema": "contentSchema",
  },
  number: { "a number": "minimum maximum exclusiveMinimum exclusiveMaximum", "a number above 0": "multipleOf" },
  array: {
    "a schema": "items additionalItems unevaluatedItems contains",
    "a list of schemas": "prefixItems",
    "a count": "minItems maxItems minContains maxContains",
    "a boolean": "uniqueItems",
  },
  object: {
    "an object of schemas": "properties patternProperties dependentSchemas",
    "a schema": "additionalProperties unevaluatedProperties propertyNames",
    "a list of distinct names": "required",
    "an object of name lists": "dependentRequired",
    "an object of schemas or name lists": "dependencies",
    "a count": "minProperties maxProperties",
  },
  annotation: {
    "a string": "title description",
    "any value": "default",
    "a list": "examples",
    "a boolean": "deprecated readOnly writeOnly",
  },
  document: {
    "a string": "$schema $id $anchor $dynamicAnchor $comment",
    "any value": "$recursiveAnchor $vocabulary",
    "an object of schemas": "$defs definitions",
  },
};

export interface Keyword {
  readonly role: Role;
  readonly form: ValueForm;
  readonly accepts: (value: unknown) => boolean;
  /** How the keyword holds other schemas, if it does. */
  readonly holds: "one" | "list" | "map" | undefined;
}

const holders: Partial<Record<ValueForm, Keyword["holds"]>> = {
  "a schema": "one",
  "a list of schemas": "list",
  "an object of schemas": "map",
  "an object of schemas or name lists": "map",
};

export const keywords: ReadonlyMap<string, Keyword> = new Map(
  (Object.keys(vocabulary) as Role[]).flatMap((role) =>
    (Object.entries(vocabulary[role]) as [ValueForm, string][]).flatMap(([form, names]) =>
      names.split(" ").map((name) => [name, { role, form, accepts: forms[form], holds: holders[form] }] as const),
    ),
  ),
);

/** Keywords that are read together, so that one schema's cannot be mixed with another's. */
export const keywordGroups: readonly (readonly string[])[] = [
  ["if", "then", "else"],
  ["contains", "minContains", "maxContains"],
];

/** Whether a keyword limits what is valid. One that is not standard never does. */
export function constrains(keyword: string): boolean {
  const role = keywords.get(keyword)?.role;
  return role !== undefined && role !== "annotation" && role !== "document";
}

/** The schemas directly inside `schema`, each with the steps that lead to it. Tolerates malformed keywords. */
export function subschemas(schema: JsonSchema): [Path, JsonSchema | boolean][] {
  const found: [Path, unknown][] = [];
  for (const [keyword, value] of Object.entries(schema)) {
    const holds = keywords.get(keyword)?.holds;
    if (holds === undefined) continue;
    if (Array.isArray(value)) value.forEach((child, index) => found.push([[keyword, index], child]));
    else if (holds === "one") found.push([[keyword], value]);
    else if (isRecord(value)) for (const [name, child] of Object.entries(value)) found.push([[keyword, name], child]);
  }
  return found.filter((entry): entry is [Path, JsonSchema | boolean] => isSchema(entry[1]));
}
