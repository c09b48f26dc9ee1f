import { isRecord, getOwn, type JsonSchema } from "../core/json.ts";
import type { Path } from "./path.ts";
import { resolverFor } from "./references.ts";

/** `schemas` and every schema that may apply to the same value, through references, combinators and conditions. */
export function branches(root: JsonSchema, schemas: readonly unknown[], resolve = resolverFor(root)): JsonSchema[] {
  const found = new Set<JsonSchema>(schemas.filter(isRecord));
  for (const schema of found) {
    const { $ref, allOf, anyOf, oneOf, dependentSchemas } = schema;
    const next = [
      typeof $ref === "string" ? resolve($ref) : undefined,
      allOf,
      anyOf,
      oneOf,
      schema["then"],
      schema["else"],
      isRecord(dependentSchemas) ? Object.values(dependentSchemas) : undefined,
    ];
    for (const branch of next.flat()) if (isRecord(branch)) found.add(branch);
  }
  return [...found];
}

/** Every schema that may apply to the part of a value at `path`. */
export function schemasAt(root: JsonSchema, path: Path): JsonSchema[] {
  const resolve = resolverFor(root);
  let schemas = branches(root, [root], resolve);
  for (const step of path) {
    const children = schemas.map((schema) => childOf(schema, step));
    schemas = branches(root, children, resolve);
  }
  return schemas;
}

/** The schema that `schema` itself gives for one key or item. */
export function childOf(schema: JsonSchema, step: string | number): unknown {
  if (typeof step === "string") return getOwn(schema["properties"], step) ?? schema["additionalProperties"];
  const { items, prefixItems, additionalItems } = schema;
  return Array.isArray(items) ? (items[step] ?? additionalItems) : (getOwn(prefixItems, step) ?? items);
}

/** The types that a schema names in `type`, whether as one or as a list. */
export function typesOf(schema: JsonSchema): string[] {
  const { type } = schema;
  if (typeof type === "string") return [type];
  return Array.isArray(type) ? type.filter((name) => typeof name === "string") : [];
}

/** Empty if the keyword is absent or malformed. */
export function propertiesOf(schema: JsonSchema): Record<string, unknown> {
  return isRecord(schema["properties"]) ? schema["properties"] : {};
}

/** Likewise. */
export function requiredOf(schema: JsonSchema): readonly unknown[] {
  return Array.isArray(schema["required"]) ? schema["required"] : [];
}

/** The values that a schema lists in `enum` or `const`. */
export function constantsOf(schema: JsonSchema): unknown[] | undefined {
  if ("const" in schema) return [schema["const"]];
  return Array.isArray(schema["enum"]) ? schema["enum"] : undefined;
}

/** The only member of a union that is not for null, if it has only one. */
export function besideNull(union: unknown): JsonSchema | undefined {
  const [first, ...others] = Array.isArray(union) ? union.filter((part) => getOwn(part, "type") !== "null") : [];
  return others.length === 0 && isRecord(first) ? first : undefined;
}
