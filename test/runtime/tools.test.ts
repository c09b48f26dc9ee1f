import fc from "fast-check";
import { expect, test } from "vitest";
import { defaultLimits } from "../../src/core/limits.ts";
import { defineApp, image, text, tool, ToolError, z } from "../../src/index.ts";
import { Overflow } from "../../src/runtime/call/overflow.ts";
import { callOnce, clientOf } from "../support/client.ts";
import { storeAt } from "../support/stores.ts";

const block = (value) => ({ type: "text", text: value });

test.each<[unknown, object]>([
  ["hi", { content: [block("hi")] }],
  [5, { content: [block("5")] }],
  [undefined, { content: [] }],
  [["a", text("b")], { content: [block("a"), block("b")] }],
  [["a", "b"], { content: [block('["a","b"]')], structuredContent: ["a", "b"] }],
  [{ type: "text", text: "data" }, { structuredContent: { type: "text", text: "data" } }],
  [new Map(), { isError: true, text: "The tool returned a value of type Map, which JSON cannot carry." }],
  [Buffer.from("x"), { isError: true, text: expect.stringContaining("Wrap them in file(), image()") }],
  [[text("a"), {}], { isError: true, text: expect.stringContaining("only content and strings") }],
])("what execute returns becomes a result: %#", async (value, result) => {
  expect(await callOnce({ execute: () => value })).toMatchObject({ isError: false, ...result });
});

test("a listing has the title, hints, schemas and _meta, and nothing that was not given", async () => {
  const full = tool({
    title: "T",
    description: "D",
    destructive: true,
    idempotent: false,
    openWorld: true,
    _meta: { k: 1 },
    outputSchema: { type: "object" },
    execute: () => ({}),
  });
  const client = await clientOf({ target: "raw", tools: { full, bare: tool({ execute() {} }) } });
  const inputSchema = { type: "object", properties: {} };
  expect(await client.listTools()).toEqual([
    {
      name: "full",
      title: "T",
      description: "D",
      inputSchema,
      outputSchema: { type: "object" },
      annotations: { title: "T", destructiveHint: true, idempotentHint: false, openWorldHint: true },
      _meta: { k: 1 },
    },
    { name: "bare", inputSchema },
  ]);
});

test("output is checked, and a zod schema keeps undeclared fields from leaving", async () => {
  const output = { at: z.date(), n: z.int().default(1) };
  const good = await callOnce({ output, execute: () => ({ at: new Date(0), password: "x" }) });
  expect(good.structuredContent).toEqual({ at: "1970-01-01T00:00:00.000Z", n: 1 });
  const outputSchema = { type: "object", properties: { n: { type: "integer" } } };
  for (const schema of [{ output }, { outputSchema }]) {
    const bad = await callOnce({ ...schema, execute: () => ({ at: new Date(), n: "one" }) });
    expect(bad).toMatchObject({ isError: true, text: expect.stringContaining('output schema:\n- n: got "one"') });
    expect(bad.structuredContent).toBeUndefined();
  }
});

test("rendered content comes first, shows as progress, and survives a failure", async () => {
  const execute = ({ fail }, { render, progress }) => {
    render("one");
    progress({ percent: 250 });
    progress({ percent: NaN, message: "nothing to divide" });
    render([image("AAAA", "image/png"), text("two")]);
    if (fail) throw new ToolError("no");
    return { done: true };
  };
  const definition = { args: { fail: z.boolean() }, execute };
  const [done, failed] = [await callOnce(definition, { fail: false }), await callOnce(definition, { fail: true })];
  expect(done).toMatchObject({ text: 'one\ntwo\n{"done":true}', structuredContent: { done: true } });
  expect(done.progress).toEqual([
    { message: "one" },
    { percent: 100 },
    { message: "nothing to divide" },
    { message: "two" },
  ]);
  expect(failed.content.map((part: any) => part.text ?? part.type)).toEqual(["one", "image", "two", "no"]);
});

test("ctx has the client, the extra arguments and a log", async () => {
  const result = await callOnce(
    {
      additionalProperties: true,
      execute(_, ctx) {
        const { client, extra, log, signal } = { ...ctx };
        log.info("seen", { n: 1 });
        return { name: client.name, extra, aborted: signal.aborted };
      },
    },
    { debug: true },
    { client: { name: "editor" } },
  );
  expect(result.structuredContent).toEqual({ name: "editor", extra: { debug: true }, aborted: false });
  expect(result.logs).toEqual([{ level: "info", source: "it", message: "seen", data: { n: 1 } }]);
});

