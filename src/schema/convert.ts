import { z } from "zod";
import { messageOf, SetupError } from "../core/errors.ts";
import type { Schema, StandardSchema } from "../core/infer.ts";
import { isRecord, type JsonSchema } from "../core/json.ts";

/** Which side of a schema's defaults and transforms a value is on. */
export type Side = "input" | "output";

function isStandard(value: unknown): value is StandardSchema {
  // ArkType's schemas are functions.
  return (isRecord(value) || typeof value === "function") && "~standard" in value;
}

function isZod(value: unknown): value is z.ZodType {
  return isStandard(value) && "_zod" in value;
}

/** Tells JSON Schema from a shape with a mistake in it, which as JSON Schema would accept anything. */
function isKeyword(name: string, value: unknown): boolean {
  if (name === "type") return !isRecord(value);
  return /^(\$\w+|\w*[pP]roperties|\w+Of|not|if|enum|const|items|required|pattern|(min|max)(imum|Length|Items))$/.test(
    name,
  );
}

/** The schema as a Standard Schema, with a shape made into an object; undefined if it is plain JSON Schema. */
export function toStandard(schema: Schema): StandardSchema | undefined {
  // Zod's own JSON Schema output carries a hidden `~standard`, and is a Standard Schema like any other.
  if (isStandard(schema)) return schema;
  const fields = Object.entries(schema);
  const hasSchemaFields = fields.some(([, field]) => isStandard(field) || typeof field === "function");
  if (!hasSchemaFields && fields.some(([name, value]) => isKeyword(name, value))) return undefined;
  for (const [name, field] of fields) {
    if (isZod(field)) continue;
    const fix = isStandard(field)
      ? `Use the z that toolwright exports, or pass one whole ${field["~standard"].vendor} object schema.`
      : 'Write it as a call, such as z.string(); or, for JSON Schema, begin with { type: "object", properties }.';
    throw new SetupError(`The field "${name}" is not a zod 4 schema. ${fix}`);
  }
  return z.object(schema as z.ZodRawShape);
}

/** Sees each part of a zod schema, inner ones first, with the JSON Schema that is being written for it. */
export type Observer = (part: z.core.$ZodTypes, json: Record<string, unknown>) => void;

/** The JSON Schema of what `schema` accepts, or of what it gives. */
export function toJsonSchema(schema: StandardSchema, side: Side, observe?: Observer): JsonSchema {
  if (isZod(schema)) return fromZod(schema, side, observe);
  const { vendor, jsonSchema } = schema["~standard"];
  if (!jsonSchema) {
    const fix = vendor === "valibot" ? "Wrap it in toStandardJsonSchema()." : "Use the z that toolwright exports.";
    throw new SetupError(`This ${vendor} schema cannot describe itself as JSON Schema. ${fix}`);
  }
  try {
    return jsonSchema[side]({ target: "draft-2020-12" });
  } catch (error) {
    throw new SetupError(`This ${vendor} schema cannot be written as JSON Schema: ${messageOf(error)}`);
  }
}

/** Zod types that no JSON value can satisfy, each with what to use instead. */
const notJson: Readonly<Record<string, string>> = {
  date: "z.iso.datetime() or z.coerce.date()",
  bigint: "z.int() or z.string()",
  map: "z.record()",
  set: "z.array()",
  symbol: "z.string()",
  function: "z.string()",
  file: "z.base64()",
};

function fromZod(schema: z.ZodType, side: Side, observe: Observer | undefined): JsonSchema {
  const converted = z.toJSONSchema(schema, {
    io: side,
    unrepresentable: "any",
    override({ zodSchema, jsonSchema, path }) {
      observe?.(zodSchema, jsonSchema);
      // Another copy of zod keeps its descriptions in a registry of its own, which only its getter can read.
      const { description } = zodSchema as { description?: string };
      if (description !== undefined) jsonSchema.description ??= description;

      const { type, coerce } = zodSchema._zod.def as { type: string; coerce?: boolean };
      if (type === "date" && (coerce || side === "output")) {
        Object.assign(jsonSchema, { type: "string", format: "date-time" });
      } else if (type === "bigint" && coerce && side === "input") {
        Object.assign(jsonSchema, { type: "string", pattern: "^-?\\d+$" });
      } else if (Object.hasOwn(notJson, type)) {
        const field = path.filter((_, i) => path[i - 1] === "properties").join(".");
        const where = field === "" ? "The schema" : `The field "${field}"`;
        throw new SetupError(`${where} is a z.${type}(), which JSON cannot carry. Use ${notJson[type]}.`);
      }
    },
  });
  // Draft 2020-12 is MCP's default, so naming it only costs tokens.
  const { $schema: _dialect, ...json } = converted;
  return json;
}
