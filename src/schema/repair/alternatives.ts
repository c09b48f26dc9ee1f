import { isRecord, preview } from "../../core/json.ts";
import { didYouMean, fold } from "../../core/spelling.ts";
import { isNever, isOpen, never, propertyOf, type Node } from "../bundle.ts";
import type { Checker, Issue } from "../checker.ts";
import { relayedTest } from "../patterns/json-schema.ts";
import { constantsOf, typesOf } from "../tree.ts";
import { addToGroup, jsonTypeFor, typeOf, type Path } from "../values.ts";

/** The schemas that all apply to a value once a member of each union has been chosen. */
export type Alternative = readonly Node[];

/** Every way in which `value` could satisfy all of `nodes`, with references and conditions followed. */
export function alternatives(checker: Checker, nodes: readonly Node[], value: unknown): Alternative[] {
  const found: Alternative[] = [];
  const pending: { chosen: Set<Node>; unions: (readonly Node[])[]; next: readonly Node[] }[] = [
    { chosen: new Set(), unions: [], next: nodes },
  ];
  for (const { chosen, unions, next } of pending) {
    const queue = [...next];
    for (const node of queue) {
      if (chosen.has(node)) continue;
      checker.step();
      chosen.add(node);
      queue.push(...jointSchemas(checker, node, value));
      if (node.anyOf) unions.push(node.anyOf);
      if (node.oneOf) unions.push(node.oneOf);
    }
    const [union, ...later] = unions;
    if (!union) found.push([...chosen]);
    else for (const member of union) pending.push({ chosen: new Set(chosen), unions: [...later], next: [member] });
    if (pending.length > 2000) throw new RangeError("Too many alternatives.");
  }
  return found;
}

/** The schemas that apply wherever `node` does. */
function jointSchemas(checker: Checker, node: Node, value: unknown): Node[] {
  const found = [...(node.allOf ?? [])];
  if (node.$ref !== undefined) found.push(checker.definitions.get(node.$ref)!);
  const consequence = node.if && node[checker.fits(node.if, value) ? "then" : "else"];
  if (consequence) found.push(consequence as Node);
  for (const [key, dependent] of Object.entries(node.dependentSchemas ?? {})) {
    if (isRecord(value) && Object.hasOwn(value, key)) found.push(dependent);
  }
  return found;
}

/** Whether an alternative takes any value of a JSON type. */
export function takes(alternative: Alternative, type: string): boolean {
  return alternative.every(
    (node) =>
      (node.type === undefined || typesOf(node).some((name) => jsonTypeFor(name) === type)) &&
      (constantsOf(node)?.some((constant) => typeOf(constant) === type) ?? true),
  );
}

export function constantsIn(nodes: readonly Node[]): unknown[] {
  return nodes.flatMap((node) => constantsOf(node) ?? []);
}

export function schemasForItem(alternative: Alternative, index: number): Node[] {
  return alternative.map((node) => node.prefixItems?.[index] ?? node.items).filter((item) => item !== undefined);
}

/** Why `value` fits none of the alternatives of `nodes`, naming what would. */
export function mismatchIssue(
  checker: Checker,
  nodes: readonly Node[],
  options: readonly Alternative[],
  value: unknown,
  path: Path,
): Issue {
  const got = `got ${preview(value)}`;
  if (nodes.some(isNever)) return { path, message: "is not allowed" };
  const near = options.filter(
    (option) => takes(option, typeOf(value)) && option.every((node) => constantsOf(node) === undefined),
  );
  if (near.length === 0) return { path, message: `must be ${joinSome(options.flatMap(expected), " or ")}; ${got}` };

  // The innermost schema comes last, and has the most to say.
  const candidates = near.length === 1 ? near[0]!.toReversed() : nodes;
  const failing = candidates.find((node) => !checker.fits(node, value));
  const issue = failing && checker.firstIssue(failing, value);
  if (!issue) return { path, message: `can be read in more than one way; ${got}` };
  if (issue.path.length > 0) return { path: [...path, ...issue.path], message: issue.message };
  if (near.length > 1 && isRecord(value) && near.flat().some((node) => node.required?.length)) {
    const shapes = near.map((option) => `{${option.flatMap((node) => node.required ?? []).join(", ")}}`);
    return { path, message: `${issue.message}, whose required keys are ${joinSome(shapes, " or ")}; ${got}` };
  }
  return { path, message: `${issue.message}; ${got}` };
}

export function unknownKeyIssue(keys: readonly string[], key: string, path: Path): Issue {
  const allowed =
    keys.length > 0 ? `the keys are ${joinSome(keys, ", ")}.${didYouMean(key, keys)}` : "no keys are declared";
  return { path: [...path, key], message: `is not allowed; ${allowed}` };
}

export function missingKeyIssue(options: readonly Alternative[], path: Path): Issue {
  return { path, message: `is required, and must be ${joinSome(options.flatMap(expected), " or ")}` };
}

function expected(option: Alternative): string[] {
  const constants = constantsIn(option);
  if (constants.length > 0) return constants.map((constant) => preview(constant));
  const types = option.flatMap(typesOf).filter((type) => takes(option, jsonTypeFor(type)));
  if (types.length === 0) return ["a value that the schema allows"];
  return types.map((type) => (type === "null" ? type : `${/^[aeiou]/.test(type) ? "an" : "a"} ${type}`));
}

function joinSome(items: readonly string[], separator: string): string {
  const unique = [...new Set(items)];
  return unique.slice(0, 50).join(separator) + (unique.length > 50 ? ` (and ${unique.length - 50} more)` : "");
}

/** What an alternative says of an object's keys, indexed so that a look-up does not grow with the schema. */
export class KeyIndex {
  readonly required: ReadonlySet<string>;
  readonly #properties = new Map<string, Node[]>();
  /** The nodes that have rules for keys other than their own `properties`. */
  readonly #general: readonly Node[];

  constructor(alternative: Alternative) {
    this.required = new Set(alternative.flatMap((node) => node.required ?? []));
    for (const [key, schema] of alternative.flatMap((node) => Object.entries(node.properties ?? {}))) {
      addToGroup(this.#properties, key, schema);
    }
    this.#general = alternative.filter(
      (node) => (node.patternProperties ?? node.additionalProperties ?? node.unevaluatedProperties) !== undefined,
    );
  }

  /** The keys that the alternative declares or requires. */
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
      const matching = matches(node, key);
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
    return this.isProperty(key) || this.#general.some((node) => matches(node, key).length > 0);
  }
}

/** The schemas whose patterns match `key`. A slow or foreign pattern is taken to match, so the key is never renamed. */
function matches({ patternProperties = {} }: Node, key: string): Node[] {
  return Object.entries(patternProperties)
    .filter(([pattern]) => relayedTest(pattern)(key) ?? true)
    .map(([, schema]) => schema);
}

/** Each name under its folded form; undefined where two share one. */
function uniqueByFold(names: readonly string[]): Map<string, string | undefined> {
  const index = new Map<string, string | undefined>();
  for (const name of names) index.set(fold(name), index.has(fold(name)) ? undefined : name);
  return index;
}
