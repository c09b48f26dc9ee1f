// A host of `createHandler` reads no folder, so it gets an index that imports each definition under its name.
import { readFileSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import type { Plugin } from "esbuild";
import { kindOf } from "../../core/brand.ts";
import { listNames } from "../../core/context.ts";
import { messageOf } from "../../core/errors.ts";
import type { Item, Source } from "../../core/source.ts";
import type { Tool } from "../../core/tool.ts";
import { stderrLogger } from "../../server/logger.ts";
import { displayPath, isFolder, isInside, packageRoot, pathIn } from "../../sources/paths.ts";
import { findConfig } from "../../sources/project/layout.ts";
import { createImporter } from "../../sources/project/modules.ts";
import { findProfilesFile } from "../../sources/project/profiles-file.ts";
import { codeOf, SCRIPT } from "../../sources/project/scan.ts";
import { loadFile, loadProject } from "../../sources/project/source.ts";
import { importedFiles } from "../../sources/project/watched-modules.ts";
import { lineAt, readTextFile } from "../../sources/text-file.ts";
import { bundleViews } from "../../sources/views/index.ts";
import { createHandler, type HandlerOptions } from "../../web/handler.ts";
import { views } from "../../web/views.ts";
import { printNote } from "../terminal.ts";
import { compile, isOwnFile, quote, refusal, virtualModule } from "./compiler.ts";

const PUBLIC_FETCH_FLAG = "global_fetch_strictly_public";
const COMPATIBILITY_DATE = "2026-12-01";
/** Node's modules that workerd lacks, or has only as stubs. Its `fs` holds none of the project's files. */
const NOT_ON_WORKERD = /^(node:)?(child_process|cluster|dgram|fs|inspector|repl|sqlite|v8|vm|worker_threads)(\/|$)/;
const NEEDS_A_FILE_OR_BUN = /\bimport\.meta\.(?!env\b)\w+|\b__(dir|file)name\b|(?<![\w.])Bun\.\w+/;
/** An import of `file`, or a use of `ctx.upload`. A false alarm adds code that is never run. */
const USES_FILES = /\bfile\b[^;"']*\bfrom\s*["']toolwright["']|\.file\(|\.upload\b|[{,]\s*upload\s*[,}:]/;
const IMPORTS_TOOLWRIGHT = /["']toolwright["']/;
const IMPORTS_SERVER = /^(?:import|export)\s(?!\s*type\b)[^;"']*["']toolwright\/server["']/m;
const TYPES = `import type { HandlerOptions } from "toolwright/web";

declare const index: Pick<HandlerOptions, "name" | "app" | "tools" | "prompts" | "resources" | "files" | "views">;
export default index;
`;

/** An item, with the module that exports it and its name there. */
interface Exported {
  readonly item: Item;
  readonly file: string;
  readonly key: string;
}

interface Index {
  readonly root: string;
  readonly source: Source;
  readonly exported: readonly Exported[];
}

/** Writes `index.js` and its types into `stage`, with imports that are right once they lie in `out`. */
export async function buildIndex(path: string, stage: string, out: string): Promise<void> {
  // The program that imports the index chooses the store and the audit log.
  const index = await loadIndex(path, () => ({ store: () => undefined, audit: false }));
  const scripts = importedFiles().filter((file) => SCRIPT.test(file) && isOwnFile(index.root, file));
  const matching = (pattern: RegExp): string[] => scripts.filter((file) => pattern.test(readTextFile(file)));
  const advice = `imports "toolwright/server", which an app's bundler cannot compile. Import from "toolwright/web".`;
  const problems = matching(IMPORTS_SERVER).map((file) => `${displayPath(file)} ${advice}`);
  if (problems.length > 0) throw refusal(problems);
  const specifierOf = (file: string): string => pathIn(out, file).replace(/^(?!\.\.\/)/, "./");
  writeFileSync(join(stage, "index.js"), toCode(index, specifierOf, matching(USES_FILES).length > 0));
  writeFileSync(join(stage, "index.d.ts"), TYPES);
}

export async function buildForWorkerd(path: string, stage: string): Promise<void> {
  const index = await loadIndex(path, ({ app }, problems) => {
    if (app?.config.store !== undefined)
      problems.push('The app\'s "store" cannot be reached from a Worker, whose store is the D1 binding DB. Remove it.');
    return { store: () => undefined };
  });
  const { root, source } = index;
  const outfile = join(stage, "worker.js");
  let usesFiles = false;
  await compileWorker(index, outfile, false, [findUseOfFiles(root, () => (usesFiles = true))]);
  if (usesFiles) await compileWorker(index, outfile, true);
  // Only the code of signIn() looks for this flag, and the flag changes how a Worker reaches its own zone.
  const hasSignIn = readFileSync(outfile, "utf8").includes(PUBLIC_FETCH_FLAG);
  const flags = hasSignIn ? ["nodejs_compat", PUBLIC_FETCH_FLAG] : ["nodejs_compat"];
  if (Object.keys(source.app?.config.accounts ?? {}).length > 0)
    printNote("Accounts need a key for their tokens. Set it with: npx wrangler secret put TOOLWRIGHT_SECRET");
  const name = toWorkerName(source.app?.config.name ?? basename(root));
  writeFileSync(
    join(stage, "wrangler.toml"),
    `name = "${name}"
main = "worker.js"
compatibility_date = "${COMPATIBILITY_DATE}"
compatibility_flags = [${flags.map(quote).join(", ")}]

[[d1_databases]]
binding = "DB"
database_name = "${name}"
`,
  );
}

async function compileWorker(index: Index, outfile: string, hasFiles: boolean, plugins: Plugin[] = []): Promise<void> {
  const { root } = index;
  const worker = `import { createHandler } from "toolwright/web";
    import index from "toolwright:index";
    export default { fetch: createHandler({ ...index, store: (env) => env.DB }).fetch };`;
  await compile(root, {
    stdin: { contents: worker, resolveDir: root },
    outfile,
    platform: "neutral",
    conditions: ["workerd", "worker", "browser"],
    mainFields: ["browser", "module", "main"],
    minify: true,
    keepNames: true,
    plugins: [
      ...plugins,
      virtualModule(/^toolwright:index$/, root, () => toCode(index, String, hasFiles)),
      virtualModule(/^toolwright\/server$/, root, () => 'export * from "toolwright/web";'),
      workerdLimits(root),
    ],
  });
}

/** Calls `onFound` for a module that may use files, whether it is the project's or in a package of tools. */
function findUseOfFiles(root: string, onFound: () => void): Plugin {
  return {
    name: "use of files",
    setup(build) {
      build.onLoad({ filter: /\.[cm]?[jt]sx?$/, namespace: "file" }, ({ path }) => {
        if (isInside(join(packageRoot, "dist"), path)) return undefined;
        const code = readTextFile(path);
        if ((isOwnFile(root, path) || IMPORTS_TOOLWRIGHT.test(code)) && USES_FILES.test(code)) onFound();
        return undefined;
      });
    },
  };
}

function toWorkerName(name: string): string {
  const words = name.toLowerCase().match(/[a-z\d]+/g) ?? ["tools"];
  return words.join("-").slice(0, 63).replace(/-$/, "");
}

/** Loads a project or tool file. Throws one error that names all that a handler could not serve, or would lose. */
async function loadIndex(
  path: string,
  optionsFor: (source: Source, problems: string[]) => HandlerOptions,
): Promise<Index> {
  const loaded = await (isFolder(path) ? loadProject : loadFile)(path, { log: stderrLogger });
  const source = await bundleViews(loaded);
  const root = source.root ?? dirname(path);
  const problems = source.problems.map(({ origin, message }) => `${origin}: ${message}`);
  if (source.items.length + problems.length === 0) problems.push("The source has no tools, prompts or resources.");
  const profilesFile = findProfilesFile(root);
  if (profilesFile)
    problems.push(`${displayPath(profilesFile)} is read only on Node. Move its settings into toolwright.config.ts.`);

  const importFile = createImporter(root);
  const exported: Exported[] = [];
  for (const [position, item] of source.items.entries()) {
    const { definition } = loaded.items[position]!;
    const file = resolve(item.origin);
    // A definition that the loader has adapted, or put under a rule, is not the one that its file exports.
    const [key] = Object.entries(await importFile(file)).find(([, value]) => value === definition) ?? [];
    if (key !== undefined && item.codeHash === undefined) exported.push({ item, file, key });
    else problems.push(`${item.origin}: "${item.name}" follows the agents' rules, which are read only on Node.`);
  }
  const seen = new Set<string>();
  for (const { name, origin, definition } of source.items) {
    const id = `${kindOf(definition)} "${name}"`;
    if (seen.has(id)) problems.push(`${origin}: There is another ${id}.`);
    seen.add(id);
  }

  const definitionsIn = (list: string): object =>
    Object.fromEntries(exported.filter(isIn(list)).map(({ item }) => [item.name, item.definition]));
  const lists = Object.fromEntries(listNames.map((list) => [list, definitionsIn(list)]));
  try {
    createHandler({ app: source.app, ...lists, views, ...optionsFor(source, problems), log: stderrLogger });
  } catch (error) {
    problems.push(messageOf(error).replace(/^createHandler\(\) cannot serve this:\n- /, ""));
  }
  if (problems.length > 0) throw refusal(problems);
  return { root, source, exported };
}

function isIn(list: string): (exported: Exported) => boolean {
  return ({ item }) => `${kindOf(item.definition)}s` === list;
}

function toCode({ root, source, exported }: Index, specifierOf: (file: string) => string, hasFiles: boolean): string {
  const config = findConfig(root);
  const hasViews = exported.some(({ item }) => (item.definition as Tool).view);
  const features = [...(hasFiles ? ["files"] : []), ...(hasViews ? ["views"] : [])];
  const variables = new Map(exported.map((one, index) => [one, `item${index + 1}`]));
  const imports = exported.map((one) => {
    const binding = one.key === "default" ? variables.get(one) : `{ ${one.key} as ${variables.get(one)} }`;
    return `import ${binding} from ${quote(specifierOf(one.file))};`;
  });
  const lists = listNames.flatMap((list) => [
    `  ${list}: {`,
    ...exported
      .filter(isIn(list))
      .map((one) => `    ${quote(one.item.name)}: ${expressionFor(one.item, variables.get(one)!)},`),
    "  },",
  ]);
  return [
    '// Written by "toolwright build". Run that again after adding, renaming or removing a definition, or changing a view.',
    ...(features.length > 0 ? [`import { ${features.join(", ")} } from "toolwright/web";`] : []),
    ...(config ? [`import app from ${quote(specifierOf(config))};`] : []),
    ...imports,
    "",
    "export default {",
    `  name: ${quote(source.name)},`,
    ...(config ? ["  app,"] : []),
    ...features.map((feature) => `  ${feature},`),
    ...lists,
    "};\n",
  ].join("\n");
}

/** A handler has no bundler, so the index gives each tool its view's document. */
function expressionFor({ definition }: Item, variable: string): string {
  const { file, html } = (definition as Tool).view ?? {};
  return file === undefined ? variable : `{ ...${variable}, view: { ...${variable}.view, html: ${quote(html)} } }`;
}

/** Leaves Node's modules to workerd, and refuses what a project's own files use that cannot work there. */
function workerdLimits(root: string): Plugin {
  const namespace = "required builtin";
  return {
    name: "workerd limits",
    setup(build) {
      build.onResolve({ filter: /^[a-z]/ }, ({ path, importer, kind }) => {
        if (path.startsWith("cloudflare:")) return { path, external: true };
        if (!isBuiltin(path)) return undefined;
        if (NOT_ON_WORKERD.test(path) && isOwnFile(root, importer))
          return { errors: [{ text: `A Worker cannot use ${path}.` }] };
        const name = path.replace(/^(node:)?/, "node:");
        return kind === "require-call" ? { path: name, namespace } : { path: name, external: true };
      });
      // A Worker has no `require`.
      build.onLoad({ filter: /./, namespace }, ({ path }) => ({
        contents: `import builtin from ${quote(path)}; module.exports = builtin;`,
      }));
      build.onLoad({ filter: /\.[cm]?[jt]sx?$/, namespace: "file" }, ({ path }) => {
        if (!isOwnFile(root, path)) return undefined;
        const code = codeOf(readTextFile(path));
        const found = NEEDS_A_FILE_OR_BUN.exec(code);
        if (!found) return undefined;
        const location = { file: pathIn(root, path), line: lineAt(code, found.index) };
        return { errors: [{ text: `A Worker has no ${found[0]}.`, location }] };
      });
    },
  };
}
