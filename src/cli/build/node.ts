// A build for Node holds the project's files, and loads them by the usual rules. So its config, its profiles and the
// agents' rules apply as they do under `serve`. Only the code is compiled ahead, along with Toolwright's.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, extname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Plugin } from "esbuild";
import type { Location } from "../../sources/locations.ts";
import { displayPath, isInProject, isInside, packageRoot, pathIn } from "../../sources/paths.ts";
import { pluginPackages } from "../../sources/plugin/module.ts";
import { entryFiles, supplied } from "../../sources/project/modules.ts";
import { codeOf, SCRIPT, TEST_OR_TYPES } from "../../sources/project/scan.ts";
import { importedFiles } from "../../sources/project/watched-modules.ts";
import { readTextFile } from "../../sources/text-file.ts";
import type { Argument } from "../bundle/launch.ts";
import { planSource } from "../bundle/plan-source.ts";
import { SOURCE_FOLDER } from "../bundle/plan.ts";
import { inTemporaryFolder } from "../files.ts";
import { printNote } from "../terminal.ts";
import { compile, isOwnFile, quote, refusal, virtualModule } from "./compiler.ts";
import { inventoryOf, type Built, type Inventory } from "./start.ts";

const DIST = join(packageRoot, "dist");
const START = join(DIST, "cli/build/start.js");
/** The files that Toolwright names by their path in dist/. */
const ENTRIES = ["index", "chunks/code-cache", "sandbox/worker/main", "features/tasks/queue/engine/lease-thread"];
/** The scripts that hold the code of the largest chunks. They are copied as they are, so that V8 can cache them. */
const SCRIPTS = ["schema", "server", "parser"].map((name) => `dist/chunks/${name}.cjs`);
/** What Toolwright requires on first use, which a bundler cannot see. */
const REQUIRED = ["#ajv/2020", "#ajv/plugin", "#ajv/formats", "jsonc-parser", "yaml", "zod/v4/locales"];
const ASSETS = ["quickjs-wasi/quickjs.wasm", "quickjs-wasi/encoding.so"];
const SUPPLIED_MODULES = ["toolwright", "bun", ...pluginPackages];
const EXPORTS_AS_COMMONJS = /\b(module\.exports|exports\.\w+)\s*=/;
const TOP_LEVEL_CLASS = /^(?:export (?:default )?)?(?:abstract )?class ([A-Z]\w*)[\s<{]/gm;

const META = "__toolwrightMeta";
/**
 * It declares with `var`, since a chunk in which only the project's modules use that name declares it again. Under Bun,
 * a spread copies nothing of `import.meta`.
 */
const BANNER = `import { createRequire as __toolwrightCreateRequire } from "node:module";
const require = __toolwrightCreateRequire(import.meta.url);
var ${META} = { ...import.meta, url: import.meta.url, dirname: import.meta.dirname,
  filename: import.meta.filename, Bun: globalThis.Bun };`;

/** Writes the build into the empty folder `stage`. */
export async function buildForNode(location: Location, source: string, stage: string): Promise<void> {
  const plan = await planSource(location, {}, [], []);
  const files = [...plan.contents].map(([name, packed]) => ({ path: pathIn(SOURCE_FOLDER, name), packed }));
  const root = rootOf(source, plan.start.words);
  // The folder keeps its name, which is the server's default name.
  const at = `source/${basename(root)}`;
  for (const { path, packed } of files) {
    const target = join(stage, at, path);
    // A test runner would find the copy of a test, too.
    if (TEST_OR_TYPES.test(path)) continue;
    if ("file" in packed) cpSync(packed.file, target, { dereference: true });
    else write(target, packed.text);
  }
  if (plan.withheld.length > 0) printNote(`Left out as private: ${plan.withheld.join(", ")}`);

  const outside = [...entryFiles].filter((file) => !isInside(root, file));
  if (outside.length > 0)
    throw refusal(outside.map((file) => `${displayPath(file)} is outside the project. Move it in.`));
  const moved = (word: Argument): Argument =>
    typeof word === "object" && "path" in word ? { ...word, path: `${at}/${pathIn(SOURCE_FOLDER, word.path)}` } : word;
  const imported = importedFiles().filter((file) => isInProject(root, file) && SCRIPT.test(file));
  const built = {
    root: at,
    source: pathIn(root, source),
    words: plan.start.words.slice(1).map(moved),
    files: imported.map((file) => pathIn(root, file)).filter((path) => existsSync(join(stage, at, path))),
  };
  await compileRuntime(root, built, join(stage, "runtime"));
  write(
    join(stage, "server.mjs"),
    `#!/usr/bin/env node
// It takes the flags of "toolwright serve".
import { cacheOwnCode } from "./runtime/dist/chunks/code-cache.js";

cacheOwnCode("serve");
const { built, serve } = await import("./runtime/dist/chunks/start.js");
await serve(import.meta.dirname, built);
`,
  );
  await checkBuild(stage, await inventoryOf(source));
}

/** Returns the folder that is packed. The last of the `words` is the path from there to the source. */
function rootOf(source: string, words: readonly Argument[]): string {
  const { path } = words.at(-1) as { path: string };
  const steps = pathIn(SOURCE_FOLDER, path).split("/").filter(Boolean);
  return join(source, ...steps.map(() => ".."));
}

async function compileRuntime(root: string, built: Omit<Built, "modules">, runtime: string): Promise<void> {
  await compileModules(root, await startCode(root, built), join(runtime, "dist"));
  await addRequired(root, join(runtime, "assets/required.cjs"));
  const require = createRequire(import.meta.url);
  for (const name of ["package.json", "LICENSE", "dist/NOTICES.txt", "dist/sqlite", ...SCRIPTS])
    cpSync(join(packageRoot, name), join(runtime, name), { recursive: true });
  for (const name of ASSETS) cpSync(require.resolve(name), join(runtime, "assets", name));
}

/**
 * Returns the code of the build's entry. If it requires the project's modules, esbuild puts them all in one file, and
 * each still runs only when it is asked for. But `require` would not wait for a top-level `await`.
 */
async function startCode(root: string, built: Omit<Built, "modules">): Promise<string> {
  const canRequire = await hasNoTopLevelAwait(root, [...entryFiles]);
  const loaders = [...entryFiles].map((file) => {
    const load = canRequire || EXPORTS_AS_COMMONJS.test(codeOf(readTextFile(file))) ? "require" : "import";
    return `${quote(pathIn(root, file))}: () => ${load}(${quote(file)})`;
  });
  return `export { inspect, serve } from ${quote(START)};
    export const built = { ...${quote(built)}, modules: { ${loaders.join(", ")} } };`;
}

/** Whether `files` and what they import compile without top-level `await`. The real build reports any other error. */
function hasNoTopLevelAwait(root: string, files: readonly string[]): Promise<boolean> {
  const filter = new RegExp(`^(${[...SUPPLIED_MODULES, "zod"].join("|")})(/|$)`);
  const leaveOutSupplied: Plugin = {
    name: "leave out supplied",
    setup: (build) => build.onResolve({ filter }, () => ({ external: true })),
  };
  return compile(root, {
    stdin: { contents: files.map((file) => `import(${quote(file)});`).join("\n"), resolveDir: root },
    platform: "node",
    supported: { "top-level-await": false },
    write: false,
    plugins: [leaveOutSupplied],
  }).then(
    () => true,
    () => false,
  );
}

async function compileModules(root: string, entry: string, outdir: string): Promise<void> {
  // As under `serve`, the `z` of "toolwright" is the bundled one, so a start does not load a second zod.
  const namesOf = (name: string): string[] =>
    name === "bun" || name === "toolwright" ? Object.keys(supplied[name] as object) : ["tool"];
  const reexport = (name: string): string =>
    `import { supplied } from ${quote(START)};
    const members = supplied[${quote(name)}];
    export default members;
    export const { ${namesOf(name).join(", ")} } = members;`;
  await compile(root, {
    entryPoints: [
      { in: "toolwright:start", out: "chunks/start" },
      ...ENTRIES.map((name) => ({ in: join(DIST, `${name}.js`), out: name })),
    ],
    outdir,
    // As deep as Toolwright's own chunks, which find their package.json two folders up.
    chunkNames: "chunks/[name]-[hash]",
    splitting: true,
    platform: "node",
    target: "node20.19",
    banner: { js: BANNER },
    define: { "import.meta": META, __dirname: `${META}.dirname`, __filename: `${META}.filename`, Bun: `${META}.Bun` },
    plugins: [
      virtualModule(/^toolwright:start$/, root, () => entry),
      virtualModule(new RegExp(`^(${SUPPLIED_MODULES.join("|")})$`), root, reexport),
      bundledRequire(),
      plainJsoncParser,
      ownMeta(root),
    ],
  });
}

/** Puts what is required on first use into a file of its own, which a start that needs none of it does not parse. */
async function addRequired(root: string, outfile: string): Promise<void> {
  const loaders = REQUIRED.map((name) => `${quote(name)}: () => require(${quote(name)})`);
  const contents = `module.exports = { ${loaders.join(", ")}, "./re2js.cjs": () => require("./chunks/re2js.cjs") };`;
  await compile(root, {
    stdin: { contents, resolveDir: DIST },
    outfile,
    platform: "node",
    format: "cjs",
    plugins: [plainJsoncParser],
  });
}

/** The main file of jsonc-parser hides its imports from a bundler. */
const plainJsoncParser: Plugin = {
  name: "plain jsonc-parser",
  setup(build) {
    build.onResolve({ filter: /^jsonc-parser$/ }, ({ kind, resolveDir }) =>
      build.resolve("jsonc-parser/lib/esm/main.js", { kind, resolveDir }),
    );
  },
};

/** Gives Toolwright's own code a `createRequire` that finds its packages in the build. */
function bundledRequire(): Plugin {
  const contents = `import module from "node:module";
    import { join } from "node:path";
    const bundled = ${quote([...REQUIRED, "./re2js.cjs"])};
    export default module;
    export const { isBuiltin, syncBuiltinESMExports } = module;
    export function createRequire(url) {
      const real = module.createRequire(url);
      const asset = (name) => join(real.resolve("toolwright/package.json"), "../assets", name);
      const resolve = (name, options) => (${quote(ASSETS)}.includes(name) ? asset(name) : real.resolve(name, options));
      const load = (name) => (bundled.includes(name) ? real(asset("required.cjs"))[name]() : real(name));
      return Object.assign(load, { cache: real.cache, resolve });
    }`;
  const namespace = "bundled require";
  return {
    name: namespace,
    setup(build) {
      build.onResolve({ filter: /^node:module$/ }, ({ path, importer, namespace: from }) =>
        from === "file" && isInside(DIST, importer) ? { path, namespace } : undefined,
      );
      build.onLoad({ filter: /./, namespace }, () => ({ contents, resolveDir: DIST }));
    },
  };
}

/** Gives each of the project's modules the `import.meta`, `__dirname` and `Bun` that it has under `serve`. */
function ownMeta(root: string): Plugin {
  return {
    name: "own meta",
    setup(build) {
      build.onLoad({ filter: /\.[cm]?[jt]sx?$/, namespace: "file" }, ({ path }) => {
        if (!isOwnFile(root, path)) return undefined;
        const code = readTextFile(path)
          .replace(/^#!.*/, "")
          .replace(/\btypeof Bun\b/g, "typeof globalThis.Bun");
        const prelude = `const ${META} = globalThis.${META}Of(${quote(pathIn(root, path))});`;
        return {
          contents: prelude + code + restoreClassNames(code),
          loader: extname(path).replace(/^\.[cm]?/, "") as "ts",
        };
      });
    },
  };
}

/**
 * Returns code that gives a module's classes their names back, since esbuild numbers the names that two modules share.
 * Its `keepNames` would also put calls of a helper into functions, which breaks those that are sent to a browser as text.
 */
function restoreClassNames(code: string): string {
  const statements = [...codeOf(code).matchAll(TOP_LEVEL_CLASS)].map(
    ([, name]) => `\n;if (typeof ${name} === "function" && /^_?${name}\\d*$/.test(${name}.name))
      globalThis.Object.defineProperty(${name}, "name", { value: "${name}" });`,
  );
  return statements.join("");
}

/** Loads the build in another process, far from the project's node_modules. Throws unless it has all that is `expected`. */
async function checkBuild(stage: string, expected: Inventory): Promise<void> {
  const found = await inTemporaryFolder((folder): Inventory => {
    const report = join(folder, "report.json");
    const script = `import { writeFileSync } from "node:fs";
      import { built, inspect } from ${quote(pathToFileURL(join(stage, "runtime/dist/chunks/start.js")).href)};
      const failed = (error) => ({ items: [], problems: [String(error?.message ?? error)] });
      writeFileSync(${quote(report)}, JSON.stringify(await inspect(${quote(stage)}, built).catch(failed)));
      process.exit();`;
    write(join(folder, "check.mjs"), script);
    const { stderr } = spawnSync(process.execPath, [join(folder, "check.mjs")], {
      cwd: stage,
      encoding: "utf8",
      maxBuffer: Infinity,
    });
    return existsSync(report)
      ? (JSON.parse(readFileSync(report, "utf8")) as Inventory)
      : { items: [], problems: [stderr] };
  });
  if (found.problems.length > 0) throw refusal(found.problems.map((problem) => `Once it is built, ${problem}`));
  const onlyIn = (one: Inventory, other: Inventory): string[] => {
    const known = new Set(other.items);
    return one.items.filter((item) => !known.has(item));
  };
  const differences = [
    ...onlyIn(expected, found).map((item) => `The build would lack ${item}. Does git ignore a file that it needs?`),
    ...onlyIn(found, expected).map((item) => `The build would serve ${item}, which the source does not.`),
  ];
  if (differences.length > 0) throw refusal(differences);
}

function write(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}
