import { isRecord, preview, type JsonSchema } from "../core/json.ts";
import type { Issue } from "./checker.ts";
import { branches, constantsOf, propertiesOf, schemasAt, typesOf } from "./tree.ts";
import { upgrade } from "./upgrade.ts";
import { isSafeIntegerBound, nameOf, valueAt, withArticle, type Path } from "./values.ts";

/** A value with more issues than this is not repaired or explained in full. One message can hold a million. */
export const MAX_ISSUES = 10_000;
const MAX_LINES = 20;
const MAX_CONSTANTS = 30;

/** The constraints worth telling a model about, and how to say each. */
const constraints: Readonly<Record<string, (limit: string) => string>> = {
  format: (name) => `format ${name}`,
  minimum: (n) => `at least ${n}`,
  exclusiveMinimum: (n) => `above ${n}`,
  maximum: (n) => `at most ${n}`,
  exclusiveMaximum: (n) => `below ${n}`,
  multipleOf: (n) => `a multiple of ${n}`,
  minLength: (n) => `length at least ${n}`,
  maxLength: (n) => `length at most ${n}`,
  pattern: (source) => `matching /${source}/`,
  minItems: (n) => `at least ${n} items`,
  maxItems: (n) => `at most ${n} items`,
};

/** Returns a line for each wrong part of `value`, which says what was given and what `schema` allows there. */
export function explain(schema: JsonSchema, value: unknown, issues: readonly Issue[]): string {
  const byName = new Map<string, { path: Path; messages: Set<string>; informative: Set<string> }>();
  for (const { path, message, restates } of issues.slice(0, MAX_ISSUES)) {
    const name = nameOf(path);
    if (!byName.has(name)) byName.set(name, { path, messages: new Set(), informative: new Set() });
    byName.get(name)!.messages.add(message);
    if (!restates) byName.get(name)!.informative.add(message);
  }
  const lines = [...byName].slice(0, MAX_LINES).map(([name, { path, messages, informative }]) => {
    if (path.length === 0 && isRecord(value)) return `- ${[...messages].map(sentence).join(" ")}`;
    const got = valueAt(value, path);
    const allowed = describe(schema, schemasAt(schema, path));
    const details = allowed === "" ? messages : informative;
    const parts = [got === undefined ? "missing" : `got ${preview(got)}`, ...details, allowed && `Allowed: ${allowed}`];
    return `- ${name || "value"}: ${parts.filter(Boolean).map(sentence).join(" ")}`;
  });
  if (issues.length > MAX_ISSUES) lines.push("- and thousands more.");
  else if (byName.size > MAX_LINES) lines.push(`- and ${byName.size - MAX_LINES} more.`);
  return lines.join("\n");
}

function sentence(text: string): string {
  return /[.?!]$/.test(text) ? text : `${text}.`;
}

/** What any of `schemas` allows, in words; empty if they say nothing. */
function describe(root: JsonSchema, schemas: readonly JsonSchema[], nested = false): string {
  const constants = [...new Set(schemas.flatMap((schema) => constantsOf(schema) ?? []).map((item) => preview(item)))];
  if (constants.length > MAX_CONSTANTS) {
    constants.splice(MAX_CONSTANTS, Infinity, `or ${constants.length - MAX_CONSTANTS} more`);
  }
  const kinds = schemas
    .filter((schema) => !constantsOf(schema))
    .flatMap((schema) => typesOf(schema).map((type) => describeType(root, schema, type, nested)));
  return [...new Set([constants.join(", "), ...kinds])].filter(Boolean).join(" or ");
}

function describeType(root: JsonSchema, schema: JsonSchema, type: string, nested: boolean): string {
  if (type === "null") return "null";
  if (type === "boolean") return "true or false";
  // For an unsigned format or an older draft's bound, the enforced limits differ from the written ones.
  const enforced = upgrade(schema);
  const notes = Object.entries(constraints).flatMap(([keyword, format]) => {
    const limit = enforced[keyword];
    if (typeof limit === "number") return isSafeIntegerBound(keyword, limit) ? [] : format(String(limit));
    // A format's name says more than the long pattern that zod writes beside it.
    return typeof limit === "string" && !(keyword === "pattern" && "format" in schema) ? format(limit) : [];
  });
  const items = type === "array" && !nested && describe(root, branches(root, [schema["items"]]), true);
  if (items) notes.push(`each ${items}`);
  const keys = type === "object" ? Object.keys(propertiesOf(schema)) : [];
  if (keys.length > 0) notes.push(`with ${keys.slice(0, MAX_CONSTANTS).join(", ")}`);
  return `${withArticle(type)}${notes.length > 0 ? ` (${notes.join(", ")})` : ""}`;
}
