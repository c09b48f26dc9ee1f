import { isRecord, preview } from "../../core/json.ts";
import { didYouMean } from "../../core/spelling.ts";
import { isNever, unionsOf, type Node } from "../bundle.ts";
import type { Checker, Issue } from "../checker.ts";
import { constantsOf, typesOf } from "../tree.ts";
import { joinSome, jsonTypeFor, typeOf, withArticle, type Path } from "../values.ts";

/** The schemas that all apply to a value once a member of each union has been chosen. */
export type Alternative = readonly Node[];

const MAX_ALTERNATIVES = 2000;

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
      unions.push(...unionsOf(node));
    }
    const [union, ...later] = unions;
    if (!union) found.push([...chosen]);
    else for (const member of union) pending.push({ chosen: new Set(chosen), unions: [...later], next: [member] });
    if (pending.length > MAX_ALTERNATIVES) throw new RangeError("Too many alternatives.");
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
  if (near.length === 0) return { path, message: `must be ${describeAll(options)}; ${got}` };

  // The innermost schema comes last, and has the most to say.
  const candidates = near.length === 1 ? near[0]!.toReversed() : nodes;
  const failing = candidates.find((node) => !checker.fits(node, value));
  const issue = failing && checker.firstIssue(failing, value);
  if (!issue) return { path, message: `can be read in more than one way; ${got}` };
  if (issue.path.length > 0) return { path: [...path, ...issue.path], message: issue.message };
  if (near.length > 1 && isRecord(value) && near.flat().some((node) => node.required?.length)) {
    const shapes = near.map((option) => `{${option.flatMap((node) => node.required ?? []).join(", ")}}`);
    return { path, message: `${issue.message}, whose required keys are ${joinSome(new Set(shapes), " or ")}; ${got}` };
  }
  return { path, message: `${issue.message}; ${got}` };
}

export function unknownKeyIssue(keys: readonly string[], key: string, path: Path): Issue {
  const allowed =
    keys.length > 0 ? `the keys are ${joinSome(new Set(keys), ", ")}.${didYouMean(key, keys)}` : "no keys are declared";
  return { path: [...path, key], message: `is not allowed; ${allowed}` };
}

export function missingKeyIssue(options: readonly Alternative[], path: Path): Issue {
  return { path, message: `is required, and must be ${describeAll(options)}` };
}

/** Returns what the alternatives take, such as `a string or null`. */
function describeAll(options: readonly Alternative[]): string {
  return joinSome(new Set(options.flatMap(expected)), " or ");
}

function expected(option: Alternative): string[] {
  const constants = constantsIn(option);
  if (constants.length > 0) return constants.map((constant) => preview(constant));
  const types = option.flatMap(typesOf).filter((type) => takes(option, jsonTypeFor(type)));
  if (types.length === 0) return ["a value that the schema allows"];
  return types.map(withArticle);
}
