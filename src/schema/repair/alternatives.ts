import { isRecord } from "../../core/json.ts";
import { regExp, type Checker } from "../ajv.ts";
import { never, propertyOf, type Node } from "../node.ts";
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
  const consequence = node.if && node[checker.firstIssue(node.if, value) ? "else" : "then"];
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

/** The schemas that name `key`, outright or by a pattern. */
export function declarations(node: Node, key: string): Node[] {
  const matching = Object.entries(node.patternProperties ?? {}).filter(([pattern]) => regExp(pattern, "u").test(key));
  const named = propertyOf(node, key);
  return [...(named ? [named] : []), ...matching.map(([, schema]) => schema)];
}

export function schemasForKey(alternative: Alternative, key: string): Node[] {
  const declared = alternative.some((node) => declarations(node, key).length > 0);
  return alternative.flatMap((node) => {
    const own = declarations(node, key);
    const others = node.additionalProperties ?? (declared ? undefined : node.unevaluatedProperties);
    if (own.length > 0 || others === undefined || others === true) return own;
    return [others || never];
  });
}

export function schemasForItem(alternative: Alternative, index: number): Node[] {
  return alternative.flatMap<Node>((node) => node.prefixItems?.[index] ?? node.items ?? []);
}
