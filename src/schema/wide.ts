// Ajv nests the code for each member of a keyword inside the code for the member before it. With a few thousand
// properties or alternatives that overflows the stack, so long lists are split into groups before they are compiled.
import { keywords } from "./keywords.ts";
import { mapValues, type Draft, type Node } from "./node.ts";

const GROUP_SIZE = 100;

const results = new WeakMap<Node, Node>();

/** A node that accepts the same values, and has no long list of schemas. The same node always gives the same object. */
export function withShortLists(node: Node): Node {
  let result = results.get(node);
  if (!result) {
    result = split(withShortChildren(node));
    results.set(node, result);
  }
  return result;
}

function withShortChildren(node: Node): Node {
  return mapValues(node, (value, keyword) => {
    const holds = keywords.get(keyword)?.holds;
    if (holds === undefined || typeof value === "boolean") return value;
    if (holds === "list") return (value as Node[]).map(withShortLists);
    return holds === "map" ? mapValues(value as Record<string, Node>, withShortLists) : withShortLists(value as Node);
  });
}

function split(source: Node): Node {
  const node: Draft = { ...source };
  const added: Node[] = [];
  for (const keyword of ["properties", "dependentSchemas", "dependentRequired"]) {
    const entries = Object.entries(node[keyword] ?? {});
    if (entries.length <= GROUP_SIZE) continue;
    for (const part of groupsOf(entries)) added.push({ [keyword]: Object.fromEntries(part) });
    delete node[keyword];
  }
  // `additionalProperties` reads the names beside it. Ajv writes no code for an empty schema.
  if (source.properties) node.properties ??= mapValues(source.properties, () => ({}));

  if (node.anyOf && node.anyOf.length > GROUP_SIZE) node.anyOf = grouped("anyOf", node.anyOf);
  if (node.oneOf && node.oneOf.length > GROUP_SIZE) {
    // Exactly one member fits if exactly one group has any that fit, and some group has exactly one.
    added.push({ anyOf: grouped("oneOf", node.oneOf) });
    node.oneOf = grouped("anyOf", node.oneOf);
  }
  const all = [...(node.allOf ?? []), ...added];
  if (all.length > 0) node.allOf = all.length > GROUP_SIZE ? grouped("allOf", all) : all;
  return node;
}

function grouped(keyword: "allOf" | "anyOf" | "oneOf", members: readonly Node[]): Node[] {
  return groupsOf(members).map((part) => ({ [keyword]: part }));
}

function groupsOf<T>(items: readonly T[]): T[][] {
  const size = Math.max(GROUP_SIZE, Math.ceil(Math.sqrt(items.length)));
  return Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));
}
