import { createRequire } from "node:module";
import type { Ajv, ErrorObject, Options } from "ajv";
import { member, type JsonSchema } from "../core/json.ts";
import { fromPointer, type Path } from "./tree.ts";

/** One way in which a value fails its schema. */
export interface Issue {
  readonly path: Path;
  readonly message: string;
}

// Ajv takes longer to load than the rest of a server, and a project that uses only zod never needs it.
const require = createRequire(import.meta.url);

/** Patterns written for other languages often have escapes, such as `\_`, that unicode mode refuses. */
const regExp = Object.assign(
  (pattern: string, flags: string): RegExp => {
    try {
      return new RegExp(pattern, flags);
    } catch {
      return new RegExp(pattern);
    }
  },
  { code: "new RegExp" },
);

const options: Options = {
  strict: false,
  logger: false,
  allErrors: true,
  ownProperties: true,
  meta: false,
  validateSchema: false,
  code: { regExp },
};

/**
 * Compiles a JSON Schema into a function that lists a value's issues and never changes the value.
 * Throws if the schema cannot be compiled. Each schema gets its own Ajv, so ids cannot clash and nothing is retained.
 */
export function compileJsonSchema(schema: JsonSchema): (value: unknown) => Issue[] {
  const { $schema, $async: _async, ...rest } = schema;
  const older = typeof $schema === "string" && /draft-0\d/.test($schema);
  const Dialect = (require(older ? "ajv" : "ajv/dist/2020.js") as { default: typeof Ajv }).default;
  const ajv = new Dialect(options);
  (require("ajv-formats") as (ajv: Ajv) => void)(ajv);
  const validate = ajv.compile(rest);
  return (value) => (validate(value) ? [] : (validate.errors ?? []).map((error) => toIssue(error, value)));
}

function toIssue(error: ErrorObject, value: unknown): Issue {
  const path: (string | number)[] = [];
  for (const step of fromPointer(error.instancePath)) {
    path.push(Array.isArray(value) ? Number(step) : step);
    value = member(value, step);
  }
  const { missingProperty, additionalProperty, unevaluatedProperty } = error.params;
  const key: unknown = missingProperty ?? additionalProperty ?? unevaluatedProperty;
  if (typeof key === "string") path.push(key);
  return { path, message: error.message ?? `fails "${error.keyword}"` };
}
