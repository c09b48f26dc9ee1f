// Compares a tool as it is written with the tool that a target receives, and gives the reason for each change.
import { getOwn, isRecord, type JsonSchema } from "../core/json.ts";
import type { Target } from "../core/target.ts";
import { dialects } from "../schema/dialects.ts";
import { listedKeys } from "../schema/lower/names.ts";
import { requiredOf, resolverFor } from "../schema/tree.ts";
import { sameJson } from "../schema/values.ts";
import { linesOf, type Line } from "./json-lines.ts";
import type { DiffBlock } from "./protocol.ts";
import {
  BOOLEAN_SCHEMA,
  reasonForField,
  reasonForKeyword,
  reasonForProperty,
  rewriteOf,
  type LoweringContext,
} from "./schema-reasons.ts";

/** One member of an object or a list, on both sides. A side that lacks it is undefined. */
interface Pair {
  readonly keys: readonly [before: string | undefined, after: string | undefined];
  readonly before: unknown;
  readonly after: unknown;
  readonly depth: number;
}

const UNIONS = ["anyOf", "oneOf"];
const SUBSCHEMAS = ["items", "additionalProperties"];

/** Returns both listings in blocks of lines that correspond. A block that differs has its reasons. */
export function diffListings(before: object, after: object, target: Target): DiffBlock[] {
  const tool: Pair = { keys: [undefined, undefined], before, after, depth: 0 };
  const blocks = enclose(tool, (field) => {
    const name = field.keys[0]!;
    const isSchema = name.endsWith("Schema") && isRecord(field.before) && isRecord(field.after);
    if (!isSchema || target === "raw") return leaf(field, () => [reasonForField(name, field.after, target)]);
    // Only clients read an output schema, so it is lowered alike for every target.
    const listedFor = name === "inputSchema" ? target : "portable";
    const resolve = resolverFor(field.before as JsonSchema);
    return compareSchemas(field, { target: listedFor, dialect: dialects[listedFor], isRoot: true, resolve });
  });
  return joinAlike(blocks);
}

function compareSchemas(pair: Pair, context: LoweringContext): DiffBlock[] {
  const { before, after } = pair;
  if (!isRecord(before) || !isRecord(after) || sameJson(before, after)) return leaf(pair, () => [BOOLEAN_SCHEMA]);

  const rewrite = rewriteOf(before, after, context);
  if (rewrite) {
    const inner = rewrite.inner ? compareSchemas({ ...pair, ...rewrite.inner }, { ...context, isOptional: false }) : [];
    return leaf(pair, () => [...new Set([rewrite.reason, ...inner.flatMap(({ reasons }) => reasons)])]);
  }

  const inside = { ...context, isRoot: false, isOptional: false };
  const renamed = (keyword: string): string => (keyword === "oneOf" && "anyOf" in after ? "anyOf" : keyword);
  return enclose(
    pair,
    (member) => {
      const keyword = member.keys[0]!;
      const reason = (): string[] => [reasonForKeyword(keyword, before, after, context)];
      if (member.before === undefined || member.after === undefined) return leaf(member, reason);
      if (keyword === "properties") return compareProperties(member, before, context);
      if (keyword === "$defs" || UNIONS.includes(keyword)) {
        const compare = (schema: Pair): DiffBlock[] =>
          schema.before === undefined || schema.after === undefined
            ? leaf(schema, reason)
            : compareSchemas(schema, inside);
        return enclose(member, compare, undefined, reason);
      }
      const areSchemas = SUBSCHEMAS.includes(keyword) && isRecord(member.before) && isRecord(member.after);
      return areSchemas ? compareSchemas(member, inside) : leaf(member, reason);
    },
    renamed,
    () => [reasonForProperty("renamed", context)],
  );
}

function compareProperties(pair: Pair, owner: JsonSchema, context: LoweringContext): DiffBlock[] {
  const names = Object.keys(pair.before as object);
  const listed = listedKeys(names, context.dialect, context.isRoot);
  const required = requiredOf(owner);
  const compare = (property: Pair): DiffBlock[] => {
    const [name, listedName] = property.keys;
    if (property.before === undefined) return leaf(property, () => [reasonForProperty("added", context, name)]);
    if (property.after === undefined) return leaf(property, () => [reasonForProperty("removed", context)]);
    const inside = { ...context, isRoot: false, isOptional: !required.includes(name) };
    if (name === listedName) return compareSchemas(property, inside);
    const others = compareSchemas({ ...property, keys: [name, name] }, inside).flatMap(({ reasons }) => reasons);
    return leaf(property, () => [...new Set([reasonForProperty("renamed", context), ...others])]);
  };
  return enclose(pair, compare, (name) => listed[names.indexOf(name)]!);
}

/** Shows both sides whole. */
function leaf({ keys, before, after, depth }: Pair, reasons: () => string[]): DiffBlock[] {
  const isSame = keys[0] === keys[1] && sameJson(before, after);
  const lines = (value: unknown, key: string | undefined): Line[] =>
    value === undefined ? [] : linesOf(value, value, depth, key);
  return [
    {
      before: lines(before, keys[0]),
      after: lines(isSame ? before : after, keys[1]),
      reasons: isSame ? [] : reasons(),
    },
  ];
}

/** Compares two objects or two lists member by member. `renamed` gives a member's key on the second side. */
function enclose(
  pair: Pair,
  compare: (member: Pair) => DiffBlock[],
  renamed = (key: string): string => key,
  reasonsForKey = (): string[] => [],
): DiffBlock[] {
  const { keys, before, after, depth } = pair;
  if (keys[0] === keys[1] && sameJson(before, after)) return leaf(pair, reasonsForKey);
  const isList = Array.isArray(before);
  const kept = Object.keys(before as object).map((key) => [key, renamed(key)] as const);
  const taken = new Set(kept.map(([, key]) => key));
  const added = Object.keys(after as object).filter((key) => !taken.has(key));
  const members = [...kept, ...added.map((key) => [key, key] as const)].map((names): Pair => ({
    keys: isList ? [undefined, undefined] : names,
    before: getOwn(before, names[0]),
    after: getOwn(after, names[1]),
    depth: depth + 1,
  }));
  const [opening, closing] = isList ? "[]" : "{}";
  const bracket = (text: string, key?: string): Line[] => [{ depth, key, text }];
  return [
    {
      before: bracket(opening!, keys[0]),
      after: bracket(opening!, keys[1]),
      reasons: keys[0] === keys[1] ? [] : reasonsForKey(),
    },
    ...members.flatMap(compare),
    { before: bracket(closing!), after: bracket(closing!), reasons: [] },
  ];
}

/** Joins the neighbours that have the same reasons, or none. */
function joinAlike(blocks: readonly DiffBlock[]): DiffBlock[] {
  const joined: { before: Line[]; after: Line[]; reasons: readonly string[] }[] = [];
  for (const { before, after, reasons } of blocks) {
    if (!sameJson(joined.at(-1)?.reasons, reasons)) joined.push({ before: [], after: [], reasons });
    const last = joined.at(-1)!;
    for (const line of before) last.before.push(line);
    for (const line of after) last.after.push(line);
  }
  return joined;
}
