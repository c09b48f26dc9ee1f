import type { z } from "zod";
import type { StandardSchema } from "../core/infer.ts";
import { isRecord, member, type JsonSchema } from "../core/json.ts";
import { digitsOf } from "../core/numerals.ts";
import type { Issue } from "./ajv.ts";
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

export function coerces(part: z.core.$ZodTypes): boolean {
  return member(part._zod.def, "coerce") === true;
}

/**
 * Makes a function that finds the values which `z.coerce` would take although the listed schema forbids them. It reads
 * them as JavaScript does: null as 0 or as 1970, and "false" as true.
 */
export function misreadFinder(schema: StandardSchema): (value: unknown) => readonly Issue[] {
  const marked = toJsonSchema(schema, "input", (part, json) => {
    const { def } = part._zod;
    if (coerces(part)) json[MARK] = def.type;
    // After z.preprocess(), what is coerced is no longer what was sent.
    else if (def.type === "pipe" && def.in._zod.def.type === "transform") unmark(json);
  });
  return searcher<Issue>(marked, (schemas) => {
    if (!schemas.some((part) => MARK in part)) return undefined;
    return (value, path, found) => {
      if (value === undefined || schemas.some((part) => takes(part, value))) return;
      found.push({ path: [...path], message: MISREAD, restates: true });
    };
  });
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
