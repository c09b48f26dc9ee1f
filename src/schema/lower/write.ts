import { omitUndefined } from "../../core/json.ts";
import { definitionName, isNever, isOpen, mapValues, propertyOf, type MutableNode, type Node } from "../bundle.ts";
import { typesOf } from "../tree.ts";
import { addToGroup, jsonTypeFor, scalarTypes } from "../values.ts";
import type { Context } from "./context.ts";
import { finishNode, takesKeyPatterns } from "./finish-node.ts";
import { flatten } from "./flatten.ts";
import type { Field, LoweredNode, Mapping } from "./mapping.ts";
import { disjoint, merge, split, unionOf, withNotes } from "./merge.ts";
import { listedKeys, unusedName, withOriginalName } from "./names.ts";
import { describeShape, phrase } from "./prose.ts";

/** Writes a simple node in the context's dialect. `depth` counts the objects and arrays around it. */
export function write(source: Node, context: Context, depth: number): LoweredNode {
  const { dialect } = context;
  context.step();
  const node = dialect.typed ? withImpliedType(source) : refer(source, context);
  if (dialect.openApi && node.enum && !node.enum.every(isLabel)) return asChoice(node, context);
  if (dialect.typed && needsText(node, context, depth)) return asText(source, context);
  if (node.anyOf && !node.properties) return writeUnion(node, context, depth);
  if (node.type === "object") return writeObject(node, context, depth);
  if (node.type === "array") {
    const { schema, mapping } = withItems(node, context, depth);
    return finishNode(schema, context, mapping);
  }
  if (node.type !== undefined) return finishNode(node, context);
  // With no type, the keywords for objects and those for arrays may both be there.
  const listed = node.items || node.prefixItems ? withItems(node, context, depth).schema : node;
  return writeObject(listed, context, depth);
}

/** A schema that lists properties or items, but no type, is about an object or an array to anyone who reads it. */
function withImpliedType(node: Node): Node {
  if (node.type !== undefined) return node;
  if (node.properties) return node.items || node.prefixItems ? node : { type: "object", ...node };
  return node.items || node.prefixItems ? { type: "array", ...node } : node;
}

function needsText(node: Node, { dialect }: Context, depth: number): boolean {
  if (node.$ref !== undefined || isNever(node)) return true;
  if (scalarTypes.includes(node.type)) return false;
  if (dialect.flat) {
    const { type, items, prefixItems } = node;
    return (
      type !== "array" || !scalarTypes.includes(items?.type) || items!.$ref !== undefined || prefixItems !== undefined
    );
  }
  if (node.type === undefined) return !node.anyOf || node.properties !== undefined;
  if (node.type === "null") return dialect.openApi ?? false;
  // One level is held back for what an object's properties may need: a leaf, or the marker of absence.
  return node.enum !== undefined || depth + 1 >= (dialect.maxDepth ?? Infinity);
}

/** Writes a reference that could not be inlined. It stays if the dialect has them, and otherwise the description names it. */
function refer(node: Node, context: Context): Node {
  if (node.$ref === undefined) return node;
  const { $ref, ...rest } = node;
  if (context.dialect.references) {
    context.linked.add($ref);
    return { $ref: `#/$defs/${definitionName($ref)}`, ...rest };
  }
  const types = typesAdmitted({ $ref }, context, new Set());
  const typed = types?.length === 1 && !rest.anyOf ? { type: types[0], ...rest } : rest;
  return withNotes(typed, `Has the shape ${context.mention($ref)}.`);
}

/**
 * Writes an array's items. A tuple's `items` admits every member, because providers insist on the keyword and some
 * clients, reading draft-07, apply it to all positions.
 */