test("a time-out counts the time in which the tool did not yield", async () => {
  async function execute() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 250);
    await new Promise((resolve) => setTimeout(resolve, 150));
  }
  expect((await callOnce({ timeout: 200, execute })).text).toMatch(/timed out/);
});

test("a tool's own time-out wins, and a cancelled call never starts late", async () => {
  expect((await callOnce({ timeout: 20, execute: () => new Promise(() => {}) })).text).toMatch(
    /timed out after 0.02 s/,
  );
  let ran = false;
  const cancelled = await callOnce({ execute: () => (ran = true) }, {}, { signal: AbortSignal.abort() });
  await new Promise(setImmediate);
  expect([cancelled.isError, ran]).toEqual([true, false]);
});

test("a picture over the limit fails the call", async () => {
  const result = await callOnce(
    { execute: () => image(Buffer.alloc(900), "image/png") },
    {},
    { limits: { contentBytes: 1000 } },
  );
  expect(result.text).toMatch(/returned 1200 bytes of content, over the limit of 1000/);
});

test("middleware wraps execute from the app inwards, and may answer or refuse by itself", async () => {
  const layer = (label) => async (call, next) => `${label}(${call.kind} ${call.name} ${call.args.n}: ${await next()})`;
  const app = defineApp({ use: [layer("a"), layer("b")] });
  const args = { n: z.int().default(1) };
  const execute = () => "body";
  const refuse = () => Promise.reject(new ToolError("closed"));
  const client = await clientOf({
    app,
    tools: {
      own: app.tool({ args, use: layer("c"), execute }),
      cached: tool({ args, use: () => "cached", execute }),
      closed: tool({ use: refuse, execute }),
    },
  });
  expect((await client.call("own")).text).toBe("a(tool own 1: b(tool own 1: c(tool own 1: body)))");
  expect((await client.call("cached")).text).toBe("a(tool cached 1: b(tool cached 1: cached))");
  expect(await client.call("closed")).toMatchObject({ isError: true, text: "closed" });
});

test("each app's services open once, on first need, and shut down in reverse", async () => {
  const events = [];
  const make = (name) =>
    defineApp({
      services: async () => (events.push(`open ${name}`), { name }),
      shutdown: (services) => events.push(`close ${services.name}`),
    }).tool({
      execute: (_, { services }) => services.name,
    });
  const client = await clientOf({ tools: { a: make("a"), b: make("b"), unused: make("c") } });
  const results = await Promise.all(["a", "b", "a"].map((name) => client.call(name)));
  await client.close();
  expect(results.map((result) => result.text)).toEqual(["a", "b", "a"]);
  expect(events).toEqual(["open a", "open b", "close b", "close a"]);
});

test("cut text stays within the limits, and with its rest is the whole", async () => {
  const store = storeAt(":memory:");
  const texts = fc.array(
    fc.string({ unit: fc.constantFrom("a", "é", "😀", "\n"), minLength: 1, maxLength: 60, size: "max" }),
    { minLength: 1, maxLength: 3 },
  );
  await fc.assert(
    fc.asyncProperty(texts, async (parts) => {
      const overflow = new Overflow({ ...defaultLimits, textLines: 5, textBytes: 40 }, store, () => {}, false);
      const blocks: any[] = overflow.cap(
        parts.map((part) => text(part)),
        "me",
      );
      const { uri } = blocks.at(-1);
      const head = (uri ? blocks.slice(0, -2) : blocks).map((part) => part.text);
      const rest = uri ? ((await overflow.read(uri, "me"))[0] as any).text : "";
      overflow.clear();
      expect(Buffer.byteLength(head.join(""))).toBeLessThanOrEqual(40);
      expect(head.flatMap((part) => part.replace(/\n$/, "").split("\n")).length).toBeLessThanOrEqual(5);
      expect((head.join("") + rest).replaceAll("\n", "")).toBe(parts.join("").replaceAll("\n", ""));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("a result is limited as it is encoded, with both copies of its data", async () => {
  const limits = { textBytes: Infinity };
  const quotes = await callOnce({ execute: () => ({ doc: '"'.repeat(2e6) }) }, {}, { limits });
  expect(quotes.text.slice(0, 200)).toMatch(/bytes of encoded result, over the limit of 9961472/);
  const row = { id: 12345, name: "Ada Lovelace", city: "London" };
  const length = Math.floor((defaultLimits.dataBytes - 2) / (JSON.stringify(row).length + 1));
  expect((await callOnce({ execute: () => Array.from({ length }, () => row) }, {}, { limits })).isError).toBe(false);
});
