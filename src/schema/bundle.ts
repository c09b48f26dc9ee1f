import { isRecord, preview, type JsonSchema } from "../core/json.ts";
import { constrains, keywords } from "./keywords.ts";
import { resolverFor, type Resolve } from "./tree.ts";
import { upgrade } from "./upgrade.ts";
import { assertSize } from "./values.ts";

/** A schema of any draft, rewritten as well-formed 2020-12 in which every `$ref` is a key of `definitions`. */
export interface Bundle {
  readonly root: Node;
  /** The definitions that some `$ref` points to. */
  readonly definitions: ReadonlyMap<string, Node>;
  /** The constraints that could not be understood, and that the bundle therefore lacks. */
  readonly faults: readonly string[];
  /** The nodes whose `$ref` is among those faults, as they were before `finish`. */
  readonly unresolved: ReadonlySet<Node>;
}

const scheme = "definition:";
const takesBoolean = new Set(["additionalProperties", "unevaluatedProperties", "unevaluatedItems"]);

/** The name of a bundle's definition: letters, digits and underscores, and unique within the bundle. */
export function definitionName(ref: string): string {
  return ref.slice(scheme.length);
}

/** Bundles `schema`, passing each node through `finish`. Throws only if it is too large. Nothing is ever fetched. */
export function bundle(schema: JsonSchema, finish: (node: MutableNode) => Node = (node) => node): Bundle {
  assertSize(schema);
  const faults: string[] = [];
  const unresolved = new Set<Node>();
  const copies = new Map<JsonSchema, Node>();
  const linked = new Map<unknown, { ref: string; scope: Resolve }>();
  const refs = new Set<string>();
  const document = resolverFor(schema);

  function link(node: MutableNode, ref: string, scope: Resolve): void {
    const local = scope(ref);
    const target = local ?? document(ref);
    if (!isRecord(target) && typeof target !== "boolean") {
      faults.push(`$ref ${preview(ref)} is not in the schema, and references are never fetched`);
      node.description = `${node.description ?? ""} Defined by ${ref}.`.trimStart();
      delete node.$ref;
      unresolved.add(node);
      return;
    }
    if (!linked.has(target)) {
      const name = target === schema ? "Root" : ref.replace(/^.*[/#]/s, "").replace(/\W/g, "_");
      let unique = `${scheme}${name || "Definition"}`;
      while (refs.has(unique)) unique += `_${refs.size}`;
      refs.add(unique);
      linked.set(target, { ref: unique, scope: local === undefined ? document : scope });
    }
    node.$ref = linked.get(target)!.ref;
  }

  function copy(source: unknown, outer: Resolve): Node {
    if (!isRecord(source)) return source === false ? never : {};
    const known = copies.get(source);
    if (known) return known;
    // Pointers inside an embedded resource start from that resource.
    const scope = typeof source["$id"] === "string" && !source["$id"].startsWith("#") ? resolverFor(source) : outer;
    const upgraded = upgrade(source);
    const node: MutableNode = {};
    for (const name of Object.keys(upgraded)) {
      const value = upgraded[name];
      const keyword = keywords.get(name);
      if (value === undefined || keyword?.role === "document") continue;
      if (keyword === undefined) {
        if (name !== "__proto__" && name !== "id" && !name.startsWith("$")) node[name] = value;
      } else if (!keyword.accepts(value)) {
        if (value !== null && constrains(name)) faults.push(`"${name}" must be ${keyword.form}, not ${preview(value)}`);
      } else node[name] = mapSubschemas(name, value, (child) => copy(child, scope));
    }
    if (node.$ref !== undefined) link(node, node.$ref, scope);
    const finished = node.enum?.length === 0 ? never : finish(node);
    copies.set(source, finished);
    return finished;
  }

  const root = copy(schema, document);
  const definitions = new Map<string, Node>();
  // Copying one definition may link more, which this loop then reaches: a long chain of them needs no deep stack.
  for (const [target, { ref, scope }] of linked) definitions.set(ref, copy(target, scope));
  return { root, definitions, faults, unresolved };
}

/**
 * A well-formed draft 2020-12 schema, as `bundle` makes them. Booleans stand for schemas only in
 * `additionalProperties` and the `unevaluated` keywords.
 */
export interface Node {
  readonly [keyword: string]: unknown;
  readonly $ref?: string;
  readonly type?: string | readonly string[];
  readonly title?: string;
  readonly description?: string;
  readonly enum?: readonly unknown[];
  readonly format?: string;
  readonly allOf?: readonly Node[];
  readonly anyOf?: readonly Node[];
  readonly oneOf?: readonly Node[];
  readonly not?: Node;
  readonly if?: Node;
  readonly items?: Node;
  readonly prefixItems?: readonly Node[];
  readonly maxItems?: number;
  readonly properties?: Readonly<Record<string, Node>>;
  readonly patternProperties?: Readonly<Record<string, Node>>;
  readonly additionalProperties?: Node | boolean;
  readonly unevaluatedProperties?: Node | boolean;
  readonly dependentSchemas?: Readonly<Record<string, Node>>;
  readonly required?: readonly string[];
}

export type MutableNode = { -readonly [Keyword in keyof Node]: Node[Keyword] };

/** The schema that no value fits. */
export const never: Node = Object.freeze({ not: Object.freeze({}) });

export function isNever(node: Node): boolean {
  return node.not !== undefined && Object.keys(node.not).length === 0;
}

/** The schema that an object declares for one key. */
export function propertyOf(node: Node, key: string): Node | undefined {
  return node.properties && Object.hasOwn(node.properties, key) ? node.properties[key] : undefined;
}

/** Returns the members of each union that a node has. */
export function unionsOf({ anyOf, oneOf }: Node): (readonly Node[])[] {
  return [anyOf, oneOf].filter((members) => members !== undefined);
}

/** Whether an object says outright that it takes keys besides its `properties`. Saying nothing does not count. */
export function isOpen(node: Node): boolean {
  return Boolean(node.patternProperties ?? node.additionalProperties ?? node.unevaluatedProperties);
}

export function mapValues<From, To>(
  record: Readonly<Record<string, From>>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  // Spreading first makes every key an own one, so that assigning to `__proto__` sets data.
  const result: Record<string, unknown> = { ...record };
  for (const key of Object.keys(record)) result[key] = change(record[key]!, key);
  return result as Record<string, To>;
}

/** Returns a keyword's well-formed value, with `change` applied to each schema that it holds. */
export function mapSubschemas(keyword: string, value: unknown, change: (child: Node) => Node): unknown {
  const holds = keywords.get(keyword)?.holds;
  if (holds === "list") return (value as Node[]).map(change);
  if (holds === "map") return mapValues(value as Record<string, Node>, change);
  return holds === "one" && !(typeof value === "boolean" && takesBoolean.has(keyword)) ? change(value as Node) : value;
}
