import { SetupError } from "./errors.ts";
import { isRecord, preview } from "./json.ts";
import { didYouMean } from "./spelling.ts";
import { DURATION, readDuration, readSize, SIZE } from "./units.ts";

/** A rule for a field's value: a description for error messages, and a test. */
export type FieldRule = readonly [expected: string, test: (value: unknown) => boolean];

const isFunction = (value: unknown): boolean => typeof value === "function";
const isString = (value: unknown): boolean => typeof value === "string";
const isSchema = (value: unknown): boolean => isRecord(value) || isFunction(value);
const isListOf = (value: unknown, test: (item: unknown) => boolean): boolean =>
  Array.isArray(value) && value.every(test);

export const is = {
  anything: ["anything", () => true],
  string: ["a string", isString],
  name: ["a string that is not empty", (value) => isString(value) && value !== ""],
  boolean: ["true or false", (value) => typeof value === "boolean"],
  function: ["a function", isFunction],
  object: ["an object", isRecord],
  list: ["a list", Array.isArray],
  oneOf: (values: readonly unknown[]) => [`one of ${values.join(", ")}`, (value) => values.includes(value)],
  strings: ["a list of strings", (value) => isListOf(value, isString)],
  objects: ["a list of objects", (value) => isListOf(value, isRecord)],
  positive: ["a number above 0", (value) => typeof value === "number" && value > 0],
  duration: [DURATION, (value) => readDuration(value) !== undefined],
  positiveDuration: [`above 0: ${DURATION}`, (value) => Boolean(readDuration(value))],
  positiveSize: [`above 0: ${SIZE}`, (value) => Boolean(readSize(value))],
  schema: ["a zod shape, a Standard Schema or a JSON Schema", isSchema],
  booleanOrSchema: ["true, false or a schema", (value) => typeof value === "boolean" || isSchema(value)],
  middleware: ["a function or a list of functions", (value) => isListOf([value].flat(), isFunction)],
  completers: [
    "an object whose values are lists of strings or functions",
    (value) => isRecord(value) && Object.values(value).every((item) => isFunction(item) || isListOf(item, isString)),
  ],
} as const satisfies Record<string, FieldRule | ((values: readonly unknown[]) => FieldRule)>;

/** These fields may be left out but not undefined, so that a typo such as `allow: guards.admn` cannot remove a guard. */
const NEVER_UNDEFINED: ReadonlySet<string> = new Set(["allow"]);

/** Other frameworks' names for our fields. */
const foreignNames: ReadonlyMap<string, readonly string[]> = new Map(
  Object.entries({
    parameters: ["args"],
    arguments: ["args"],
    schema: ["args"],
    handler: ["execute"],
    run: ["execute"],
    load: ["execute"],
    annotations: ["readOnly", "destructive", "idempotent", "openWorld"],
    authentication: ["authenticate"],
    canAccess: ["allow"],
    middleware: ["use"],
  }),
);

/**
 * Checks a definition when it is made. Files run without a type check, and a misspelt field that was silently
 * ignored could leave a tool without a safeguard that its author believes it has.
 */
export function checkFields(
  what: string,
  definition: unknown,
  rules: Readonly<Record<string, FieldRule>>,
  required: readonly string[] = [],
): void {
  if (!isRecord(definition)) throw new SetupError(`${what} takes an object, not ${preview(definition)}.`);
  for (const [field, value] of Object.entries(definition)) {
    if (!Object.hasOwn(rules, field)) {
      const names = Object.keys(rules);
      const ours = foreignNames.get(field)?.filter((name) => names.includes(name)) ?? [];
      const hint =
        ours.length > 0
          ? ` Use ${ours.map((name) => `"${name}"`).join(", ")}.`
          : didYouMean(field, names) || ` It has: ${names.join(", ")}.`;
      throw new SetupError(`${what} has no field "${field}".${hint}`);
    }
    const [expected, test] = rules[field]!;
    const isChecked = value !== undefined || NEVER_UNDEFINED.has(field);
    if (isChecked && !test(value)) throw new SetupError(`${what}: "${field}" must be ${expected}.`);
  }
  for (const field of required) {
    if (definition[field] === undefined) throw new SetupError(`${what} needs "${field}": ${rules[field]![0]}.`);
  }
}
