import { isRecord, type JsonSchema } from "../core/json.ts";
import { branches, childOf } from "./tree.ts";

/** What to do with one part of a value. `path` is reused, so copy it to keep it. */
export type Visit<Found> = (value: unknown, path: readonly (string | number)[], found: Found[]) => void;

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

const MAX_DEPTH = 128;
const containers = ["properties", "additionalProperties", "items", "prefixItems"];

/**
 * Makes a function that searches values of `root`. `plan` is asked once for each kind of place what to do there, and a
 * search enters only the parts that may hold such a place.
 */
export function searcher<Found>(
  root: JsonSchema,
  plan: (schemas: readonly JsonSchema[]) => Visit<Found> | undefined,
): (value: unknown) => Found[] {
  const ids = new Map<JsonSchema, number>();
  const places = new Map<string, Place<Found> | undefined>();

  function placeOf(heads: readonly unknown[]): Place<Found> | undefined {
    const schemas = branches(root, heads);
    for (const schema of schemas) if (!ids.has(schema)) ids.set(schema, ids.size);
    const key = schemas.map((schema) => ids.get(schema)).join();
    if (!places.has(key)) {
      const visit = plan(schemas);
      const hasParts = schemas.some((schema) => containers.some((keyword) => keyword in schema));
      places.set(key, visit || hasParts ? { visit, schemas } : undefined);
    }
    return places.get(key);
  }

  function partsOf({ schemas }: Place<Found>): Parts<Found> {
    const at = (step: string | number): Place<Found> | undefined =>
      placeOf(schemas.map((schema) => childOf(schema, step)));
    const names = schemas.flatMap(({ properties }) => (isRecord(properties) ? Object.keys(properties) : []));
    const tuples = schemas.flatMap(({ items, prefixItems }) => [items, prefixItems]).filter(Array.isArray);
    const named = new Map(names.map((name) => [name, at(name)]));
    const others = placeOf(schemas.map((schema) => schema["additionalProperties"]));
    const items = Array.from({ length: Math.max(0, ...tuples.map(({ length }) => length)) + 1 }, (_, i) => at(i));
    return { named, others, items, isBare: ![...named.values(), others, ...items].some(Boolean) };
  }

  function search(place: Place<Found> | undefined, value: unknown, path: (string | number)[], found: Found[]): void {
    if (!place) return;
    place.visit?.(value, path, found);
    if (typeof value !== "object" || value === null || path.length >= MAX_DEPTH) return;
    const { named, others, items, isBare } = (place.parts ??= partsOf(place));
    if (isBare) return;
    for (const step of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      const next =
        typeof step === "number" ? items[Math.min(step, items.length - 1)] : named.has(step) ? named.get(step) : others;
      path.push(step);
      search(next, (value as Record<string | number, unknown>)[step], path, found);
      path.pop();
    }
  }

  let top: Place<Found> | undefined;
  return (value) => {
    const found: Found[] = [];
    search((top ??= placeOf([root])), value, [], found);
    return found;
  };
}
