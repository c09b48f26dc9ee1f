// The types of the public entries, read from dist/ with the compiler's own name resolution.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { SyntaxKind } from "typescript/ast";
import { API, ModuleKind, SymbolFlags } from "typescript/sync";
import packageJson from "../../package.json" with { type: "json" };
import { repository } from "../support/process.ts";

const entries = Object.entries<any>(packageJson.exports)
  .filter(([, target]) => target.types)
  .map(([path, target]) => ({
    name: path.slice(2) || "index",
    types: join(repository, target.types),
    code: pathToFileURL(join(repository, target.default)).href,
  }));

/**
 * A file for each entry, with its exports, and one for the types that those reach but no entry exports. Comments and
 * the names of source files are left out, since changing them changes nothing for a user.
 */
export async function describeEntries() {
  const api = new API({ cwd: repository });
  try {
    const program = api.createProgram(
      entries.map(({ types }) => types),
      { module: ModuleKind.NodeNext, types: ["node"] },
    );
    const { checker } = program.getProject();
    const resolve = (symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
    const files = {};
    const exported = new Set<any>();
    for (const { name, types, code } of entries) {
      const exports = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(types)));
      const sorted = exports.toSorted((a, b) => compare(a.name, b.name));
      const statements = sorted.map((symbol) => statementsOf(resolve(symbol)));
      for (const statement of statements.flat()) exported.add(statement);
      files[`types/${name}.txt`] = [
        `Values: ${Object.keys(await import(code)).join(", ")}`,
        ...sorted.map(
          ({ name }, at) => `// ${name}\n${statements[at].map(textOf).join("\n") || "(another package's)"}`,
        ),
      ].join("\n\n");
    }

    const reached = new Set(exported);
    const follow = (node) => {
      const symbol = node.kind === SyntaxKind.Identifier && checker.getSymbolAtLocation(node);
      if (symbol) for (const statement of statementsOf(resolve(symbol))) reached.add(statement);
      node.forEachChild(follow);
    };
    // A set's loop also visits what is added on the way.
    for (const statement of reached) follow(statement);
    const unexported = [...reached].filter((statement) => !exported.has(statement)).map(textOf);
    const nameIn = (text) => /^(?:\w+ )+?(\w+)\s*(?:[<={(:]|extends)/.exec(text)?.[1] + text;
    files["types/unexported.txt"] = unexported.toSorted((a, b) => compare(nameIn(a), nameIn(b))).join("\n\n");
    return files;
  } finally {
    api.close();
  }
}

/** The top-level statements of ours that declare `symbol`. */
function statementsOf(symbol) {
  return symbol.declarations.flatMap((handle) => {
    if (/[\\/]node_modules[\\/]/.test(handle.path.slice(repository.length))) return [];
    let node = handle.resolve();
    while (node.parent && node.parent.kind !== SyntaxKind.SourceFile) node = node.parent;
    return node;
  });
}

function textOf(statement) {
  return statement
    .getText()
    .replaceAll("\r\n", "\n")
    .replace(/^ *\/\*\*[^]*?\*\/\n/gm, "")
    .replace(/^(export )?(declare )?/, "")
    .replace(/import\("\.[^"]*"\)\./g, "")
    .replace(/^ +/gm, (indent) => indent.slice(indent.length / 2));
}

const compare = (a, b) => a.localeCompare(b, "en");
