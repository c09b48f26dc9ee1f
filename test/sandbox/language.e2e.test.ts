import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { actionsOf, evaluate, returning } from "./support.ts";

const ok = '({ content: [{ type: "text", text: "ok" }] })';

async function outcomes(scripts: string[]) {
  const client = await actionsOf(Object.fromEntries(scripts.map((source, index) => [`s${index}`, source])));
  const results = await Promise.all(scripts.map((_, index) => client.call(`s${index}`)));
  return results.map(({ text }) => text);
}

describe("how a script is written", () => {
  test("every form of module and of non-strict script runs", async () => {
    const scripts = [
      `export default async function named(input, ctx) { return ${ok} }`,
      `export default function () { return ${ok} }\n(() => {})()`,
      `export default () => ${ok}`,
      `export default (async function () { return ${ok} })`,
      `export /* a */ default /* b */ async input => ${ok} // the end`,
      `const f = () => ${ok}\nexport default f`,
      `const f = () => ${ok}\nexport {\n  f as default,\n  f as other }`,
      `export async function helper() { return ${ok} }\nexport default () => helper()`,
      `export const a = 1, b = 2; export class C {}\nexport default () => a + b === 3 && new C() && ${ok}`,
      `export default function self(input, ctx, again) { return again ? ${ok} : self(input, ctx, true) }`,
      `const result = await new Promise((done) => setTimeout(done, 1, ${ok}));\nexport default () => result`,
      `export default () => typeof import.meta === "object" && ${ok}`,
      `export default () => { undeclared = ${ok}; return undeclared }`,
      `export default () => { with ({ n: 010 }) return n === 8 && ${ok} }`,
      `const { name } = ctx.manifest;\nexport default () => name === "kit" && ${ok}`,
      `const ctx = ${ok}, input = 1;\nexport default () => ctx`,
      `await 0; loose = ${ok}; const f = () => loose; export { f as default }`,
      `#!/usr/bin/env node\r\nexport default () => ${ok};\r\n`,
      `\ufeffexport default () => ${ok}`,
      `\ufeff#!/usr/bin/env node\nexport default () => ${ok}`,
      `export\u00a0default\u00a0async\u00a0function\u00a0f() { return \`\u00a0\${1}\u00a0\` === "\\xa01\u00a0" && ${ok} }`,
    ];
    expect(await outcomes(scripts)).toEqual(scripts.map(() => "ok"));
  });

  test('"use strict" is honoured', async () => {
    expect(await outcomes(['"use strict";\nexport default () => { loose = 1 }'])).toEqual([
      "Execution error: loose is not defined (s0.js:2)",
    ]);
  });

  test("text that looks like an export is left as it is", async () => {
    const words = ["export default ", "function f(", "export { a }", "export const ", "import.meta", "\n", "`", "/*"];
    const texts = fc.sample(fc.string({ unit: fc.constantFrom(...words), minLength: 1 }), { seed: 7, numRuns: 30 });
    const source = (text) =>
      `// export default 1\nconst r = /export default x/.source, t = \`export const \${1}\`;\n` +
      returning(`return [${JSON.stringify(text)}, r, t]`);
    expect(await outcomes(texts.map(source))).toEqual(
      texts.map((text) => JSON.stringify([text, "export default x", "export const 1"])),
    );
  });

  test("a failure names the script's line", async () => {
    const cases = {
      'export default () => {\n  throw new Error("boom");\n}': "boom (s0.js:2)",
      "export {\n f as default\n};\r\nasync function f() {\r\n await 1;\r\n null.x;\r\n}": /null \(s1.js:6\)$/,
      "\n\nconst = 1;": "SyntaxError: Unexpected token at column 7 (s2.js:3)",
      '\nimport fs from "node:fs";\nexport default () => {}': /cannot import anything.* \(s3.js:2\)$/,
      '\n\nthrow new Error("early");\nexport default () => {}': "early (s4.js:3)",
      'export default () => new Promise(() =>\n setTimeout(() => {\n throw new Error("late") }))': "late (s5.js:3)",
      'export default () =>\n new URL("nowhere")': "Invalid URL: nowhere (s6.js:2)",
      'export default () =>\n fetch("https://a.test")': "Use ctx.fetch (s7.js:2)",
      "export default () => new Promise((done) =>\n setTimeout(async () => done(null.x)))": /null \(s8.js:2\)$/,
      'export default () => new Promise((done) =>\n ctx.fetch("x").then((reply) => done(reply.json())))':
        "URL. (s9.js:2)",
      "export default () => new Promise(() => Promise.reject(new Error()).catch(() => {}))": "never settles",
      "export default () => { throw { code: 7 } }": '{"code":7}',
      "export default () => { throw null }": "Execution error: null",
      "module.exports = () => {}": "has no default export",
      "export default 5": "must be a function",
      'export default () => "text"': "must return { content: [...] }, not a string",
      "export default () => {}": "not nothing",
      'export default () => Buffer.from("a")': "Use btoa",
      'export default () => ctx.fetch("x").json()': "ctx.fetch needs await",
      "export default () => ctx.nothing()": /not a function \(s/,
      'export default () => ({ content: [{ type: "text", text: 5 }] })': "invalid at content[0].text",
    };
    const texts = await outcomes(Object.keys(cases));
    for (const [index, expected] of Object.values(cases).entries()) {
      expect(texts[index]).toMatch(/^Execution error: /);
      expect(texts[index]).toMatch(expected);
    }
  });
});

describe("what a script has", () => {
  test("no way to generate code", async () => {
    const makers = ["eval", "(0, eval)", "Function", "ctx.log.constructor", "(async function* () {}).constructor"];
    const texts = await outcomes(makers.map((maker) => returning(`return ${maker}("1")`)));
    for (const text of texts) expect(text).toContain("Code generation is off");
    await expect(evaluate('await import("node:fs")')).rejects.toThrow("'node:fs'. An action cannot import");
  });

  test("a manifest that it cannot change", async () => {
    expect(await evaluate('ctx.manifest.name = "other"; return ctx.manifest')).toEqual({
      name: "kit",
      version: "1.2.3",
    });
  });

  test("nothing of Node or a browser", async () => {
    const names = ["process", "require", "fetch", "Buffer", "window", "document", "WebAssembly", "std", "os"];
    expect(await evaluate(`return ${JSON.stringify(names)}.filter((name) => name in globalThis)`)).toEqual([]);
  });

  test("timers, in order and with promise jobs between them", async () => {
    const body = `
      const seen = [], began = Date.now();
      setTimeout((word) => { seen.push(word); Promise.resolve().then(() => seen.push("job")) }, 5, "first");
      setTimeout(() => seen.push("second"), 5);
      clearTimeout(setTimeout(() => seen.push("cleared"), 1));
      await new Promise((done) => setTimeout(done, 30));
      let ticks = 0;
      await new Promise((done) => { const id = setInterval(() => ++ticks === 3 && done(clearInterval(id)), 1) });
      await new Promise((done) => setTimeout(done, 5));
      setInterval(() => {}, 1000);
      return [seen, ticks, Date.now() - began >= 30]`;
    expect(await evaluate(body)).toEqual([["first", "job", "second"], 3, true]);
  });

  test("a console and a log, neither filtered", async () => {
    const body = `
      const { log } = ctx;
      log("debug", "quiet"); log("odd", { a: 1 }); log("bare");
      console.log("%s of %d", "one", 2, new Map([[1, 2n]])); console.error(new TypeError("bad"))`;
    const { logs } = await (await actionsOf({ it: returning(body) })).call("it");
    expect(logs.map(({ level, message }) => `${level} ${message}`)).toEqual([
      "info [kit] quiet",
      'info [kit] {"a":1}',
      "info [kit] bare",
      'info [kit] one of 2 [[1,"2"]]',
      "error [kit] TypeError: bad",
    ]);
  });

  test("an error that nothing catches is logged, and one that is caught is not", async () => {
    const body = `[1].forEach(async () => { throw new Error("lost") });
      for (let i = 0; i < 20; i++) try { await (async () => { throw new Error("caught") })() } catch {}`;
    expect(await (await actionsOf({ it: returning(body) })).call("it")).toMatchObject({
      isError: false,
      logs: [{ level: "warn", message: "[kit] Uncaught in a promise: lost (it.js:1)" }],
    });
  });

  const likeNode = {
    "locale formatting and sorting": [
      '(1234567.891).toLocaleString("de-DE", { style: "currency", currency: "EUR" })',
      "(1234567.891).toLocaleString()",
      '[12345678901234567890n, -0, NaN, Infinity].map((n) => n.toLocaleString("en-IN"))',
      'new Date(0).toLocaleDateString("fr-FR", { dateStyle: "full", timeZone: "Asia/Tokyo" })',
      '[new Date(0).toLocaleTimeString("en-GB"), new Date(0).toLocaleString(), new Date(NaN).toLocaleString()]',
      '["z", "ä", "a", "B"].sort((a, b) => a.localeCompare(b))',
      '["z", "ä", "a"].sort(new Intl.Collator("sv").compare)',
      '["a10", "a9"].sort((a, b) => a.localeCompare(b, undefined, { numeric: true }))',
      '[["a", "A", "en", { sensitivity: "base" }], ["a", "A"], ["ä", "z", "sv"], ["ä", "z", "de"], ["<null>", "a"], ["10", 9], ["v"]].map(([a, ...rest]) => a.localeCompare(...rest))',
      '(() => { try { "a".localeCompare("b", "no such") } catch (error) { return error instanceof RangeError } })()',
      '["I".toLocaleLowerCase("tr"), "i".toLocaleUpperCase(["tr"])]',
      '[[1234.5, null].toLocaleString("de"), new Float64Array([1234.5]).toLocaleString("de")]',
      '[1500, 2e6].map(new Intl.NumberFormat("en", { notation: "compact" }).format)',
      'Intl.DateTimeFormat("en", { timeZone: "UTC" }).formatToParts(new Date(0))',
      'new Intl.DateTimeFormat("en", { timeZone: "UTC" }).formatRange(new Date(0), new Date(1e10))',
      "Intl.DateTimeFormat().resolvedOptions().timeZone",
      'new Intl.RelativeTimeFormat("es", { numeric: "auto" }).format(-1, "day")',
      'new Intl.ListFormat("de").format(new Set(["a", "b", "c"]))',
      'new Intl.PluralRules("en", { type: "ordinal" }).select(22)',
      'new Intl.DisplayNames("fr", { type: "region" }).of("DE")',
      '[...new Intl.Segmenter().segment("é👨‍👩‍👧")].map(({ segment }) => segment)',
      '[new Intl.Locale("zh").maximize().script, (1e4).toLocaleString(new Intl.Locale("de"))]',
      '[Intl.getCanonicalLocales("EN-us"), Intl.NumberFormat.supportedLocalesOf(["de"])]',
      '(() => { try { new Intl.NumberFormat("no such") } catch (error) { return error instanceof RangeError } })()',
    ],
    URLs: [
      '["href", "origin", "host", "pathname", "search"].map((part) => new URL("../é b?q=ü#h", "HTTPS://Bücher.test:443/x/y")[part])',
      '((url) => (url.searchParams.set("a", "x y&z"), url.searchParams.append("b", 2), url))(new URL("https://a.test/?a=1&c=3&a=2"))',
      '((url, { searchParams } = url) => (url.search = "?k=v", url.port = "81", [[...searchParams], `${url}`]))(new URL("https://a.test/?a=1"))',
      '((url) => (url.searchParams.delete("a"), url.href))(new URL("https://a.test/?a=1"))',
      '[URL.canParse("x"), URL.canParse("x", "https://a.test"), new URL("https://a.test") instanceof URL]',
      '((query) => (query.sort(), [`${query}`, query.size, query.getAll("b"), query.get("z"), query.has("a", "é")]))(new URLSearchParams("?b=2&a=%C3%A9&b=1+1"))',
      '[{ a: 1 }, [["a", "b"]], new Map([["c", "d"]]), new URLSearchParams("e=f"), undefined].map((init) => `${new URLSearchParams(init)}`)',
    ],
    "text encoding and base64": [
      '[...new TextEncoder().encode("é😀")]',
      "new TextDecoder().decode(new Uint8Array([0xc3, 0xa9, 0xff]))",
      '[btoa("user:pass"), atob("aGk=")]',
    ],
  };
  test.each(Object.entries(likeNode))("%s, as in Node", async (_, expressions) => {
    // oxlint-disable-next-line no-eval
    const expected = expressions.map((expression) => JSON.stringify((0, eval)(expression)));
    expect(await outcomes(expressions.map((expression) => returning(`return ${expression}`)))).toEqual(expected);
  });
});

describe("results", () => {
  const resultOf = async (expression) =>
    (
      await actionsOf({ it: `const text = (text) => ({ type: "text", text });\nexport default () => (${expression})` })
    ).call("it");

  test("pass through whole", async () => {
    const result = {
      content: [
        { type: "image", data: "aGk=", mimeType: "image/png" },
        { type: "resource", resource: { uri: "a://b", text: "c" }, annotations: { priority: 1 } },
      ],
      isError: true,
      structuredContent: { a: [1] },
      _meta: { b: 2 },
    };
    expect(await resultOf(JSON.stringify(result))).toMatchObject(result);
  });

  test("long text in any script arrives intact", async () => {
    const { text } = await resultOf('{ content: [text("漢字😀\\n".repeat(70_000))] }');
    expect(text === "漢字😀\n".repeat(70_000)).toBe(true);
  });

  test("are cut to 100 items, and then to size", async () => {
    const few = await resultOf('{ content: Array(103).fill(text("a")), structuredContent: {} }');
    expect(few.content).toHaveLength(101);
    expect(few.content[100]).toEqual({ type: "text", text: "[Truncated: 3 more items]" });
    expect(few.structuredContent).toEqual({});

    const large = await resultOf('{ content: Array(101).fill(text("a".repeat(20_000))) }');
    expect(large.content[0]).toEqual({ type: "text", text: `${"a".repeat(10_000)}\n...[truncated]` });
  });

  test("of 30 MB are cut, and not within a character", async () => {
    const result = await resultOf(
      '{ content: [text("a".repeat(9999) + "😀"), text("b".repeat(30e6))], _meta: { a: 1 } }',
    );
    expect(result.text).toBe(`${"a".repeat(9999)}\n...[truncated]\n${"b".repeat(10_000)}\n...[truncated]`);
    expect(result._meta).toEqual({ a: 1 });
    expect((await resultOf('{ content: [text("b".repeat(2e6))] }')).text).toHaveLength(10_015);
  });
});
