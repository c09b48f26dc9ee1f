// A transformed module is CommonJS, in which a name that another module lacks is simply undefined. So each module is
// made to list what it imports, and the lists are checked once all have loaded: until then, a cycle may leave gaps.
import type { Jiti } from "jiti";
import { didYouMean } from "../core/spelling.ts";
import type { Babel, Path } from "./bun/babel.ts";
import { ModuleError } from "./load-error.ts";

type NamedImport = readonly [from: string, name: string, line: number, read: () => unknown];

/** A Babel plugin that leaves the list on `module.namedImports`. */
export function listImports({ template }: Babel): object {
  return {
    pre({ path: program }: { path: Path }) {
      program.scope.rename("module");
      const listed: string[] = [];
      program.traverse({
        ImportDeclaration({ node: { source, specifiers = [] }, scope }) {
          // What Node lacks of Bun gets a warning of its own.
          if (source?.value === "bun") return;
          for (const { type, imported, local, loc } of specifiers) {
            if (type === "ImportNamespaceSpecifier" || !scope.getBinding(local!.name!)?.referencePaths.some(isValue))
              continue;
            const place = [source?.value, imported?.name ?? imported?.value ?? "default", loc?.start.line];
            listed.push(`[${JSON.stringify(place).slice(1, -1)}, () => ${local!.name}]`);
          }
        },
      });
      if (listed.length > 0)
        program.unshiftContainer("body", template.statement.ast(`module.namedImports = [${listed.join()}];`));
    },
  };
}

/** A name that is only exported again may be a type's. */
function isValue({ node, parent }: Path): boolean {
  return ![node, parent].some(({ type }) => /^(TS(?!As|NonNull|Satisfies)|Export)/.test(type));
}

/** Throws if one of `modules` imports a name that is not exported. */
export async function checkImports(modules: Iterable<NodeJS.Module & { namedImports?: NamedImport[] }>): Promise<void> {
  for (const module of modules) {
    for (const [from, name, line, read] of module.namedImports ?? []) {
      if (read() !== undefined) continue;
      const exports = Object(await (module as unknown as { require: Jiti }).require.import(from)) as object;
      if (name in exports) continue;
      throw new ModuleError(`"${from}" does not export "${name}".${didYouMean(name, Object.keys(exports))}`, {
        file: module.filename,
        line,
      });
    }
  }
}