function withItems(node: Node, context: Context, depth: number): LoweredNode {
  const { prefixItems, items = {}, maxItems = Infinity } = node;
  const more = !prefixItems || maxItems > prefixItems.length;
  const all = prefixItems ? unionOf([...prefixItems, ...(more ? [items] : [])]) : items;
  const written = write(prefixItems && more && !node.items ? {} : all, context, depth + 1);
  const schema: MutableNode = { ...node, items: written.schema };
  if (prefixItems && !context.dialect.typed) {
    schema.prefixItems = prefixItems.map((member) => write(member, context, depth + 1).schema);
  }
  const rest =
    prefixItems && node.items
      ? `Items after the first ${prefixItems.length}: ${describeShape(items, context.mention)}.`
      : undefined;
  return { schema: withNotes(schema, rest), mapping: written.mapping && { kind: "list", items: written.mapping } };
}

function writeUnion(node: Node, context: Context, depth: number): LoweredNode {
  const { anyOf, ...annotations } = node;
  if (context.dialect.openApi) {
    const nulls = anyOf!.filter(({ type }) => type === "null");
    const others = anyOf!.filter(({ type }) => type !== "null");
    if (others.length === 0) return asText(node, context);
    if (nulls.length > 0) {
      const rest = others.length === 1 ? merge(annotations, others[0]!) : { ...annotations, anyOf: others };
      const { schema, mapping } = write(rest, context, depth);
      const notes = nulls.map(({ description }) => description && `null: ${description}`);
      return { schema: withNotes({ ...schema, nullable: true }, ...notes), mapping };
    }
    if (others.every((member) => member.enum) && others.some(({ type }) => type !== "string"))
      return asChoice(node, context);
  }
  const members = anyOf!.map((member) => write(member, context, depth));
  const isMapped = members.some((member) => member.mapping);
  const isAmbiguous = (group: readonly LoweredNode[]): boolean =>
    group.some((a) => a.mapping && group.some((b) => a !== b && confusable(a.schema, b.schema)));
  if (isMapped && byTag(members).some(isAmbiguous)) return asText(node, context);
  const mapping: Mapping | undefined = isMapped ? { kind: "union", members } : undefined;
  return finishNode({ ...node, anyOf: members.map(({ schema }) => schema) }, context, mapping);
}

/** Groups the members such that those of different groups are told apart by a tag, and need not be compared. */
function byTag(members: readonly LoweredNode[]): (readonly LoweredNode[])[] {
  const objects = members.filter(({ schema }) => schema.type === "object");
  const isTag = (key: string): boolean =>
    objects.every(({ schema }) => propertyOf(schema, key)?.enum?.every(isLabel) && schema.required?.includes(key));
  const tag = objects[0]?.schema.required?.find(isTag);
  if (tag === undefined) return [members];
  const groups = new Map<unknown, LoweredNode[]>();
  for (const member of objects) {
    for (const label of propertyOf(member.schema, tag)!.enum!) addToGroup(groups, label, member);
  }
  return [members.filter(({ schema }) => schema.type !== "object"), ...groups.values()];
}

/** Whether a value written for one member could be taken for the other's, and so be mapped back wrongly. */
function confusable(a: Node, b: Node): boolean {
  if (a.type !== b.type) return false;
  // A model sends only the keys that it is shown, even where the dialect cannot say so.
  return a.type !== "object" || !disjoint({ ...a, additionalProperties: false }, { ...b, additionalProperties: false });
}

/** Through these, an object can have keys that its own keywords do not show. */
const applicators = ["$ref", "anyOf", "allOf", "if", "dependentSchemas"];

