// Jiti's inner factory, which is why jiti is pinned. The public one lets Node import a project's ESM `.js` files, and
// those would miss the packages that we supply and get a second instance of the config.
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { Jiti, JitiOptions, TransformOptions, TransformResult } from "jiti";
import { SYNTAX_REVISION, withBunSyntax } from "./bun/syntax.ts";
import { cacheFolder } from "./cache-folder.ts";
import { requireCached } from "./code-cache.ts";
import { listImports } from "./named-imports.ts";
import { packageJson } from "./own-package.ts";

/** Imports what jiti leaves to Node. If it rejects, jiti transforms the module itself. */
type NativeImport = (id: string) => Promise<unknown>;
type Factory = (
  root: string,
  options: JitiOptions,
  hooks: { onError(error: unknown): never; nativeImport: NativeImport; createRequire: typeof createRequire },
) => Jiti;
type Transform = (input: TransformOptions) => TransformResult;

let factory: Factory | undefined;
let babel: Transform | undefined;

export function createJiti(root: string, options: JitiOptions, nativeImport: NativeImport): Jiti {
  factory ??= load("jiti.cjs") as Factory;
  const fsCache = cacheFolder("modules", `${packageJson.version}-${SYNTAX_REVISION}`);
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
  babel ??= load("babel.cjs") as Transform;
  return babel({ ...input, babel: { ...input.babel, plugins: [...(input.babel?.["plugins"] ?? []), listImports] } });
}

function load(name: string): unknown {
  return requireCached(join(dirname(createRequire(import.meta.url).resolve("jiti/package.json")), "dist", name));
}
