// Finds the names that a node of acorn's syntax tree declares or assigns to.
import type { AnyNode } from "acorn";

type Child = AnyNode | null | undefined;

const BINDING_TYPE = /Function|Class|Declarator|Catch|Assignment|Update|For|Block/;

/** Whether `namesWrittenBy` or `namesLocalTo` can find a name in `node`. For most nodes, this is a quick no. */
export function mayBind(node: AnyNode): boolean {
  return BINDING_TYPE.test(node.type);
}

/** Returns the names that `node` itself declares or assigns to. For a function, those are its parameters. */
export function namesWrittenBy(node: AnyNode): string[] {
  return targetsOf(node).flatMap((target) => namesIn(target));
}

export function namesDeclaredBy(statement: Child): string[] {
  if (statement?.type === "VariableDeclaration") return statement.declarations.flatMap(({ id }) => namesIn(id));
  return statement && "id" in statement ? namesIn(statement.id) : [];
}

/** Returns the names that are local to a function, a block or a loop. Those of `var` and of rarer scopes are left out. */
export function namesLocalTo(node: AnyNode): string[] {
  if ("params" in node) return node.params.flatMap((parameter) => namesIn(parameter));
  let statements: readonly Child[] = [];
  if (node.type === "BlockStatement") statements = node.body;
  else if (node.type === "ForStatement") statements = [node.init];
  else if (node.type === "ForOfStatement" || node.type === "ForInStatement") statements = [node.left];
  return statements.flatMap((one) => (one?.type.endsWith("Declaration") && !isVar(one) ? namesDeclaredBy(one) : []));
}

function isVar(node: AnyNode): boolean {
  return node.type === "VariableDeclaration" && node.kind === "var";
}

function targetsOf(node: AnyNode): readonly Child[] {
  if ("params" in node) return node.params;
  if ("id" in node) return [node.id];
  if (node.type === "CatchClause") return [node.param];
  if (node.type === "UpdateExpression") return [node.argument];
  const assigns = node.type === "AssignmentExpression" || node.type === "ForInStatement";
  return assigns || node.type === "ForOfStatement" ? [node.left] : [];
}

function namesIn(pattern: Child): string[] {
  if (pattern?.type === "Identifier") return [pattern.name];
  if (pattern?.type === "ObjectPattern") return pattern.properties.flatMap((property) => namesIn(property));
  if (pattern?.type === "ArrayPattern") return pattern.elements.flatMap((element) => namesIn(element));
  if (pattern?.type === "Property") return namesIn(pattern.value);
  if (pattern?.type === "AssignmentPattern") return namesIn(pattern.left);
  return pattern?.type === "RestElement" ? namesIn(pattern.argument) : [];
}
