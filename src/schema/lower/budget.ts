// Keeps a listed tool within a size. A pruned schema admits all that the original does, and calls are checked against the original.
import { omitUndefined, type JsonSchema } from "../../core/json.ts";
import { byteLength, shorten } from "../../core/text.ts";
import { bundle, isNever, mapValues, type Bundle, type MutableNode, type Node } from "../bundle.ts";
import { constrains, keywords } from "../keywords.ts";
import { withNotes } from "./merge.ts";

const BYTES_PER_TOKEN = 4;
/** This is 10,000 tokens, less some room for what an extension adds to a listing. */
export const MAX_TOOL_BYTES: number = 10_000 * BYTES_PER_TOKEN - 400;

/** The length of the descriptions of arguments, and of those below them, in a schema that is pruned. */
const ARGUMENT_DESCRIPTION = 1000;
const INNER_DESCRIPTION = 160;

export function bytesOf(value: unknown): number {
  return byteLength(JSON.stringify(value));
}

export function tokensOf(value: unknown): number {
  return Math.ceil(bytesOf(value) / BYTES_PER_TOKEN);
}

/** Whether a tool is within the limit. Its icons and `_meta` do not count, since no model reads them. */
export function fits(tool: object): boolean {
  const text = JSON.stringify({ ...tool, icons: undefined, _meta: undefined });
  // A UTF-16 unit takes from one to three bytes.
  return text.length * 3 <= MAX_TOOL_BYTES || (text.length <= MAX_TOOL_BYTES && byteLength(text) <= MAX_TOOL_BYTES);
}

/** A part of the pruned schema that so far says only its type. */
interface Stub {
  readonly written: MutableNode;
  readonly source: Node;
  /** How many objects and arrays are around it. */
  readonly depth: number;
  /** The references that lead to it. */
  readonly trail: readonly string[];
}

/** Returns a function that rewrites `schema` in about so many bytes. It keeps the upper levels, and leaves the deep parts open. */
export function pruner(schema: JsonSchema): (bytes: number) => JsonSchema {
  const bundled = bundle(schema);
  return (bytes) => {
    const root: MutableNode = { type: "object", properties: {}, additionalProperties: true };
    const levels: Stub[][] = [[{ written: root, ...follow(bundled, bundled.root, []), depth: 0 }]];
    let room = bytes;
    for (const level of levels) {
      for (const stub of level) {
        const found = expandWithin(room, stub, bundled);
        if (!found) continue;
        room -= found.cost;
        for (const keyword of Object.keys(stub.written)) delete stub.written[keyword];
        Object.assign(stub.written, found.node);
        for (const child of found.children) (levels[child.depth] ??= []).push(child);
      }
    }
    return { type: "object", ...root };
  };
}

interface Expansion {
  readonly node: Node;
  readonly children: readonly Stub[];
}

/** Expands a stub if that fits. The arguments themselves give up their descriptions, and then their number, before they are left open. */
function expandWithin(room: number, stub: Stub, bundled: Bundle): (Expansion & { cost: number }) | undefined {
  if (stub.depth > 0 && room < INNER_DESCRIPTION) return undefined;
  const before = bytesOf(stub.written);
  const attempt = (source: Node, length: number): (Expansion & { cost: number }) | undefined => {
    const expansion = expand({ ...stub, source }, bundled, length);
    const cost = bytesOf(expansion.node) - before;
    return cost <= room ? { ...expansion, cost } : undefined;
  };
  const { source } = stub;
  if (stub.depth > 0) return attempt(source, INNER_DESCRIPTION);

  let found = attempt(source, INNER_DESCRIPTION) ?? attempt(source, 0);
  const required = new Set(source.required);
  const entries = Object.entries(source.properties ?? {}).toSorted(
    ([a], [b]) => Number(required.has(b)) - Number(required.has(a)),
  );
  for (let count = entries.length >> 1; !found && count > 0; count >>= 1) {
    const kept = entries.slice(0, count);
    const keys = kept.map(([key]) => key).filter((key) => required.has(key));
    found = attempt({ ...source, properties: Object.fromEntries(kept), required: keys, additionalProperties: true }, 0);
  }
  return found;
}

/** Writes a node's own keywords, with a stub for each schema in it. `length` limits the descriptions of those. */
function expand({ source, depth, trail }: Stub, bundled: Bundle, length: number): Expansion {
  const children: Stub[] = [];
  const stubAt =
    (childDepth: number) =>
    (child: Node): Node => {
      if (isNever(child)) return child;
      const followed = follow(bundled, child, trail);
      const written = toStub(followed.source, length);
      const recurs = new Set(followed.trail).size < followed.trail.length;
      if (!recurs) children.push({ ...followed, written, depth: childDepth });
      return written;
    };
  const node: MutableNode = {};
  for (const [keyword, value] of Object.entries(source)) {
    const holds = keywords.get(keyword)?.holds;
    if (keyword === "description")
      node.description = shorten(value as string, depth <= 1 ? ARGUMENT_DESCRIPTION : INNER_DESCRIPTION);
    else if (keyword === "allOf") node.allOf = source.allOf!.map(stubAt(depth));
    // Members that are left open overlap, so `oneOf` would refuse what it should admit.
    else if (keyword === "anyOf" || keyword === "oneOf") node.anyOf ??= (value as Node[]).map(stubAt(depth));
    else if (keyword === "prefixItems") node.prefixItems = source.prefixItems!.map(stubAt(depth + 1));
    else if (keyword === "properties" || keyword === "patternProperties")
      node[keyword] = mapValues(source[keyword]!, stubAt(depth + 1));
    else if (keyword === "items") node.items = stubAt(depth + 1)(source.items!);
    else if (keyword === "additionalProperties")
      node[keyword] = typeof value === "boolean" ? value : stubAt(depth + 1)(value as Node);
    // A condition is dropped, since one with an open part would test something else.
    else if (holds === undefined && keyword !== "examples" && keyword !== "$ref") node[keyword] = value;
  }
  // A condition may have declared keys, which a caller must still be able to give.
  if (node.properties && ("if" in source || "dependentSchemas" in source)) node.additionalProperties ??= true;
  return { node, children };
}

/** Replaces a reference with its target, and adds it to the trail. */
function follow(bundled: Bundle, node: Node, trail: readonly string[]): Pick<Stub, "source" | "trail"> {
  const { $ref, ...own } = node;
  if ($ref === undefined) return { source: node, trail };
  if (Object.keys(own).some(constrains)) return { source: { ...own, allOf: [{ $ref }, ...(own.allOf ?? [])] }, trail };
  const source = { ...bundled.definitions.get($ref), ...own };
  return trail.includes($ref) ? { source, trail: [...trail, $ref] } : follow(bundled, source, [...trail, $ref]);
}

function toStub({ type, description, properties }: Node, length: number): MutableNode {
  const types = [type ?? (properties ? "object" : [])].flat();
  const stub = omitUndefined({
    type,
    additionalProperties: types.includes("object") || undefined,
    items: types.includes("array") ? {} : undefined,
  });
  return { ...withNotes(stub, description && length > 0 ? shorten(description, length) : undefined) };
}