/** Writes an object. At depth 0 it is the arguments themselves, and comes flattened. */
export function writeObject(source: Node, context: Context, depth: number): LoweredNode {
  const { dialect } = context;
  const node: MutableNode = { ...source };
  if (node.unevaluatedProperties !== undefined && !applicators.some((keyword) => keyword in node)) {
    node.additionalProperties ??= node.unevaluatedProperties;
    delete node.unevaluatedProperties;
  }
  if (dialect.typed) return writeTypedObject(node, context, depth);

  const root = depth === 0;
  const child = (inner: Node): Node => write(inner, context, depth + 1).schema;
  // A client that makes schemas strict would otherwise take the empty list of properties at its word.
  if (!root && node.type === "object" && !node.properties && !isOpen(node)) node.additionalProperties ??= true;
  if (node.properties || node.type === "object") node.properties = mapValues(node.properties ?? {}, child);
  if (node.anyOf) node.anyOf = node.anyOf.map((member) => write(member, context, depth).schema);

  if (node.patternProperties && !takesKeyPatterns(dialect, node)) {
    // The patterns are about to become prose, and the keys that they admit must not then be refused.
    node.description = withNotes(node, phrase(node, "additionalProperties", context.mention)).description;
    node.additionalProperties = true;
  } else if (!root || !dialect.rootKeywords) {
    if (node.patternProperties) node.patternProperties = mapValues(node.patternProperties, child);
    if (typeof node.additionalProperties === "object") node.additionalProperties = child(node.additionalProperties);
  }
  return root ? writeRoot(node, context) : finishNode(node, context);
}

/** Writes the root for a dialect in which values keep their form, so that only its keys may need renaming. */
function writeRoot(node: MutableNode, context: Context): LoweredNode {
  const properties = node.properties!;
  const names = Object.keys(properties);
  const keys = listedKeys(names, context.dialect, true);
  if (keys === names) return finishNode(node, context, undefined, true);

  const keyOf = new Map(names.map((name, i) => [name, keys[i]!]));
  const fields = new Map<string, Field>([...keyOf].map(([name, key]) => [key, { name }]));
  node.properties = Object.fromEntries(
    [...keyOf].map(([name, key]) => [key, withOriginalName(properties[name]!, key, name)]),
  );
  node.required &&= node.required.map((name) => keyOf.get(name)!);
  return finishNode(node, context, { kind: "object", fields }, true);
}

const extrasName = "additional_properties";

/** Writes an object for a dialect in which a model can send only declared keys. The root comes flattened. */
function writeTypedObject(source: Node, context: Context, depth: number): LoweredNode {
  const { dialect } = context;
  const root = depth === 0;
  const node: MutableNode = { ...(root ? source : flatten(source, context)) };
  const declared = Object.entries(node.properties ?? {}).filter(([, value]) => !isNever(value));
  const keys = declared.map(([key]) => key);

  const closed = node.additionalProperties === false && !isOpen(node);
  const freeForm = !closed && !source.anyOf && Object.keys(source.properties ?? {}).length === 0;
  const empty = keys.length === 0 && (!closed || dialect.openApi);
  if (!root && (freeForm || empty)) return asText(source, context);
  // This leaves room for each key's marker of absence, which is a property too.
  const affordable = context.spend("properties", [...keys, extrasName, ...keys.map(() => "omit:true")]);
  if (!root && !affordable) return asText(source, context);

  const listed = listedKeys(keys, dialect, root);
  const needed = new Set(node.required);
  const members = declared.map(([name, value], i) => ({
    key: listed[i]!,
    name,
    required: needed.has(name),
    ...write(value, context, depth + 1),
  }));
  const extras = isOpen(node) ? unusedName(extrasName, [...keys, ...listed]) : undefined;
  if (extras !== undefined) members.push({ key: extras, name: extras, required: false, ...writeExtras(node, context) });

  const fields = new Map<string, Field>();
  const properties = members.map(({ key, name, required, schema, mapping }) => {
    const optional = dialect.allRequired && !required ? asRequired(schema) : undefined;
    fields.set(key, { name, mapping, absent: optional?.absent });
    return [key, withOriginalName(optional?.schema ?? schema, key, name)] as const;
  });
  node.properties = Object.fromEntries(properties);
  if (dialect.allRequired || node.required) {
    node.required = members.filter(({ required }) => required || dialect.allRequired).map(({ key }) => key);
  }
  if (dialect.sealed) node.additionalProperties = false;
  else if (extras !== undefined) delete node.additionalProperties;
  delete node.patternProperties;
  delete node.unevaluatedProperties;

  const changes = [...fields].some(([key, field]) => key !== field.name || field.mapping || field.absent !== undefined);
  return finishNode(node, context, changes ? { kind: "object", fields, extras } : undefined, root);
}

