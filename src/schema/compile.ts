import { SetupError } from "../core/errors.ts";
import type { Schema, StandardIssue, StandardResult } from "../core/infer.ts";
import { isRecord, member, type JsonSchema } from "../core/json.ts";
import { compileJsonSchema, type Formats, type Issue } from "./ajv.ts";
import { bundle } from "./bundle.ts";
import { coerces, misreadFinder } from "./coercion.ts";
import { toJsonSchema, toStandard, type Side } from "./convert.ts";
import { toJsonText } from "./json-text.ts";
import { resolveRef } from "./tree.ts";

export type Checked<Value = unknown> =
  | { readonly value: Value; readonly issues?: undefined }
  | { readonly issues: readonly Issue[] };

/** Any kind of schema, reduced to what the rest of the code needs. */
export interface Compiled {
  readonly json: JsonSchema;
  readonly formats?: Formats;
  /** Never changes `value`. What it returns has the schema's defaults and transforms applied. */
  check(value: unknown): Checked | Promise<Checked>;
  /** For a schema that coerces: the parts of `value` that `check` would take, but might read wrongly. */
  readonly misread?: ((value: unknown) => Issue[]) | undefined;
}

/**
 * Another server's schema. No defaults are filled in, and if it cannot be compiled that server is left to judge. So it
 * is with formats, which each language reads in its own way: Python's date-time needs no zone.
 */
export function compileRelayed(json: JsonSchema): Compiled {
  const formats = "annotations";
  return {
    json,
    formats,
    check(value) {
      try {
        const issues = compileJsonSchema(json, formats)(value);
        return issues.length > 0 ? { issues } : { value };
      } catch {
        return { value };
      }
    },
  };
}

/** Throws a `SetupError` if the schema cannot be described as JSON Schema, or could never be enforced. */
export function compile(schema: Schema, side: Side): Compiled {
  const standard = toStandard(schema);
  if (!standard) return fromJsonSchema(schema as JsonSchema, side);
  const api = standard["~standard"];
  let isCoercing = false;
  const json = toJsonSchema(standard, side, (part) => void (isCoercing ||= coerces(part)));
  return {
    json,
    misread: isCoercing && side === "input" ? misreadFinder(standard) : undefined,
    check(value) {
      const result = api.validate(value);
      return result instanceof Promise ? result.then(toChecked) : toChecked(result);
    },
  };
}

function toChecked(result: StandardResult<unknown>): Checked {
  return result.issues ? { issues: result.issues.map(toIssue) } : result;
}

/** The stock messages of zod and Valibot, in enough detail that no author's message is taken for one. */
const stock =
  /^(Invalid input(: expected (\w+, received \w+|".*"|[-\d.]+|true|false|null))?|Invalid option: expected one of \S.*|Invalid type: Expected .+ but received .+|Too (small|big): expected \w+ to (be|have) ([<>]=?|exactly )\S+( \w+)?)$/;

function toIssue({ message, path = [] }: StandardIssue): Issue {
  const keys = Array.from(path, (step) => (typeof step === "object" ? step.key : step));
  return {
    message,
    restates: stock.test(message),
    path: keys.map((key) => (typeof key === "number" ? key : String(key))),
  };
}

function fromJsonSchema(json: JsonSchema, side: Side): Compiled {
  // Ajv is not loaded until the first call, which is too late to learn this.
  const [fault] = bundle(json).faults;
  if (fault !== undefined) throw new SetupError(`The schema cannot be compiled: ${fault}.`);
  return {
    json,
    check(value) {
      // Output is judged as the client will see it: a Date as text, an undefined member as absent.
      const seen: unknown = side === "output" ? JSON.parse(toJsonText(value)) : value;
      const issues = compileJsonSchema(json)(seen);
      if (issues.length > 0) return { issues };
      return { value: side === "input" ? withDefaults(json, json, seen) : seen };
    },
  };
}

/** Filled in after the check, because generators often declare a default, such as null, that the type forbids. */
function withDefaults(root: JsonSchema, schema: unknown, value: unknown): unknown {
  const resolve = (node: unknown, keyword: string): unknown => {
    const ref = member(node, "$ref");
    const own = member(node, keyword);
    return own === undefined && typeof ref === "string" ? member(resolveRef(root, ref), keyword) : own;
  };
  if (Array.isArray(value)) return value.map((item) => withDefaults(root, resolve(schema, "items"), item));
  const properties = resolve(schema, "properties");
  if (!isRecord(value) || !isRecord(properties)) return value;
  const given = Object.entries(value).map(([key, item]) => [key, withDefaults(root, member(properties, key), item)]);
  const defaults = Object.entries(properties)
    .map(([key, property]) => [key, resolve(property, "default")] as const)
    .filter(([key, fallback]) => fallback !== undefined && !Object.hasOwn(value, key));
  return Object.fromEntries([...given, ...structuredClone(defaults)]);
}
