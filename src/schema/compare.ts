// Decides whether a new schema can replace an old one. A change is safe only if that is proved, keyword by keyword.
import { messageOf } from "../core/errors.ts";
import { canonicalJson, isRecord, preview, type JsonSchema } from "../core/json.ts";
import { isNever, isOpen, mapSubschemas, never, propertyOf, unionsOf, type Node } from "./bundle.ts";
import { checkerFor, type Checker } from "./checker.ts";
import { constrains, keywordGroups, keywords, subschemas } from "./keywords.ts";
import type { Side } from "./standard-schema.ts";
import { allowsType, constantsOf, reachableSchemas } from "./tree.ts";
import type { Validator } from "./validator.ts";
import { getOrCreate, jsonTypeFor, pick, sameJson, typeOf } from "./values.ts";

/** A reason why a change of schema is not safe. */
export interface Incompatibility {
  readonly verdict: "breaking" | "undecided";
  /** The place in a value, where `[]` stands for any item and `*` for any undeclared key. */
  readonly path: readonly string[];
  readonly message: string;
}

const MAX_STEPS = 1_000_000;
/** Shared definitions can repeat one fault at exponentially many paths. */
const MAX_REPORTED = 100;

/**
 * Returns nothing if the new input schema accepts every value that the old one did, or if the old output schema accepts
 * every value that the new one does. There are two exceptions, which make adding a field safe: nobody sends a key that
 * an object neither declares nor invites, and a reader of output ignores a key that it does not know.
 */
export function compareSchemas(
  before: JsonSchema,
  after: JsonSchema,
  side: Side,
  validator: Validator,
): Incompatibility[] {
  try {
    if (sameJson(before, after)) return [];
    const sender = checkerFor(validator, side === "input" ? before : after);
    const receiver = checkerFor(validator, side === "input" ? after : before);
    return new Comparison(sender, receiver, side).compare([sender.root], receiver.root);
  } catch (error) {
    const cause = error instanceof RangeError ? "the schemas are too complex to compare" : messageOf(error);
    return [undecided(cause)];
  }
}

const breaking = (message: string): Incompatibility => ({ verdict: "breaking", path: [], message });
const undecided = (message: string): Incompatibility => ({ verdict: "undecided", path: [], message });

const ANYTHING: Node = {};
const TYPES = ["string", "number", "boolean", "null", "array", "object"];

/** For each bound, whether it is a lower or an upper one, and the keywords that can satisfy it. */
const bounds: Readonly<Record<string, { sign: 1 | -1; peers: readonly string[] }>> = {
  minimum: { sign: 1, peers: ["minimum", "exclusiveMinimum"] },
  exclusiveMinimum: { sign: 1, peers: ["minimum", "exclusiveMinimum"] },
  maximum: { sign: -1, peers: ["maximum", "exclusiveMaximum"] },
  exclusiveMaximum: { sign: -1, peers: ["maximum", "exclusiveMaximum"] },
  minLength: { sign: 1, peers: ["minLength"] },
  maxLength: { sign: -1, peers: ["maxLength"] },
  minItems: { sign: 1, peers: ["minItems"] },
  maxItems: { sign: -1, peers: ["maxItems"] },
  minProperties: { sign: 1, peers: ["minProperties"] },
  maxProperties: { sign: -1, peers: ["maxProperties"] },
};

/** The keywords that are compared with their neighbours, and not one by one. */
const STRUCTURAL = new Set(
  "$ref allOf anyOf oneOf type properties patternProperties additionalProperties required items prefixItems".split(" "),
);

/** Proves that the receiver accepts all that the sender does. `sent` is always a list of nodes that all hold for one value. */
class Comparison {
  readonly #sender: Checker;
  readonly #receiver: Checker;
  readonly #side: Side;
  readonly #ids = new Map<Node, number>();
  /** The pairs that are proved or under way. Assuming the latter is what ends a recursion. */
  readonly #assumed = new Set<string>();
  readonly #assumedInOrder: string[] = [];
  readonly #failed = new Map<string, Incompatibility[]>();
  #steps = 0;

  constructor(sender: Checker, receiver: Checker, side: Side) {
    this.#sender = sender;
    this.#receiver = receiver;
    this.#side = side;
  }