function writeExtras(node: Node, context: Context): LoweredNode {
  const description = "Any keys besides those listed here.";
  const { patternProperties, additionalProperties = node.unevaluatedProperties } = node;
  return asText(
    { type: "object", description, additionalProperties, ...(patternProperties && { patternProperties }) },
    context,
  );
}

/**
 * Turns an optional property into a required one in which null means "left out". If null is already a value of its own,
 * which to many tools means "clear the field", a marker object means "left out" instead.
 */
function asRequired(schema: Node): { schema: Node; absent: null | string } {
  const [annotations, constraints] = split(schema);
  const members = constraints.anyOf ?? [constraints];
  if (!members.some(({ type }) => type === "null")) {
    return { schema: { ...annotations, anyOf: [...members, { type: "null" }] }, absent: null };
  }
  const absent = unusedName(
    "omit",
    members.flatMap(({ properties }) => Object.keys(properties ?? {})),
  );
  const marker = {
    type: "object",
    description: "Leaves this out, which null does not.",
    properties: { [absent]: { type: "boolean", const: true } },
    required: [absent],
    additionalProperties: false,
  };
  return { schema: { ...annotations, anyOf: [...members, marker] }, absent };
}

/** Lowers a node that the dialect cannot describe to a string of JSON, with the schema in its description. */
function asText(node: Node, context: Context): LoweredNode {
  const { title, description, ...rest } = node;
  const types = typesAdmitted(node, context, new Set());
  const shape = describeShape(rest, context.mention);
  const note = `${(types?.includes("string") ?? true) ? "Plain text, or a" : "A"} JSON-encoded value: ${shape}`;
  const schema = withNotes({ type: "string", ...(title !== undefined && { title }), description }, note);
  return { schema, mapping: { kind: "text", types } };
}

/** The JSON types that a node's values can have; undefined if they can have any. */
export function typesAdmitted(node: Node, context: Context, seen: Set<string>): string[] | undefined {
  if (node.type !== undefined) return typesOf(node).map(jsonTypeFor);
  if (node.$ref !== undefined) {
    if (seen.has(node.$ref)) return [];
    return seen.size > 100 ? undefined : typesAdmitted(context.definition(node.$ref), context, seen.add(node.$ref));
  }
  const members = node.anyOf?.map((member) => typesAdmitted(member, context, seen));
  return members?.every((types) => types !== undefined) ? [...new Set(members.flat())] : undefined;
}

/** Lowers a node to an enum of non-empty strings, each of which labels one of the node's constants. */
function asChoice(node: Node, context: Context): LoweredNode {
  const members = node.anyOf ?? [node];
  const constants = members.flatMap((member) => member.enum!);
  const taken = new Set(constants);
  const values = new Map<string, unknown>();
  for (const constant of constants) {
    let label = constant as string;
    if (!isLabel(constant)) {
      label = JSON.stringify(constant);
      while (taken.has(label)) label = `(${label})`;
    }
    values.set(label, constant);
  }
  const { title, description, default: preset } = node;
  const inner = node.anyOf
    ?.filter((member) => member.description)
    .map((member) => describeShape(member, context.mention));
  const fallback = [...values].find(([, constant]) => constant === preset)?.[0];
  const schema = omitUndefined({ type: "string", enum: [...values.keys()], title, description, default: fallback });
  return { schema: withNotes(schema, ...(inner ?? [])), mapping: { kind: "choice", values } };
}

function isLabel(constant: unknown): boolean {
  return typeof constant === "string" && constant !== "";
}
