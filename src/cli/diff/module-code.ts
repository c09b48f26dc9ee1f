// Reads a script into the pieces of code that `diff` compares. The script is compiled to CommonJS first, so that every
// import and export has one form.
import { parse, tokenizer, type AnyNode, type Node, type Property } from "acorn";
import { isRecord } from "../../core/json.ts";
import { createJiti, transformWithBabel } from "../../sources/project/jiti.ts";
import { readTextFile } from "../../sources/text-file.ts";

/** A piece of code as its tokens, so that its layout and comments do not count. */
export type Code = readonly string[];

/** A top-level statement, or one variable of a top-level declaration. */
export interface Statement {
  /** The names that it declares, exports or changes. */
  readonly names: Code;
  /** Its code, without the routes and a config's settings, each of which is compared by itself. */
  readonly code: Code;
  /** The same code, also without the fields that say what a definition does. */
  readonly outline: Code;
  /** Whether it holds a definition or a config, outside of any function. */
  readonly isDefinition: boolean;
  readonly isExported: boolean;
}

export interface Module {
  /** The properties of all objects. `place` has the names and keys that lead to a property. */
  readonly properties: readonly { readonly key: string; readonly place: string; readValue(): Code }[];
  readonly statements: readonly Statement[];
}

/** A node, with the nodes around it from the outermost. */
type Nested<Inner = AnyNode> = readonly [node: Inner, ancestors: readonly AnyNode[]];

const ACORN = { ecmaVersion: "latest", allowAwaitOutsideFunction: true, allowReturnOutsideFunction: true } as const;
const ROUTE = /^[A-Z]+ \//;
/** The fields that say what a definition does. A helper may make a guard of any other, such as a `role`. */
const BEHAVIOUR_FIELDS = ["title", "description", "args", "output", "execute"];

export function readModule(filename: string): Module {
  const script = compile(filename);
  const topLevel = parse(script, ACORN).body.flatMap<AnyNode>((node) =>
    node.type === "VariableDeclaration" ? node.declarations : node,
  );
  const properties: Module["properties"][number][] = [];
  const statements: Statement[] = [];
  for (const node of topLevel) {
    const nested = [...descendants(node)].filter((one): one is Nested<Property> => one[0].type === "Property");
    const routes = nested.filter(([property]) => ROUTE.test(keyOf(property)));
    const settings = nested.filter(isSetting);
    const behaviour = nested.filter(isBehaviour);
    const tokens = tokensOf(script, node);
    const names = "id" in node && node.id ? tokensOf(script, node.id).filter(isName) : namesChangedBy(tokens);
    const isExported = tokens.includes("exports");
    // An export's value is the last part of `_default = exports.default = …`, and only the value names other code.
    const value = isExported ? exportedValue(node) : node;
    // Babel starts a module with `exports.a = exports.b = void 0`.
    if (isExported && value.type === "UnaryExpression" && value.operator === "void") continue;
    statements.push({
      names: names.map((name) => (name === "_default" ? "default" : name)),
      code: tokensOf(script, value, [...routes, ...settings]),
      outline: tokensOf(script, value, [...routes, ...settings, ...behaviour]),
      isDefinition: settings.length + behaviour.length > 0,
      isExported,
    });
    for (const [property, ancestors] of nested) {
      const keys = ancestors.filter((outer) => outer.type === "Property").map(keyOf);
      const readValue = (): Code => tokensOf(script, property.value, routes);
      properties.push({ key: keyOf(property), place: [...names, ...keys].join(" "), readValue });
    }
  }
  return { properties, statements };
}

/** Babel lays all code out alike, so that formatting is no change. */
function compile(filename: string): string {
  const jiti = createJiti(filename, { transform: transformWithBabel, fsCache: false }, (id) => import(id));
  return jiti.transform({ filename, source: readTextFile(filename), ts: /\.[cm]?ts$/.test(filename), async: true });
}

/** Returns a node's tokens, without the properties inside it that are `omitted` and without their commas. */
function tokensOf(script: string, { start, end }: Node, omitted: readonly Nested[] = []): Code {
  const text = script.slice(start, end);
  const gaps = omitted.map(([gap]) => gap).filter((gap) => gap.start >= start);
  const tokens: string[] = [];
  for (const token of tokenizer(text, ACORN)) {
    const at = start + token.start;
    const word = text.slice(token.start, token.end).replaceAll("'", '"');
    if (gaps.some((gap) => at >= gap.start && (at < gap.end || (at === gap.end && word === ",")))) continue;
    if (word === "}" && tokens.at(-1) === ",") tokens.pop();
    tokens.push(word);
  }
  return tokens;
}

function exportedValue(node: AnyNode): AnyNode {
  if (node.type === "VariableDeclarator" && node.init) return exportedValue(node.init);
  if (node.type === "ExpressionStatement") return exportedValue(node.expression);
  return node.type === "AssignmentExpression" ? exportedValue(node.right) : node;
}

/** Returns the names that a statement such as `admins.add(…)` or `exports.check = …` changes. */
function namesChangedBy(tokens: Code): Code {
  // This is the compiled form of `export { a as b } from …`.
  const reexported = /^Object \. defineProperty \( exports , "(.+?)"/.exec(tokens.join(" "))?.[1];
  if (reexported) return [reexported];
  const [first = "", , member = ""] = tokens;
  return [first === "exports" ? member : first].filter(isName);
}

function isName(token: string): boolean {
  return /^[\p{L}_$]/u.test(token) && !/^(if|for|try|await)$/.test(token);
}

function keyOf({ key, computed }: Pick<Property, "key" | "computed">): string {
  if (key.type === "Literal") return String(key.value);
  return key.type === "Identifier" && !computed ? key.name : "";
}

/** Whether a property is a setting of a config. `policies` is none, since a helper may put guards into it. */
function isSetting([property, ancestors]: Nested<Property>): boolean {
  const call = ancestors.at(-2);
  const isInConfig = call?.type === "CallExpression" && callsDefineApp(call.callee);
  return isInConfig && keyOf(property) !== "policies" && !ancestors.some(isFunction);
}

/** Whether a property is one of the `BEHAVIOUR_FIELDS` of a definition. */
function isBehaviour([property, ancestors]: Nested<Property>): boolean {
  if (!BEHAVIOUR_FIELDS.includes(keyOf(property)) || ancestors.some(isFunction)) return false;
  const object = ancestors.at(-1);
  const fields = object?.type === "ObjectExpression" ? object.properties : [];
  return fields.some((field) => field.type === "Property" && keyOf(field) === "execute");
}

function isFunction({ type }: AnyNode): boolean {
  return type.includes("Function");
}

function callsDefineApp(callee: AnyNode): boolean {
  return [...descendants(callee)].some(([node]) => node.type === "Identifier" && node.name === "defineApp");
}

function* descendants(value: unknown, ancestors: readonly AnyNode[] = []): Generator<Nested> {
  if (!isRecord(value) && !Array.isArray(value)) return;
  const node = "type" in value ? (value as unknown as AnyNode) : undefined;
  if (node) yield [node, ancestors];
  const inside = node ? [...ancestors, node] : ancestors;
  for (const child of Object.values(value)) yield* descendants(child, inside);
}
