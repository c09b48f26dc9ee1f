import { isNever, isOpen, type Draft, type Node } from "../node.ts";
import { carry } from "./carry.ts";
import type { Context, Write, Written } from "./context.ts";
import { flatten } from "./flatten.ts";
import type { Field } from "./mapping.ts";
import { split } from "./merge.ts";
import { listedKeys, unusedName, withOriginalName } from "./names.ts";
import { asText } from "./strings.ts";

const extrasName = "additional_properties";

/** Writes an object for a dialect in which a model can send only declared keys. The root comes flattened. */
export function writeTypedObject(source: Node, context: Context, depth: number, write: Write): Written {
  const { dialect } = context;
  const root = depth === 0;
  const node: Draft = { ...(root ? source : flatten(source, context)) };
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
    const optional = dialect.allRequired && !required ? omissible(schema) : undefined;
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
  return carry(node, context, changes ? { kind: "object", fields, extras } : undefined, root);
}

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
