import type { z } from "zod";
import type { StandardSchema } from "../core/infer.ts";
import { getOwn, isRecord, type JsonSchema } from "../core/json.ts";
import type { Issue } from "./checker.ts";
import { toJsonSchema } from "./standard-schema.ts";
import { branches, childOf, constantsOf, resolverFor, typesOf } from "./tree.ts";
import { getOrCreate, jsonTypeFor, typeOf, type Path } from "./values.ts";

/** On a private copy of the JSON Schema: the zod type that a place is coerced to. */
const MARK = "x-coerce";

const MAX_DEPTH = 128;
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
  const resolve = resolverFor(marked);
  const known = new Map<unknown, JsonSchema[]>();
  const branchesOf = (head: unknown): JsonSchema[] => getOrCreate(known, head, () => branches(marked, [head], resolve));

  function search(schemas: readonly JsonSchema[], value: unknown, path: Path): Issue[] {
    if (schemas.length === 0 || value === undefined) return [];
    // A part that lists no type, such as `z.unknown().catch()`, cannot misread a value.
    const isCoerced = schemas.some((part) => MARK in part) && schemas.some((part) => typesOf(part).length > 0);
    const isForbidden = isCoerced && !schemas.some((part) => takes(part, value));
    const own = isForbidden ? [{ path, message: MISREAD, restates: true }] : [];
    if (typeof value !== "object" || value === null || path.length >= MAX_DEPTH) return own;
    const parts = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
    const inner = parts.flatMap(([step, part]) => {
      const children = new Set(schemas.flatMap((schema) => branchesOf(childOf(schema, step))));
      return search([...children], part, [...path, step]);
    });
    return [...own, ...inner];
  }

  return (value) => search(branchesOf(marked), value, []);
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
