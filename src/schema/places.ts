import type { JsonSchema } from "../core/json.ts";
import type { Path } from "./path.ts";
import { resolverFor } from "./references.ts";
import { branches, childOf, propertiesOf } from "./tree.ts";

/** What to do with one part of a value. `path` is reused, so copy it to keep it. */
export type Visit<Found> = (value: unknown, path: Path, found: Found[]) => void;

/** A schema within the root, and every other that may apply to the same value. */
export type BranchesOf = (schema: unknown) => JsonSchema[];

/** The schemas that may apply to one part of a value, worked out once for all values. */
interface Place<Found> {
  readonly visit: Visit<Found> | undefined;
  readonly schemas: readonly JsonSchema[];
  /** Filled in on first use, since a schema may be recursive. */
  parts?: Parts<Found>;
}

/** Undefined for a part in which there is nothing to find. */
interface Parts<Found> {
  readonly named: ReadonlyMap<string, Place<Found> | undefined>;
  readonly others: Place<Found> | undefined;
  /** The last stands for all later items. */
  readonly items: readonly (Place<Found> | undefined)[];
  readonly isBare: boolean;
}

const NOTHING: readonly never[] = Object.freeze([]);
const MAX_DEPTH = 128;
const containers = ["properties", "additionalProperties", "items", "prefixItems"];

/**
 * Makes a function that searches values of `root`. `plan` is asked once for each kind of place what to do there, and a
 * search enters only the parts that may hold such a place. One that finds nothing allocates nothing.
 */
export function searcher<Found>(
  root: JsonSchema,
  plan: (schemas: readonly JsonSchema[], branchesOf: BranchesOf) => Visit<Found> | undefined,
): (value: unknown) => readonly Found[] {
  const resolve = resolverFor(root);
  const branchesOf: BranchesOf = (schema) => branches(root, [schema], resolve);
  const ids = new Map<JsonSchema, number>();
  const places = new Map<string, Place<Found> | undefined>();

  function placeOf(heads: readonly unknown[]): Place<Found> | undefined {
    const schemas = branches(root, heads, resolve);
    for (const schema of schemas) if (!ids.has(schema)) ids.set(schema, ids.size);
    const key = schemas.map((schema) => ids.get(schema)).join();
    if (!places.has(key)) {
      const visit = plan(schemas, branchesOf);
      const hasParts = schemas.some((schema) => containers.some((keyword) => keyword in schema));
      places.set(key, visit || hasParts ? { visit, schemas } : undefined);
    }
    return places.get(key);
  }

  function partsOf({ schemas }: Place<Found>): Parts<Found> {
    const at = (step: string | number): Place<Found> | undefined =>
      placeOf(schemas.map((schema) => childOf(schema, step)));
    const names = new Set(schemas.flatMap((schema) => Object.keys(propertiesOf(schema))));
    const tuples = schemas.flatMap(({ items, prefixItems }) => [items, prefixItems]).filter(Array.isArray);
    const named = new Map([...names].map((name) => [name, at(name)]));
    const others = placeOf(schemas.map((schema) => schema["additionalProperties"]));
    const items = Array.from({ length: Math.max(0, ...tuples.map(({ length }) => length)) + 1 }, (_, i) => at(i));
    return { named, others, items, isBare: ![...named.values(), others, ...items].some(Boolean) };
  }

  function search(place: Place<Found>, value: unknown): void {
    place.visit?.(value, path, found);
    if (typeof value !== "object" || value === null || path.length >= MAX_DEPTH) return;
    const { named, others, items, isBare } = (place.parts ??= partsOf(place));
    if (isBare) return;
    if (Array.isArray(value)) {
      for (let i = 0; i < value.length; i++) enter(items[Math.min(i, items.length - 1)], i, value[i]);
    } else {
      for (const key in value) enter(named.has(key) ? named.get(key) : others, key, (value as JsonSchema)[key]);
    }
  }

  function enter(place: Place<Found> | undefined, step: string | number, part: unknown): void {
    if (!place) return;
    path.push(step);
    search(place, part);
    path.pop();
  }

  const top = placeOf([root]);
  const path: (string | number)[] = [];
  const found: Found[] = [];
  return (value) => {
    try {
      if (top) search(top, value);
    } catch (error) {
      // Or the next search, for another caller, would start with this one's keys.
      path.length = found.length = 0;
      throw error;
    }
    return found.length === 0 ? NOTHING : found.splice(0);
  };
}
