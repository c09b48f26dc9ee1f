import { fold } from "../core/spelling.ts";
import { isOpen, never, propertyOf, type Node } from "./bundle.ts";
import { relayedTest } from "./patterns/json-schema.ts";
import { addToGroup, getOrCreate } from "./values.ts";

/** What the nodes that apply to an object say of its keys, indexed so that a look-up does not grow with the schema. */
export class KeyIndex {
  readonly required: ReadonlySet<string>;
  readonly #properties = new Map<string, Node[]>();
  /** The nodes that have rules for keys other than their own `properties`. */
  readonly #general: readonly Node[];
  readonly #tests = new Map<string, ReturnType<typeof relayedTest>>();

  constructor(nodes: readonly Node[]) {
    this.required = new Set(nodes.flatMap((node) => node.required ?? []));
    for (const [key, schema] of nodes.flatMap((node) => Object.entries(node.properties ?? {}))) {
      addToGroup(this.#properties, key, schema);
    }
    this.#general = nodes.filter(
      (node) => (node.patternProperties ?? node.additionalProperties ?? node.unevaluatedProperties) !== undefined,
    );
  }

  /** The keys that the nodes declare or require. */
  get declared(): string[] {
    return [...new Set([...this.#properties.keys(), ...this.required])];
  }

  isProperty(key: string): boolean {
    return this.#properties.has(key);
  }

  /** The schemas that the value of `key` has to fit. */
  schemasFor(key: string): Node[] {
    const isDeclared = this.describes(key);
    const general = this.#general.flatMap((node) => {
      const matching = this.#matches(node, key);
      const others = node.additionalProperties ?? (isDeclared ? undefined : node.unevaluatedProperties);
      if (matching.length > 0 || propertyOf(node, key) || others === undefined || others === true) return matching;
      return [others || never];
    });
    return [...(this.#properties.get(key) ?? []), ...general];
  }

  /** The undeclared keys of `value` that each spell exactly one absent key, with the key that each stands for. */
  renames(value: Record<string, unknown>): Map<string, string> {
    const unknownKeys = Object.keys(value).filter((key) => !this.required.has(key) && !this.describes(key));
    const found = new Map<string, string>();
    if (unknownKeys.length === 0) return found;
    // If other keys are allowed, a near miss may be intended. It is renamed only if a required key is missing.
    const open = this.#general.some((node) => isOpen({ ...node, patternProperties: undefined }));
    const candidates = uniqueByFold(unknownKeys);
    for (const [folded, name] of uniqueByFold(this.declared)) {
      const unknownKey = candidates.get(folded);
      if (name === undefined || unknownKey === undefined || Object.hasOwn(value, name)) continue;
      if (!open || this.required.has(name)) found.set(unknownKey, name);
    }
    return found;
  }

  /** Whether `key` is a property, or matches a pattern. */
  describes(key: string): boolean {
    return this.isProperty(key) || this.#general.some((node) => this.#matches(node, key).length > 0);
  }

  /** The schemas whose patterns match `key`. A slow or foreign pattern is taken to match, so the key is never renamed. */
  #matches({ patternProperties = {} }: Node, key: string): Node[] {
    return Object.entries(patternProperties)
      .filter(([pattern]) => getOrCreate(this.#tests, pattern, () => relayedTest(pattern))(key) ?? true)
      .map(([, schema]) => schema);
  }
}

/** Each name under its folded form; undefined where two share one. */
function uniqueByFold(names: readonly string[]): Map<string, string | undefined> {
  const index = new Map<string, string | undefined>();
  for (const name of names) index.set(fold(name), index.has(fold(name)) ? undefined : name);
  return index;
}
