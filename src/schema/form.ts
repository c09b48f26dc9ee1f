import type { Schema } from "../core/infer.ts";
import { isRecord, type JsonSchema } from "../core/json.ts";
import { compile, withExactNumbers, type Compiled } from "./compile.ts";
import { branches, constantsOf, typesOf } from "./tree.ts";
import type { Validator } from "./validator.ts";
import { isSafeIntegerBound } from "./values.ts";

/** The keywords that MCP's forms allow on each type of field, beside `title`, `description` and `default`. */
const keywords: Readonly<Record<string, readonly string[]>> = {
  string: ["minLength", "maxLength", "format", "enum", "enumNames"],
  number: ["minimum", "maximum"],
  integer: ["minimum", "maximum"],
  boolean: [],
  array: ["minItems", "maxItems"],
};

const formats = new Set<unknown>(["email", "uri", "date", "date-time"]);

export interface Form extends Compiled {
  /** The complete schema, including the constraints that a form cannot show. */
  readonly whole: JsonSchema;
}

/**
 * A form as clients can show it: `json` is within MCP's flat subset of JSON Schema, while `check` still enforces
 * all of `schema`. Throws for a field that no client could show.
 */
export function compileForm(schema: Schema, validator: Validator): Form {
  const compiled = withExactNumbers(compile(schema, "input", validator));
  const { properties, required } = compiled.json;
  if (!isRecord(properties)) throw new TypeError("A form must be an object, such as { name: z.string() }.");
  const fields = Object.entries(properties).map(([name, field]) => [name, toField(compiled.json, name, field)]);
  return {
    json: { type: "object", properties: Object.fromEntries(fields), ...(Array.isArray(required) && { required }) },
    whole: compiled.json,
    check: async (answer) => compiled.check(isRecord(answer) ? ownFields(compiled.json, answer) : answer),
  };
}

/** Removes the keys of an answer that are not fields of the form, so that they never reach the tool. */
export function ownFields({ properties }: JsonSchema, answer: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(answer).filter(([name]) => Object.hasOwn(properties as object, name)));
}

function toField(root: JsonSchema, name: string, field: unknown): JsonSchema {
  const all = branches(root, [field]);
  const choices = choicesOf(all);
  const type = choices ? "string" : all.flatMap(typesOf).find((candidate) => candidate !== "null");
  const items =
    type === "array" ? choicesOf(branches(root, [all.find((part) => part["items"])?.["items"]])) : undefined;
  if (type === undefined || !Object.hasOwn(keywords, type) || (type === "array" && !items)) {
    throw new TypeError(`The form field "${name}" must be a string, number, boolean, enum or list of an enum.`);
  }

  const shown: Record<string, unknown> = { type };
  for (const keyword of ["title", "description", "default", ...keywords[type]!]) {
    // A choice's own title and description do not describe the field.
    const value = (choices ? all.slice(0, 1) : all).find((part) => part[keyword] !== undefined)?.[keyword];
    const isNoise = isSafeIntegerBound(keyword, value);
    if (value === undefined || value === null || isNoise || (keyword === "format" && !formats.has(value))) continue;
    shown[keyword] = value;
  }
  if (choices) Object.assign(shown, choices.titled ? { oneOf: choices.titled } : { enum: choices.values });
  if (items) shown["items"] = items.titled ? { anyOf: items.titled } : { type: "string", enum: items.values };
  return shown;
}

/** Returns the choices, if `schemas` allow only listed strings. `titled` is set if each has its own title. */
function choicesOf(schemas: readonly JsonSchema[]): { values: unknown[]; titled?: JsonSchema[] } | undefined {
  const listing = schemas.filter((schema) => constantsOf(schema));
  const values = listing.flatMap((schema) => constantsOf(schema)!).filter((value) => value !== null);
  const isOpen = schemas.slice(1).some((schema) => !constantsOf(schema) && typesOf(schema).includes("string"));
  if (values.length === 0 || isOpen || values.some((value) => typeof value !== "string")) return undefined;
  if (!listing.every((schema) => "const" in schema && typeof schema["title"] === "string")) return { values };
  return { values, titled: listing.map((schema) => ({ const: schema["const"], title: schema["title"] })) };
}
