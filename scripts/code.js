// Bundles all that runs in Node. A start costs Node far more for each file than for each line, so the path from
// `toolwright serve` to its first answer lies in a few chunks. Nothing is minified, so that a stack can be read.
import { basename, relative, resolve } from "node:path";
import { RE2JS } from "re2js";
import { build } from "rolldown";
import * as locales from "zod/v4/locales";
import packageJson from "../package.json" with { type: "json" };
import { cachedChunks } from "./cached-chunks.js";
import { oauthLibraryHost } from "./oauth-library.js";

/** The files that something names by their path in dist/. */
const entries = [
  ...Object.values(packageJson.exports).flatMap(
    (target) => /^\.\/dist\/(?!web\/|view\/)(.+)\.js$/.exec(target.node ?? target.default)?.[1] ?? [],
  ),
  "cli/main",
  "cli/build/start",
  "cli/bundle/launch",
  "features/tasks/queue/engine/lease-thread",
  "sandbox/worker/main",
];

/** Each takes the files that match, and what those import that no earlier one has. The rest is split by use. */
const chunks = {
  "code-cache": /^src\/sources\/code-cache\.ts/,
  // A program that only defines tools loads this one, so the files that are large or carry a library are left out.
  core: /^src\/core\/(?!index|crypto|encodings|expiring-map|telemetry|value-search)/,
  schema: /^src\/(schema\/(?!compare|lint|repair)|server\/ajv\.ts)|node_modules\/zod\/index\.js$/,
  server: /^src\/(server\/(server|stdout)|sources\/project\/source)\.ts/,
  command: /^src\/cli\/run\.ts/,
  parser: /^src\/cli\/program\.ts/,
};

/** The chunks whose compiled code is cached. `toolwright build` copies their scripts, and so names them too. */
const CACHED = ["schema", "server", "parser"];

/**
 * A dependency is imported from node_modules, and a devDependency is compiled in. Zod is both: its 95 files take a
 * sixth of a start, so only the root entry, which hands it to programs, imports the installed one.
 */
function isExternal(id, importer) {
  const name = /^(@[^/]+\/)?[^/]+/.exec(id)?.[0];
  return name === "zod" ? importer === resolve("src/index.ts") : Object.hasOwn(packageJson.dependencies, name);
}

/** Zod's translations are half of its code. Each is fetched from the installed zod when it is called. */
const lazyLocales = {
  name: "lazy-locales",
  load: {
    filter: { id: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ },
    handler: () => `import { createRequire } from "node:module";
      const installed = () => createRequire(import.meta.url)("zod/v4/locales");
      ${Object.keys(locales)
        .map((name) => `export const ${name} = () => installed().${name}();`)
        .join("\n")}`,
  },
};

/**
 * RE2JS is needed only for a pattern, and then at once, so it is a CommonJS file that is required on first use. The
 * source imports it plainly, and so needs nothing of Node's.
 */
const lazyRe2js = {
  name: "lazy-re2js",
  load: {
    filter: { id: /node_modules[\\/]re2js[\\/]/ },
    handler: () => `import { createRequire } from "node:module";
      const require = createRequire(import.meta.url);
      export const RE2JS = {
        LOOKBEHINDS: ${RE2JS.LOOKBEHINDS},
        compile: (source, flags) => require("./re2js.cjs").RE2JS.compile(source, flags),
      };`,
  },
};

const LIGHT_TRANSFORM = "src/sources/project/light-transform.ts";

/** The light transform and its parsers are required in the same way, for the first module that is not in the cache. */
const lazyTransform = {
  name: "lazy-transform",
  load: {
    filter: { id: /src[\\/]sources[\\/]project[\\/]light-transform\.ts$/ },
    handler: () => `import { requireChunk } from "../code-cache.ts";
      let loaded;
      export const lightTransform = (...args) =>
        (loaded ??= requireChunk(new URL("./light-transform.cjs", import.meta.url))).lightTransform(...args);`,
  },
};

/** The parts of sucrase that the light transform never reaches, each with the code that stands in for it. */
const UNUSED_IN_SUCRASE = {
  // This checks the options, with a library that is slow to load. Ours are constant, and the tests run the check.
  Options: "export function validateOptions() {}",
  computeSourceMap: "export default undefined;",
  CJSImportProcessor: "export default undefined;",
  CJSImportTransformer: "export default undefined;",
  FlowTransformer: "export default undefined;",
  JestHoistTransformer: "export default undefined;",
  ReactDisplayNameTransformer: "export default undefined;",
  ReactHotLoaderTransformer: "export default undefined;",
};

const smallerSucrase = {
  name: "smaller-sucrase",
  load: {
    filter: { id: /node_modules[\\/]sucrase[\\/]/ },
    handler: (id) => UNUSED_IN_SUCRASE[basename(id, ".js")],
  },
};

async function bundleCommonJs(input, name, minify = false) {
  const { output } = await build({
    input,
    plugins: [smallerSucrase],
    // A package's ES modules bundle into less code than its CommonJS does.
    resolve: { mainFields: ["module", "main"] },
    output: {
      file: `dist/chunks/${name}.cjs`,
      format: "cjs",
      minify,
      comments: { legal: true, jsdoc: false },
      charset: "ascii",
    },
  });
  return output;
}

export async function bundleCode() {
  const { output } = await build({
    input: Object.fromEntries(entries.map((entry) => [entry, `src/${entry}.ts`])),
    platform: "node",
    external: isExternal,
    resolve: {
      alias: {
        // The ES module of zx only wraps this file, and under Deno loads it by a path that a bundle does not have.
        "zx/core": resolve("node_modules/zx/build/core.cjs"),
        // Its ES modules bundle into half the code.
        "opentelemetry-api-1.3": resolve("node_modules/opentelemetry-api-1.3/build/esm/index.js"),
      },
    },
    plugins: [lazyLocales, lazyRe2js, lazyTransform, oauthLibraryHost, cachedChunks(CACHED)],
    // The root entry goes straight to the core's chunk, and so loads none of the server's.
    treeshake: { moduleSideEffects: (id) => nameOf(id) !== "src/core/index.ts" && undefined },
    // A module that is imported on demand may lie in a chunk of the start path. That is meant.
    checks: { ineffectiveDynamicImport: false },
    output: {
      dir: "dist",
      // As deep as src/FOLDER/FILE.ts, so that "../../" is the package's root from both.
      chunkFileNames: "chunks/[name].js",
      comments: { legal: true, annotation: false, jsdoc: false },
      minifyInternalExports: false,
      // Node reads a file of pure ASCII faster.
      charset: "ascii",
      codeSplitting: {
        groups: Object.entries(chunks).map(([name, pattern]) => ({ name, test: (id) => pattern.test(nameOf(id)) })),
      },
    },
  });
  return [
    ...output,
    ...(await bundleCommonJs("re2js", "re2js")),
    // No error leaves this file, so it is in no stack.
    ...(await bundleCommonJs(LIGHT_TRANSFORM, "light-transform", true)),
  ];
}

function nameOf(file) {
  return relative(".", file).replaceAll("\\", "/");
}
