// Tells which library a schema comes from, so that one that cannot be read is refused by name.
import { kindOf } from "../core/brand.ts";
import { SetupError } from "../core/errors.ts";
import type { StandardSchema } from "../core/infer.ts";
import { getOwn, isRecord, type JsonSchema } from "../core/json.ts";
import { keywords } from "./keywords.ts";

const USE_ZOD = "Use the z that toolwright exports, or plain JSON Schema.";

/** How to make a whole schema of each library readable. */
const fixes: Readonly<Record<string, string>> = {
  "zod 3": 'Use the z that toolwright exports, or import z from "zod/v4".',
  Valibot: "Wrap it in toStandardJsonSchema(), from @valibot/to-json-schema.",
  ArkType: "Upgrade ArkType, or pass the schema's toJsonSchema().",
  Joi: `Upgrade Joi. ${USE_ZOD}`,
  "the AI SDK": "Pass the JSON Schema itself, without jsonSchema() or zodSchema().",
};

const vendors: Readonly<Record<string, string>> = {
  valibot: "Valibot",
  arktype: "ArkType",
  yup: "Yup",
  joi: "Joi",
  effect: "Effect",
};

/** The members that identify a library's schema if it is not a Standard Schema. */
const markers: readonly (readonly [library: string, ...members: PropertyKey[]])[] = [
  ["zod 3", "_def", "safeParse"],
  ["TypeBox", "~kind"],
  ["TypeBox", Symbol.for("TypeBox.Kind")],
  ["Yup", "__isYupSchema__"],
  ["Joi", "$_root"],
  ["Superstruct", "refiner", "coercer"],
  ["Effect", "ast", "pipe"],
  ["the AI SDK", Symbol.for("vercel.ai.schema")],
];

function isObject(value: unknown): value is object {
  // ArkType's schemas are functions.
  return isRecord(value) || typeof value === "function";
}

export function isStandard(value: unknown): value is StandardSchema {
  return isObject(value) && "~standard" in value;
}

/** What `z.toJSONSchema()` returns is JSON Schema, with a hidden `~standard`. */
function isZodsJsonSchema(value: unknown): boolean {
  const isHidden = isRecord(value) && Object.getOwnPropertyDescriptor(value, "~standard")?.enumerable === false;
  return isHidden && isPlainObject(value) && (value["~standard"] as { vendor: string }).vendor === "zod";
}

/** Returns the name of a schema's library, or undefined for plain JSON Schema and anything else that is unknown. */
export function libraryOf(value: unknown): string | undefined {
  if (!isObject(value)) return undefined;
  if ("_zod" in value) return "zod 4";
  if (isZodsJsonSchema(value)) return undefined;
  if (isStandard(value)) {
    const { vendor } = value["~standard"];
    return vendor === "zod" ? "zod 3" : ((getOwn(vendors, vendor) as string | undefined) ?? vendor);
  }
  return markers.find(([, ...members]) => members.every((name) => name in value))?.[0];
}

export function cannotDescribe(library: string): SetupError {
  const fix = (getOwn(fixes, library) as string | undefined) ?? USE_ZOD;
  return new SetupError(`This schema is from ${library}, and cannot describe itself as JSON Schema. ${fix}`);
}

/** The error for a field of a shape that is not a zod 4 schema. */
export function notAField(name: string, field: unknown): SetupError {
  const library = libraryOf(field);
  if (library === undefined) {
    const fix =
      'Write it as a call, such as z.string(); or, for JSON Schema, begin with { type: "object", properties }.';
    return new SetupError(`The field "${name}" is not a zod 4 schema. ${fix}`);
  }
  const whole = `Use the z that toolwright exports, or pass one whole ${library} object schema.`;
  const isReadable = library === "TypeBox" || (isStandard(field) && field["~standard"].jsonSchema !== undefined);
  const fix = library === "Valibot" ? `${whole} ${fixes[library]}` : isReadable ? whole : USE_ZOD;
  return new SetupError(`The field "${name}" is not a zod 4 schema, but one from ${library}. ${fix}`);
}

/** Refuses a schema that is neither plain data nor TypeBox's, which is JSON Schema. Standard Schemas never come here. */
export function assertPlain(schema: unknown): void {
  if (isLibrarySchema(schema)) throw cannotDescribe(libraryOf(schema)!);
  if (isPlainObject(schema)) return;
  const found = typeof schema === "function" ? "a function" : `an instance of ${Object(schema).constructor.name}`;
  throw new SetupError(`Expected a schema, but got ${found}. ${USE_ZOD}`);
}

/** Refuses a JSON Schema that holds a library's schema, which as JSON Schema would lose its constraints. */
export function assertOnlyJsonSchema(root: JsonSchema): void {
  const paths = new Map<unknown, string>([[root, ""]]);
  for (const [schema, path] of paths) {
    const library = libraryOf(schema);
    const where = path === "" ? "The schema" : `The JSON Schema at ${path}`;
    if (isLibrarySchema(schema)) {
      throw new SetupError(
        `${where} is a schema from ${library}. Write all of it as JSON Schema, or all of it with zod 4.`,
      );
    }
    if (!isRecord(schema)) continue;
    if (library === "TypeBox") assertJsonTypeBox(schema, where);
    for (const [keyword, value] of Object.entries(schema)) {
      const holds = keywords.get(keyword)?.holds;
      if (holds === undefined || typeof value === "boolean" || value === null) continue;
      const isMany = (Array.isArray(value) || holds === "map") && libraryOf(value) === undefined;
      if (!isMany) paths.set(value, `${path}/${keyword}`);
      else for (const [step, child] of Object.entries(value ?? {})) paths.set(child, `${path}/${keyword}/${step}`);
    }
  }
}

function assertJsonTypeBox(schema: JsonSchema, where: string): void {
  if ("~refine" in schema) {
    throw new SetupError(
      `${where} is a TypeBox refinement, which JSON Schema cannot enforce. Check it in the tool's code.`,
    );
  }
  const { type } = schema;
  if (typeof type === "string" && !keywords.get("type")!.accepts(type)) {
    throw new SetupError(`${where} is TypeBox's ${type}, which JSON cannot carry. Use Type.String(), or zod 4.`);
  }
}

/** Whether a value is an object literal, from this realm or another. */
function isPlainObject(value: unknown): boolean {
  if (!isRecord(value)) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Refuses values that are easily mistaken for a JSON Schema. They have no keywords, so they would accept anything. */
export function assertJsonSchema(value: unknown): void {
  if (isLibrarySchema(value) || (isRecord(value) && Object.values(value).some(isLibrarySchema))) {
    throw new SetupError(
      'Expected JSON Schema, not a zod or Standard Schema. Convert it first, as with z.toJSONSchema(schema, { io: "input" }).',
    );
  }
  if (!isRecord(value)) return;
  assertOnlyJsonSchema(value);
  if (kindOf(value) !== undefined) {
    throw new SetupError("Expected JSON Schema, not a definition. Pass the inputSchema that tools/list gives for it.");
  }
  if ("inputSchema" in value) {
    throw new SetupError("Expected JSON Schema, not a tool. Pass tool.inputSchema; lower() also takes [tool].");
  }
  if (Array.isArray(value["tools"]) || "jsonrpc" in value) {
    throw new SetupError("Expected JSON Schema, not a tools/list result. lower() takes the array in it, result.tools.");
  }
}

/** Whether a value is a library's schema, and not JSON Schema. TypeBox's schemas are JSON Schema. */
function isLibrarySchema(value: unknown): boolean {
  const library = libraryOf(value);
  return library !== undefined && library !== "TypeBox";
}
