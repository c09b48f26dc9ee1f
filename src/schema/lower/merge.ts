import { isNever, never, propertyOf, type MutableNode, type Node } from "../bundle.ts";
import { constrains, keywordGroups, keywords } from "../keywords.ts";
import { allowsType, typesOf } from "../tree.ts";
import { addToGroup, assertSize, distinct, hasType, isOneOf, jsonTypeFor, sameJson, typeOf } from "../values.ts";

// These functions intersect and unite simple nodes. A node is simple if it has at most one type, and has `anyOf` only
// alone or beside `properties`. A result that cannot be exact admits more values, never fewer.

/** Joins the parts of a description, leaving out repeats. */
export function joinNotes(...parts: readonly (string | undefined)[]): string | undefined {
  const present = [...new Set(parts)].filter(Boolean);
  return present.length > 0 ? present.join("\n") : undefined;
}

export function withNotes(node: Node, ...notes: readonly (string | undefined)[]): Node {
  return notes.some(Boolean) ? { ...node, description: joinNotes(node.description, ...notes) } : node;
}

/** A node's keywords in two parts: those for readers, and those that limit the value. */
export function split(node: Node): [annotations: MutableNode, constraints: MutableNode] {
  const parts: [MutableNode, MutableNode] = [{}, {}];
  for (const keyword of Object.keys(node)) parts[constrains(keyword) ? 1 : 0][keyword] = node[keyword];
  return parts;
}

/** The simple node for the values that fit both. */
export function intersect(a: Node, b: Node): Node {
  return a === b ? a : normalize(merge(a, b));
}

/** One node with the keywords of both. `a` wins among annotations; constraints that clash go into `allOf`. */
export function merge(a: Node, b: Node): Node {
  if (isNever(a) || isNever(b)) return never;
  const merged: MutableNode = { ...a };
  const clashing: MutableNode = {};
  const apart = keywordGroups.filter((group) => group.some((keyword) => keyword in a)).flat();
  if (a.prefixItems && b.prefixItems) apart.push("prefixItems", "items");
  for (const keyword of Object.keys(b)) {
    const ours = a[keyword];
    const theirs = b[keyword];
    if (apart.includes(keyword)) clashing[keyword] = theirs;
    else if (ours === undefined) merged[keyword] = theirs;
    else if (!sameJson(ours, theirs)) {
      const both = combine(keyword, a, b);
      if (both !== undefined) merged[keyword] = both;
      else if (constrains(keyword)) clashing[keyword] = theirs;
    }
  }
  if (Object.keys(clashing).length > 0) merged.allOf = distinct([...(merged.allOf ?? []), clashing]);
  return merged;
}

/** Merges by halves, since adding one node at a time would copy all the earlier ones for each. */
export function mergeAll(nodes: readonly Node[]): Node {
  if (nodes.length === 1) return nodes[0]!;
  const half = Math.ceil(nodes.length / 2);
  return merge(mergeAll(nodes.slice(0, half)), mergeAll(nodes.slice(half)));
}

/** The value of a keyword that both nodes have, if one value can stand for the two. */
function combine(keyword: string, a: Node, b: Node): unknown {
  if (/^(min|exclusiveMin)/.test(keyword) && constrains(keyword))
    return Math.max(Number(a[keyword]), Number(b[keyword]));
  if (/^(max|exclusiveMax)/.test(keyword) && constrains(keyword))
    return Math.min(Number(a[keyword]), Number(b[keyword]));
  switch (keyword) {
    case "description":
      return joinNotes(a.description, b.description);
    case "type":
      return [...new Set([...typesOf(a), ...typesOf(b)])].filter((type) => allowsType(a, type) && allowsType(b, type));
    case "enum":
      return a.enum!.filter(isOneOf(b.enum!));
    case "required":
    case "allOf":
      return distinct([...a[keyword]!, ...b[keyword]!]);
    case "items":
      return intersect(a.items!, b.items!);
    case "additionalProperties": {
      const ours = a[keyword]!;
      const theirs = b[keyword]!;
      if (typeof ours === "boolean") return ours && theirs;
      return typeof theirs === "boolean" ? theirs && ours : intersect(ours, theirs);
    }
    case "properties":
    case "patternProperties": {
      const entries = new Map(Object.entries(a[keyword]!));
      for (const [key, node] of Object.entries(b[keyword]!))
        entries.set(key, intersect(entries.get(key) ?? node, node));
      return Object.fromEntries(entries);
    }
    default:
      return undefined;
  }
}

