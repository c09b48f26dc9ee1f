import type { JsonSchema } from "../../core/json.ts";
import { didYouMean } from "../../core/spelling.ts";
import { UsageError } from "../terminal.ts";

/** An argument of a generated tool, prompt, resource or action. */
export interface Field {
  readonly name: string;
  readonly optional: boolean;
  /** The field's zod schema, as source code. */
  readonly schema: string;
  /** The field's JSON Schema. */
  readonly json: JsonSchema;
  /** A valid value, for the generated test. */
  readonly example: unknown;
}

const integer = { schema: "z.int()", json: { type: "integer" }, example: 1 };
const number = { schema: "z.number()", json: { type: "number" }, example: 1.5 };

const types: Readonly<Record<string, Pick<Field, "schema" | "json" | "example">>> = {
  string: { schema: "z.string()", json: { type: "string" }, example: "example" },
  number,
  float: number,
  integer,
  int: integer,
  boolean: { schema: "z.boolean()", json: { type: "boolean" }, example: true },
  date: { schema: "z.iso.date()", json: { type: "string", format: "date" }, example: "2030-01-31" },
  email: { schema: "z.email()", json: { type: "string", format: "email" }, example: "someone@example.com" },
  url: { schema: "z.url()", json: { type: "string", format: "uri" }, example: "https://example.com/" },
  array: { schema: "z.array(z.string())", json: { type: "array", items: { type: "string" } }, example: ["example"] },
  object: { schema: "z.record(z.string(), z.unknown())", json: { type: "object" }, example: { key: "value" } },
};

/** Reads `name`, `name:type`, `name:type[]`, and any of them with `?` for optional. */
export function parseFields(specs: readonly string[]): Field[] {
  const fields = specs.map(parseField);
  const twice = fields.find(({ name }, index) => fields.findIndex((other) => other.name === name) < index);
  if (twice) throw new UsageError(`The field "${twice.name}" is given twice.`);
  return fields;
}

function parseField(spec: string): Field {
  const [, name, early, typeName = "string", list, late] =
    /^([A-Za-z][\w-]*)(\?)?(?::(\w+)(\[\])?(\?)?)?$/.exec(spec) ?? [];
  if (name === undefined) {
    throw new UsageError(`"${spec}" is not a field. Write name:type, as in to:string, cc:string[] or limit:number?`);
  }
  const type = Object.entries(types).find(([known]) => known === typeName.toLowerCase())?.[1];
  if (!type) {
    const hint = didYouMean(typeName, Object.keys(types)) || ` Use one of: ${Object.keys(types).join(", ")}.`;
    throw new UsageError(`The field "${name}" has the unknown type "${typeName}".${hint}`);
  }
  const optional = Boolean(early ?? late);
  const schema = `${list ? `z.array(${type.schema})` : type.schema}${optional ? ".optional()" : ""}`;
  const json = list ? { type: "array", items: type.json } : type.json;
  return { name, optional, schema, json, example: list ? [type.example] : type.example };
}

/** `SendEmail`, `send-email` and `HTTPGet` become `send_email` and `http_get`. */
export function toSnakeCase(name: string): string {
  return name
    .replace(/([A-Z]+)([A-Z][a-z])/g, "$1_$2")
    .replace(/([a-z\d])([A-Z])/g, "$1_$2")
    .replace(/[\s_-]+/g, "_")
    .toLowerCase();
}

/** `send_email` becomes `Send email`. */
export function toWords(name: string): string {
  return toSnakeCase(name)
    .replaceAll("_", " ")
    .replace(/^./, (first) => first.toUpperCase());
}
