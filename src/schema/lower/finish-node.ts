import type { JsonSchema } from "../../core/json.ts";
import type { MutableNode, Node } from "../bundle.ts";
import { patternFault, rootCombinators, words, type Dialect } from "../dialects.ts";
import { keywordGroups, keywords, subschemas } from "../keywords.ts";
import { isForeign, ownPatterns } from "../patterns/json-schema.ts";
import { boundPairs } from "../upgrade.ts";
import type { Context } from "./context.ts";
import type { LoweredNode, Mapping } from "./mapping.ts";
import { withNotes } from "./merge.ts";
import { phrase } from "./prose.ts";

/** Keywords that are read together: all stay, or all move into the description. */
const conditions = [...keywordGroups, ["not"], ["allOf"], ["dependentSchemas"], ["propertyNames"], ["contentSchema"]];
const conditionOf = new Map(conditions.flatMap((group) => group.map((keyword) => [keyword, group] as const)));

/** These keywords depend on their siblings, so they would refuse too much once a sibling has moved. */
const dependsOnSiblings = words("unevaluatedItems unevaluatedProperties");
/** These keywords describe a value in its original form, so they are wrong once the value is mapped. */
const aboutOriginalForm = words("default examples example minProperties maxProperties propertyOrdering");
/** These name keys, which may have been renamed. */
const aboutKeys = words("dependentRequired dependentSchemas propertyNames");

/**
 * Finishes a node whose children are written: keeps the keywords that the dialect has, and moves the meaning of the
 * rest into the description.
 */
export function finishNode(source: Node, context: Context, mapping?: Mapping, root = false): LoweredNode {
  const { dialect } = context;
  const node = "exclusiveMinimum" in source || "exclusiveMaximum" in source ? inclusive(source, dialect) : source;
  const schema: MutableNode = {};
  const notes: string[] = [];
  for (const keyword of Object.keys(node)) {
    if (node[keyword] === undefined) continue;
    // The vendors' SDKs remove a default of null, and it says no more than that the property is optional.
    if (dialect.typed && keyword === "default" && node[keyword] === null) continue;
    const misplaced =
      (root && !fitsRoot(keyword, dialect)) || (mapping && (aboutOriginalForm.has(keyword) || aboutKeys.has(keyword)));
    if (!misplaced && keeps(node, keyword, context)) schema[keyword] = node[keyword];
    else notes.push(phrase(node, keyword, context.mention) ?? "");
  }
  return { schema: withNotes(schema, notes.filter(Boolean).join(" ")), mapping };
}

function hasKeyword(dialect: Dialect, keyword: string): boolean {
  return (dialect.keywords?.has(keyword) ?? true) && !dialect.refused?.has(keyword);
}

function takesPattern(dialect: Dialect, pattern: string): boolean {
  return patternFault(dialect, pattern) === undefined && !isForeign(pattern);
}

/** Whether a node's `patternProperties` can stay. */
export function takesKeyPatterns(dialect: Dialect, { patternProperties = {} }: Node): boolean {
  const patterns = Object.keys(patternProperties);
  return hasKeyword(dialect, "patternProperties") && patterns.every((pattern) => takesPattern(dialect, pattern));
}

function fitsRoot(keyword: string, { rootKeywords }: Dialect): boolean {
  return keyword === "description" || (!rootCombinators.has(keyword) && (rootKeywords?.has(keyword) ?? true));
}

function keeps(node: Node, keyword: string, context: Context): boolean {
  const { dialect } = context;
  if (!hasKeyword(dialect, keyword) || dependsOnSiblings.has(keyword)) return false;
  switch (keyword) {
    case "format":
      return dialect.formats?.has(node.format!) ?? true;
    case "pattern":
      return takesPattern(dialect, node["pattern"] as string);
    case "patternProperties":
      return takesKeyPatterns(dialect, node);
    case "minItems":
      return (node["minItems"] as number) <= (dialect.maxMinItems ?? Infinity);
    case "enum":
      return context.spend("enumValues", node.enum!);
  }
  const group = conditionOf.get(keyword);
  if (!group) return true;
  const held = Object.fromEntries(group.filter((name) => name in node).map((name) => [name, node[name]]));
  return !dialect.typed && isPlain(held, dialect);
}

/**
 * Whether a condition can stay as it is. It cannot be lowered like the rest: under `not` or `if`, admitting more
 * refuses more.
 */
function isPlain(node: JsonSchema, dialect: Dialect): boolean {
  if ("$ref" in node || Array.isArray(node["type"]) || "prefixItems" in node) return false;
  if (!ownPatterns(node).every((pattern) => takesPattern(dialect, pattern))) return false;
  if (node["type"] === "array" && !("items" in node)) return false;
  return (
    Object.keys(node).every((keyword) => !keywords.has(keyword) || hasKeyword(dialect, keyword)) &&
    subschemas(node).every(([, child]) => typeof child === "boolean" || isPlain(child, dialect))
  );
}

/** Replaces an exclusive bound that the dialect lacks: by the next integer, or by an inclusive bound and a note. */
function inclusive(node: Node, dialect: Dialect): Node {
  const result: MutableNode = { ...node };
  for (const [keyword, exclusive] of boundPairs) {
    const bound = node[exclusive] as number | undefined;
    if (bound === undefined || hasKeyword(dialect, exclusive) || !hasKeyword(dialect, keyword)) continue;
    const [tighter, next] =
      keyword === "minimum" ? [Math.max, Math.floor(bound) + 1] : [Math.min, Math.ceil(bound) - 1];
    const exact = node.type === "integer" && Number.isSafeInteger(next);
    const limit = exact ? next : bound;
    result[keyword] = tighter(limit, (node[keyword] as number | undefined) ?? limit);
    if (exact) delete result[exclusive];
  }
  return result;
}
