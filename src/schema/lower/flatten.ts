import { isNever, isOpen, mapValues, never, propertyOf, type MutableNode, type Node } from "../bundle.ts";
import { addToGroup, sameJson } from "../values.ts";
import type { Context } from "./context.ts";
import { intersect, unionOf, withNotes } from "./merge.ts";
import { describeShape } from "./prose.ts";

/**
 * One plain object that declares every key that `node` or its alternatives and conditions name. It admits what any
 * alternative does, and its description says which keys go together.
 */
export function flatten(node: Node, context: Context, seen = new Set<string>()): Node {
  const { anyOf, ...base } = expand(node, context, seen);
  if (isNever(base) || (base.type ?? "object") !== "object") return never;
  if (!anyOf) return declareImpliedKeys({ type: "object", ...base }, context);
  const members = anyOf.map((member) => flatten(member, context, new Set(seen))).filter((member) => !isNever(member));
  if (members.length === 0) return never;

  const properties = new Map(Object.entries(base.properties ?? {}));
  const openMembers = members.filter(isOpen).length;
  const declarers = new Map<string, Node[]>();
  for (const member of members) {
    for (const key of Object.keys(member.properties ?? {})) addToGroup(declarers, key, member);
  }
  for (const [key, declaring] of declarers) {
    // A member that is silent on a key leaves it free, but only counts if the key is part of that alternative.
    const free = declaring.filter(isOpen).length < openMembers ? [{}] : [];
    if (!properties.has(key))
      properties.set(key, unionOf([...declaring.map((member) => propertyOf(member, key)!), ...free]));
  }
  const needs = members.map((member) => new Set(member.required));
  const always = members[0]!.required?.filter((key) => needs.every((keys) => keys.has(key)));
  const flat: MutableNode = { type: "object", ...base, properties: Object.fromEntries(properties) };
  if (always?.length) flat.required = [...new Set([...(base.required ?? []), ...always])];
  if (openMembers > 0) flat.additionalProperties ??= true;
  else if (members.every((member) => member.additionalProperties === false)) flat.additionalProperties ??= false;

  const alternatives = members.map((member) => `- ${outline(member, flat, context)}`);
  return declareImpliedKeys(withNotes(flat, `Give one of these combinations:\n${alternatives.join("\n")}`), context);
}

/** Replaces a reference that was not inlined, once: an object's own keys have to be visible. */
function expand(node: Node, context: Context, seen: Set<string>): Node {
  const { $ref, ...rest } = node;
  if ($ref === undefined) return node;
  context.step(100);
  if (seen.has($ref) || seen.size > 32)
    return withNotes({ additionalProperties: true, ...rest }, `Has the shape ${context.mention($ref)}.`);
  return expand(intersect(rest, context.definition($ref)), context, seen.add($ref));
}

/** An alternative, leaving out what the flattened object already says about each key. */
function outline(member: Node, flat: Node, context: Context): string {
  const properties = mapValues(member.properties ?? {}, (value, key) =>
    sameJson(value, propertyOf(flat, key)) ? {} : value,
  );
  return describeShape({ ...member, properties }, context.mention).replace(/("\??): any(?=[,}])/g, "$1");
}

/** Declares the keys that only `required` or a condition names, since a model cannot send, or see, any other. */
function declareImpliedKeys(node: Node, context: Context): Node {
  const found = new Map<string, Node[]>();
  const conditions = new Set([node]);
  for (const condition of conditions) {
    for (const key of [...(condition.required ?? []), ...Object.keys(condition.properties ?? {})]) {
      if (propertyOf(node, key)) continue;
      const declared = propertyOf(condition, key);
      found.set(key, [...(found.get(key) ?? []), ...(declared ? [context.simplify(declared)] : [])]);
    }
    for (const inner of conditionsOf(condition, context)) conditions.add(inner);
  }
  const open = !isOpen(node) && node.additionalProperties === undefined && [...conditions].some(isOpen);
  if (found.size === 0 && !open) return node;
  const { additionalProperties: others } = node;
  const free = typeof others === "object" && !node.patternProperties ? others : {};
  const added = [...found].map(
    ([key, options]) => [key, options.length === 0 || isOpen(node) ? free : unionOf(options)] as const,
  );
  return {
    ...node,
    properties: { ...node.properties, ...Object.fromEntries(added) },
    ...(open && { additionalProperties: true }),
  };
}

function conditionsOf(node: Node, context: Context): Node[] {
  const { $ref, allOf = [], anyOf = [], oneOf = [], dependentSchemas = {}, dependentRequired = {} } = node;
  const dependents = Object.entries(dependentRequired as Record<string, string[]>);
  return [
    ...allOf,
    ...anyOf,
    ...oneOf,
    ...Object.values(dependentSchemas),
    ...dependents.map(([key, others]) => ({ required: [key, ...others] })),
    ...[node["then"], node["else"], $ref && context.definition($ref)].filter((inner): inner is Node => Boolean(inner)),
    // What `if` asks of a key is a test, not a rule for it.
    ...(node.if ? [{ required: [...(node.if.required ?? []), ...Object.keys(node.if.properties ?? {})] }] : []),
  ];
}
