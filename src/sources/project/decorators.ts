// Jiti's Babel compiles only TypeScript's experimental decorators. It would call a standard decorator in that way too,
// which gives wrong results without an error, so a module with decorators runs only if its tsconfig asks for that kind.
import { join } from "node:path";
import type { Babel, Path } from "../bun/syntax.ts";
import { ModuleError } from "../load-error.ts";
import { compilerOption, nearestTsconfig } from "./tsconfig.ts";

/** The virtual module whose export is `checkDecorators()`. */
export const CHECK_DECORATORS = "toolwright:check-decorators";

const NOT_EXPERIMENTAL =
  'Standard decorators are not supported. For the experimental kind, set "experimentalDecorators": true in tsconfig.json.';
const REPLACED_FIELD = "A decorator cannot replace a field with an accessor.";

/** A Babel plugin that has a module with decorators call `checkDecorators()` first, and that corrects what Babel makes of them. */
export function experimentalDecorators({ template }: Babel): object {
  return {
    pre({ path: program }: { path: Path }) {
      let line: number | undefined;
      program.traverse({
        Decorator({ node }) {
          line ??= node.loc?.start.line;
        },
      });
      if (line === undefined) return;
      program.unshiftContainer("body", template.statement.ast(`require("${CHECK_DECORATORS}")(__filename, ${line});`));
    },
    post({ path: program }: { path: Path }) {
      program.traverse({
        // Without reflect-metadata, jiti uses a decorator that returns its target, which is then taken for the descriptor.
        ArrowFunctionExpression(path) {
          const { object, property } = path.parent.left?.callee ?? {};
          if (object?.name === "Reflect" && property?.name === "metadata")
            path.replaceWith(template.expression.ast("(function () {})"));
        },
        // Babel leaves a call that throws in each decorated field, for a plugin to replace that jiti does not have.
        CallExpression(path) {
          const { callee, arguments: [first] = [] } = path.node;
          if (!callee?.name?.startsWith("_initializerWarningHelper")) return;
          const refusal = `(() => { throw new TypeError("${REPLACED_FIELD}"); })()`;
          path.replaceWith(
            template.expression.ast(`${first!.name} ? ${first!.name}.initializer?.call(this) : ${refusal}`),
          );
        },
      });
    },
  };
}

export function checkDecorators(file: string, line: number): void {
  const folder = nearestTsconfig(file);
  const isAskedFor = folder !== undefined && compilerOption(join(folder, "tsconfig.json"), "experimentalDecorators");
  if (!isAskedFor) throw new ModuleError(NOT_EXPERIMENTAL, { file, line });
}
