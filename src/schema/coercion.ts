import type { z } from "zod";
import type { StandardSchema } from "../core/infer.ts";
import { isRecord, getOwn, type JsonSchema } from "../core/json.ts";
import { digitsOf } from "../core/numerals.ts";
import type { Issue } from "./checker.ts";
import { toJsonSchema } from "./convert.ts";
import { searcher } from "./places.ts";
import { constantsOf, typesOf } from "./tree.ts";
import { broaden, typeOf } from "./values.ts";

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
  return searcher<Issue>(marked, (schemas) => {
    if (!schemas.some((part) => MARK in part)) return undefined;
    // Such as `z.unknown().catch()`, which lists no type.
    if (schemas.every((part) => typesOf(part).length === 0)) return undefined;
    return (value, path, found) => {
      if (value === undefined || schemas.some((part) => takes(part, value))) return;
      found.push({ path: [...path], message: MISREAD, restates: true });
    };
  });
}

function preprocesses({ _zod: { def } }: z.core.$ZodTypes): boolean {
  if ("innerType" in def) return preprocesses(def.innerType as z.core.$ZodTypes);
  return def.type === "pipe" && def.in._zod.def.type === "transform";
}

function takes(schema: JsonSchema, value: unknown): boolean {
  const valueType = typeof value === "bigint" || digitsOf(value) !== undefined ? "number" : typeOf(value);
  const hasType = typesOf(schema).some((type) => broaden(type) === valueType);
  return hasType && constantsOf(schema)?.includes(value) !== false;
}

function unmark(json: unknown, seen = new Set<unknown>()): void {
  if (typeof json !== "object" || json === null || seen.has(json)) return;
  seen.add(json);
  if (isRecord(json)) delete json[MARK];
  for (const part of Object.values(json)) unmark(part, seen);
}
