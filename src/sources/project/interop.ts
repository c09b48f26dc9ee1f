// Makes an `import` in a transformed module give what it would give on Node. Jiti alone returns a JSON file as it is, a
// CommonJS module in one form to its first importer and in another to the rest, and half of the exports of a module that
// is still loading or has failed.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { isAsyncFunction, isPromise } from "node:util/types";
import { getOwn, isRecord } from "../../core/json.ts";
import { isBun } from "../bun/index.ts";
import type { Babel, Path } from "../bun/syntax.ts";
import { readJsonc } from "../data-file.ts";
import { ancestry } from "../paths.ts";

type Import = (id: string, options?: object) => Promise<unknown>;
type RunModule = (module: NodeJS.Module, jitiImport: Import, body: (ownImport: Import) => unknown) => unknown;

interface ModuleState {
  /** The transformed modules that it has imported, or has begun to. */
  readonly imports: Set<ModuleState>;
  /** Settles when its top-level code has run. It is undefined once that has succeeded. */
  loading?: Promise<unknown> | undefined;
}

/** The virtual module whose export is made by `createModuleRunner()`. */
export const RUN_MODULE = "toolwright:run-module";

const { cache } = createRequire(import.meta.url);
/** The transformed modules, by their exports. */
const states = new WeakMap<object, ModuleState>();

/** The modules whose top-level code is running, by file. Jiti would run such a file again for another tool's import. */
const unfinished = new Map<string, NodeJS.Module>();

/** Makes a module's code run through `RUN_MODULE`. Every line keeps its number. */
export function wrapModule(code: string, isAsync: boolean): string {
  // The parentheses have V8 compile the function at once, so that it does not parse the code twice.
  const body = `(${isAsync ? "async " : ""}function (jitiImport) {${code.replace(/^#!/, "//")}\n})`;
  return `return require("${RUN_MODULE}")(module, jitiImport, ${body});`;
}

export function createModuleRunner(virtualModules: object): RunModule {
  return (module, jitiImport, body) => {
    if (isAsyncFunction(body) && joinUnfinished(module)) return undefined;
    const state: ModuleState = { imports: new Set() };
    states.set(module.exports as object, state);
    states.get(module.parent?.exports as object)?.imports.add(state);
    const running = body(async (id, options) => {
      const exports = await jitiImport(id, options);
      if (Object.hasOwn(virtualModules, id)) return exports;
      return unwrapCompiled(isNamespace(exports) ? exports : await toNamespace(exports, state), module.filename);
    });
    const finish = (): void => {
      state.loading = undefined;
      // The module may have assigned to `module.exports`.
      if (isRecord(module.exports)) states.set(module.exports, state);
    };
    // A library or a test runner may have a global `Promise` of its own.
    if (!isPromise(running)) return finish();
    unfinished.set(module.filename, module);
    state.loading = running.then(finish).finally(() => {
      if (unfinished.get(module.filename) === module) unfinished.delete(module.filename);
    });
    return state.loading;
  };
}

/** Gives `module` the exports of the copy of its file that is running, if there is one. Its importer then waits for that. */
function joinUnfinished(module: NodeJS.Module): boolean {
  const first = unfinished.get(module.filename);
  // A reload drops the first importer from the cache, and the file may have changed since.
  if (!module.parent || !first?.parent || cache[first.parent.filename] !== first.parent) return false;
  module.exports = first.exports;
  cache[module.filename] = first;
  return true;
}

async function toNamespace(exports: unknown, importer: ModuleState): Promise<unknown> {
  const imported = states.get(exports as object);
  if (imported) importer.imports.add(imported);
  // In a cycle, the imported module is itself waiting for the importer.
  if (imported?.loading && !(importer.loading && dependsOn(imported, importer))) await imported.loading;
  // Bun gives a compiled package's own default export to its first importer, where Node gives all of its exports.
  const mayBeEsModule = imported !== undefined || (isBun && getOwn(exports, "default") !== undefined);
  if (mayBeEsModule && getOwn(exports, "__esModule")) return exports;
  const hasNames = isRecord(exports) || typeof exports === "function";
  return { ...(hasNames && (exports as object)), default: exports };
}

/**
 * Gives a CommonJS package that was compiled from an ES module its own default export, unless Node would take the
 * importer for an ES module. TypeScript and bundlers have the same rule, so the import gives the same in a build.
 */
function unwrapCompiled(namespace: unknown, importer: string): unknown {
  // One of the project's own modules may be in a cycle, and have no default export yet.
  if (states.has(namespace as object)) return namespace;
  const exports = getOwn(namespace, "default");
  const isCompiled = getOwn(exports, "__esModule") === true && getOwn(exports, "default") !== undefined;
  return isCompiled && !isEsModule(importer) ? exports : namespace;
}

function isEsModule(file: string): boolean {
  if (/\.[cm][jt]s$/.test(file)) return /\.m[jt]s$/.test(file);
  const manifests = ancestry(dirname(file)).map((folder) => join(folder, "package.json"));
  const nearest = manifests.find((manifest) => existsSync(manifest));
  return nearest !== undefined && readJsonc(nearest).value["type"] === "module";
}

function dependsOn(module: ModuleState, dependency: ModuleState): boolean {
  const reached = new Set([module]);
  for (const { imports } of reached) for (const imported of imports) reached.add(imported);
  return reached.has(dependency);
}

function isNamespace(value: unknown): boolean {
  return Object.prototype.toString.call(value) === "[object Module]";
}

const IMPORT_META =
  "({ url: import.meta.url, dirname: import.meta.dirname, filename: import.meta.filename, resolve: (id) => import.meta.resolve(id) })";
const REWRITTEN_BY_JITI = new Set<unknown>(["url", "dirname", "filename", "resolve", "env"]);

/** A Babel plugin for the other uses of `import.meta`, such as `const { url } = import.meta`, which would see a `data:` URL. */
export function wholeImportMeta({ template }: Babel): object {
  return {
    pre({ path: program }: { path: Path }) {
      program.traverse({
        MetaProperty(path) {
          const { node, parent } = path;
          const isRewritten =
            parent.type === "MemberExpression" && !parent.computed && REWRITTEN_BY_JITI.has(parent.property?.name);
          if (node.property?.name === "meta" && !isRewritten) path.replaceWith(template.expression.ast(IMPORT_META));
        },
      });
    },
  };
}
