import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, repository, run } from "../support/process.ts";
import { connectToProcess, LEGACY, textOf } from "../support/wire.ts";

const IMPORT = 'import { tool, z } from "toolwright";\n';
const toolFile = (result = '"ok"', before = "") =>
  `${IMPORT}${before}\nexport default tool({ execute: () => ${result} });\n`;
const config = 'import { defineApp } from "toolwright";\nexport default defineApp({});\n';
const marker = 'require("node:fs").writeFileSync(`${__dirname}/ran`, "");\n';

async function list(cwd, ...source) {
  const { stdout, ...rest } = await run(["list", "--json", ...source], { cwd });
  const tools = stdout ? JSON.parse(stdout).tools : [];
  return {
    ...rest,
    tools,
    names: tools.map(({ name }) => name),
    lines: rest.stderr.replaceAll("\\", "/").trim().split("\n"),
  };
}

const call = async (cwd, ...args) => (await run(["call", ...args], { cwd })).stdout.trim();

test.each([undefined, "module", "commonjs"])(
  "TypeScript and JavaScript load with nothing installed (package type: %s)",
  async (type) => {
    const root = folderWith({
      ...(type && { "package.json": JSON.stringify({ type }) }),
      "tsconfig.json": '{ /* aliases */ "compilerOptions": { "paths": { "@/*": ["./lib/*"] } } }',
      "lib/typed.ts": "export enum Level { High = 3 }",
      "lib/plain.js": 'import { z } from "zod"; export const schema = z.string();',
      "lib/old.cjs": "module.exports = { n: 4 };",
      "lib/data.json": '{ "n": 5 }',
      "tools/typed.ts": toolFile(
        "[a.High, b.High, c.High, old.n, data.n, await0, typeof mini.string].join()",
        `import { Level as a } from "../lib/typed"; import { Level as b } from "../lib/typed.js"; import { Level as c } from "@/typed";
       import old from "../lib/old.cjs"; import data from "../lib/data.json"; import * as mini from "zod/mini";
       const await0: number = await Promise.resolve(6);`,
      ),
      "tools/plain.js": toolFile("schema.parse('js')", 'import { schema } from "../lib/plain.js";'),
      "tools/modern.mjs": toolFile(),
      "tools/common.cjs": 'const { tool } = require("toolwright"); module.exports = tool({ execute: () => "cjs" });',
      "tools/windows.ts": `\ufeff${toolFile('"é"').replaceAll("\n", "\r\n")}`,
    });
    expect(await list(root)).toMatchObject({
      code: 0,
      stderr: "",
      names: ["common", "modern", "plain", "typed", "windows"],
    });
    const wire = await connectToProcess({ transport: "stdio", version: LEGACY, source: root });
    const results = await Promise.all(["typed", "plain", "common", "windows"].map((name) => wire.call(name)));
    expect(results.map(textOf)).toEqual(["3,3,3,4,5,6,function", "js", "cjs", "é"]);
  },
);

test("names come from files and exports; helpers, tests and _* files are not tools", async () => {
  const root = folderWith({
    "toolwright.config.ts": config,
    "tools/orders.ts": `${toolFile()} export const purge = tool({ execute() {} }); export const own = tool({ name: "custom", execute() {} }); export const LIMIT = 5;`,
    "tools/index.ts": 'export { default as all, purge } from "./orders.ts";',
    "tools/helper.ts": "export default function helper() {}",
    "tools/mail/send.ts": toolFile(),
    "tools/notes.md": "# Notes",
    ...Object.fromEntries(
      ["_draft.ts", "a.test.ts", "a.spec.js", "a.d.ts", ".hidden.ts", "_lib/a.ts", "node_modules/a/a.js"].map(
        (name) => [`tools/${name}`, "throw 1;"],
      ),
    ),
  });
  const { names, code } = await list(root);
  expect([code, names.toSorted()]).toEqual([0, ["custom", "orders", "orders_purge", "send"]]);
});

