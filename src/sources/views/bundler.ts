// Bundles a view's scripts and styles for a browser, with the project's esbuild.
import { existsSync } from "node:fs";
import { dirname, extname, join, resolve } from "node:path";
import type * as Esbuild from "esbuild";
import { messageOf, SetupError } from "../../core/errors.ts";
import { loadEsbuild } from "../esbuild.ts";
import { ancestry, displayPath, packageRoot } from "../paths.ts";
import { readTextFile } from "../text-file.ts";

const CLIENT = join(packageRoot, "dist/view/index.js");

/** The files that become `data:` URLs, with their types. */
export const ASSET_TYPES: Readonly<Record<string, string>> = {
  ".avif": "image/avif",
  ".gif": "image/gif",
  ".ico": "image/x-icon",
  ".jpeg": "image/jpeg",
  ".jpg": "image/jpeg",
  ".png": "image/png",
  ".svg": "image/svg+xml",
  ".webp": "image/webp",
  ".mp3": "audio/mpeg",
  ".wav": "audio/wav",
  ".mp4": "video/mp4",
  ".webm": "video/webm",
  ".otf": "font/otf",
  ".ttf": "font/ttf",
  ".woff": "font/woff",
  ".woff2": "font/woff2",
};

/** `scripts/view.js` declares the types of these imports. */
export const LOADERS: Record<string, Esbuild.Loader> = {
  ...Object.fromEntries(Object.keys(ASSET_TYPES).map((extension) => [extension, "dataurl"])),
  ".md": "text",
  ".txt": "text",
};

/** A mistake in a view, at a line of one of its files. */
export class ViewError extends SetupError {
  readonly origin: string;

  constructor(message: string, file: string, line?: number) {
    super(message);
    this.origin = line ? `${displayPath(file)}:${line}` : displayPath(file);
  }
}

/** Code that stands in an HTML file. */
interface InlineCode {
  readonly contents: string;
  readonly loader: "js" | "css";
}

export interface Bundle {
  readonly js: string;
  readonly css: string;
  readonly hasDefaultExport: boolean;
}

/** Reads and bundles the files of one view, and keeps track of them. */
export class ViewBundler {
  /** The text of each of the author's own files that has been read, by its path. */
  readonly sources = new Map<string, string>();
  /** Is told of each file that the view depends on, or would if it existed. */
  readonly onFile: (path: string) => void;
  readonly #root: string;

  constructor(entry: string, onFile: (path: string) => void = () => {}) {
    const folder = dirname(entry);
    this.#root = ancestry(folder).find((above) => existsSync(join(above, "package.json"))) ?? folder;
    this.onFile = onFile;
  }

  read(file: string): string {
    this.onFile(file);
    // One line ending gives one hash, whichever system checked the file out.
    const text = readTextFile(file).replaceAll("\r\n", "\n");
    this.sources.set(file, text);
    return text;
  }

  /** Bundles `file`, or else the `inline` code that stands in it. Throws a `ViewError` for the first mistake. */
  async bundle(file: string, inline?: InlineCode): Promise<Bundle> {
    const { build } = loadEsbuild(this.#root, "A view's code", "npm install esbuild");
    const input = inline ? { stdin: { ...inline, resolveDir: dirname(file) } } : { entryPoints: [file] };
    const options = {
      ...input,
      absWorkingDir: this.#root,
      outdir: "view",
      write: false,
      metafile: true,
      bundle: true,
      minify: true,
      format: "esm",
      platform: "browser",
      target: "es2022",
      // A tsconfig's own settings win over these two.
      jsx: "automatic",
      jsxImportSource: /["']@?preact["'/]/.test(inline?.contents ?? this.read(file)) ? "preact" : "react",
      loader: LOADERS,
      logLevel: "silent",
      plugins: [this.#plugin()],
    } as const satisfies Esbuild.BuildOptions;
    const { outputFiles, metafile } = await build(options).catch((error: unknown) => {
      throw this.#explain(error, file);
    });
    const textOf = (extension: string): string => outputFiles.find(({ path }) => path.endsWith(extension))?.text ?? "";
    // In a package of the type "commonjs", esbuild gives a script that has no exports a default one.
    const hasDefaultExport = Object.values(metafile.outputs).some(
      ({ exports, entryPoint = "" }) => exports?.includes("default") && metafile.inputs[entryPoint]?.format !== "cjs",
    );
    return { js: textOf(".js"), css: textOf(".css"), hasDefaultExport };
  }

  #plugin(): Esbuild.Plugin {
    const text = `This would put the server's code into a view, where every user can read it. Import a tool into a view with "import type".`;
    return {
      name: "view",
      setup: (build) => {
        build.onResolve({ filter: /^toolwright(\/|$)/ }, ({ path }) =>
          path === "toolwright/view" ? { path: CLIENT } : { errors: [{ text }] },
        );
        build.onLoad({ filter: /./, namespace: "file" }, ({ path }) => {
          if (path === CLIENT || /[/\\]node_modules[/\\]/.test(path)) return undefined;
          if (/\.([cm]?[jt]sx?|css|json)$/.test(path)) return { contents: this.read(path), loader: "default" };
          this.onFile(path);
          return undefined;
        });
      },
    };
  }

  #explain(error: unknown, entry: string): ViewError {
    const [first] = (error as Partial<Esbuild.BuildFailure>).errors ?? [];
    if (!first) return new ViewError(messageOf(error), entry);
    const { location, text } = first;
    const file = location && location.file !== "<stdin>" ? resolve(this.#root, location.file) : entry;
    const missing = /^Could not resolve "(.+)"$/.exec(text)?.[1];
    if (missing === undefined) return new ViewError(text, file, location?.line);
    if (!missing.startsWith(".")) {
      const fix = missing.startsWith("node:") ? "A view runs in a browser." : "Is its package installed?";
      return new ViewError(`Cannot find "${missing}". ${fix}`, file, location?.line);
    }
    const wanted = resolve(dirname(file), missing);
    for (const ending of extname(wanted) ? [""] : [".ts", ".tsx", ".js", ".jsx"]) this.onFile(wanted + ending);
    return new ViewError(`There is no file ${missing}.`, file, location?.line);
  }
}
