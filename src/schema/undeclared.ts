import { isRecord, type JsonSchema } from "../core/json.ts";
import { isContainer } from "../core/numerals.ts";
import { closest } from "../core/spelling.ts";
import { bundle, isNever, mapValues, unionsOf, type Bundle, type Node } from "./bundle.ts";
import { KeyIndex } from "./key-index.ts";
import { constantsOf, propertiesOf, reachableSchemas, typesOf, type Resolve } from "./tree.ts";
import { getOrCreate, jsonTypeFor, sizeOf, typeOf, valueAt, type Path } from "./values.ts";

/** A key that its object's schema neither declares nor invites, or that only some members of a union do. */
export interface UndeclaredKey {
  readonly path: Path;
  /** False if the key may be declared, depending on how the validator reads the object. */
  readonly isCertain: boolean;
  /** The shapes that the key's object may have. */
  readonly shapes: readonly Shape[];
  /** The absent key that it is probably a misspelling of. */
  readonly meant: string | undefined;
}

const NONE: readonly never[] = Object.freeze([]);

/** Zod and Valibot leave this key out, even of an object that invites any key. */
const PROTO = "__proto__";

/** How many of an object's undeclared keys are checked for spelling. Each is compared with every absent name. */
const MAX_GUESSES = 20;

/** Finds the undeclared keys at any depth of `whole`, which lies at `at` in a call's arguments. */
export function findUndeclared(roots: readonly Shape[], whole: unknown, at: Path): readonly UndeclaredKey[] {
  if (!isContainer(whole)) return NONE;
  const found: UndeclaredKey[] = [];
  /** The path to the part that is being searched. It is copied only for a key that is found. */
  const path = [...at];

  function search(candidates: readonly Shape[], value: object): void {
    const shapes = likelyShapes(candidates, value);
    if (Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) searchPart(shapes, index, value[index]);
      return;
    }
    let describe: ReturnType<typeof describer> | undefined;
    for (const key in value) {
      const part = (value as Record<string, unknown>)[key];
      if (part === undefined) continue;
      const taking = shapes.length === 1 && shapes[0]!.takes(key) ? shapes : shapes.filter((shape) => shape.takes(key));
      if (taking.length < shapes.length) {
        describe ??= describer(shapes, value, [...path]);
        found.push(describe(key));
      }
      if (key === PROTO && taking.length === shapes.length)
        found.push({ path: [...path, key], isCertain: false, shapes, meant: undefined });
      if (taking.length > 0) searchPart(taking, key, part);
    }
  }

  function searchPart(shapes: readonly Shape[], step: string | number, part: unknown): void {
    if (!isContainer(part)) return;
    const candidates =
      shapes.length === 1 ? shapes[0]!.at(step) : [...new Set(shapes.flatMap((shape) => shape.at(step)))];
    path.push(step);
    search(candidates, part);
    path.pop();
  }

  search(roots, whole);
  return found;
}

/** Makes a function that describes the keys of one object that not all of its shapes take. */
function describer(shapes: readonly Shape[], value: object, path: Path): (key: string) => UndeclaredKey {
  const isTaken = (key: string): boolean => shapes.some((shape) => shape.takes(key));
  const taken = Object.keys(value).filter(isTaken);
  const mixesMembers = !shapes.some((shape) => taken.every((key) => shape.takes(key)));
  // Some generators write a free-form object with an empty `properties`. Zod writes that for one that it empties.
  const mayBeFree = path.length > 0 && shapes.some(({ names, others }) => names.size === 0 && others === "unsaid");
  const guess = guesser(value, namesOf(shapes));
  return (key) => {
    const isCertain = !mayBeFree && (!isTaken(key) || (mixesMembers && !shapes[0]!.takes(key)));
    return { path: [...path, key], isCertain, shapes, meant: isCertain && !isTaken(key) ? guess(key) : undefined };
  };
}

/** The members of a union that a validator may take `value` for. If it fits none, the validator will say so. */
function likelyShapes(shapes: readonly Shape[], value: object): readonly Shape[] {
  if (shapes.length === 1) return shapes;
  const ofType = shapes.filter((shape) => shape.allows(value));
  if (ofType.length < 2 || !isRecord(value)) return ofType;
  const fitting = ofType.filter((shape) => shape.fits(value));
  return fitting.length > 0 ? fitting : ofType;
}

export function namesOf(shapes: readonly Shape[]): ReadonlySet<string> {
  return shapes.length === 1 ? shapes[0]!.names : new Set(shapes.flatMap(({ names }) => [...names]));
}