test("without a config, only files that import toolwright are run", async () => {
  const scripts = [
    "",
    '// import { tool } from "toolwright";',
    '/* require("toolwright") */',
    'const hint = `import { tool } from "toolwright"`;',
    'import type { Tool } from "toolwright";',
    'import { toolwright } from "node:path"; // "toolwright"',
    'import { createServer } from "toolwright/server";',
  ];
  const files = Object.fromEntries(scripts.map((script, i) => [`tools/script${i}.ts`, `${script}\n${marker}`]));
  const root = folderWith({ ...files, "tools/real.ts": toolFile().replace("import {", "// it's\nimport {\n") });
  expect(await list(root)).toMatchObject({ code: 0, names: ["real"] });
  expect(existsSync(join(root, "tools/ran"))).toBe(false);

  const configured = folderWith({ "toolwright.config.js": config, "tools/script.ts": marker });
  await list(configured);
  expect(existsSync(join(configured, "tools/ran"))).toBe(true);
});

const broken = {
  "tools/good.ts": toolFile(),
  "tools/a_syntax.ts": `${IMPORT}\nconst = 1;\n`,
  "tools/b_throws.ts": toolFile("1", '\n\nthrow new Error("no key");'),
  "tools/c_missing.js": toolFile("1", 'import "left-pad";'),
  "tools/d_field.ts": `${IMPORT}\ninterface Unused {\n}\nexport default tool({ descripton: "", execute() {} });`,
  "tools/e_helper.ts": toolFile("1", 'import "./_bad.ts";'),
  "tools/_bad.ts": "\n\n\n\n\nnull.x;",
  "tools/f_utf16.ts": Buffer.from(`\ufeff${toolFile()}`, "utf16le"),
  "tools/g_plain.ts": `${IMPORT}export default { description: "", execute() {} };`,
  "tools/h_schema.ts": `${IMPORT}export default tool({ args: { when: z.symbol() }, execute() {} });`,
};

test("list names the file and line of each that fails to load, shows the rest, and exits 1", async () => {
  expect(await list(folderWith(broken))).toMatchObject({
    code: 1,
    names: ["good"],
    lines: [
      "error: tools/a_syntax.ts:3: Syntax error: Unexpected token",
      "error: tools/b_throws.ts:4: no key",
      'error: tools/c_missing.js:2: Cannot find "left-pad". Is it installed? Try npm install.',
      'error: tools/d_field.ts:5: tool() has no field "descripton". Did you mean "description"?',
      expect.stringMatching(/^error: tools\/_bad.ts:6: .* \(imported by tools\/e_helper.ts\)$/),
      "error: tools/f_utf16.ts:1: The file is not UTF-8. Save it with that encoding.",
      expect.stringMatching(/^error: tools\/g_plain.ts: .* Wrap it in tool\(\)\.$/),
      expect.stringMatching(/^error: tools\/h_schema.ts: tool "h_schema": The field "when"/),
    ],
  });
});

test.each(["stdio", "http"])("serve on %s names a file that fails, and serves the rest", async (transport) => {
  const wire = await connectToProcess({ transport, version: LEGACY, source: folderWith(broken) });
  expect(textOf(await wire.call("good"))).toBe("ok");
  expect(wire.server.stderr).toMatch(/a_syntax\.ts:3: Syntax error/);
});

test.each<[object, RegExp]>([
  [
    { "tools/a.ts": toolFile(), "tools/more/a.ts": toolFile() },
    /tools\/a.ts and tools\/more\/a.ts both define the tool "a"/,
  ],
  [{ "toolwright.config.ts": "\nthrow new Error('no database');" }, /toolwright.config.ts:2: no database/],
  [{ "toolwright.config.ts": "export default {};" }, /export default defineApp/],
  [{ "toolwright.config.ts": config, "toolwright.config.js": config }, /Both .* exist/],
  [{ "toolwright.conf.ts": config, "tools/a.ts": toolFile() }, /toolwright.conf.ts would be ignored/],
  [{ "toolwright.config.json": "{}", "tools/a.ts": toolFile() }, /named toolwright.config.ts/],
  [{}, /is not a project.*toolwright init/],
])("what cannot be served at all is one line and exit 1: %#", async (files, message) => {
  for (const command of ["serve", "list"]) {
    const { code, stderr } = await run([command], { cwd: folderWith(files) });
    expect([code, stderr.replaceAll("\\", "/").trim().split("\n")]).toEqual([1, [expect.stringMatching(message)]]);
  }
});

