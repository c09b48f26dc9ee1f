import { join, resolve } from "node:path";
import type * as Esbuild from "esbuild";
import { SetupError } from "../../core/errors.ts";
import { loadEsbuild } from "../../sources/esbuild.ts";
import { isInProject, isInside, packageRoot } from "../../sources/paths.ts";
import { hasZod4 } from "../../sources/project/modules.ts";

/** Matches the names that a project gets from the Toolwright that serves it, or may get from it. */
const SUPPLIED = /^(toolwright|zod)(\/|$)/;
const COMPUTED_IMPORTS = ["unsupported-dynamic-import", "unsupported-require-call"];

/** Bundles with the esbuild of the project at `root`. Throws one error that names each mistake with its file and line. */
export async function compile(root: string, options: Esbuild.BuildOptions): Promise<void> {
  const { build } = loadEsbuild(root, "A build", "npm install --save-dev esbuild");
  const { errors, warnings } = await build({
    bundle: true,
    format: "esm",
    logLevel: "silent",
    logOverride: Object.fromEntries(COMPUTED_IMPORTS.map((id) => [id, "warning"])),
    loader: { ".txt": "text", ".text": "text", ".md": "text" },
    absWorkingDir: root,
    ...options,
    plugins: [...(options.plugins ?? []), suppliedPackages(root)],
  }).catch((error: unknown) => {
    if (error instanceof Error && "errors" in error) return error as Esbuild.BuildFailure;
    throw error;
  });
  // A library that computes a name usually has a fallback, but the project's own import would fail when it is reached.
  const computed = warnings.filter(
    ({ id, location }) => COMPUTED_IMPORTS.includes(id) && location && isOwnFile(root, resolve(root, location.file)),
  );
  const describe = ({ location, text }: Esbuild.Message): string =>
    location ? `${location.file}:${location.line}: ${text}` : text;
  if (errors.length + computed.length > 0) throw refusal([...errors, ...computed].map(describe));
}

/** Whether `file` is the project's own code, and neither a package's nor Toolwright's. */
export function isOwnFile(root: string, file: string): boolean {
  return isInProject(root, file) && !isInside(join(packageRoot, "dist"), file);
}

/** Writes a value as JavaScript. */
export function quote(value: unknown): string {
  return JSON.stringify(value);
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
