// V8 can keep the compiled code of a script, but Node 20 offers that for no ES module. So each large chunk of the start
// path is written as two files:
//
// - NAME.cjs has the chunk's code, as a function that takes what the chunk imports and returns what it exports.
// - NAME.js has the chunk's imports and exports, and calls that function. To Node and to esbuild it is the same module.
import { isBuiltin } from "node:module";
import { build } from "rolldown";
import { parseSync, Visitor } from "rolldown/utils";

const quote = JSON.stringify;

/** Returns the plugin that splits the chunks with these `names`. It needs `requireChunk` to be in `code-cache.js`. */
export function cachedChunks(names) {
  return {
    name: "cached-chunks",
    async generateBundle(_, bundle) {
      for (const name of names) {
        const chunk = bundle[`chunks/${name}.js`];
        const parts = takeApart(chunk.code);
        this.emitFile({ type: "asset", fileName: `chunks/${name}.cjs`, source: await toScript(parts) });
        chunk.code = toModule(name, parts, chunk.exports);
      }
    },
  };
}

/**
 * Takes out of a chunk's code all that only a module can do. Imports of Node's own modules stay, and become `require`.
 * The exception is `node:module`, which `toolwright build` replaces.
 */
function takeApart(chunk) {
  const edits = [];
  const statements = [];
  const given = new Map([["__meta", "import.meta"]]);
  const visitor = new Visitor({
    ImportDeclaration({ source, specifiers, start, end }) {
      if (isBuiltin(source.value) && source.value !== "node:module") return;
      edits.push([start, end, ""]);
      statements.push(chunk.slice(start, end));
      for (const { local } of specifiers) given.set(local.name, local.name);
    },
    ImportExpression({ source, start, end }) {
      if (source.type === "Literal") {
        const name = `__import_${source.value.replace(/^\.\/|\.js$/g, "").replace(/\W/g, "_")}`;
        edits.push([start, end, `${name}()`]);
        given.set(name, `() => import(${source.raw})`);
      } else {
        edits.push([start, start + "import".length, "__import"]);
        given.set("__import", "(id) => import(id)");
      }
    },
    MetaProperty({ meta, start, end }) {
      if (meta.name === "import") edits.push([start, end, "__meta"]);
    },
  });
  visitor.visit(parseSync("chunk.js", chunk).program);
  const code = edits.reduceRight((text, [start, end, put]) => text.slice(0, start) + put + text.slice(end), chunk);
  return { code, statements, given };
}

async function toScript({ code, given }) {
  // Rolldown keeps only legal comments, and these say which file each part comes from.
  const marked = code.replace(/^\/\/ (?=src\/|node_modules\/)/gm, "//! ");
  const { output } = await build({
    input: "chunk",
    platform: "node",
    plugins: [{ name: "chunk", resolveId: (id) => (id === "chunk" ? id : false), load: () => marked }],
    treeshake: false,
    write: false,
    output: { format: "cjs", strict: false, exports: "named", esModule: false, charset: "ascii" },
  });
  const [{ code: body }] = output;
  if (/^Object\.defineProperty\(exports, "/m.test(body))
    throw new Error("A cached chunk assigns to one of its exports later, which its importers would not see.");
  // The parentheses have V8 compile the function at once, so that it does not parse the code twice.
  return `"use strict";
module.exports = (function (__given, exports) {
const { ${[...given.keys()].join(", ")} } = __given;
${body}
return exports;
});
`;
}

function toModule(name, { statements, given }, exports) {
  const members = [...given].map(([key, value]) => (key === value ? key : `${key}: ${value}`));
  return `${statements.join("\n")}
import { requireChunk as __requireChunk } from "./code-cache.js";
const __run = __requireChunk(new URL(${quote(`./${name}.cjs`)}, import.meta.url));
const { ${exports.map((key) => `${key}: own_${key}`).join(", ")} } = __run({ ${members.join(", ")} }, {});
export { ${exports.map((key) => `own_${key} as ${key}`).join(", ")} };
`;
}
