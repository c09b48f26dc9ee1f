import type { JsonSchema } from "../core/json.ts";
import { bundle, type Bundle } from "./bundle.ts";
import { isNever, mapValues, type Node } from "./node.ts";
import { Keys } from "./repair/keys.ts";
import { sizeOf } from "./size.ts";
import { constantsOf, propertiesOf, typesOf } from "./tree.ts";
import { broaden, typeOf } from "./values.ts";

/** Unions within `allOf` multiply. Past this many ways through them, one shape stands for all. */
const MAX_SHAPES = 1000;

/** The shapes that a whole value of `schema` may have. */
export function shapesOf(schema: JsonSchema): readonly Shape[] {
  // Of a schema that is too large to read, the top-level names are still known.
  const isReadable = sizeOf(schema) < Infinity;
  const bundled = bundle(isReadable ? schema : { properties: mapValues(propertiesOf(schema), () => ({})) });
  return new ShapeTable(bundled).expand([bundled.root], []);
}

/**
 * One way through the unions at a place in a schema, such as one member of a discriminated union. The shapes of its
 * parts are worked out on first use, since a schema may be recursive.
 */
export class Shape {
  /** The keys that it declares. */
  readonly names: ReadonlySet<string>;
  /** Whether the schema invites other keys, refuses them, or does not say. */
  readonly others: "invited" | "refused" | "unsaid";
  readonly hasPatterns: boolean;
  readonly #table: ShapeTable;
  /** The nodes that apply to every value of this shape. */
  readonly #sure: readonly Node[];
  /** The nodes that apply under a condition. They declare keys, but do not decide whether a value fits. */
  readonly #conditional: readonly Node[];
  readonly #sureKeys: Keys;
  readonly #conditionalKeys: Keys;
  readonly #tupleLength: number;
  /** By key or index. The key undefined stands for all the keys that it does not declare. */
  readonly #parts = new Map<string | number | undefined, readonly Shape[]>();

  constructor(table: ShapeTable, sure: readonly Node[], conditional: readonly Node[]) {
    const all = [...sure, ...conditional];
    this.#table = table;
    this.#sure = sure;
    this.#conditional = conditional;
    this.#sureKeys = new Keys(sure);
    this.#conditionalKeys = new Keys(conditional);
    this.#tupleLength = all.reduce((longest, node) => Math.max(longest, node.prefixItems?.length ?? 0), 0);
    this.names = new Set([...this.#sureKeys.declared, ...this.#conditionalKeys.declared, ...all.flatMap(testedKeys)]);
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
    return this.hasPatterns && (this.#sureKeys.describes(key) || this.#conditionalKeys.describes(key));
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
    return this.#sure.every((node) => {
      if (isNever(node)) return false;
      if (node.type !== undefined && !typesOf(node).map(broaden).includes(type)) return false;
      return (typeof value === "object" && value !== null) || constantsOf(node)?.includes(value) !== false;
    });
  }

  /** Whether an object has the keys that it requires, each with a value that is allowed there. */
  fits(value: Record<string, unknown>): boolean {
    for (const key of this.#sureKeys.required) if (value[key] === undefined) return false;
    for (const key in value) {
      const part = value[key];
      if (part !== undefined && this.names.has(key) && !this.at(key).some((shape) => shape.allows(part))) return false;
    }
    return true;
  }

  #remember(slot: string | number | undefined, step: string | number): readonly Shape[] {
    let shapes = this.#parts.get(slot);
    if (shapes === undefined) {
      shapes = this.#expandAt(step);
      this.#parts.set(slot, shapes);
    }
    return shapes;
  }

  #expandAt(step: string | number): readonly Shape[] {
    if (typeof step === "string")
      return this.#table.expand(this.#sureKeys.schemasFor(step), this.#conditionalKeys.schemasFor(step));
    return this.#table.expand(itemsAt(this.#sure, step), itemsAt(this.#conditional, step));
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
  readonly #definitions: Bundle["definitions"];
  readonly #ids = new Map<Node, number>();
  readonly #shapes = new Map<string, Shape>();

  constructor({ definitions, unresolved }: Bundle) {
    this.#definitions = definitions;
    this.unresolved = unresolved;
  }

  /** A shape for each way through the unions of `sure`, in the order in which a validator tries them. */
  expand(sure: readonly Node[], conditional: readonly Node[]): readonly Shape[] {
    const shapes = new Set<Shape>();
    const pending: { heads: readonly Node[]; decided: ReadonlySet<unknown> }[] = [{ heads: sure, decided: new Set() }];
    for (let count = 1; pending.length > 0;) {
      const { heads, decided } = pending.pop()!;
      const nodes = this.#reach(heads, (node) => node.allOf ?? []);
      const union = nodes.flatMap(unionsOf).find((members) => !decided.has(members));
      if (union === undefined) {
        shapes.add(this.#shapeOf(nodes, [...conditional, ...nodes.flatMap(consequencesOf)]));
        continue;
      }
      count += union.length - 1;
      if (count > MAX_SHAPES) return [this.#shapeOf([], [...sure, ...conditional])];
      const withUnion = new Set([...decided, union]);
      for (const member of union.toReversed()) pending.push({ heads: [...heads, member], decided: withUnion });
    }
    return [...shapes];
  }

  /** `heads`, and the nodes that their references and `next` lead to. */
  #reach(heads: readonly Node[], next: (node: Node) => readonly Node[]): Node[] {
    const found = new Set(heads);
    for (const node of found) {
      if (node.$ref !== undefined) found.add(this.#definitions.get(node.$ref)!);
      for (const other of next(node)) found.add(other);
    }
    return [...found];
  }

  #shapeOf(sure: readonly Node[], conditionalHeads: readonly Node[]): Shape {
    const conditional = this.#reach(conditionalHeads, (node) => [
      ...(node.allOf ?? []),
      ...unionsOf(node).flat(),
      ...consequencesOf(node),
    ]);
    const key = `${this.#keyOf(sure)}/${this.#keyOf(conditional)}`;
    if (!this.#shapes.has(key)) this.#shapes.set(key, new Shape(this, sure, conditional));
    return this.#shapes.get(key)!;
  }

  #keyOf(nodes: readonly Node[]): string {
    for (const node of nodes) if (!this.#ids.has(node)) this.#ids.set(node, this.#ids.size);
    return nodes.map((node) => this.#ids.get(node)).join();
  }
}

function unionsOf({ anyOf, oneOf }: Node): (readonly Node[])[] {
  return [anyOf, oneOf].filter((members) => members !== undefined);
}

function consequencesOf(node: Node): Node[] {
  const branches = [node["then"], node["else"]].filter((branch) => branch !== undefined) as Node[];
  return [...branches, ...Object.values(node.dependentSchemas ?? {})];
}
