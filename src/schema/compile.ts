import { SetupError } from "../core/errors.ts";
import type { Schema, StandardIssue } from "../core/infer.ts";
import { isRecord, toJsonData, type JsonSchema } from "../core/json.ts";
import { hasInexactNumber, toNumeral } from "../core/numerals.ts";
import { bundle } from "./bundle.ts";
import { checkerFor, issuesIfCheckable, type Formats, type Issue } from "./checker.ts";
import { coerces, misreadFinder } from "./coercion.ts";
import { MAX_ISSUES } from "./explain.ts";
import { assertOnlyJsonSchema } from "./libraries.ts";
import { readExactNumbers } from "./numbers.ts";
import { patternsIn, syntaxFault } from "./patterns/json-schema.ts";
import { guardedCheck, toJsonSchema, toStandard, type Side } from "./standard-schema.ts";
import { childOf, nonNullMember, propertiesOf, reachableSchemas, resolverFor } from "./tree.ts";
import type { Validator } from "./validator.ts";
import { getOrCreate } from "./values.ts";
import type { LibraryCheck, LibraryResult } from "./zod/guarded-copy.ts";
import type { StrippedKey } from "./zod/stripped-keys.ts";

export type Checked<Value = unknown> =
  | { readonly value: Value; readonly stripped?: readonly StrippedKey[]; readonly issues?: undefined }
  | { readonly issues: readonly Issue[] };

/** Any kind of schema, reduced to what the rest of the code needs. */
export interface Compiled {
  readonly json: JsonSchema;
  readonly formats?: Formats;
  /** Checks a value without changing it. The result has the schema's defaults and transforms applied. */
  check(value: unknown): Checked | Promise<Checked>;
  /** Set if the schema coerces. It finds the parts of a value that `check` would accept but might read wrongly. */
  readonly misread?: ((value: unknown) => readonly Issue[]) | undefined;
}

/**
 * Compiles another server's schema. No defaults are filled in. That server is left to judge if the schema cannot be
 * compiled, and also to judge formats, which each language reads differently: Python's date-time needs no zone.
 */
export function compileRelayed(json: JsonSchema, validator: Validator): Compiled {
  const formats = "annotations";
  function check(value: unknown): Checked {
    const issues = issuesIfCheckable(validator, json, value, formats);
    return issues.length > 0 ? { issues } : { value };
  }
  return { json, formats, check };
}

/** Throws a `SetupError` if the schema cannot be described as JSON Schema, or could never be enforced. */
export function compile(schema: Schema, side: Side, validator: Validator): Compiled {
  const standard = toStandard(schema);
  if (!standard) return fromJsonSchema(schema as JsonSchema, side, validator);
  let isCoercing = false;
  const json = toJsonSchema(standard, side, (part) => {
    isCoercing ||= coerces(part);
  });
  /** A shape's zod object takes more memory than the rest of a tool, so it is rebuilt for the first check. */
  let library: LibraryCheck | undefined;
  function check(value: unknown): Checked | Promise<Checked> {
    library ??= guardedCheck(toStandard(schema)!, json, side, validator);
    const result = library(value);
    return result instanceof Promise ? result.then(toChecked) : toChecked(result);
  }
  return { json, check, misread: isCoercing && side === "input" ? misreadFinder(standard) : undefined };
}

function toChecked(result: LibraryResult): Checked {
  return result.issues ? { issues: result.issues.slice(0, MAX_ISSUES + 1).map(toIssue) } : result;
}

/** The stock messages of zod and Valibot, in enough detail that no author's message is taken for one. */
const stock =
  /^(Invalid input(: expected (\w+, received \w+|".*"|[-\d.]+|true|false|null))?|Invalid option: expected one of \S.*|Invalid type: Expected .+ but received .+|Too (small|big): expected \w+ to (be|have) ([<>]=?|exactly )\S+( \w+)?)$/;

/** The bounds of a bigint or a date are in no keyword, so only the message can tell the caller of them. */
const unlistedBound = /^Too (small|big): expected (bigint|date) /;

function toIssue({ message, path = [] }: StandardIssue): Issue {
  const keys = Array.from(path, (step) => (typeof step === "object" ? step.key : step));
  return {
    message,
    restates: stock.test(message) && !unlistedBound.test(message),
    path: keys.map((key) => (typeof key === "number" ? key : String(key))),
  };
}