/** Makes a node simple, given that its children are. */
export function normalize(node: Node): Node {
  if (isNever(node)) return never;
  const types = possibleTypes(node);
  if (types && types.length !== 1) {
    const [annotations, constraints] = split(node);
    const members = types.map((type) => normalize({ ...constraints, type }));
    return bounded(unionOf(members, annotations));
  }
  const typed = types ? narrow(node, types[0]!) : node;
  if (!typed.anyOf) return typed;
  const [annotations, { anyOf, ...shared }] = split(typed);
  if (Object.keys(shared).length === 0) return unionOf(anyOf!, annotations);
  // Repeating an object's properties in each member would cost more tokens than it saves.
  if (shared.properties) return anyOf!.length === 1 ? intersect({ ...annotations, ...shared }, anyOf![0]!) : typed;
  const members = anyOf!.map((member) => bounded(intersect(shared, member)));
  return bounded(unionOf(members, annotations));
}

/** Checks a node's size, which multiplies at each level where keywords are copied into a union's members. */
function bounded(node: Node): Node {
  assertSize(node);
  return node;
}

function possibleTypes(node: Node): readonly string[] | undefined {
  if (node.type === undefined && node.enum === undefined) return undefined;
  let types = typesOf(node);
  if (node.enum) {
    const found = node.enum.map((value) => (Number.isInteger(value) ? "integer" : typeOf(value)));
    if (node.type === undefined) types = [...new Set(found)];
    else types = types.filter((type) => found.includes(type) || (type === "number" && found.includes("integer")));
  }
  return types.length > 1 && types.includes("number") ? types.filter((type) => type !== "integer") : types;
}

/** Returns the node for one type, without the keywords that apply only to other types. */
function narrow(node: Node, type: string): Node {
  const narrowed: MutableNode = node.type === undefined ? { type } : {};
  const kind = jsonTypeFor(type);
  for (const keyword of Object.keys(node)) {
    const role = keywords.get(keyword)?.role ?? "any";
    const applies =
      keyword === "format" ? kind === "string" || kind === "number" : role === "any" || role === "annotation";
    if (applies || role === kind) narrowed[keyword] = node[keyword];
  }
  narrowed.type = type;
  if (type === "null") delete narrowed.enum;
  else if (node.enum) narrowed.enum = node.enum.filter((value) => hasType(value, type));
  return narrowed;
}

/** The simple node for the values that fit any of `members`. Constants of one type become one enum. */
export function unionOf(members: readonly Node[], annotations: Node = {}): Node {
  const notes: (string | undefined)[] = [];
  const flat = distinct(
    members.flatMap((member) => {
      if (!member.anyOf || member.properties) return isNever(member) ? [] : [member];
      notes.push(member.description);
      return member.anyOf;
    }),
  );
  const constants = new Map<unknown, Node[]>();
  for (const member of flat.filter(isConstant)) {
    addToGroup(constants, member.type, member);
  }
  const anyOf = flat.flatMap((member) => {
    const group = isConstant(member) ? constants.get(member.type)! : [];
    if (group.length < 2) return [member];
    if (group[0] !== member) return [];
    notes.push(group.map(label).filter(Boolean).join("\n"));
    return [{ type: member.type, enum: distinct(group.flatMap((constant) => constant.enum!)) }];
  });
  if (anyOf.length === 0) return never;
  return withNotes(anyOf.length === 1 ? merge(annotations, anyOf[0]!) : { ...annotations, anyOf }, ...notes);
}

function isConstant(node: Node): boolean {
  return "enum" in node && Object.keys(node).every((key) => ["type", "enum", "title", "description"].includes(key));
}

function label({ enum: values, title, description }: Node): string {
  const meaning = [title, description].filter(Boolean).join(": ");
  return meaning && `${values!.map((value) => JSON.stringify(value)).join(", ")}: ${meaning}`;
}

/** Whether it is plain, from types and constants alone, that no value fits both. */
export function disjoint(a: Node, b: Node): boolean {
  if (typeof a.type === "string" && typeof b.type === "string" && jsonTypeFor(a.type) !== jsonTypeFor(b.type))
    return true;
  if (a.enum && b.enum) return !a.enum.some(isOneOf(b.enum));
  const excludes = (one: Node, other: Node): boolean =>
    (one.required ?? []).some((key) => {
      const ours = propertyOf(one, key);
      const theirs = propertyOf(other, key);
      if (!theirs) return other.additionalProperties === false && !other.patternProperties;
      return ours?.enum !== undefined && theirs.enum !== undefined && disjoint(ours, theirs);
    });
  return excludes(a, b) || excludes(b, a);
}