  compare(sent: readonly Node[], received: Node): Incompatibility[] {
    const key = [received, ...sent].map((node) => getOrCreate(this.#ids, node, () => this.#ids.size)).join();
    if (this.#assumed.has(key)) return [];
    const known = this.#failed.get(key);
    if (known) return known;
    const start = this.#assumedInOrder.length;
    this.#assumed.add(key);
    this.#assumedInOrder.push(key);
    const found = this.#compareCases(sent, received, new Set());
    if (found.length === 0) return found;
    // Whatever was proved meanwhile may have relied on this pair.
    for (const later of this.#assumedInOrder.splice(start)) this.#assumed.delete(later);
    const distinct = [...new Map(found.map((one) => [JSON.stringify(one), one])).values()].slice(0, MAX_REPORTED);
    this.#failed.set(key, distinct);
    return distinct;
  }

  /** Splits what is sent into its unions' members and then its types, and compares each case. */
  #compareCases(heads: readonly Node[], received: Node, split: ReadonlySet<unknown>): Incompatibility[] {
    this.#step();
    const sent = conjuncts(this.#sender, heads);
    if (sent.some(isNever) || heads.some((node) => this.#isSame(node, received))) return [];
    const constants = this.#constants(sent);
    if (constants) return this.#compareConstants(constants, received);
    const union = sent.flatMap(unionsOf).find((members) => !split.has(members));
    if (union) {
      const nowSplit = new Set([...split, union]);
      return union.flatMap((member) => this.#compareCases([...heads, member], received, nowSplit));
    }
    const types = commonTypes(sent);
    return types.flatMap((type) => {
      if (type !== "null" && type !== "boolean") return this.#compareType(sent, type, received, []);
      const values = type === "null" ? [null] : [true, false];
      return this.#compareConstants(this.#sendable(sent, values), received);
    });
  }

  #compareConstants(values: readonly unknown[], received: Node): Incompatibility[] {
    const refused = values.filter((value) => !fits(this.#receiver, received, value));
    return refused.length > 0 ? [this.#excess(refused.map((value) => preview(value)).join(", "))] : [];
  }

  /** Compares the values of one type. `outer` are the receiver's nodes around the union of which `head` is a member. */
  #compareType(sent: readonly Node[], type: string, head: Node, outer: readonly Node[]): Incompatibility[] {
    this.#step();
    const received = conjuncts(this.#receiver, [head]);
    if (received.some(isNever)) return [this.#excess("a value")];
    if (!received.every((node) => allowsType(node, type))) {
      const isFraction = type === "number" && commonTypes(received).includes("integer");
      return [this.#excess(isFraction ? "a fraction" : `the type ${type}`)];
    }
    const all = [...outer, ...received];
    const found = received.flatMap((node) => [
      ...Object.keys(node).flatMap((keyword) => this.#compareKeyword(sent, type, node, keyword)),
      ...(type === "object" ? this.#compareObject(sent, node) : []),
      ...(type === "array" ? this.#compareArray(sent, node) : []),
      ...unionsOf(node).flatMap((members) => this.#compareUnion(sent, type, members, members === node.oneOf, all)),
    ]);
    const isLeaf = received.flatMap(unionsOf).length === 0;
    if (type !== "object" || !isLeaf) return found;
    const gone = this.#side === "input" ? keysGone(sent, all) : keysGone(all, sent);
    const others = found.filter(({ path }) => !gone.includes(path[0]!));
    return [...gone.flatMap((key) => under(key, [breaking("is gone")])), ...others];
  }

  #compareUnion(
    sent: readonly Node[],
    type: string,
    members: readonly Node[],
    isExclusive: boolean,
    outer: readonly Node[],
  ): Incompatibility[] {
    const candidates = members.filter((member) => !this.#isDisjoint(sent, type, member));
    if (candidates.length === 0) return [this.#excess(type === "object" ? "a kind of object" : `the type ${type}`)];
    if (candidates.length === 1) return this.#compareType(sent, type, candidates[0]!, outer);
    if (isExclusive) {
      const isKept = sent.some(({ oneOf }) => oneOf && this.#isSame({ oneOf }, { oneOf: members }));
      return isKept ? [] : [undecided("a value may fit more than one member of oneOf, or none")];
    }
    const isCovered = candidates.some((member) => this.#compareType(sent, type, member, outer).length === 0);
    return isCovered ? [] : [undecided(`no single member of anyOf covers the type ${type}`)];
  }

  /** Whether a member is known to take none of these values, by its type or by a required key with constant values. */
  #isDisjoint(sent: readonly Node[], type: string, member: Node): boolean {
    this.#step();
    const received = conjuncts(this.#receiver, [member]);
    if (!commonTypes(received).map(jsonTypeFor).includes(jsonTypeFor(type))) return true;
    if (type !== "object") return false;
    return requiredBy(sent).some((key) => {
      const values = this.#constants(conjuncts(this.#sender, declarations(sent, key)));
      const schemas = declarations(received, key);
      return values?.every((value) => schemas.some((schema) => !fits(this.#receiver, schema, value)));
    });
  }

  #compareKeyword(sent: readonly Node[], type: string, node: Node, keyword: string): Incompatibility[] {
    if (STRUCTURAL.has(keyword) || !constrains(keyword) || keyword.startsWith("content")) return [];
    const { role } = keywords.get(keyword)!;
    if (role !== "any" && role !== jsonTypeFor(type)) return [];
    const value = node[keyword];
    if (keyword === "enum" || keyword === "const") {
      const values = keyword === "enum" ? node.enum! : [value];
      const hasType = values.some((constant) => typeOf(constant) === jsonTypeFor(type));
      return [this.#excess(hasType ? `values other than ${preview(values)}` : `the type ${type}`)];
    }
    if (keyword.startsWith("unevaluated")) {
      return value === true || sent.some((own) => this.#isSame(own, node))
        ? []
        : [undecided(`the schema around ${keyword} has changed`)];
    }
    const group = keywordGroups.find((names) => names.includes(keyword)) ?? [keyword];
    if (sent.some((own) => this.#isSame(pick(own, group), pick(node, group)))) return [];
    if (isImplied(sent, type, keyword, value)) return [];

    const own = sent.find((other) => keyword in other)?.[keyword];
    if (keywords.get(keyword)!.holds || isRecord(value)) return [undecided(`${group[0]} has changed`)];
    const [before, after] = this.#side === "input" ? [own, value] : [value, own];
    const show = (given: unknown): string => (given === undefined ? "none" : preview(given));
    const message = `${keyword} was ${show(before)}, and is now ${show(after)}`;
    const isOpaque = own !== undefined && (keyword === "pattern" || keyword === "format");
    return [isOpaque ? undecided(message) : breaking(message)];
  }

  #compareObject(sent: readonly Node[], node: Node): Incompatibility[] {
    const required = new Set(requiredBy(sent));
    const lacking = (node.required ?? []).filter((key) => !required.has(key));
    const message = this.#side === "input" ? "is now required" : "may now be missing";
    const found = lacking.flatMap((key) => under(key, [breaking(message)]));

    const declared = new Set([...declaredBy(sent), ...required]);
    const sendsOnlyDeclared = listsItsKeys(sent);
    for (const [key, schema] of Object.entries(node.properties ?? {})) {
      if (sendsOnlyDeclared && !declared.has(key)) continue;
      found.push(...under(key, this.compare(schemasOfKey(sent, key), schema)));
    }

    const others = toNode(node.additionalProperties);
    const patterns = Object.entries(node.patternProperties ?? {});
    const ownKeys = declaredBy(sent).filter((key) => !propertyOf(node, key));
    if (patterns.length > 0) {
      const group = ["patternProperties", "additionalProperties"];
      const twin = sent.find((own) => this.#isSame(pick(own, group), pick(node, group)));
      const isKept = twin && declaredBy([twin]).every((key) => propertyOf(node, key));
      return isKept ? found : [...found, undecided("the keys around patternProperties have changed")];
    }
    if (others === ANYTHING) return found;
    if (this.#side === "input" || !isNever(others)) {
      for (const key of ownKeys) found.push(...under(key, this.compare(schemasOfKey(sent, key), others)));
    }
    const rest = sent.filter((own) => !own.patternProperties).map((own) => toNode(own.additionalProperties));
    if (isNever(others) && !rest.some(isNever)) return [...found, this.#excess("undeclared keys")];
    return [...found, ...under("*", this.compare(rest, others))];
  }

  #compareArray(sent: readonly Node[], node: Node): Incompatibility[] {
    const fixed = Math.max(...[node, ...sent].map(({ prefixItems = [] }) => prefixItems.length));
    const most = Math.min(...sent.map(({ maxItems = Infinity }) => maxItems));
    const found: Incompatibility[] = [];
    for (let index = 0; index <= fixed && index < most; index++) {
      const itemOf = ({ prefixItems, items }: Node): Node => prefixItems?.[index] ?? items ?? ANYTHING;
      if (sent.map(itemOf).some(isNever)) break;
      found.push(...under(index < fixed ? `[${index}]` : "[]", this.compare(sent.map(itemOf), itemOf(node))));
    }
    return found;
  }

  /** Returns all the values that can be sent, if a node lists them. */
  #constants(sent: readonly Node[]): unknown[] | undefined {
    const listed = sent.map(constantsOf).find((values) => values !== undefined);
    return listed && this.#sendable(sent, listed);
  }

  #sendable(sent: readonly Node[], values: readonly unknown[]): unknown[] {
    return values.filter((value) => sent.every((node) => fits(this.#sender, node, value)));
  }

  /** Whether a node of the sender and one of the receiver are written alike, as are all that they refer to. */
  #isSame(sent: Node, received: Node): boolean {
    const pairs: [Node, Node][] = [[sent, received]];
    const followed = new Set<string>();
    for (const [one, other] of pairs) {
      this.#step();
      if (outline(one) !== outline(other)) return false;
      const children = new Map(subschemas(other).map(([path, child]) => [path.join("/"), child]));
      for (const [path, child] of subschemas(one)) pairs.push([toNode(child), toNode(children.get(path.join("/")))]);
      const refs = `${one.$ref} ${other.$ref}`;
      if (one.$ref === undefined || followed.has(refs)) continue;
      followed.add(refs);
      pairs.push([this.#sender.definitions.get(one.$ref)!, this.#receiver.definitions.get(other.$ref!)!]);
    }
    return true;
  }

  /** Reports something that the sender may send and the receiver refuses. */
  #excess(what: string): Incompatibility {
    return breaking(this.#side === "input" ? `no longer accepts ${what}` : `may now give ${what}`);
  }

  #step(): void {
    this.#steps++;
    if (this.#steps > MAX_STEPS) throw new RangeError("Out of steps.");
  }
}

/** Whether the sender's keywords imply one of the receiver's that it does not have in the same form. */
function isImplied(sent: readonly Node[], type: string, keyword: string, value: unknown): boolean {
  if (keyword === "uniqueItems") return value === false;
  if (keyword === "format") return type !== "string" && jsonTypeFor(type) !== "number";
  if (keyword === "multipleOf") {
    const steps = [type === "integer" ? 1 : undefined, ...sent.map((node) => node["multipleOf"])];
    return (
      Number.isInteger(value) && steps.some((step) => Number.isInteger(step) && Number(step) % Number(value) === 0)
    );
  }
  const bound = bounds[keyword];
  if (!bound) return false;
  if (value === 0 && /^min[A-Z]/.test(keyword)) return true;
  // The sign turns an upper bound into a lower one.
  const limit = Number(value) * bound.sign;
  return bound.peers.some((peer) =>
    sent.some((node) => {
      const given = Number(node[peer]) * bound.sign;
      const isExclusive = peer.startsWith("exclusive");
      const isWhole = type === "integer";
      const least = isExclusive && isWhole ? Math.floor(given) + 1 : given;
      if (least !== limit) return least > limit;
      return !keyword.startsWith("exclusive") || (isExclusive && !isWhole);
    }),
  );
}

/** Returns the nodes, and all that their references and `allOf` add to them. */
function conjuncts({ definitions }: Checker, heads: readonly Node[]): Node[] {
  return reachableSchemas(heads, (ref) => definitions.get(ref));
}

function fits(checker: Checker, node: Node, value: unknown): boolean {
  const verdict = checker.withBudget(value, () => checker.fits(node, value));
  if (verdict === undefined) throw new RangeError("Out of steps.");
  return verdict;
}

const outlines = new WeakMap<Node, string>();

/** Returns a node as text, without the content of its subschemas and the name of its reference. */
function outline(node: Node): string {
  if (!outlines.has(node)) {
    const entries = Object.entries(node).map(([keyword, value]) => [
      keyword,
      keyword === "$ref" ? true : mapSubschemas(keyword, value, () => ANYTHING),
    ]);
    outlines.set(node, canonicalJson(Object.fromEntries(entries)));
  }
  return outlines.get(node)!;
}

function toNode(schema: Node | boolean | undefined): Node {
  if (schema === false) return never;
  return schema === true || schema === undefined ? ANYTHING : schema;
}

function commonTypes(nodes: readonly Node[]): string[] {
  const isAllowed = (type: string): boolean => nodes.every((node) => allowsType(node, type));
  return [...TYPES, ...(isAllowed("number") ? [] : ["integer"])].filter(isAllowed);
}

function requiredBy(nodes: readonly Node[]): string[] {
  return nodes.flatMap(({ required = [] }) => required);
}

function declaredBy(nodes: readonly Node[]): string[] {
  return nodes.flatMap(({ properties = {} }) => Object.keys(properties));
}

function declarations(nodes: readonly Node[], key: string): Node[] {
  return nodes.map((node) => propertyOf(node, key)).filter((schema) => schema !== undefined);
}

/** Returns schemas that are known to hold for a key. One that a pattern may match is not bound by `additionalProperties`. */
function schemasOfKey(nodes: readonly Node[], key: string): Node[] {
  return nodes.map(
    (node) => propertyOf(node, key) ?? (node.patternProperties ? ANYTHING : toNode(node.additionalProperties)),
  );
}

/** Whether an object declares its keys, and invites no others. */
function listsItsKeys(nodes: readonly Node[]): boolean {
  return nodes.some(({ properties }) => properties) && !nodes.some(isOpen);
}

/** Returns the keys that are no longer declared. Such an argument is refused or ignored, even if the schema allows it. */
function keysGone(before: readonly Node[], after: readonly Node[]): string[] {
  const kept = new Set(declaredBy(after));
  return listsItsKeys(after) ? declaredBy(before).filter((key) => !kept.has(key)) : [];
}

function under(step: string, found: readonly Incompatibility[]): Incompatibility[] {
  return found.map((one) => ({ ...one, path: [step, ...one.path] }));
}
