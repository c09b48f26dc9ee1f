import { isRecord, getOwn, type JsonSchema } from "../../../core/json.ts";

export interface Choice {
  readonly value: unknown;
  readonly label: string;
}

/** The kind of input for a value. A value that has no simpler input is typed as JSON. */
export type Control =
  | { readonly kind: "text" | "number" | "json" | "object" }
  | { readonly kind: "choice" | "choices"; readonly choices: readonly Choice[] }
  | { readonly kind: "list"; readonly items: unknown }
  | { readonly kind: "variants"; readonly tag: string; readonly variants: readonly JsonSchema[] };

const MAX_REFERENCES = 16;

/** Returns `schema` with its local reference followed, and without the alternative of being null. */
export function simplify(given: unknown, root: JsonSchema, followed = 0): JsonSchema {
  if (!isRecord(given) || followed > MAX_REFERENCES) return {};
  const { $ref, anyOf, oneOf, type, ...rest } = given;
  if (typeof $ref === "string" && $ref.startsWith("#")) {
    const keys = $ref.split("/").slice(1);
    const target = keys.reduce<unknown>((at, key) => getOwn(at, key.replaceAll("~1", "/").replaceAll("~0", "~")), root);
    return { ...simplify(target, root, followed + 1), ...rest };
  }
  const types = [type ?? []].flat().filter((name) => name !== "null");
  const branches = [anyOf ?? oneOf ?? []].flat().filter((branch) => getOwn(branch, "type") !== "null");
  if (branches.length === 1) return { ...simplify(branches[0], root, followed + 1), ...rest };
  return { ...rest, ...(types.length === 1 && { type: types[0] }), ...(branches.length > 1 && { anyOf: branches }) };
}

/** Chooses the input for a schema that `simplify` has returned. */
export function controlFor(schema: JsonSchema, root: JsonSchema): Control {
  const branches = branchesOf(schema, root);
  const choices = choicesOf(schema, branches);
  if (choices) return { kind: "choice", choices };
  const tag = propertiesOf(branches[0]).find(([name]) => branches.every((branch) => tagOf(branch, name) !== undefined));
  if (tag) return { kind: "variants", tag: tag[0], variants: branches };

  const { type, items, prefixItems } = schema;
  if (type === "string") return { kind: "text" };
  if (type === "number" || type === "integer") return { kind: "number" };
  if (propertiesOf(schema).length > 0) return { kind: "object" };
  if (type !== "array" || !isRecord(items) || prefixItems) return { kind: "json" };
  const item = simplify(items, root);
  const several = item["type"] === "boolean" ? undefined : choicesOf(item, branchesOf(item, root));
  return several ? { kind: "choices", choices: several } : { kind: "list", items };
}

export function propertiesOf(schema: unknown): [string, unknown][] {
  const properties = getOwn(schema, "properties");
  return isRecord(properties) ? Object.entries(properties) : [];
}

/** Returns the constant that tells one branch of a union from the others. */
export function tagOf(branch: JsonSchema, name: string): unknown {
  return getOwn(getOwn(branch["properties"], name), "const");
}

export function toChoice(value: unknown, title?: unknown): Choice {
  const shown = typeof title === "string" ? title : value;
  return { value, label: typeof shown === "string" ? shown : JSON.stringify(shown) };
}

/** Describes a type, such as `integer, 1 to 10`. */
export function typeInWords({ type, format, minimum, maximum }: JsonSchema): string {
  // Zod gives every integer the bounds of a safe one.
  const [low, high] = [minimum, maximum].map((bound) =>
    Math.abs(Number(bound)) < Number.MAX_SAFE_INTEGER ? Number(bound) : undefined,
  );
  return [format ?? type, rangeInWords(low, high)].filter((part) => typeof part === "string").join(", ");
}

function rangeInWords(low: number | undefined, high: number | undefined): string | undefined {
  if (high === undefined) return low === undefined ? undefined : `at least ${low}`;
  return low === undefined ? `at most ${high}` : `${low} to ${high}`;
}

function branchesOf({ anyOf }: JsonSchema, root: JsonSchema): JsonSchema[] {
  return Array.isArray(anyOf) ? anyOf.map((branch) => simplify(branch, root)) : [];
}

function choicesOf(schema: JsonSchema, branches: readonly JsonSchema[]): Choice[] | undefined {
  if ("const" in schema) return [toChoice(schema["const"])];
  if (Array.isArray(schema["enum"]))
    return schema["enum"].map((value, index) => toChoice(value, getOwn(schema["enumNames"], index)));
  if (schema["type"] === "boolean") return [toChoice(true), toChoice(false)];
  const areConstants = branches.length > 0 && branches.every((branch) => "const" in branch);
  return areConstants ? branches.map((branch) => toChoice(branch["const"], branch["title"])) : undefined;
}
