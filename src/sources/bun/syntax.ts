import type { TransformOptions, TransformResult } from "jiti";
import { bun } from "./index.ts";

/** Part of the cache's path. Raise it whenever this file changes what a module is turned into. */
export const SYNTAX_REVISION = "1";
/** The virtual module whose export reads a text file. */
export const READ_TEXT = "toolwright:read-text";
/** Files that are imported as text without an attribute that says so. */
export const TEXT_FILE = /\.(txt|text|md)$/i;

/** A place where a module uses something that only Bun has. */
export interface BunOnly {
  readonly name: string;
  readonly line: number | undefined;
}

/** The little that is needed of Babel's types, which jiti does not ship. */
interface Node {
  readonly type: string;
  readonly name?: string;
  readonly value?: unknown;
  readonly loc?: { readonly start: { readonly line: number } };
  readonly computed?: boolean;
  readonly declare?: boolean;
  readonly operator?: string;
  readonly key?: Node;
  readonly id?: Node;
  readonly object?: Node;
  readonly property?: Node;
  readonly expression?: Node;
  readonly source?: Node;
  readonly local?: Node;
  readonly imported?: Node;
  readonly callee?: Node;
  readonly arguments?: readonly Node[];
  readonly properties?: readonly Node[];
  readonly specifiers?: readonly Node[];
  readonly attributes?: readonly Node[];
}

interface Path {
  readonly node: Node;
  readonly parent: Node;
  readonly scope: { getBinding(name: string): { path: Path; referencePaths: Path[] } | undefined };
  traverse(visitor: Record<string, (path: Path) => void>): void;
  replaceWith(node: Node): unknown;
  unshiftContainer(key: string, node: Node): void;
  remove(): void;
}

interface Babel {
  readonly template: Record<"statement" | "expression", { ast(code: string): Node }>;
}

const importMeta: Readonly<Record<string, string>> = {
  dir: "__dirname",
  path: "__filename",
  file: 'require("node:path").basename(__filename)',
  main: "false",
};

/**
 * Runs `transform` so that a module written for Bun works: it gets a `Bun` of its own, text imports, and Bun's members
 * of `import.meta`. There is no global `Bun`, which would mislead every library that looks for one.
 *
 * What cannot be supplied is left on `module.bunOnly`. As a part of the code, that is cached along with it.
 */
export function withBunSyntax(
  transform: (input: TransformOptions) => TransformResult,
  input: TransformOptions,
): TransformResult {
  const bunOnly: BunOnly[] = [];
  // `pre` runs ahead of jiti's own plugins, which rewrite the imports.
  const plugin = (babel: Babel) => ({ pre: ({ path }: { path: Path }) => rewrite(path, babel, bunOnly) });
  const result = transform({ ...input, babel: { ...input.babel, plugins: [plugin] } });
  if (bunOnly.length === 0) return result;
  return { ...result, code: `${result.code}\n;module.bunOnly = ${JSON.stringify(bunOnly)};` };
}

function rewrite(program: Path, { template: { statement, expression } }: Babel, bunOnly: BunOnly[]): void {
  const note = (name: string, { loc }: Node): void => void bunOnly.push({ name, line: loc?.start.line });
  const noteMember = (name: unknown, node: Node): void => {
    if (typeof name === "string" && !Object.hasOwn(bun, name)) note(`Bun.${name}`, node);
  };
  /** Notes what is taken from a reference to the whole of Bun. */
  const noteUse = ({ parent }: Path): void => {
    const { property, computed, id } = parent;
    if (property) noteMember(computed ? property.value : property.name, parent);
    for (const taken of id?.properties ?? []) noteMember(taken.key?.name, taken);
  };

  const declared = program.scope.getBinding("Bun")?.path;
  if (declared?.parent.declare) declared.remove();

  let needsBun = false;
  program.traverse({
    ReferencedIdentifier(path) {
      if (path.node.name !== "Bun" || path.scope.getBinding("Bun") || path.parent.type.match(/^TS(Qualified|Type)/))
        return;
      // Code that asks whether this is Bun gets the truth, and takes its own way for Node.
      if (path.parent.operator === "typeof") return void path.replaceWith(expression.ast('globalThis["Bun"]'));
      needsBun = true;
      noteUse(path);
    },
    MemberExpression(path) {
      const { object, property } = path.node;
      const name = property?.name ?? "";
      if (object?.type === "MetaProperty" && Object.hasOwn(importMeta, name)) {
        path.replaceWith(expression.ast(importMeta[name]!));
      } else if (name === "Bun" && (object?.expression ?? object)?.name === "globalThis") {
        note("globalThis.Bun", path.node);
      }
    },
    "CallExpression|ImportExpression"({ node }) {
      const isImport = node.source ?? (node.callee?.type === "Import" || node.callee?.name === "require");
      const name = (node.source ?? node.arguments?.[0])?.value;
      if (isImport && typeof name === "string" && name.startsWith("bun:")) note(name, node);
    },
    ImportDeclaration(path) {
      const { source, specifiers = [], attributes = [] } = path.node;
      if (source?.value === "bun") {
        for (const specifier of specifiers) {
          const references = path.scope.getBinding(specifier.local!.name!)?.referencePaths ?? [];
          const uses = references.filter(({ parent }) => !parent.type.match(/^TS(Qualified|Type)/));
          if (!specifier.imported) uses.forEach(noteUse);
          else if (uses.length > 0) noteMember(specifier.imported.name, specifier);
        }
      }
      const type = attributes.find(({ key }) => (key?.name ?? key?.value) === "type")?.value as Node | undefined;
      const isText = type ? type.value === "text" : TEXT_FILE.test(String(source?.value));
      if (isText && specifiers[0]?.type === "ImportDefaultSpecifier") {
        const read = `require("${READ_TEXT}")(require.resolve(${JSON.stringify(source?.value)}))`;
        path.remove();
        program.unshiftContainer("body", statement.ast(`const ${specifiers[0].local!.name} = ${read};`));
      }
    },
  });
  if (needsBun) program.unshiftContainer("body", statement.ast('var Bun = require("bun");'));
}
