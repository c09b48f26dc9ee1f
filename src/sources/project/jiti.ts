// Sets up jiti through its inner factory, which is why jiti is pinned. The public one lets Node import a project's ESM
// `.js` files, which would then miss the packages that we supply, and get a second instance of the config.
import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { Jiti, JitiOptions, TransformOptions, TransformResult } from "jiti";
import { getOwn } from "../../core/json.ts";
import { didYouMean } from "../../core/spelling.ts";
import { bunSyntax, TEXT_FILE, type Babel, type BunOnly, type Path } from "../bun/syntax.ts";
import { cacheEntry } from "../cache.ts";
import { requireCached } from "../code-cache.ts";
import { ModuleError } from "../load-error.ts";
import { packageJson } from "../paths.ts";
import { lineAt, withoutBom } from "../text-file.ts";
import { CHECK_DECORATORS, checkDecorators, experimentalDecorators } from "./decorators.ts";
import { createModuleRunner, RUN_MODULE, wholeImportMeta, wrapModule } from "./interop.ts";
import { lightTransform } from "./light-transform.ts";

/** Imports what jiti leaves to Node. If it rejects, jiti transforms the module itself. */
type NativeImport = (id: string) => Promise<unknown>;
type Factory = (
  root: string,
  options: JitiOptions,
  hooks: { onError(error: unknown): never; nativeImport: NativeImport; createRequire: typeof createRequire },
) => Jiti;
type Transform = (input: TransformOptions) => TransformResult;

/** Part of the cache's keys. Raise it whenever one of our plugins or the light transform changes what a module is turned into. */
const REVISION = "10";
const NOT_UTF8 = "The file is not UTF-8. Save it with that encoding.";

let factory: Factory | undefined;
let babel: Transform | undefined;

export function createJiti(root: string, options: JitiOptions, nativeImport: NativeImport): Jiti {
  factory ??= load("jiti.cjs") as Factory;
  const defaults: JitiOptions = { interopDefault: false, tryNative: false, fsCache: false, transform: transformCached };
  const onError = (error: unknown): never => {
    throw error;
  };
  const virtualModules = {
    ...options.virtualModules,
    [RUN_MODULE]: createModuleRunner(options.virtualModules ?? {}),
    [CHECK_DECORATORS]: checkDecorators,
  };
  return factory(root, { ...defaults, ...options, virtualModules }, { createRequire, nativeImport, onError });
}

/** Jiti's own cache would be written before the first answer, and would run an entry that is damaged. */
function transformCached(input: TransformOptions): TransformResult {
  const { source, filename = "", ...options } = input;
  const entry = cacheEntry("modules", filename, source, [packageJson.version, REVISION, options]);
  const cached = entry?.read();
  if (cached) return { code: cached.toString() };
  const result = transform(input);
  if (!result.error) entry?.writeLater(() => Buffer.from(result.code));
  return result;
}

function transform(input: TransformOptions): TransformResult {
  checkEncoding(input);
  const { source, ts: isTypeScript = false, async: isAsync = false } = input;
  // Jiti's own environment variables can ask for these.
  const hasBabelOptions = input.jsx || input.babel?.["sourceMaps"];
  const code = hasBabelOptions
    ? undefined
    : lightTransform(withoutBom(source), { isTypeScript, isAsync, textFile: TEXT_FILE });
  const result = code === undefined ? transformWithBabel(input) : { code };
  return { ...result, code: wrapModule(result.code, isAsync) };
}

/** Babel is large, so it is loaded for the first module that needs it. It also gives all code one layout. */
export function transformWithBabel(input: TransformOptions): TransformResult {
  babel ??= load("babel.cjs") as Transform;
  const bunOnly: BunOnly[] = [];
  const plugins = [bunSyntax(bunOnly), wholeImportMeta, experimentalDecorators, listImports];
  const result = babel({ ...input, source: withoutBom(input.source), babel: { ...input.babel, plugins } });
  if (bunOnly.length === 0) return result;
  // As a part of the code, the list is cached along with it.
  return { ...result, code: `${result.code}\n;module.bunOnly = ${JSON.stringify(bunOnly)};` };
}

/** Throws for a module that is not UTF-8, in which jiti would silently put U+FFFD for the invalid bytes. */
function checkEncoding({ source, filename: file }: TransformOptions): void {
  if (file === undefined || /[/\\]node_modules[/\\]/.test(file)) return;
  checkStartsAsUtf8(source, file);
  const at = source.indexOf("\ufffd");
  if (at >= 0 && !isUtf8(readFileSync(file))) throw new ModuleError(NOT_UTF8, { file, line: lineAt(source, at) });
}

/** Throws if a NUL is among a script's first characters. The imports of such a file cannot even be searched for. */
export function checkStartsAsUtf8(source: string, file: string): void {
  if (source.slice(0, 4).includes("\0")) throw new ModuleError(NOT_UTF8, { file, line: 1 });
}

function load(name: string): unknown {
  return requireCached(join(dirname(createRequire(import.meta.url).resolve("jiti/package.json")), "dist", name));
}

// A transformed module is CommonJS, in which a name that another module lacks is simply undefined. So each module is
// made to list what it imports, and the lists are checked once all have loaded: until then, a cycle may leave gaps.

type NamedImport = readonly [from: string, name: string, line: number, read: () => unknown];

/** A Babel plugin that leaves the list on `module.namedImports`. */
function listImports({ template }: Babel): object {
  return {
    pre({ path: program }: { path: Path }) {
      program.scope.rename("module");
      const listed: string[] = [];
      program.traverse({
        ImportDeclaration({ node: { source, specifiers = [] }, scope }) {
          // A missing part of Bun gets a warning of its own.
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

/** Whether a reference uses a name as a value. A name that is only re-exported may be a type. */
function isValue({ node, parent }: Path): boolean {
  return ![node, parent].some(({ type }) => /^(TS(?!As|NonNull|Satisfies)|Export)/.test(type));
}

/** Throws if one of `modules` imports a name that is not exported. */
export async function checkImports(modules: Iterable<NodeJS.Module & { namedImports?: NamedImport[] }>): Promise<void> {
  for (const module of modules) {
    const { require: jiti } = module as unknown as { require: Jiti };
    for (const [from, name, line, read] of module.namedImports ?? []) {
      // Most names come from `toolwright`, and looking there is quicker than having V8 compile `read`.
      if (getOwn(getOwn(jiti.options.virtualModules, from), name) !== undefined || read() !== undefined) continue;
      const exports = Object(await jiti.import(from)) as object;
      if (name in exports) continue;
      const hint = didYouMean(name, Object.keys(exports));
      throw new ModuleError(`"${from}" does not export "${name}".${hint}`, { file: module.filename, line });
    }
  }
}
