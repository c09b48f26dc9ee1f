import type { z } from "zod";
import type { StandardSchema } from "../core/infer.ts";
import { getOwn, isRecord, type JsonSchema } from "../core/json.ts";
import type { Issue } from "./checker.ts";
import { toJsonSchema } from "./standard-schema.ts";
import { branches, childOf, constantsOf, propertiesOf, resolverFor, typesOf, type Resolve } from "./tree.ts";
import { jsonTypeFor, typeOf, type Path } from "./values.ts";

/** On a private copy of the JSON Schema: the zod type that a place is coerced to. */
const MARK = "x-coerce";

const MISREAD = "is not of the listed type";

export function isMisread({ message }: Issue): boolean {
  return message === MISREAD;
}

/** Whether a part takes a value of any type, as `z.coerce` and `.catch()` do. */
export function coerces({ _zod: { def } }: z.core.$ZodTypes): boolean {
  return def.type === "catch" || getOwn(def, "coerce") === true;
}

/**
 * Makes a function that finds the values which `z.coerce` or `.catch()` would take although the listed schema forbids
 * them. The first reads null as 0 or as 1970, and "false" as true. With `.catch(false)`, "true" would become false.
 */
export function misreadFinder(schema: StandardSchema): (value: unknown) => readonly Issue[] {
  const marked = toJsonSchema(schema, "input", (part, json) => {
    const { def } = part._zod;
    // After z.preprocess(), what is coerced is no longer what was sent.
    if (preprocesses(part)) unmark(json);
    else if (coerces(part)) json[MARK] = def.type;
  });
  const plan = new SearchPlan(marked);
  const root = plan.nodeFor([marked]);
  return (value) => {
    const issues: Issue[] = [];
    plan.search(root, value, [], issues);
    return issues;
  };
}

/** The schemas that may apply to one part of a value. */
interface SearchNode {
  readonly schemas: readonly JsonSchema[];
  readonly isCoerced: boolean;
  /** The children are found on first use, since a schema may be recursive. */
  children?: Children;
}

/** A child is undefined where there is nothing to find. */
interface Children {
  readonly named: ReadonlyMap<string, SearchNode | undefined>;
  readonly others: SearchNode | undefined;
  /** The last one stands for all later items. */
  readonly items: readonly (SearchNode | undefined)[];
}

const MAX_DEPTH = 128;
const CONTAINER_KEYWORDS = ["properties", "additionalProperties", "items", "prefixItems"];

/** Works out once for a schema where its values may be coerced, so that a search enters only those parts. */
class SearchPlan {
  readonly #root: JsonSchema;
  readonly #resolve: Resolve;
  readonly #ids = new Map<JsonSchema, number>();
  readonly #nodes = new Map<string, SearchNode | undefined>();

  constructor(root: JsonSchema) {
    this.#root = root;
    this.#resolve = resolverFor(root);
  }

  nodeFor(heads: readonly unknown[]): SearchNode | undefined {
    const schemas = branches(this.#root, heads, this.#resolve);
    for (const schema of schemas) if (!this.#ids.has(schema)) this.#ids.set(schema, this.#ids.size);
    const key = schemas.map((schema) => this.#ids.get(schema)).join();
    if (!this.#nodes.has(key)) {
      // A part that lists no type, such as `z.unknown().catch()`, cannot misread a value.
      const isCoerced = schemas.some((part) => MARK in part) && schemas.some((part) => typesOf(part).length > 0);
      const hasChildren = schemas.some((schema) => CONTAINER_KEYWORDS.some((keyword) => keyword in schema));
      this.#nodes.set(key, isCoerced || hasChildren ? { schemas, isCoerced } : undefined);
    }
    return this.#nodes.get(key);
  }

  search(node: SearchNode | undefined, value: unknown, path: Path, issues: Issue[]): void {
    if (!node || value === undefined) return;
    if (node.isCoerced && !node.schemas.some((part) => takes(part, value))) {
      issues.push({ path, message: MISREAD, restates: true });
    }
    if (typeof value !== "object" || value === null || path.length >= MAX_DEPTH) return;
    node.children ??= this.#childrenOf(node);
    const { named, others, items } = node.children;
    for (const [step, part] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      const isItem = typeof step === "number";
      const child = isItem ? items[Math.min(step, items.length - 1)] : named.has(step) ? named.get(step) : others;
      if (child) this.search(child, part, [...path, step], issues);
    }
  }

  #childrenOf({ schemas }: SearchNode): Children {
    const at = (step: string | number) => this.nodeFor(schemas.map((schema) => childOf(schema, step)));
    const names = schemas.flatMap((schema) => Object.keys(propertiesOf(schema)));
    const tuples = schemas.flatMap(({ items, prefixItems }) => [items, prefixItems]).filter(Array.isArray);
    const tupleLength = Math.max(0, ...tuples.map(({ length }) => length));
    return {
      named: new Map([...new Set(names)].map((name) => [name, at(name)])),
      others: this.nodeFor(schemas.map((schema) => schema["additionalProperties"])),
      items: Array.from({ length: tupleLength + 1 }, (_, index) => at(index)),
    };
  }
}

function preprocesses({ _zod: { def } }: z.core.$ZodTypes): boolean {
  if ("innerType" in def) return preprocesses(def.innerType as z.core.$ZodTypes);
  return def.type === "pipe" && def.in._zod.def.type === "transform";
}

function takes(schema: JsonSchema, value: unknown): boolean {
  const valueType = typeOf(value);
  const hasType = typesOf(schema).some((type) => jsonTypeFor(type) === valueType);
  return hasType && constantsOf(schema)?.includes(value) !== false;
}

function unmark(json: unknown, seen = new Set<unknown>()): void {
  if (typeof json !== "object" || json === null || seen.has(json)) return;
  seen.add(json);
  if (isRecord(json)) delete json[MARK];
  for (const part of Object.values(json)) unmark(part, seen);
}
