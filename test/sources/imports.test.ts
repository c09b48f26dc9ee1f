import { join } from "node:path";
import { expect, test } from "vitest";
import { createImporter } from "../../src/sources/project/modules.ts";
import { folderWith } from "../support/process.ts";

/** Runs `source` as two modules, one after the other, and returns their default exports. Babel transforms the second. */
async function twice(source, files = {}) {
  const root = folderWith({ ...files, "first.ts": source, "second.ts": `${source}\nenum ForBabel {}` });
  const importFile = createImporter(root);
  const first = await importFile(join(root, "first.ts"));
  const second = await importFile(join(root, "second.ts"));
  return [first["default"], second["default"]];
}

const COMPILED = 'Object.defineProperty(exports, "__esModule", { value: true }); exports.default = 1;';

test.each([
  ["data.json", '{ "default": 3, "n": 4 }', { default: 3, n: 4 }],
  ["list.json", "[1, 2]", [1, 2]],
  ["old.cjs", "module.exports = { n: 4 };", { n: 4 }],
  ["old.js", "exports.n = 4;", { n: 4 }],
  ["text.cjs", 'module.exports = "text";', "text"],
  ["old.cts", "export = { n: 4 };", { n: 4 }],
  ["compiled.cjs", COMPILED, 1],
  ["bundled.cjs", "module.exports = { __esModule: true, default: 1 };", 1],
  ["script.cjs", '#!/usr/bin/env node\n"use strict";\nmodule.exports = (function () { return !this })();', true],
])("every importer of %s gets the same default export", async (name, content, expected) => {
  const found = await twice(`import value from "./${name}"; export default value;`, { [name]: content });
  expect(found).toEqual([expected, expected]);
});

test.each([
  [{ "package.json": '{ "type": "module" }' }, "object"],
  [{ "package.json": '{ "type": "commonjs" }' }, "number"],
  [{}, "number"],
])("with %j, a compiled package's default import is the %s that a bundler gives", async (manifest, expected) => {
  const source = 'import value from "old"; export default typeof value;';
  const files = { ...manifest, "node_modules/old/package.json": "{}", "node_modules/old/index.js": COMPILED };
  expect(await twice(source, files)).toEqual([expected, expected]);
});

test("a CommonJS package that has been required is imported as Node imports it", async () => {
  const source = `import "./early.cjs"; import whole, { n } from "old";
    export default [whole.default, n, (await import("old")).default === whole];`;
  const files = {
    "package.json": '{ "type": "module" }',
    "early.cjs": 'require("old");',
    "node_modules/old/package.json": "{}",
    "node_modules/old/index.js": `${COMPILED} exports.n = 2;`,
  };
  expect(await twice(source, files)).toEqual([
    [1, 2, true],
    [1, 2, true],
  ]);
});

test("imports at the same time all wait until the module has run", async () => {
  const source = `const found = await Promise.all([import("./slow.ts"), import("./slow.ts"), import("./user.ts")]);
    export default found.map(({ n }) => n);`;
  const files = {
    "slow.ts": "await new Promise(setImmediate); export const n = 1;",
    "user.ts": 'import { n as slow } from "./slow.ts"; export const n = slow + 1;',
  };
  expect((await twice(source, files))[0]).toEqual([1, 1, 2]);
});

test("two tools that import a module at the same time share it", async () => {
  const lazy = 'export const load = () => import("./shared.ts");';
  const shared = "await new Promise(setImmediate); export const notes = new Map();";
  const root = folderWith({ "a.ts": lazy, "b.ts": lazy, "shared.ts": shared });
  const importFile = createImporter(root);
  const tools: any[] = [await importFile(join(root, "a.ts")), await importFile(join(root, "b.ts"))];
  const [first, second] = await Promise.all(tools.map(({ load }) => load()));
  expect(first.notes).toBeInstanceOf(Map);
  expect(second.notes).toBe(first.notes);
  expect((await tools[1].load()).notes).toBe(first.notes);
});

test("a module that has failed fails each import", async () => {
  const source = `const attempt = () => import("./bad.ts").catch(({ message }) => message);
    export default [await attempt(), await attempt()];`;
  const [found] = await twice(source, { "bad.ts": 'throw new Error("bad"); export const n = 1;' });
  expect(found).toEqual(["bad", "bad"]);
});

test.each(["ts", "js", "mjs"])("the modules of a cycle do not wait for each other (.%s)", async (extension) => {
  const source = `const [{ a }, { b }] = await Promise.all([import("./a.${extension}"), import("./b.${extension}")]);
    export default [a(), b()];`;
  const [found] = await twice(source, {
    "package.json": '{ "type": "module" }',
    [`a.${extension}`]: `import { B } from "./b.${extension}"; export const A = "A"; export const a = () => B;`,
    [`b.${extension}`]: `import { A } from "./a.${extension}"; export const B = "B"; export const b = () => A;`,
  });
  expect(found).toEqual(["B", "A"]);
});

test("import.meta can be taken apart", async () => {
  const source = `const { url, dirname, resolve } = import.meta;
    export default [url === import.meta.url, dirname === import.meta.dirname, resolve("./first.ts").endsWith("/first.ts"), import.meta.hot];`;
  expect((await twice(source))[0]).toEqual([true, true, true, undefined]);
});

const DECORATED = `const seen = [];
  const field = (_, name) => void seen.push(name);
  const double = (_, __, descriptor) => ({ value: () => 2 * descriptor.value() });
  class Box { @field size = 3; @field label?: string; @double two() { return 2; } }
  export default [{ ...new Box() }, new Box().two(), seen];`;
const EXPERIMENTAL = '{ "compilerOptions": { "experimentalDecorators": true } } // A comment';

test.each([
  { "tsconfig.json": EXPERIMENTAL },
  { "tsconfig.json": '{ "extends": ["./missing", "./base"] }', "base.json": EXPERIMENTAL },
  { "tsconfig.json": '{ "extends": "base" }', "node_modules/base/tsconfig.json": EXPERIMENTAL },
])("experimental decorators work on fields and methods with %j", async (files) => {
  const [found] = await twice(DECORATED, files);
  expect(found).toEqual([{ size: 3 }, 4, ["size", "label"]]);
});

test.each([
  {},
  { "tsconfig.json": '{ "extends": "./tsconfig.json" }' },
  {
    "tsconfig.json": '{ "extends": "./base.json", "compilerOptions": { "experimentalDecorators": false } }',
    "base.json": EXPERIMENTAL,
  },
])("standard decorators are refused, with their line, with %j", async (files) => {
  await expect(twice(DECORATED, files)).rejects.toMatchObject({
    message: expect.stringContaining('set "experimentalDecorators": true'),
    place: { line: 4 },
  });
});

test("a field whose decorator would lose its value is refused", async () => {
  const source = "const hide = () => ({ get: () => 0 }); class Box { @hide size = 3; } new Box();";
  await expect(twice(source, { "tsconfig.json": EXPERIMENTAL })).rejects.toThrow("cannot replace a field");
});

test("a module is waited for after a library has replaced the global Promise", async () => {
  const root = folderWith({ "slow.ts": "export default await new Promise((done) => setImmediate(done, 1));" });
  const { Promise: native } = globalThis;
  globalThis.Promise = class extends native<any> {} as any;
  try {
    expect((await createImporter(root)(join(root, "slow.ts")))["default"]).toBe(1);
  } finally {
    globalThis.Promise = native;
  }
});
