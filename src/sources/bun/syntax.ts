import { bun } from "./index.ts";

/** The virtual module whose export reads a text file. */
export const READ_TEXT = "toolwright:read-text";
/** Files that are imported as text without an attribute that says so. */
export const TEXT_FILE = /\.(txt|text|md)$/i;

const importMeta: Readonly<Record<string, string>> = {
  dir: "__dirname",
  path: "__filename",
  file: 'require("node:path").basename(__filename)',
  main: "false",
};

/**
 * A Babel plugin that makes a module written for Bun work: it gets a `Bun` of its own, text imports, and Bun's members
 * of `import.meta`. There is no global `Bun`, which would mislead every library that looks for one. What cannot be
 * supplied is added to `bunOnly`.
 */
export function bunSyntax(bunOnly: BunOnly[]): (babel: Babel) => object {
  return (babel) => ({
    // This runs before jiti's own plugins, which rewrite the imports.
    pre({ path: program }: { path: Path }) {
      const declared = program.scope.getBinding("Bun")?.path;
      if (declared?.parent.declare) declared.remove();
      bunOnly.push(...findBunOnly(program));
      rewrite(program, babel);
    },
  });
}

function rewrite(program: Path, { template: { statement, expression } }: Babel): void {
  // A module may declare these names itself, but the inserted code has to refer to the loader's.
  for (const name of ["require", "__dirname", "__filename"]) program.scope.rename(name);
  const prelude = new Set<string>();
  program.traverse({
    ReferencedIdentifier(path) {
      if (!isGlobalBun(path)) return;
      // Code that tests for Bun finds that it is absent, and takes its own branch for Node.
      if (path.parent.operator === "typeof") path.replaceWith(expression.ast("globalThis.Bun"));
      else prelude.add('var Bun = require("bun");');
    },
    MemberExpression(path) {
      const { object, property: { name = "" } = {} } = path.node;
      if (object?.type === "MetaProperty" && Object.hasOwn(importMeta, name)) {
        path.replaceWith(expression.ast(importMeta[name]!));
      }
    },
    ImportDeclaration(path) {
      const { source, specifiers: [first] = [], attributes = [] } = path.node;
      if (source?.value === "bun" && first?.type === "ImportDefaultSpecifier")
        Object.assign(first, { type: "ImportNamespaceSpecifier" });
      const type = attributes.find(({ key }) => (key?.name ?? key?.value) === "type")?.value as Node | undefined;
      const isText = type ? type.value === "text" : TEXT_FILE.test(String(source?.value));
      if (!isText || first?.type !== "ImportDefaultSpecifier") return;
      const file = `require.resolve(${JSON.stringify(source?.value)})`;
      prelude.add(`const ${first.local!.name} = require("${READ_TEXT}")(${file});`);
      path.remove();
    },
  });
  for (const code of prelude) program.unshiftContainer("body", statement.ast(code));
}

export interface BunOnly {
  readonly name: string;
  readonly line: number | undefined;
}

/** Expressions that have the value of the one inside them. */
const WRAPPER = /^(TS(As|NonNull|Satisfies)|Await)Expression$/;

function isGlobalBun(path: Path): boolean {
  return path.node.name === "Bun" && !path.scope.getBinding("Bun") && isValue(path);
}

function isValue({ parent }: Path): boolean {
  return !/^TS(Qualified|Type)/.test(parent.type);
}

/** Finds the places where a module uses a part of Bun that is not supplied on Node. */
function findBunOnly(program: Path): BunOnly[] {
  const found: BunOnly[] = [];
  const note = (name: string, { loc }: Node): void => void found.push({ name, line: loc?.start.line });
  const noteMember = (name: unknown, node: Node): void => {
    if (typeof name === "string" && !Object.hasOwn(bun, name)) note(`Bun.${name}`, node);
  };
  /** Notes what is taken from an expression that is `Bun.$`. */
  const noteShellUse = ({ node, parent }: Path): void => {
    const name = parent.object === node && !parent.computed ? parent.property?.name : undefined;
    if (name !== undefined && !(name in bun.$)) note(`Bun.$.${name}`, parent);
  };
  /** Notes what is taken from an expression that is the whole of Bun. */
  const noteUse = ({ parent, parentPath }: Path): void => {
    if (WRAPPER.test(parent.type)) return noteUse(parentPath);
    const { property, computed, id } = parent;
    if (property) noteMember(computed ? property.value : property.name, parent);
    if (property?.name === "$") noteShellUse(parentPath);
    for (const taken of id?.properties ?? []) noteMember(taken.key?.name, taken);
  };

  program.traverse({
    ReferencedIdentifier(path) {
      if (isGlobalBun(path)) noteUse(path);
    },
    MemberExpression({ node }) {
      const owner = node.object?.expression ?? node.object;
      if (owner?.name === "globalThis" && node.property?.name === "Bun") note("globalThis.Bun", node);
    },
    CallExpression(path) {
      const { callee, arguments: [first] = [] } = path.node;
      if (callee?.type !== "Import" && callee?.name !== "require") return;
      if (first?.value === "bun") noteUse(path);
      else if (String(first?.value).startsWith("bun:")) note(String(first?.value), path.node);
    },
    ImportDeclaration({ node: { source, specifiers = [] }, scope }) {
      if (source?.value !== "bun") return;
      for (const specifier of specifiers) {
        const uses = scope.getBinding(specifier.local!.name!)?.referencePaths.filter(isValue) ?? [];
        if (!specifier.imported) uses.forEach(noteUse);
        else if (specifier.imported.name === "$") uses.forEach(noteShellUse);
        else if (uses.length > 0) noteMember(specifier.imported.name, specifier);
      }
    },
  });
  return found;
}

// Jiti does not ship Babel's types, so the few that are needed are declared here.

type Child = "key" | "id" | "object" | "property" | "expression" | "source" | "local" | "imported" | "callee" | "left";
type Children = "arguments" | "properties" | "specifiers" | "attributes";

interface Node extends Partial<Record<Child, Node> & Record<Children, readonly Node[]>> {
  readonly type: string;
  readonly name?: string;
  readonly value?: unknown;
  readonly loc?: { readonly start: { readonly line: number } };
  readonly computed?: boolean;
  readonly declare?: boolean;
  readonly operator?: string;
}

export interface Path {
  readonly node: Node;
  readonly parent: Node;
  readonly parentPath: Path;
  readonly scope: {
    getBinding(name: string): { path: Path; referencePaths: Path[] } | undefined;
    rename(name: string): void;
  };
  traverse(visitor: Record<string, (path: Path) => void>): void;
  replaceWith(node: Node): unknown;
  unshiftContainer(key: string, node: Node): void;
  remove(): void;
}

export interface Babel {
  readonly template: Record<"statement" | "expression", { ast(code: string): Node }>;
}