/** Whether the schema removed a key from `output`, its result for the value at `at`. Some libraries keep such keys. */
export function wasStripped({ path, shapes }: UndeclaredKey, output: unknown, at: Path): boolean {
  const key = String(path.at(-1));
  const parent = valueAt(output, path.slice(at.length, -1));
  if (isRecord(parent) && Object.hasOwn(parent, key)) return false;
  if (key === PROTO || !shapes[0]!.takes(key)) return true;
  // A validator tries a union's members in order. If a transform hides its choice, it is taken to be the first.
  if (!isRecord(parent)) return false;
  return shapes.some((shape) => !shape.takes(key) && Object.keys(parent).every((kept) => shape.takes(kept)));
}

/** Makes a function that gives the name, among those that `value` lacks, of which a key is a near miss. */
export function guesser(value: object, names: ReadonlySet<string>): (key: string) => string | undefined {
  const absent = [...names].filter((name) => !Object.hasOwn(value, name));
  let guesses = 0;
  return (key) => {
    guesses++;
    return guesses <= MAX_GUESSES ? closest(key, absent) : undefined;
  };
}

/** Unions within `allOf` multiply. Past this many combinations, one shape stands for all of them. */
const MAX_SHAPES = 1000;

/** The shapes that a whole value of `schema` may have. */
export function shapesOf(schema: JsonSchema): readonly Shape[] {
  // Of a schema that is too large to read, the top-level names are still known.
  const isReadable = sizeOf(schema) < Infinity;
  const bundled = bundle(isReadable ? schema : { properties: mapValues(propertiesOf(schema), () => ({})) });
  return new ShapeTable(bundled).expand([bundled.root], []);
}

/**
 * One choice of member for each union that applies to a value, such as one member of a discriminated union. The shapes
 * of its parts are worked out on first use, since a schema may be recursive.
 */
export class Shape {
  /** The keys that the shape declares. */
  readonly names: ReadonlySet<string>;
  /** Whether the schema explicitly allows other keys ("invited"), refuses them, or does not say. */
  readonly others: "invited" | "refused" | "unsaid";
  readonly hasPatterns: boolean;
  readonly #table: ShapeTable;
  /** The nodes that apply to every value of this shape. */
  readonly #unconditional: readonly Node[];
  /** The nodes that apply under a condition. They declare keys, but do not decide whether a value fits. */
  readonly #conditional: readonly Node[];
  readonly #unconditionalKeys: KeyIndex;
  readonly #conditionalKeys: KeyIndex;
  readonly #tupleLength: number;
  /** The shapes of its parts, by key or index. The key `undefined` stands for all undeclared keys. */
  readonly #parts = new Map<string | number | undefined, readonly Shape[]>();

  constructor(table: ShapeTable, unconditional: readonly Node[], conditional: readonly Node[]) {
    const all = [...unconditional, ...conditional];
    this.#table = table;
    this.#unconditional = unconditional;
    this.#conditional = conditional;
    this.#unconditionalKeys = new KeyIndex(unconditional);
    this.#conditionalKeys = new KeyIndex(conditional);
    this.#tupleLength = all.reduce((longest, node) => Math.max(longest, node.prefixItems?.length ?? 0), 0);
    this.names = new Set([
      ...this.#unconditionalKeys.declared,
      ...this.#conditionalKeys.declared,
      ...all.flatMap(testedKeys),
    ]);
    this.hasPatterns = all.some((node) => node.patternProperties !== undefined);

    const rules = all.flatMap((node) => [node.additionalProperties, node.unevaluatedProperties]);
    if (rules.some(Boolean) || all.some((node) => table.unresolved.has(node))) this.others = "invited";
    else if (rules.includes(false)) this.others = "refused";
    // An object with no `properties` at all is free-form, not empty.
    else this.others = all.some((node) => node.properties !== undefined) ? "unsaid" : "invited";
  }