test("JavaScript and TypeScript tools share one config, also when a single file is served", async () => {
  const body =
    'import app from "../toolwright.config.js";\nexport default app.tool({ execute: (_, { services }) => `${services.opened}` });';
  const root = folderWith({
    "package.json": '{ "type": "module" }',
    "toolwright.config.js": `import { defineApp } from "toolwright";
      export default defineApp({ services: () => ({ opened: (globalThis.opened = (globalThis.opened ?? 0) + 1) }), use: async (_, next) => \`<\${await next()}>\` });`,
    "tools/js.js": body,
    "tools/ts.ts": body,
    "tools/unbound.ts": toolFile(),
  });
  const wire = await connectToProcess({ transport: "stdio", version: LEGACY, source: root });
  expect([textOf(await wire.call("js")), textOf(await wire.call("ts"))]).toEqual(["<1>", "<1>"]);
  expect(await call(root, "unbound", "--from", "tools/unbound.ts")).toBe("<ok>");
});

test("no way of loading a project's tools skips its middleware", async () => {
  const guard =
    'import { defineApp, ToolError } from "toolwright"; export default defineApp({ sources: ["../c"], use() { throw new ToolError("Guarded."); } });';
  const root = folderWith({
    "a/toolwright.config.ts":
      'import { defineApp } from "toolwright"; export default defineApp({ sources: ["../b"] });',
    "b/toolwright.config.ts": guard,
    "b/tools/resources/purge.ts": toolFile(),
    "b/tools/package.json": "{}",
    "c/tools/included.ts": toolFile(),
  });
  for (const [name, source] of [
    ["included", "a"],
    ["purge", "b/tools/resources/purge.ts"],
  ]) {
    expect(await run(["call", name, "--from", source], { cwd: root })).toMatchObject({ code: 1, stderr: "Guarded.\n" });
  }
});

test("a folder's index file is named after it, and a tool that is not exported is pointed out", async () => {
  const root = folderWith({
    "tools/users/index.ts": toolFile(),
    "tools/forgot.ts": `${IMPORT}const forgot = tool({ execute() {} });`,
    "tools/spaced.ts": `${IMPORT}\n tool({ execute() {} });`,
    "tools/many.ts": `${IMPORT}export const all = [tool({ execute() {} })];`,
  });
  const unexported = expect.stringContaining("does not export it");
  expect(await list(root)).toMatchObject({ code: 1, names: ["users"], lines: [unexported, unexported, unexported] });
});

test("a project's own zod is the one that it imports, and its descriptions survive", async () => {
  const root = folderWith({
    "tools/greet.ts": `import { tool, z as ours } from "toolwright"; import { z } from "zod";
      export default tool({ args: { name: z.string().default("you").describe("Whom to greet") }, execute: ({ name }) => \`\${name} \${z.core.version.minor} \${z === ours}\` });`,
  });
  cpSync(join(repository, "node_modules/zod-4.1"), join(root, "node_modules/zod"), {
    recursive: true,
    filter: (path) => !/\.(ts|cts)$/.test(path),
  });
  expect((await list(root)).tools[0].inputSchema.properties.name).toEqual({
    type: "string",
    default: "you",
    description: "Whom to greet",
  });
  expect(await call(root, "greet")).toBe("you 1 false");
});

test("a name that a module does not export fails at its import, in a helper and in a config too", async () => {
  const root = folderWith({
    "lib/prices.ts": "export const total = () => 1;",
    "lib/helper.js": '\nimport prices from "./prices.ts";\nexport const sum = () => prices.total();',
    "tools/a.ts": toolFile("totl()", 'import {\n  totl } from "../lib/prices.ts";'),
    "tools/b.ts": toolFile("sum()", 'import { sum } from "../lib/helper.js";'),
    "tools/b2.ts": toolFile("sum()", 'import { sum } from "../lib/helper.js";'),
    "tools/c.ts": toolFile("new Failure()", 'import { ToolErorr as Failure } from "toolwright";'),
    "tools/d.ts": toolFile("(readFil as any)()", 'import { readFil } from "node:fs/promises";'),
    "tools/good.ts": toolFile(),
  });
  const expected = {
    code: 1,
    names: ["good"],
    lines: [
      'error: tools/a.ts:3: "../lib/prices.ts" does not export "totl". Did you mean "total"?',
      'error: lib/helper.js:2: "./prices.ts" does not export "default". (imported by tools/b.ts)',
      'error: lib/helper.js:2: "./prices.ts" does not export "default". (imported by tools/b2.ts)',
      'error: tools/c.ts:2: "toolwright" does not export "ToolErorr". Did you mean "ToolError"?',
      'error: tools/d.ts:2: "node:fs/promises" does not export "readFil". Did you mean "readFile"?',
    ],
  };
  expect(await list(root)).toMatchObject(expected);
  // Now from the cache.
  expect(await list(root)).toMatchObject(expected);

  const guarded = folderWith({
    "toolwright.config.ts": `import { guard } from "./guards.ts"; ${config.replace("{}", "{ use: guard }")}`,
    "guards.ts": "export const other = 1;",
    "tools/good.ts": toolFile(),
  });
  expect(await list(guarded)).toMatchObject({
    code: 1,
    names: [],
    stderr: expect.stringContaining('toolwright.config.ts:1: "./guards.ts" does not export "guard".'),
  });
});

