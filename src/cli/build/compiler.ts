import { createRequire } from "node:module";
import type * as Esbuild from "esbuild";
import { SetupError } from "../../core/errors.ts";
import { displayPath, packageRoot } from "../../sources/paths.ts";
import { hasZod4 } from "../../sources/project/modules.ts";

/** Matches the names that a project gets from the Toolwright that serves it, or may get from it. */
const SUPPLIED = /^(toolwright|zod)(\/|$)/;

/** Bundles with the esbuild of the project at `root`. Throws one error that names each mistake with its file and line. */
export async function compile(root: string, options: Esbuild.BuildOptions): Promise<void> {
  const { build } = loadEsbuild(root);
  try {
    await build({
      bundle: true,
      format: "esm",
      logLevel: "silent",
      loader: { ".txt": "text", ".text": "text", ".md": "text" },
      absWorkingDir: root,
      ...options,
      plugins: [...(options.plugins ?? []), suppliedPackages(root)],
    });
  } catch (error) {
    const { errors } = error as Partial<Esbuild.BuildFailure>;
    if (!errors) throw error;
    throw refusal(errors.map(({ location, text }) => (location ? `${location.file}:${location.line}: ${text}` : text)));
  }
}

export function refusal(problems: readonly string[]): SetupError {
  return new SetupError(`Nothing was built:\n- ${problems.join("\n- ")}`);
}

/** Returns a plugin that answers the imports which match `filter` with code. That code's imports start at `folder`. */
export function virtualModule(filter: RegExp, folder: string, codeOf: (name: string) => string): Esbuild.Plugin {
  const namespace = `virtual ${filter.source}`;
  return {
    name: namespace,
    setup(build) {
      build.onResolve({ filter }, ({ path }) => ({ path, namespace }));
      build.onLoad({ filter, namespace }, ({ path }) => ({ contents: codeOf(path), resolveDir: folder }));
    },
  };
}

function loadEsbuild(root: string): typeof Esbuild {
  const require = createRequire(import.meta.url);
  let file: string;
  try {
    file = require.resolve("esbuild", { paths: [root, process.cwd()] });
  } catch {
    throw new SetupError(`A build needs esbuild. In ${displayPath(root)}, run: npm install --save-dev esbuild`);
  }
  return require(file) as typeof Esbuild;
}

/** As under `serve`, `toolwright` is the running copy, and `zod` is the project's own zod 4 or else ours. */
function suppliedPackages(root: string): Esbuild.Plugin {
  const zodHome = hasZod4(root) ? root : packageRoot;
  return {
    name: "supplied packages",
    setup(build) {
      build.onResolve({ filter: SUPPLIED }, ({ path, kind, importer, pluginData }) => {
        const isZod = path.startsWith("zod");
        // A library keeps the zod that it depends on.
        if (pluginData === SUPPLIED || (isZod && /[/\\]node_modules[/\\]/.test(importer))) return undefined;
        return build.resolve(path, { kind, resolveDir: isZod ? zodHome : packageRoot, pluginData: SUPPLIED });
      });
    },
  };
}
