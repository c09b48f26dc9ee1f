import { isOpen, mapValues, type Draft, type Node } from "../node.ts";
import { carry, takesKeyPatterns } from "./carry.ts";
import type { Context, Write, Written } from "./context.ts";
import type { Field } from "./mapping.ts";
import { withNotes } from "./merge.ts";
import { listedKeys, withOriginalName } from "./names.ts";
import { phrase } from "./prose.ts";
import { writeTypedObject } from "./typed-objects.ts";

/** Through these, an object can have keys that its own keywords do not show. */
const applicators = ["$ref", "anyOf", "allOf", "if", "dependentSchemas"];

/** Writes an object. At depth 0 it is the arguments themselves, and comes flattened. */
export function writeObject(source: Node, context: Context, depth: number, write: Write): Written {
  const { dialect } = context;
  const node: Draft = { ...source };
  if (node.unevaluatedProperties !== undefined && !applicators.some((keyword) => keyword in node)) {
    node.additionalProperties ??= node.unevaluatedProperties;
    delete node.unevaluatedProperties;
  }
  if (dialect.typed) return writeTypedObject(node, context, depth, write);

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
  return root ? writeRoot(node, context) : carry(node, context);
}

/** Where values keep their form, only the root's keys can have to change. */
function writeRoot(node: Draft, context: Context): Written {
  const properties = node.properties!;
  const names = Object.keys(properties);
  const keys = listedKeys(names, context.dialect, true);
  if (keys === names) return carry(node, context, undefined, true);

  const keyOf = new Map(names.map((name, i) => [name, keys[i]!]));
  const fields = new Map<string, Field>([...keyOf].map(([name, key]) => [key, { name }]));
  node.properties = Object.fromEntries(
    [...keyOf].map(([name, key]) => [key, withOriginalName(properties[name]!, key, name)]),
  );
  node.required &&= node.required.map((name) => keyOf.get(name)!);
  return carry(node, context, { kind: "object", fields }, true);
}
