import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { convertToJson } from "../../src/core/json.ts";
import { embed, image, link, prompt, resource, result, text, tool, ToolError, z } from "../../src/index.ts";
import { actionsOf } from "../sandbox/support.ts";
import { callOnce, clientOf } from "../support/client.ts";
import { folderWith } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";
import { connect, LEGACY, MODERN, textOf } from "../support/wire.ts";

const block = (value) => ({ type: "text", text: value });
const read = async (value) =>
  (await clientOf({ resources: { it: resource({ uri: "x://it", execute: () => value }) } })).readResource("x://it");
const projectWith = (fields) =>
  folderWith({
    "tools/it.ts": `import { result, tool, z } from "toolwright"; export default tool({ ${fields} });`,
  });

class Point {
  x = 1;
}

class Order {
  id = 1;
  #total = 5;
  get total() {
    return this.#total;
  }
}

const cyclic: any = {};
cyclic.self = cyclic;

const notJson: [string, unknown][] = [
  ["NaN", Number.NaN],
  ["Infinity", Infinity],
  ["-Infinity", -Infinity],
  ["an invalid date", new Date("31/12/2026")],
  ["an invalid date", { toJSON: () => null, valueOf: () => Number.NaN }],
  ["NaN", { toJSON: () => Number.NaN }],
  ["a value of type Error", new Error("disk full")],
  ["a value of type Error", Object.assign(new Error("declined"), { status: 402 })],
  ["a value of type Error", Object.assign(new Error("declined"), { toJSON: () => ({ token: "secret" }) })],
  ["bytes", Buffer.from("hi")],
  ["bytes", new Float32Array(2)],
  ["bytes", new ArrayBuffer(2)],
  ["a value of type RegExp", /a/],
  ["a value of type Map", new Map([[1, 2]])],
  ["a value of type Map", Object.assign(new Map([[1, 2]]), { label: "a" })],
  ["a value of type Set", new Set([1])],
  ["a value of type Promise", Promise.resolve(1)],
  ["a value of type Response", new Response("hi")],
  ["a value of type Generator", (function* () {})()],
  ["a value of type URLSearchParams", new URLSearchParams("a=1")],
  ['a value of type Order with no toJSON() for its "total"', new Order()],
  ['a list with the property "count"', Object.assign([1], { count: 7 })],
  ["a function", () => 5],
  ["a symbol", Symbol("a")],
];

