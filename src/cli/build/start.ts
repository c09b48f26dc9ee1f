// What a build for Node runs. It is the usual `serve`, except that a project's modules are already compiled.
import { basename, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { createRuntime } from "../../server/runtime.ts";
import { supplied, useCompiled } from "../../sources/project/modules.ts";
import { toArguments, type Argument } from "../bundle/launch.ts";
import { runProgram } from "../run.ts";

export { supplied };

/** What a build records of its source. Paths start at `root`, which starts at the build's folder. */
export interface Built {
  readonly root: string;
  /** The path of the source itself. */
  readonly source: string;
  /** The arguments that name the source to `serve`. */
  readonly words: readonly Argument[];
  readonly modules: Readonly<Record<string, () => unknown>>;
  /** The modules and all the project's files that they import. */
  readonly files: readonly string[];
}

export async function serve(folder: string, built: Built): Promise<void> {
  prepare(folder, built);
  await runProgram(["serve", "--strict", ...toArguments(built.words, folder, process.env), ...process.argv.slice(2)]);
  // A tool may have left a timer or a connection open.
  process.exit();
}

/** Loads the build in `folder` without serving it, and returns its inventory. */
export function inspect(folder: string, built: Built): Promise<Inventory> {
  prepare(folder, built);
  return inventoryOf(join(folder, built.root, built.source));
}

export interface Inventory {
  /** One line for each tool, prompt and resource. */
  readonly items: string[];
  readonly problems: string[];
}

export async function inventoryOf(source: string): Promise<Inventory> {
  const runtime = await createRuntime({ source, audit: false, isEphemeral: true, log() {} });
  const { sources, problems } = runtime.catalog;
  const items = sources
    .flatMap((one) => one.items)
    .map(({ name, definition }) => `"${name}"${"consent" in definition && definition.consent ? " with consent" : ""}`);
  await runtime.close();
  return { items, problems: problems.map(({ origin, message }) => `${origin}: ${message}`) };
}

function prepare(folder: string, built: Built): void {
  const root = join(folder, built.root);
  useCompiled({
    modules: new Map(Object.entries(built.modules).map(([path, load]) => [join(root, path), load])),
    files: built.files.map((path) => join(root, path)),
  });
  // Each of the project's modules calls this for its `import.meta`, and so finds the files beside its own source.
  const metaOf = (path: string): object => {
    const filename = join(root, path);
    const dir = dirname(filename);
    const ofBun = { dir, path: filename, file: basename(filename), main: false, Bun: supplied.bun };
    return { url: pathToFileURL(filename).href, filename, dirname: dir, env: process.env, ...ofBun };
  };
  Object.assign(globalThis, { __toolwrightMetaOf: metaOf });
}