test("types, undefined values and cycles are not taken for missing exports", async () => {
  const root = folderWith({
    "lib/index.ts": 'export * from "./early.ts"; export * from "./late.ts";',
    "lib/early.ts": 'import { late } from "./index.ts"; export const early = () => late;',
    "lib/late.ts": "export const late = 7; export let unset; export interface Shape {} export type Id = string;",
    "lib/again.ts": 'import { Shape } from "./late.ts"; export { Shape }; export { Id } from "./late.ts";',
    "tools/it.ts": toolFile(
      "`${early()} ${unset} ${typeof module.createRequire} ${new Square() as Shape}` as Id",
      `import module from "node:module"; import "../lib/again.ts";
       import { early, unset, Shape, Id, type Gone, unused } from "../lib/index.ts";
       interface Round extends Shape {} class Square implements Shape { id?: Id; kind?: typeof unused }`,
    ),
  });
  expect(await call(root, "it")).toBe("7 undefined function [object Object]");
});

test("a module in another encoding is refused wherever it lies, and UTF-8 is read however it starts", async () => {
  const latin = (code) => Buffer.from(`\n${code} "café";`, "latin1");
  const root = folderWith({
    "lib/a.ts": latin("export const word ="),
    "lib/b.cjs": latin("exports.word ="),
    "tools/a.ts": toolFile("word", 'import { word } from "../lib/a.ts";'),
    "tools/b.ts": toolFile("word", 'import { word } from "../lib/b.cjs";'),
    "tools/c.ts": Buffer.from(toolFile(), "utf16le"),
    "tools/good.ts": `\ufeff#!/usr/bin/env node\r\n${toolFile('"café \ufffd"')}`,
  });
  const fix = "The file is not UTF-8. Save it with that encoding.";
  expect((await list(root)).lines).toEqual([
    `error: lib/a.ts:2: ${fix} (imported by tools/a.ts)`,
    `error: lib/b.cjs:2: ${fix} (imported by tools/b.ts)`,
    `error: tools/c.ts:1: ${fix}`,
  ]);
  expect(await call(root, "good")).toBe("café \ufffd");
});

test.each([
  ["../base.json", "Check the path."],
  ["@acme/tsconfig/base.json", "Is it installed? Try npm install."],
])("a missing base tsconfig (%s) is named as the cause of an import that fails", async (base, fix) => {
  const root = folderWith({
    "tsconfig.json": JSON.stringify({ extends: base, compilerOptions: { paths: { "@/*": ["./lib/*"] } } }),
    "lib/word.ts": 'export const word = "a";',
    "tools/alias.ts": toolFile("word", 'import { word } from "@/word";'),
    "tools/good.ts": toolFile("word", 'import { word } from "../lib/word.ts";'),
    "tools/typo.ts": toolFile("word", 'import { word } from "../lib/wrod.ts";'),
  });
  const { names, lines } = await list(root);
  expect(names).toEqual(["good"]);
  expect(lines.join("\n")).toContain(
    `tools/alias.ts:2: Cannot find "@/word". The path aliases of tsconfig.json do not apply, because it extends "${base}", which is missing. ${fix}`,
  );
  expect(lines.join("\n")).toContain('tools/typo.ts:2: Cannot find "../lib/wrod.ts". Check the path.');
});
