// Jiti's inner factory, which is why jiti is pinned. The public one lets Node import a project's ESM `.js` files, and
// those would miss the packages that we supply and get a second instance of the config.
import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { Jiti, JitiOptions, TransformOptions, TransformResult } from "jiti";
import { withBunSyntax } from "./bun/syntax.ts";
import { cacheFolder } from "./cache-folder.ts";
import { requireCached } from "./code-cache.ts";
import { ModuleError } from "./load-error.ts";
import { listImports } from "./named-imports.ts";
import { packageJson } from "./own-package.ts";
import { lineAt, withoutBom } from "./text-file.ts";

/** Imports what jiti leaves to Node. If it rejects, jiti transforms the module itself. */
type NativeImport = (id: string) => Promise<unknown>;
type Factory = (
  root: string,
  options: JitiOptions,
  hooks: { onError(error: unknown): never; nativeImport: NativeImport; createRequire: typeof createRequire },
) => Jiti;
type Transform = (input: TransformOptions) => TransformResult;

/** Part of the cache's path. Raise it whenever one of our plugins changes what a module is turned into. */
const REVISION = "4";
const NOT_UTF8 = "The file is not UTF-8. Save it with that encoding.";

let factory: Factory | undefined;
let babel: Transform | undefined;

export function createJiti(root: string, options: JitiOptions, nativeImport: NativeImport): Jiti {
  factory ??= load("jiti.cjs") as Factory;
  const fsCache = cacheFolder("modules", `${packageJson.version}-${REVISION}`);
  return factory(
    root,
    {
      interopDefault: false,
      tryNative: false,
      fsCache,
      transform: (input) => withBunSyntax(transform, input),
      ...options,
    },
    {
      createRequire,
      nativeImport,
      onError(error) {
        throw error;
      },
    },
  );
}

/** Babel is large, and is not needed while the cache is warm. */
function transform(input: TransformOptions): TransformResult {
  checkEncoding(input);
  babel ??= load("babel.cjs") as Transform;
  const plugins = [...(input.babel?.["plugins"] ?? []), listImports];
  return babel({ ...input, source: withoutBom(input.source), babel: { ...input.babel, plugins } });
}

/** Jiti puts U+FFFD for what it cannot decode, which would garble the module's texts without a word. */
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
