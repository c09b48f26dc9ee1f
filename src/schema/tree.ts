import { isRecord, member, type JsonSchema } from "../core/json.ts";

/** The steps from the root of a value, or of a schema, to one of its parts. */
export type Path = readonly (string | number)[];

export function toPointer(path: Path): string {
  return path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

export function fromPointer(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function valueAt(value: unknown, path: Path): unknown {
  return path.reduce<unknown>((parent, step) => member(parent, step), value);
}

/** What a `$ref` within `root` points at; undefined if it dangles or is remote. Nothing is ever fetched. */
export function resolveRef(root: JsonSchema, ref: string): unknown {
  const [address = "", encoded = ""] = ref.split("#", 2);
  const resource = address === "" ? root : search(root, (node) => hasAddress(node, address));
  let fragment: string;
  try {
    fragment = decodeURIComponent(encoded);
  } catch {
    return undefined;
  }
  if (fragment === "" || fragment.startsWith("/")) return valueAt(resource, fromPointer(fragment));
  return search(
    resource,
    (node) =>
      [node["$anchor"], node["$dynamicAnchor"]].includes(fragment) || (node["$id"] ?? node["id"]) === `#${fragment}`,
  );
}

/** Whether a schema embedded in the document has this address as its id. Either may be the relative one. */
function hasAddress(node: JsonSchema, address: string): boolean {
  const id = node["$id"] ?? node["id"];
  if (typeof id !== "string") return false;
  const own = id.replace(/#$/, "");
  return own === address || own.endsWith(`/${address}`) || address.endsWith(`/${own}`);
}

function search(root: unknown, test: (node: JsonSchema) => boolean): JsonSchema | undefined {
  const nodes = new Set<unknown>([root]);
  for (const node of nodes) {
    if (isRecord(node) && test(node)) return node;
    if (typeof node === "object" && node !== null) for (const child of Object.values(node)) nodes.add(child);
  }
  return undefined;
}

/** `schemas` and every schema that may apply to the same value, through references, combinators and conditions. */
export function branches(root: JsonSchema, schemas: readonly unknown[]): JsonSchema[] {
  const found = new Set<JsonSchema>(schemas.filter(isRecord));
  for (const schema of found) {
    const { $ref, allOf, anyOf, oneOf, dependentSchemas } = schema;
    const next = [
      typeof $ref === "string" ? resolveRef(root, $ref) : undefined,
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
  let schemas = branches(root, [root]);
  for (const step of path) {
    schemas = branches(
      root,
      schemas.map((schema) => childOf(schema, step)),
    );
  }
  return schemas;
}

/** The schema that `schema` itself gives for one key or item. */
export function childOf(schema: JsonSchema, step: string | number): unknown {
  if (typeof step === "string") return member(schema["properties"], step) ?? schema["additionalProperties"];
  const { items, prefixItems, additionalItems } = schema;
  return Array.isArray(items) ? (items[step] ?? additionalItems) : (member(prefixItems, step) ?? items);
}

/** The types that a schema names in `type`, whether as one or as a list. */
export function typesOf(schema: JsonSchema): string[] {
  const { type } = schema;
  if (typeof type === "string") return [type];
  return Array.isArray(type) ? type.filter((name) => typeof name === "string") : [];
}

/** The values that a schema lists in `enum` or `const`. */
export function constantsOf(schema: JsonSchema): unknown[] | undefined {
  if ("const" in schema) return [schema["const"]];
  return Array.isArray(schema["enum"]) ? schema["enum"] : undefined;
}