  /** Whether the schema declares `key`, or invites it. */
  takes(key: string): boolean {
    if (this.others === "invited" || this.names.has(key)) return true;
    return this.hasPatterns && (this.#unconditionalKeys.describes(key) || this.#conditionalKeys.describes(key));
  }

  /** The shapes that the value at a key or an index may have. */
  at(step: string | number): readonly Shape[] {
    if (typeof step === "number") return this.#remember(Math.min(step, this.#tupleLength), step);
    if (this.names.has(step)) return this.#remember(step, step);
    return this.hasPatterns ? this.#expandAt(step) : this.#remember(undefined, step);
  }

  /** Whether its type and constants allow `value`. No other constraint is looked at. */
  allows(value: unknown): boolean {
    const type = typeOf(value);
    return this.#unconditional.every((node) => {
      if (isNever(node)) return false;
      if (node.type !== undefined && !typesOf(node).map(jsonTypeFor).includes(type)) return false;
      return (typeof value === "object" && value !== null) || constantsOf(node)?.includes(value) !== false;
    });
  }

  /** Whether an object has the keys that it requires, each with a value that is allowed there. */
  fits(value: Record<string, unknown>): boolean {
    for (const key of this.#unconditionalKeys.required) if (value[key] === undefined) return false;
    for (const key in value) {
      const part = value[key];
      if (part !== undefined && this.names.has(key) && !this.at(key).some((shape) => shape.allows(part))) return false;
    }
    return true;
  }

  #remember(slot: string | number | undefined, step: string | number): readonly Shape[] {
    return getOrCreate(this.#parts, slot, () => this.#expandAt(step));
  }

  #expandAt(step: string | number): readonly Shape[] {
    if (typeof step === "string")
      return this.#table.expand(this.#unconditionalKeys.schemasFor(step), this.#conditionalKeys.schemasFor(step));
    return this.#table.expand(itemsAt(this.#unconditional, step), itemsAt(this.#conditional, step));
  }
}

/** The keys that a node's conditions look at. */
function testedKeys(node: Node): string[] {
  const dependents = Object.entries((node["dependentRequired"] ?? {}) as Record<string, string[]>).flat(2);
  return [...Object.keys(node.if?.properties ?? {}), ...Object.keys(node.dependentSchemas ?? {}), ...dependents];
}

function itemsAt(nodes: readonly Node[], index: number): Node[] {
  return nodes
    .map((node) => node.prefixItems?.[index] ?? node.items ?? node["unevaluatedItems"])
    .filter((item): item is Node => typeof item === "object");
}

/** The shapes of one schema. Each set of nodes has one, however it is reached. */
class ShapeTable {
  readonly unresolved: Bundle["unresolved"];
  readonly #resolve: Resolve;
  readonly #ids = new Map<Node, number>();
  readonly #shapes = new Map<string, Shape>();

  constructor({ definitions, unresolved }: Bundle) {
    this.#resolve = (ref) => definitions.get(ref);
    this.unresolved = unresolved;
  }

  /** A shape for each way through the unions of `unconditional`, in the order in which a validator tries them. */
  expand(unconditional: readonly Node[], conditional: readonly Node[]): readonly Shape[] {
    const shapes = new Set<Shape>();
    const pending: { heads: readonly Node[]; decided: ReadonlySet<unknown> }[] = [
      { heads: unconditional, decided: new Set() },
    ];
    for (let count = 1; pending.length > 0;) {
      const { heads, decided } = pending.pop()!;
      const nodes = reachableSchemas(heads, this.#resolve) as Node[];
      const union = nodes.flatMap(unionsOf).find((members) => !decided.has(members));
      if (union === undefined) {
        shapes.add(this.#shapeOf(nodes, [...conditional, ...nodes.flatMap(consequencesOf)]));
        continue;
      }
      count += union.length - 1;
      if (count > MAX_SHAPES) return [this.#shapeOf([], [...unconditional, ...conditional])];
      const withUnion = new Set([...decided, union]);
      for (const member of union.toReversed()) pending.push({ heads: [...heads, member], decided: withUnion });
    }
    return [...shapes];
  }

  #shapeOf(unconditional: readonly Node[], conditionalHeads: readonly Node[]): Shape {
    const next = (node: Node): Node[] => [...unionsOf(node).flat(), ...consequencesOf(node)];
    const conditional = reachableSchemas(conditionalHeads, this.#resolve, next) as Node[];
    const key = `${this.#keyOf(unconditional)}/${this.#keyOf(conditional)}`;
    return getOrCreate(this.#shapes, key, () => new Shape(this, unconditional, conditional));
  }

  #keyOf(nodes: readonly Node[]): string {
    return nodes.map((node) => getOrCreate(this.#ids, node, () => this.#ids.size)).join();
  }
}

function consequencesOf(node: Node): Node[] {
  const branches = [node["then"], node["else"]].filter((branch) => branch !== undefined) as Node[];
  return [...branches, ...Object.values(node.dependentSchemas ?? {})];
}
