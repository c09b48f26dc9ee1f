import { isNever, isOpen, mapValues, type Draft, type Node } from "../node.ts";
import { carry } from "./carry.ts";
import type { Context, Write, Written } from "./context.ts";
import { flatten } from "./flatten.ts";
import type { Field, Mapping } from "./mapping.ts";
import { split, withNotes } from "./merge.ts";
import { legalNames, unusedName } from "./names.ts";
import { asText } from "./strings.ts";

/** Writes an object. `root` marks the arguments themselves, which come flattened and cannot be text. */
export function writeObject(source: Node, context: Context, depth: number, write: Write, root = false): Written {
  const { dialect } = context;
  const flat = dialect.typed && !root ? flatten(source, context) : source;
  const node: Draft = { ...flat };
  if (
    node.unevaluatedProperties !== undefined &&
    !["$ref", "anyOf", "allOf", "if", "dependentSchemas"].some((k) => k in node)
  ) {
    node.additionalProperties ??= node.unevaluatedProperties;
    delete node.unevaluatedProperties;
  }
  if (!dialect.typed) return writeLoose(node, context, depth, write, root);

  const declared = Object.entries(node.properties ?? {}).filter(([, value]) => !isNever(value));
  if (!root) {
    const freeForm =
      Object.keys(source.properties ?? {}).length === 0 && !source.anyOf && node.additionalProperties !== false;
    const empty = declared.length === 0 && (dialect.openApi || node.additionalProperties !== false);
    if (freeForm || empty || isNever(flat)) return asText(source, context);
  }
  const keys = declared.map(([key]) => key);
  // Room for each key's marker of absence as well, which is a property too.
  const affordable = context.spend("properties", [...keys, extrasName, ...keys.map(() => "omit:true")]);
  if (!affordable && !root) return asText(source, context);

  const listed = listedNames(keys, context, root);
  const members = declared.map(([name, value], i) => ({
    key: listed[i]!,
    name,
    required: node.required?.includes(name) ?? false,
    ...write(value, context, depth + 1),
  }));
  const extras = isOpen(node) ? unusedName(extrasName, [...keys, ...listed]) : undefined;
  if (extras !== undefined) members.push({ key: extras, name: extras, required: false, ...writeExtras(node, context) });

  const fields = new Map<string, Field>();
  const properties = members.map(({ key, name, required, schema, mapping }) => {
    const optional = dialect.allRequired && !required ? omissible(schema) : undefined;
    if (key !== name || mapping || optional) fields.set(key, { name, mapping, absent: optional?.absent });
    return [key, named(optional?.schema ?? schema, key, name)] as const;
  });
  node.properties = Object.fromEntries(properties);
  if (dialect.allRequired || node.required) {
    node.required = members.filter(({ required }) => required || dialect.allRequired).map(({ key }) => key);
  }
  if (dialect.sealed) node.additionalProperties = false;
  else if (extras !== undefined) delete node.additionalProperties;
  delete node.patternProperties;
  return carry(node, context, fields.size > 0 ? { kind: "object", fields, extras } : undefined, root);
}

/** For a dialect in which values keep their form. Only the root's keys can change. */
function writeLoose(node: Draft, context: Context, depth: number, write: Write, root: boolean): Written {
  const child = (inner: Node): Node => write(inner, context, depth + 1).schema;
  // A client that makes schemas strict would otherwise take the empty list of properties at its word.
  if (!root && node.type === "object" && !node.properties && !isOpen(node)) node.additionalProperties ??= true;
  if (node.properties || node.type === "object") node.properties = mapValues(node.properties ?? {}, child);
  if (node.patternProperties && context.dialect.keywords) {
    // The patterns are about to become prose, and the keys that they admit must not then be refused.
    const { additionalProperties } = node;
    node.description = withNotes(node, additionalProperties === false ? "No keys but these." : undefined).description;
    node.additionalProperties = true;
  }
  const described = root && context.dialect.rootKeywords;
  if (node.patternProperties && !context.dialect.keywords && !described)
    node.patternProperties = mapValues(node.patternProperties, child);
  if (typeof node.additionalProperties === "object" && !described)
    node.additionalProperties = child(node.additionalProperties);
  if (node.anyOf) node.anyOf = node.anyOf.map((member) => write(member, context, depth).schema);

  const keys = root ? Object.keys(node.properties!) : [];
  const listed = listedNames(keys, context, root);
  if (listed === keys) return carry(node, context, undefined, root);

  const fields = new Map<string, Field>(
    keys.map((name, i) => [listed[i]!, { name, mapping: undefined, absent: undefined }]),
  );
  node.properties = Object.fromEntries(
    keys.map((name, i) => [listed[i]!, named(node.properties![name]!, listed[i]!, name)]),
  );
  node.required &&= node.required.map((name) => listed[keys.indexOf(name)]!);
  const mapping: Mapping = { kind: "object", fields, extras: undefined };
  return carry(node, context, mapping, root);
}

function listedNames(keys: readonly string[], { dialect }: Context, root: boolean): readonly string[] {
  return dialect.propertyName && (root || dialect.nestedNames) ? legalNames(keys, dialect.propertyName) : keys;
}

/** Descriptions and error messages go on using the original name, so the model needs to know it. */
function named(schema: Node, key: string, name: string): Node {
  return key === name ? schema : withNotes(schema, `Also called ${JSON.stringify(name)}.`);
}

const extrasName = "additional_properties";

function writeExtras(
  { additionalProperties, unevaluatedProperties, patternProperties }: Node,
  context: Context,
): Written {
  const description = "Any keys besides those listed here.";
  const others = additionalProperties ?? unevaluatedProperties;
  return asText(
    { type: "object", description, additionalProperties: others, ...(patternProperties && { patternProperties }) },
    context,
  );
}

/**
 * A required property that can stand for an optional one. Null means "left out", unless null is a value of its own:
 * to many tools that means "clear the field", so leaving it alone needs another spelling.
 */
function omissible(schema: Node): { schema: Node; absent: null | string } {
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
