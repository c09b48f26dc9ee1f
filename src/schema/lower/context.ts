import { SetupError } from "../../core/errors.ts";
import type { JsonSchema } from "../../core/json.ts";
import { bundle, definitionName, mapSubschemas, type Bundle, type MutableNode, type Node } from "../bundle.ts";
import { charactersOf, words, type Dialect } from "../dialects.ts";
import { assertSize, isSafeIntegerBound, sameJson, sizeOf } from "../values.ts";
import { disjoint, mergeAll, normalize, withNotes } from "./merge.ts";
import type { Mention } from "./prose.ts";

export interface Context extends Simplified {
  readonly dialect: Dialect;
  /** The definitions that descriptions name. */
  readonly mentioned: ReadonlySet<string>;
  readonly mention: Mention;
  /** The definitions that stay as `$ref`. */
  readonly linked: Set<string>;
  /** Counts work that nesting can multiply, and throws when there has been too much. */
  step(cost?: number): void;
  /** Takes names or constants from the dialect's budget. If they do not fit, it takes nothing and returns false. */
  spend(kind: "properties" | "enumValues", values: readonly unknown[]): boolean;
}

const MAX_STEPS = 50_000;

/** With `keepsReferences`, nothing is inlined. */
export function createContext(schema: JsonSchema, dialect: Dialect, keepsReferences = false): Context {
  const mentioned = new Set<string>();
  const spent = { properties: 0, enumValues: 0, characters: 0 };
  let steps = 0;
  return {
    ...simplify(bundle(schema), keepsReferences ? 0 : inlining.values),
    dialect,
    mentioned,
    linked: new Set(),
    mention(ref) {
      mentioned.add(ref);
      return definitionName(ref);
    },
    step(cost = 1) {
      steps += cost;
      if (steps > MAX_STEPS)
        throw new SetupError("The schema expands too far. Nest its unions and tuples less deeply.");
    },
    spend(kind, values) {
      const { budget } = dialect;
      if (!budget) return true;
      const characters = charactersOf(values);
      const long = values.length > budget.longEnum.values && characters > budget.longEnum.characters;
      if (kind === "enumValues" && long) return false;
      if (spent[kind] + values.length > budget[kind] || spent.characters + characters > budget.characters) return false;
      spent[kind] += values.length;
      spent.characters += characters;
      return true;
    },
  };
}

/** How many JSON values inlining may add to one schema, and how deep it may reach. Past that, references stay. */
const inlining = { values: 10_000, depth: 48 };

/** The keywords whose schemas are simplified too. Those of a condition stay as they were written. */
const simplifiedChildren = words(
  "anyOf prefixItems items properties patternProperties additionalProperties unevaluatedProperties",
);

interface Simplified {
  readonly root: Node;
  /** What a `$ref` that is left in the tree stands for. */
  readonly definition: (ref: string) => Node;
  /** Simplifies a node from a condition, which the tree holds as it was written. */
  readonly simplify: (node: Node) => Node;
}

/**
 * Rewrites a bundle in the few forms that every dialect starts from: references inlined unless they recur, `allOf`
 * merged, `oneOf` and lists of types as `anyOf`, `const` as `enum`, and no noise.
 */
function simplify({ root, definitions }: Bundle, inlinedValues: number): Simplified {
  /** A node that is present but undefined is being simplified: a reference to it is recursive. */
  const done = new Map<Node, Node | undefined>();
  const tooLarge = new Set<Node>();
  let allowance = inlinedValues;

  function whole(node: Node, depth: number): Node | undefined {
    if (!done.has(node)) {
      done.set(node, undefined);
      const simple = visit(node, depth);
      assertSize(simple);
      done.set(node, simple);
    }
    return done.get(node);
  }

  function inline($ref: string, depth: number): Node {
    const target = depth < inlining.depth ? whole(definitions.get($ref)!, depth + 1) : undefined;
    if (!target || tooLarge.has(target)) return { $ref };
    const size = sizeOf(target, allowance, inlining.depth);
    if (size > allowance) {
      tooLarge.add(target);
      return { $ref };
    }
    allowance -= size;
    return target;
  }

  function visit(node: Node, depth: number): Node {
    const child = (inner: Node): Node => visit(inner, depth + 1);
    const own: MutableNode = {};
    const parts: Node[] = [];
    for (const [keyword, value] of Object.entries(node)) {
      if (keyword === "$ref") parts.push(inline(node.$ref!, depth));
      else if (keyword === "allOf") for (const part of node.allOf!) parts.push(child(part));
      else if (keyword === "oneOf") parts.push(exclusive(node.oneOf!.map(child)));
      else if (keyword === "const") parts.push({ enum: [value] });
      else if (simplifiedChildren.has(keyword)) own[keyword] = mapSubschemas(keyword, value, child);
      else if (!isNoise(keyword, value)) own[keyword] = value;
    }
    return normalize(mergeAll([own, ...parts]));
  }

  return {
    root: whole(root, 0)!,
    definition: (ref) => whole(definitions.get(ref)!, 0)!,
    simplify: (node) => whole(node, 0)!,
  };
}

/** `oneOf` as `anyOf`. They differ only where members overlap, and then the description says so. */
function exclusive(anyOf: readonly Node[]): Node {
  // A very long union is a list of constants in practice, and comparing each pair would be slow.
  const overlap = anyOf.length <= 100 && anyOf.some((a, i) => anyOf.slice(0, i).some((b) => !disjoint(a, b)));
  return overlap ? withNotes({ anyOf }, "Must match exactly one of the alternatives.") : { anyOf };
}

/** Whether a keyword is one that generators add, although it tells a model nothing. */
function isNoise(keyword: string, value: unknown): boolean {
  if (keyword === "propertyNames") return sameJson(value, { type: "string" });
  // A discriminator's mapping points at definitions that are inlined by now.
  return keyword === "discriminator" || isSafeIntegerBound(keyword, value);
}
