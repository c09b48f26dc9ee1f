import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as url from "node:url";
import { expect, test } from "vitest";
import { TEXT_FILE } from "../../src/sources/bun/syntax.ts";
import { transformWithBabel } from "../../src/sources/project/jiti.ts";
import { lightTransform } from "../../src/sources/project/light-transform.ts";

const FILE = join(import.meta.dirname, "a b#é.ts").replaceAll("\\", "/");
const light = (source, isAsync = true) => lightTransform(source, { isTypeScript: true, isAsync, textFile: TEXT_FILE });
const babel = (source, async) => transformWithBabel({ source, filename: FILE, ts: true, async }).code;
const AsyncFunction = (async () => {}).constructor;

/** Runs transformed code as jiti does, and describes all that can be seen of it. */
async function outcomeOf(code) {
  const library = {
    default: "default",
    count: 0,
    raise: () => ++library.count,
    self() {
      return typeof this;
    },
    Box: class {
      size = 1;
    },
  };
  const module = { exports: {} };
  const loads = [];
  // What a module in a cycle would find.
  const load = (id) => (loads.push([id, Object.entries(module.exports).map(([k, v]) => [k, typeof v])]), library);
  const run = new AsyncFunction("exports", "require", "module", "jitiImport", "__filename", "__dirname", code);
  const error = await run(
    module.exports,
    (id) => (id === "node:url" ? url : load(id)),
    module,
    async (id) => load(id),
    FILE,
    dirname(FILE),
  ).catch(({ message }) => message);
  return {
    error,
    loads,
    isModule: module.exports.__esModule,
    exports: Object.entries(module.exports).map(([k, v]) => [k, typeof v === "function" ? `function ${v.name}` : v]),
    imports: module.namedImports?.map(([from, name, line, read]) => [from, name, line, typeof read()]),
  };
}

test.each([
  `import d, { count as n,\n raise, missing } from "./my-lib.ts"; raise(); export default [d, n, { n }, missing];`,
  `import { self, Box } from "l"; export default [self(), self?.(), self\`\`, (self)(), (self as any)(), new Box().size];`,
  `import { raise, count } from "l"\nconst a = 1\nraise()\nraise()\nexport const b = a + count\nraise()`,
  `import d, * as all from "l"; import "side"; import { type A, B } from "types"; export const v: A<B> = [d, all.count];`,
  `import { count } from "l"; count: for (;;) break count; export default [{ count: 1 }.count, { [count]: 2 }];`,
  `import { count } from "l"; class A { count = count; [count] = 1; x?: 1; #p = 1 } export default { ...new A() };`,
  `import { nothing } from "./my-lib.ts"; nothing();`,
  `import { count } from "l"; const _l = 5; export default (\n  [count, _l]\n);`,
  `import count from "l"; export default count;`,
  `import "l"; export { late as z, f as a }; export class K {} export const { x, y: [w = 2] } = { x: 1, y: [] };
   const late = () => 1; function f() {} export async function g<T>(x: T) {} export let once = 3;`,
  `export default function named() {}`,
  `export default class Named {}`,
  `const c = 1; export { c }; export type { A };interface A {} export type D = 1; export interface E {}`,
  `export type A = 1;`,
  `import * as all from "l"; export const a = [Object.keys({ all }), all.self()]; all.nothing();`,
  `export default [import.meta.url, import.meta.dirname, import.meta.filename];`,
  `import { type A } from "a"; import B, { type C } from "b"; import * as D from "d"; import type E from "e"; 1 as D.A;`,
  `import { count } from "l"; const seen = [count]; (({ a: [count] }, b = count) => seen.push({ count }, b))({ a: [1] });
   ((a = count) => { const count = 2; seen.push(a, count) })(); for (const count of [3]) seen.push(count);
   for (let count = 4; count < 5; count++) seen.push(count); { seen.push(count()); function count() { return 6 } }
   export default [seen, count];`,
  `import { count } from "only-shadowed"; export const f = (count) => count;`,
  `import type { A } from "l"; module.exports = { a: require("l").count satisfies A, strict: (function () { return !this })() };`,
  `export const { count } = await import("l");`,
  `export function f(a: string): 1; export function f(a: any, b?: 1) { return 1 } export const v = f<1>(<any>"a")!;`,
  `const namespace = "a module"; export default { namespace, enum: 1 } as const;`,
  `import { count } from "l";\r\nimport {\r\n raise } from "m";\r\nexport default \`\${count}\r\n\${raise()}\`;\r\n`,
])("the light transform does what Babel does: %s", async (source) => {
  for (const isAsync of [true, false]) {
    const code = light(source, isAsync);
    expect(code).toBeTypeOf("string");
    expect(await outcomeOf(code)).toEqual(await outcomeOf(babel(source, isAsync)));
    expect(code.split("\n").length).toBe(source.split("\n").length);
  }
});

test.each([
  "enum A { B }",
  "const f = (a) => <any>{ a };",
  "function f(a) { return <\nany>a }",
  "namespace A { export const b = 1 }",
  "declare const a: 1;",
  'import a = require("a");',
  "export = 1;",
  "@sealed class A {}",
  "class A { constructor(private a: 1) {} }",
  "{ using a = open(); }",
  "const a = 1 + 2 as number * 3;",
  "const a = b\ntype C = 1\n;[1].forEach(a)",
  'import { a } from "a"; function f() { a; { var a } }',
  'import { a } from "a"; (function a(a) {});',
  "interface A {} export default A;",
  "interface A {} export { A };",
  "class A { constructor(// Why.\n readonly a: 1) {} }",
  'import { a } from "a"; a; try {} catch (a) {}',
  'import { a } from "a"; a = 1;',
  'first(); import "a";',
  'import {} from "a";',
  'import a from "./a.md"; a;',
  'import a from "./a.html" with { type: "text" }; a;',
  'import { a } from "a"; export { a };',
  'export * from "a";',
  "export let a = 1; a++;",
  "export function f() {} f = 1;",
  "export default () => 1;",
  "const module = 1;",
  "import.meta.env;",
  'Bun.file("a");',
  "#!/usr/bin/env node\n1;",
  "const a = ;",
  "const a = 1; const a = 2;",
])("it leaves to Babel: %s", (source) => {
  expect(light(source)).toBeUndefined();
});

test("it takes the examples' tool files", () => {
  const folder = join(import.meta.dirname, "../../examples/notes/tools");
  const files = readdirSync(folder).filter((name) => name.endsWith(".ts"));
  expect(files.length).toBeGreaterThan(0);
  expect(files.filter((name) => light(readFileSync(join(folder, name), "utf8")) === undefined)).toEqual([]);
});