describe("values in data", () => {
  test("a bare NaN fails the call", async () => {
    expect((await callOnce({ execute: () => 0 / 0 })).text).toBe("The tool returned NaN, which JSON cannot carry.");
  });

  test("undefined in a list is sent as null", async () => {
    expect((await callOnce({ execute: () => ({ rows: [1, undefined] }) })).text).toBe('{"rows":[1,null]}');
  });

  test.each(notJson)("%s fails the call with its path (%#)", async (what, value) => {
    expect(await callOnce({ execute: () => ({ rows: [1, value] }) })).toMatchObject({
      isError: true,
      text: `The tool returned ${what} at rows[1], which JSON cannot carry.`,
    });
  });

  test("a cycle fails the call with its path", async () => {
    expect((await callOnce({ execute: () => ({ a: cyclic }) })).text).toMatch(/a cycle, closed at a\.self,/);
  });

  test("an object that is met twice is no cycle", async () => {
    const shared = { n: 1 };
    expect((await callOnce({ execute: () => [shared, shared] })).text).toBe('[{"n":1},{"n":1}]');
  });

  test("data that nests without end fails the call", async () => {
    const endless = () => ({ toJSON: () => ({ next: endless() }) });
    expect((await callOnce({ execute: endless })).text).toMatch(/^The tool returned data nested over 1000 levels/);
  });

  test("what JSON carries without loss is sent", async () => {
    const data = [new Point(), new Date(0), new URL("https://a.example/"), { gone: undefined }, Object.create(null)];
    expect((await callOnce({ execute: () => data })).text).toBe(
      '[{"x":1},"1970-01-01T00:00:00.000Z","https://a.example/",{},{}]',
    );
  });

  test("JSON data passes unchanged, whatever its keys", () => {
    const texts = fc.oneof(fc.json(), fc.constant('{"__proto__":{"a":1},"toJSON":2}'));
    fc.assert(
      fc.property(texts, fc.boolean(), (json, exact) => {
        const { data } = convertToJson(JSON.parse(json), exact) as any;
        expect(JSON.stringify(data)).toBe(JSON.stringify(JSON.parse(json)));
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  test.each<[bigint, unknown]>([
    [12n, 12],
    [2n ** 53n - 1n, 9007199254740991],
    [2n ** 53n + 1n, "9007199254740993"],
    [-(2n ** 63n), "-9223372036854775808"],
  ])("the BigInt %s is sent exactly", async (id, sent) => {
    const { structuredContent, text: copy } = await callOnce({ execute: () => ({ id }) });
    expect(structuredContent).toEqual({ id: sent });
    expect(copy).toBe(JSON.stringify({ id: sent }));
  });

  test("a BigInt where zod expects a number is named as the cause", async () => {
    expect((await callOnce({ output: { n: z.int() }, execute: () => ({ n: 12n }) })).text).toMatch(/n is a BigInt/);
  });

  const places: Record<string, (value: unknown) => Promise<any>> = {
    "a zod output": async (v) => (await callOnce({ output: { v: z.any() }, execute: () => ({ v }) })).text,
    "a JSON Schema output": async (v) =>
      (await callOnce({ outputSchema: { type: "object" }, execute: () => ({ v }) })).text,
    "a task's result": async (v) => (await callOnce({ task: true, execute: () => ({ v }) })).text,
    "the data of result()": async (v) => (await callOnce({ execute: () => result({ data: { v } }) })).text,
    "the meta of result()": (v) => callOnce({ execute: () => result({ meta: { v } }) }),
    "the _meta of a result": (v) => callOnce({ execute: () => ({ content: [], _meta: { v } }) }),
    "the _meta of text": (v) => callOnce({ execute: () => text("a", { _meta: { v } }) }),
    "the _meta of a picture": (v) => callOnce({ execute: () => image("AAAA", "image/png", { _meta: { v } }) }),
    "the _meta of a document": (v) => callOnce({ execute: () => embed({ uri: "x://a", text: "a", _meta: { v } }) }),
    "the _meta of a link": (v) => callOnce({ execute: () => link({ uri: "x://a", _meta: { v } }) }),
    "a resource's data": async (v) => ((await read({ v })).contents[0] as any).text,
    "a template's list": async (v) => {
      const it = resource({ uri: "x://{a}", list: () => [{ uri: "x://1", _meta: { v } }], execute: () => "" });
      return (await clientOf({ resources: { it } })).listResources();
    },
    "a tool's _meta": async (v) =>
      (await clientOf({ tools: { it: tool({ _meta: { v }, execute() {} }) } })).listTools(),
    "a prompt's _meta": async (v) =>
      (await clientOf({ prompts: { it: prompt({ _meta: { v }, execute: () => "" }) } })).listPrompts(),
    "a resource's _meta": async (v) =>
      (await clientOf({ resources: { it: resource({ uri: "x://a", _meta: { v }, execute() {} }) } })).listResources(),
  };
  const outcomeIn = (place, value) =>
    places[place](value).then(
      (outcome) => (typeof outcome === "string" ? outcome : JSON.stringify(outcome)),
      (error) => error.message,
    );

  test.each(Object.keys(places))("a BigInt is sent exactly in %s", async (place) => {
    expect(await outcomeIn(place, 2n ** 60n)).toContain('{"v":"1152921504606846976"}');
  });

  test.each(Object.keys(places))("NaN is refused in %s", async (place) => {
    expect(await outcomeIn(place, Number.NaN)).toMatch(/NaN at ([\w.]+\.)?v, which JSON cannot carry/);
  });

  test("an HTTP caller is told the path too", async () => {
    const source = projectWith("execute: () => ({ mean: 0 / 0 })");
    const wire = await connect({ transport: "http", version: MODERN, source });
    expect(textOf(await wire.call("it"))).toBe("The tool returned NaN at mean, which JSON cannot carry.");
  });
});

describe("a result in the official SDK's shape", () => {
  test.each<object>([
    { content: [] },
    { content: [block("hi"), { type: "image", data: "AAAA", mimeType: "image/png" }] },
    { content: [block("No luck")], isError: true },
    { content: [block("one")], structuredContent: { n: 1 }, _meta: { cursor: "c" } },
    { content: [{ type: "resource_link", uri: "x://a", name: "a", icons: [{ src: "x://i" }] }] },
  ])("is taken as that result: %j", async (value) => {
    for (const task of [false, true]) {
      const { content, structuredContent, isError, _meta } = await callOnce({ task, execute: () => value });
      expect({ content, structuredContent, isError, _meta }).toEqual({ isError: false, ...value });
    }
  });

  test.each<object>([
    { content: "A post" },
    { content: ["a", "b"] },
    { content: [{ id: 1 }] },
    { content: [{ type: "paragraph" }] },
    { content: [], totalPages: 0 },
    { type: "doc", content: [block("a")] },
  ])("is told from data: %j", async (value) => {
    expect((await callOnce({ execute: () => value })).structuredContent).toEqual(value);
  });

  test.each<[object, RegExp]>([
    [{ content: [{ type: "text", text: 5 }] }, /invalid at content\[0\]\.text/],
    [{ content: [{ type: "image", data: "not base64!", mimeType: "image/png" }] }, /invalid at content\[0\]\.data/],
    [{ content: [block("a")], isError: "yes" }, /invalid at isError/],
    [{ content: "No luck", isError: true }, /invalid at content/],
    [{ content: [block("No luck")], isError: true, code: 5 }, /invalid: .*"code"/],
  ])("is checked: %j", async (value, message) => {
    expect(await callOnce({ execute: () => value })).toMatchObject({
      isError: true,
      text: expect.stringMatching(message),
    });
  });

  test("needs no data for a failure of a tool with output", async () => {
    const execute = () => ({ content: [block("No luck")], isError: true });
    expect(await callOnce({ output: { n: z.int() }, execute })).toMatchObject({ isError: true, text: "No luck" });
  });

  test("is data if the output schema describes it", async () => {
    const output = { content: z.array(z.object({ type: z.string(), text: z.string() })) };
    const value = { content: [block("a")] };
    expect((await callOnce({ output, execute: () => value })).structuredContent).toEqual(value);
  });

  test("keeps its reason for a failure after long output", async () => {
    function execute(_, { render }) {
      render("x".repeat(60_000));
      return { content: [block("No luck")], isError: true };
    }
    expect((await callOnce({ execute })).content.at(-1)).toEqual(block("No luck"));
  });

  test("is taken from a resource too", async () => {
    const value = { contents: [{ uri: "x://it", mimeType: "text/markdown", text: "# Hi" }] };
    expect(await read(value)).toEqual(value);
  });

  test("is told from a resource's data", async () => {
    expect(await read({ contents: [{ uri: "x://a" }] })).toMatchObject({
      contents: [{ text: '{"contents":[{"uri":"x://a"}]}' }],
    });
  });
});

describe("result()", () => {
  test("puts rendered content, text and content in that order, beside the data and _meta", async () => {
    function execute(_, { render }) {
      render("first");
      return result({ text: "second", content: ["third", text("fourth")], data: { ids: [1] }, meta: { cursor: "c" } });
    }
    expect(await callOnce({ execute })).toMatchObject({
      text: "first\nsecond\nthird\nfourth",
      structuredContent: { ids: [1] },
      _meta: { cursor: "c" },
    });
  });

  test("gives the model the JSON of the data if there is no text", async () => {
    expect((await callOnce({ execute: () => result({ data: [1], meta: { a: 1 } }) })).text).toBe("[1]");
  });

  test.each<[object, RegExp]>([
    [{ txet: "a" }, /result\(\) has no field "txet". Did you mean "text"/],
    [{ text: 5 }, /"text" must be a string/],
    [{ content: [{ id: 1 }] }, /invalid at content\[0\]\.type/],
  ])("refuses %j", async (parts, message) => {
    expect((await callOnce({ execute: () => result(parts) })).text).toMatch(message);
  });

  test.each([MODERN, LEGACY])("reaches a client of %s from a project's file", async (version) => {
    const source = projectWith('execute: () => result({ text: "one", data: { n: 1n }, meta: { cursor: "c" } })');
    const wire = await connect({ transport: "stdio", version, source });
    expect((await wire.call("it")).result).toMatchObject({
      content: [block("one")],
      structuredContent: { n: 1 },
      _meta: { cursor: "c" },
    });
  });
});

describe.each<[string, (data) => unknown]>([
  ["result()", (data) => result({ text: "a", data })],
  ["the SDK's shape", (data) => ({ content: [block("a")], structuredContent: data })],
])("with output, the data of %s", (_, make) => {
  const output = { n: z.int() };

  test("loses the fields that are not declared", async () => {
    const { structuredContent } = await callOnce({ output, execute: () => make({ n: 1, password: "x" }) });
    expect(structuredContent).toEqual({ n: 1 });
  });

  test.each([{ n: "one" }, undefined])("may not be %j", async (data) => {
    expect((await callOnce({ output, execute: () => make(data) })).text).toMatch(/does not match its output schema/);
  });
});

describe("the text copy of long data", () => {
  const rows = "Array.from({ length: 2000 }, (_, id) => ({ id, note: 'x'.repeat(100) }))";
  const data = { rows: Array.from({ length: 2000 }, (_, id) => ({ id, note: "x".repeat(100) })) };
  const both = `({ content: [{ type: "text", text: JSON.stringify({ rows: ${rows} }) }], structuredContent: { rows: ${rows} } })`;
  const ours = (fields) => () => clientOf({ tools: { it: tool(fields) } });

  test.each<[string, () => Promise<any>]>([
    ["a tool", ours({ execute: () => data })],
    ["result()", ours({ execute: () => result({ data }) })],
    ["a manifest's script", () => actionsOf({ it: `export default () => ${both}` })],
    [
      "a wrapped server",
      async () => {
        const folder = folderWith({
          "tools/it.ts": `import { tool } from "toolwright"; export default tool({ execute: () => ${both} });`,
          "toolwright.config.ts": `import { defineApp } from "toolwright"; export default defineApp({ limits: { textBytes: Infinity } });`,
        });
        return clientOf({ source: (await serveInProcess("http", { source: folder })).url });
      },
    ],
  ])("from %s is cut, while the data and the rest of the text are whole", async (_, open) => {
    const client = await open();
    const { content, structuredContent } = await client.call("it");
    expect(content[0].text.length).toBe(51_200);
    expect(structuredContent).toEqual(data);
    const rest = await client.readResource(content.at(-1).uri);
    expect(content[0].text + rest.contents[0].text).toBe(JSON.stringify(data));
  });
});

test("a failed result says which rendered content was too large to keep", async () => {
  function execute(_, { render }) {
    render(image(Buffer.alloc(900), "image/png"));
    throw new ToolError("No luck");
  }
  expect((await callOnce({ execute }, {}, { limits: { contentBytes: 1000 } })).text).toMatch(/image was left out/);
});
