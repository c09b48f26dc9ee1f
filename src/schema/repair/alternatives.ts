import { isRecord } from "../../core/json.ts";
import type { Checker } from "../checker.ts";
import type { Node } from "../node.ts";
import { constantsOf, typesOf } from "../tree.ts";
import { broaden, typeOf } from "../values.ts";

/** Schemas that all apply to one value: one way through the unions at a place. */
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
      queue.push(...companions(checker, node, value));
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
function companions(checker: Checker, node: Node, value: unknown): Node[] {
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
      (node.type === undefined || typesOf(node).some((name) => broaden(name) === type)) &&
      (constantsOf(node)?.some((constant) => typeOf(constant) === type) ?? true),
  );
}

export function constantsIn(nodes: readonly Node[]): unknown[] {
  return nodes.flatMap((node) => constantsOf(node) ?? []);
}

export function schemasForItem(alternative: Alternative, index: number): Node[] {
  return alternative.flatMap<Node>((node) => node.prefixItems?.[index] ?? node.items ?? []);
}