function fromJsonSchema(json: JsonSchema, side: Side, validator: Validator): Compiled {
  assertOnlyJsonSchema(json);
  // The validator compiles the schema only at the first call, which is too late to report these faults.
  const bundled = bundle(json);
  const [fault] = bundled.faults;
  if (fault !== undefined) throw new SetupError(`The schema cannot be compiled: ${fault}.`);
  for (const pattern of patternsIn(bundled)) {
    const patternFault = syntaxFault(pattern);
    if (patternFault) throw new SetupError(patternFault);
  }
  if (side === "output") return { json, check: (value) => checkOutput(validator, json, value ?? null) };
  let withDefaults: ((value: unknown) => unknown) | undefined;
  return {
    json,
    check(value) {
      const issues = checkerFor(validator, json).issues(value);
      if (issues.length > 0) return { issues };
      withDefaults ??= defaultsFiller(json);
      return { value: withDefaults(value) };
    },
  };
}

/** Output is judged as the client will see it: a Date as text, an undefined member as absent. */
function checkOutput(validator: Validator, json: JsonSchema, value: unknown): Checked {
  const seen = toJsonData(value, "The tool returned");
  const issues = checkerFor(validator, json).issues(seen);
  if (issues.length === 0) return { value: seen };
  // A large bigint is sent as text, unless the schema asks for a number.
  const withNumerals = toJsonData(value, "The tool returned", toNumeral);
  return checkerFor(validator, json).accepts(withNumerals) ? { value: withNumerals } : { issues };
}

/** Returns the schema with a check that never rounds an integer. See `readExactNumbers`. */
export function withExactNumbers(schema: Compiled, relayed = false): Compiled {
  const { json, formats, misread } = schema;
  async function checkExactly(given: unknown): Promise<Checked> {
    const { value, issues } = readExactNumbers(json, given, relayed);
    const checked = await schema.check(value);
    return issues.length > 0 ? { issues: [...issues, ...(checked.issues ?? [])] } : checked;
  }
  const check: Compiled["check"] = (value) => (hasInexactNumber(value) ? checkExactly(value) : schema.check(value));
  return { json, formats, misread, check };
}

/**
 * Makes a function that gives a value with the defaults that a JSON Schema has for absent properties, and never changes
 * the value. They are filled in after the check, because generators often declare a default, such as null, that the type
 * forbids. Those of a union's members or of a condition are not, unless the union's only other member is null.
 */
function defaultsFiller(root: JsonSchema): (value: unknown) => unknown {
  const resolve = resolverFor(root);
  const known = new Map<unknown, readonly JsonSchema[]>();

  /** Returns `schema` and the schemas that always apply with it to an object or a list, nearest first. */
  function unconditionalSchemas(schema: unknown): readonly JsonSchema[] {
    const next = ({ anyOf, oneOf }: JsonSchema): unknown[] => [anyOf, oneOf].map(nonNullMember);
    return getOrCreate(known, schema, () => reachableSchemas([schema], resolve, next));
  }

  function fillPart(schemas: readonly JsonSchema[], step: string | number, part: unknown): unknown {
    if (typeof part !== "object" || part === null) return part;
    const applying = schemas.filter((schema) => !isPatterned(schema, step));
    const own = new Set(applying.flatMap((schema) => unconditionalSchemas(childOf(schema, step))));
    return own.size === 0 ? part : fill([...own], part);
  }

  function fill(schemas: readonly JsonSchema[], value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item, index) => fillPart(schemas, index, item));
    if (!isRecord(value)) return value;
    const filled = { ...value };
    for (const key in filled) if (typeof filled[key] === "object") filled[key] = fillPart(schemas, key, filled[key]);
    for (const schema of schemas) {
      const properties = propertiesOf(schema);
      for (const key in properties) {
        if (Object.hasOwn(filled, key)) continue;
        const given = unconditionalSchemas(properties[key]).find((part) => part["default"] !== undefined)?.["default"];
        if (given === undefined) continue;
        const fallback = typeof given === "object" ? structuredClone(given) : given;
        // Assigning would set the prototype for the key `__proto__`.
        Object.defineProperty(filled, key, { value: fallback, enumerable: true, writable: true, configurable: true });
      }
    }
    return filled;
  }

  return (value) => fill(unconditionalSchemas(root), value);
}

/** Whether a key may be one of `patternProperties`, to which `additionalProperties` does not apply. */
function isPatterned(schema: JsonSchema, step: string | number): boolean {
  return typeof step === "string" && "patternProperties" in schema && !Object.hasOwn(propertiesOf(schema), step);
}
