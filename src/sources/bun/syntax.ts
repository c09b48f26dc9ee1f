import type { TransformOptions, TransformResult } from "jiti";
import type { Babel, Node, Path } from "./babel.ts";
import { findBunOnly, isGlobalBun, type BunOnly } from "./uses.ts";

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
 * Runs `transform` so that a module written for Bun works: it gets a `Bun` of its own, text imports, and Bun's members
 * of `import.meta`. There is no global `Bun`, which would mislead every library that looks for one.
 *
 * What cannot be supplied is left on `module.bunOnly`. As a part of the code, that is cached along with it.
 */
export function withBunSyntax(
  transform: (input: TransformOptions) => TransformResult,
  input: TransformOptions,
): TransformResult {
  let bunOnly: BunOnly[] = [];
  const plugin = (babel: Babel) => ({
    // Ahead of jiti's own plugins, which rewrite the imports.
    pre({ path: program }: { path: Path }) {
      const declared = program.scope.getBinding("Bun")?.path;
      if (declared?.parent.declare) declared.remove();
      bunOnly = findBunOnly(program);
      rewrite(program, babel);
    },
  });
  const result = transform({ ...input, babel: { ...input.babel, plugins: [plugin] } });
  if (bunOnly.length === 0) return result;
  return { ...result, code: `${result.code}\n;module.bunOnly = ${JSON.stringify(bunOnly)};` };
}

function rewrite(program: Path, { template: { statement, expression } }: Babel): void {
  // A module may declare these itself, and the code that is put in means the loader's.
  for (const name of ["require", "__dirname", "__filename"]) program.scope.rename(name);
  const prelude = new Set<string>();
  program.traverse({
    ReferencedIdentifier(path) {
      if (!isGlobalBun(path)) return;
      // Code that asks whether this is Bun gets the truth, and takes its own way for Node.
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
