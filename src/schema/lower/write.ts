import { definitionName } from "../bundle.ts";
import { isNever, type Draft, type Node } from "../node.ts";
import { scalarTypes } from "../values.ts";
import { carry } from "./carry.ts";
import type { Context, Written } from "./context.ts";
import { unite, withNotes } from "./merge.ts";
import { writeObject } from "./objects.ts";
import { sketch } from "./prose.ts";
import { asChoice, asText, isLabel, typesAdmitted } from "./strings.ts";
import { writeUnion } from "./unions.ts";

/** Writes a simple node in the context's dialect. `depth` counts the objects and arrays around it. */
export function write(source: Node, context: Context, depth: number): Written {
  const { dialect } = context;
  context.step();
  const node = dialect.typed ? withImpliedType(source) : source.$ref === undefined ? source : refer(source, context);
  if (dialect.openApi && node.enum && !node.enum.every(isLabel)) return asChoice(node, context);
  if (dialect.typed && needsText(node, context, depth)) return asText(source, context);
  if (node.anyOf && !node.properties) return writeUnion(node, context, depth, write);
  if (node.type !== undefined) {
    if (node.type === "object") return writeObject(node, context, depth, write);
    return node.type === "array" ? writeArray(node, context, depth) : carry(node, context);
  }
  // With no type, the keywords for objects and those for arrays may both be there.
  const listed = node.items || node.prefixItems ? withItems(node, context, depth).schema : node;
  return writeObject(listed, context, depth, write);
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

/** A reference that could not be inlined: kept if the dialect has them, and otherwise named in the description. */
function refer({ $ref, ...rest }: Node, context: Context): Node {
  if (context.dialect.references) {
    context.linked.add($ref!);
    return { $ref: `#/$defs/${definitionName($ref!)}`, ...rest };
  }
  const types = typesAdmitted({ $ref }, context, new Set());
  const typed = types?.length === 1 && !rest.anyOf ? { type: types[0], ...rest } : rest;
  return withNotes(typed, `Has the shape ${context.mention($ref!)}.`);
}

function writeArray(node: Node, context: Context, depth: number): Written {
  const { schema, mapping } = withItems(node, context, depth);
  return carry(schema, context, mapping);
}

/**
 * Writes an array's items. A tuple's `items` admits every member, because providers insist on the keyword and some
 * clients, reading draft-07, apply it to all positions.
 */
function withItems(node: Node, context: Context, depth: number): Written {
  const { prefixItems, items = {}, maxItems = Infinity } = node;
  const more = !prefixItems || maxItems > prefixItems.length;
  const all = prefixItems ? unite([...prefixItems, ...(more ? [items] : [])]) : items;
  const written = write(prefixItems && more && !node.items ? {} : all, context, depth + 1);
  const schema: Draft = { ...node, items: written.schema };
  if (prefixItems && !context.dialect.typed) {
    schema.prefixItems = prefixItems.map((member) => write(member, context, depth + 1).schema);
  }
  const rest =
    prefixItems && node.items
      ? `Items after the first ${prefixItems.length}: ${sketch(items, context.mention)}.`
      : undefined;
  return { schema: withNotes(schema, rest), mapping: written.mapping && { kind: "list", items: written.mapping } };
}
