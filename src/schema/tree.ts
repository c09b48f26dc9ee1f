import { getOwn, isRecord, type JsonSchema } from "../core/json.ts";
import { fromPointer, getOrCreate, jsonTypeFor, parseJson, valueAt, type Path } from "./values.ts";

/** Returns `schemas` and all that may apply to the same value, through references, combinators and conditions. */
export function branches(root: JsonSchema, schemas: readonly unknown[], resolve = resolverFor(root)): JsonSchema[] {
  return reachableSchemas(schemas, resolve, ({ anyOf, oneOf, then, else: otherwise, dependentSchemas }) => {
    const dependents = isRecord(dependentSchemas) ? Object.values(dependentSchemas) : [];
    return [anyOf, oneOf, then, otherwise, dependents].flat();
  });
}

/** Returns `heads` and the schemas that their references, `allOf` and `next` lead to, nearest first. */
export function reachableSchemas(
  heads: readonly unknown[],
  resolve: Resolve,
  next: (schema: JsonSchema) => readonly unknown[] = () => [],
): JsonSchema[] {
  const found = new Set<JsonSchema>(heads.filter(isRecord));
  for (const schema of found) {
    const target = typeof schema["$ref"] === "string" ? resolve(schema["$ref"]) : undefined;
    for (const other of [target, schema["allOf"], next(schema)].flat()) if (isRecord(other)) found.add(other);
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

/** Whether a schema's `type` allows a type's values. A schema with no `type` allows all. */
export function allowsType(schema: JsonSchema, type: string): boolean {
  const types = typesOf(schema);
  return types.length === 0 || types.includes(type) || types.includes(jsonTypeFor(type));
}

/** Returns a schema's `properties`, which are empty if the keyword is absent or malformed. */
export function propertiesOf(schema: JsonSchema): Record<string, unknown> {
  return isRecord(schema["properties"]) ? schema["properties"] : {};
}

/** Returns a schema's `required` list, which is empty if the keyword is absent or malformed. */
export function requiredOf(schema: JsonSchema): readonly unknown[] {
  return Array.isArray(schema["required"]) ? schema["required"] : [];
}

/** The values that a schema lists in `enum` or `const`. */
export function constantsOf(schema: JsonSchema): unknown[] | undefined {
  if ("const" in schema) return [schema["const"]];
  return Array.isArray(schema["enum"]) ? schema["enum"] : undefined;
}

/** Returns the member of a union that is not `null`, if there is exactly one. */
export function nonNullMember(union: unknown): JsonSchema | undefined {
  const [first, ...others] = Array.isArray(union) ? union.filter((part) => getOwn(part, "type") !== "null") : [];
  return others.length === 0 && isRecord(first) ? first : undefined;
}

/** Gives what a `$ref` points at; undefined if it dangles or is remote. Nothing is ever fetched. */
export type Resolve = (ref: string) => unknown;

/** The schemas in a document by their addresses, and by their anchors after a `#`. The first to have a name keeps it. */
type Names = ReadonlyMap<string, JsonSchema>;

/** Resolves the references within `root`. It is searched for names only once, and only if a reference needs one. */
export function resolverFor(root: JsonSchema): Resolve {
  const searched = new Map<unknown, Names>();
  const namesIn = (resource: unknown): Names => getOrCreate(searched, resource, () => findNames(resource));
  return (ref) => {
    const [address = "", encoded = ""] = ref.split("#", 2);
    const resource = address === "" ? root : resourceAt(namesIn(root), address);
    let fragment: string;
    try {
      fragment = decodeURIComponent(encoded);
    } catch {
      return undefined;
    }
    if (fragment === "" || fragment.startsWith("/")) return valueAt(resource, fromPointer(fragment));
    return namesIn(resource).get(`#${fragment}`);
  };
}

/** Finds a schema by its `$id`. Either the address or the id may be relative to the other. */
function resourceAt(names: Names, address: string): JsonSchema | undefined {
  if (names.has(address)) return names.get(address);
  for (const [own, resource] of names) if (own.endsWith(`/${address}`) || address.endsWith(`/${own}`)) return resource;
  return undefined;
}

function findNames(root: unknown): Names {
  const names = new Map<string, JsonSchema>();
  const nodes = new Set<unknown>([root]);
  for (const node of nodes) {
    if (typeof node === "object" && node !== null) for (const child of Object.values(node)) nodes.add(child);
    if (!isRecord(node)) continue;
    const id = node["$id"] ?? node["id"];
    if (typeof id === "string") getOrCreate(names, id.replace(/#$/, ""), () => node);
    for (const anchor of [node["$anchor"], node["$dynamicAnchor"]]) {
      if (typeof anchor === "string") getOrCreate(names, `#${anchor}`, () => node);
    }
  }
  return names;
}

/**
 * Reads a value that could only be given as text, as on a command line or in a prompt's arguments.
 * It stays text where the schema takes text, and otherwise is read as JSON if it can be, or as one item of a list.
 */
export function fromText(schema: JsonSchema, path: Path, text: string): unknown {
  const schemas = schemasAt(schema, path);
  const takesText = (part: JsonSchema): boolean =>
    constantsOf(part)?.includes(text) ?? typesOf(part).includes("string");
  if (schemas.some(takesText)) return text;
  const parsed = parseJson(text);
  const value = parsed === undefined ? text : parsed;
  // The length check ends the descent into a list whose items are that same list.
  const takesList = path.length < 8 && schemas.some((part) => typesOf(part).includes("array"));
  return takesList && !Array.isArray(value) && value !== null ? [fromText(schema, [...path, 0], text)] : value;
}
