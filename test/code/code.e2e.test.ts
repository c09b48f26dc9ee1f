import { expect, test } from "vitest";
import { defineApp, image, tool, ToolError, z } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { serveInProcess } from "../support/server.ts";

function shop() {
  const ran: string[] = [];
  const load = { now: 0, most: 0 };
  const tools = {
    add: tool({ args: { a: z.number(), b: z.number() }, readOnly: true, execute: ({ a, b }) => a + b }),
    orders: tool({ readOnly: true, execute: () => ({ ids: [1, 2], big: 2n ** 60n }) }),
    "note-it": tool({ args: { text: z.string() }, execute: ({ text }) => (ran.push(text), "noted") }),
    refund: tool({ args: { id: z.int() }, consent: true, execute: ({ id }) => (ran.push(`refund ${id}`), { id }) }),
    chart: tool({ execute: () => image("AAAA", "image/png") }),
    broken: tool({ execute: () => Promise.reject(new ToolError("Out of stock.")) }),
    secret: tool({ allow: () => false, execute: () => "secret" }),
    job: tool({ task: true, execute: () => ({ done: true }) }),
    hang: tool({
      execute: (_, { signal }) => new Promise(() => signal.addEventListener("abort", () => ran.push("aborted"))),
    }),
    async: tool({
      async execute(_, ctx) {
        load.now++;
        load.most = Math.max(load.most, load.now);
        await ctx.sleep("nap", 50);
        load.now--;
      },
    }),
  };
  return { ran, load, tools };
}

async function runner(limits = {}) {
  const { tools, ...seen } = shop();
  const client = await clientOf({ tools, app: defineApp({ code: true, limits }) });
  return { ...seen, client, run: (code, script?) => client.call("run_code", { code }, script) };
}

test("lists run_code and describe_tool beside the tools", async () => {
  const { client } = await runner();
  expect((await client.listTools()).map(({ name }) => name)).toEqual(
    expect.arrayContaining(["add", "run_code", "describe_tool"]),
  );
  expect((await client.call("describe_tool", { name: "note-it" })).text).toContain('tools["note-it"](args: {');
});

test("gives a script each tool's value, and the client the script's", async () => {
  const { run } = await runner();
  const answer = await run(`const { ids } = await tools.orders();
    console.log("ids", ids.length);
    return { sum: (await tools.add({ a: ids[0], b: ids[1] })) + 1, note: await tools.note_it({ text: "x" }), job: await tools.job() } // done`);
  expect(answer.structuredContent).toEqual({ sum: 4, note: "noted", job: { done: true } });
  expect(answer.text).toContain("ids 2");
  expect((await run("return BigInt((await tools.orders()).big) + 1n")).text).toBe("1152921504606846977");
  expect((await run("return tools.chart()")).content).toMatchObject([{ type: "image", data: "AAAA" }]);
});

test("says which calls ran when what the script returns cannot be sent", async () => {
  const { run } = await runner();
  const failed = await run('await tools.note_it({ text: "x" }); return { content: [{ type: "image" }] }');
  expect(failed.isError).toBe(true);
  expect(failed.text).toContain('1. note-it({"text":"x"}) ran');
});

test("reports an error with its line, the calls and the log", async () => {
  const { run } = await runner();
  const failed = await run('await tools.add({ a: 1, b: 2 });\nconsole.log("half");\nawait tools.broken();');
  expect(failed.isError).toBe(true);
  expect(failed.text).toMatch(
    /Out of stock\. \(line 3\)[^]*1\. add\(\{"a":1,"b":2\}\) ran\n2\. broken\(\{\}\) failed, and may have had an effect[^]*half/,
  );
  expect((await run("try { await tools.broken() } catch (error) { return error.name }")).text).toBe("ToolError");
  expect((await run("1;\nconst a: number = 1")).text).toMatch(/^SyntaxError.*plain JavaScript \(line 2\)/);
  expect((await run("return { a: tools.orders() }")).text).toContain("missing await");
  expect((await run("await tools.refund({ id: 9007199254740993 })")).text).toContain("may have lost digits");
});

test.each([
  ['new Date("soon")', "an invalid date"],
  ["/a/", "a value of type RegExp"],
  ["new Uint8Array(2)", "a value of type Uint8Array"],
  ["[1].values()", "a value of type Array Iterator"],
  ['"a".trim', "a function"],
])("%s is not sent to a tool as something else", async (value, what) => {
  const seen = [];
  const tools = { set: tool({ args: { to: z.any().optional() }, execute: (args) => seen.push(args) }) };
  const client = await clientOf({ tools, app: defineApp({ code: true }) });
  const { text } = await client.call("run_code", { code: `await tools.set({ to: ${value} })` });
  expect(text).toContain(`JSON cannot carry ${what}`);
  expect(seen).toEqual([]);
});

test("gives a script only the caller's tools", async () => {
  const { run } = await runner();
  expect((await run("return [typeof fetch, typeof ctx, typeof process, typeof require].join()")).text).toBe(
    "undefined,undefined,undefined,undefined",
  );
  expect((await run("return Object.keys(tools)")).text).not.toContain("secret");
  expect((await run("await tools.secret()")).text).toContain('Unknown tool "secret"');
  expect((await run('await tools.run_code({ code: "" })')).text).toContain("Call it directly");
});

test.each(officialClients)("parks at each consent and runs nothing twice, with the client %s", async (kind) => {
  const { tools, ran } = shop();
  const server = await serveInProcess("http", { source: [], tools, code: true, search: true });
  const { call } = await connectOfficial(kind, server, {
    "elicitation/create": ({ params }) => ({ action: "accept", content: { confirm: !/\b13\b/.test(params.message) } }),
  });
  const code = `await tools["note-it"]({ text: "before" });
    const settled = await Promise.allSettled([tools.refund({ id: 7 }), tools.refund({ id: 13 })]);
    await tools.refund({ id: 8 });
    return settled.map(({ status }) => status).join();`;
  expect((await call("run_code", { code })).content[0].text).toBe("fulfilled,rejected");
  expect(ran).toEqual(["before", "refund 7", "refund 8"]);
});

test("stops, and says what ran, if the client cannot ask", async () => {
  const { run, ran } = await runner();
  const { text, isError } = await run(`await tools["note-it"]({ text: "before" });
    await tools.refund({ id: 7 }).catch(() => {});
    await tools["note-it"]({ text: "after" });`);
  expect(isError).toBe(true);
  expect(text).toMatch(
    /toolwright consent approve[^]*note-it\(\{"text":"before"\}\) ran\n2\. refund\(\{"id":7\}\) was refused/,
  );
  expect(ran).toEqual(["before"]);
});

test("stops its clock for a question, but not for a tool", async () => {
  const { run, ran } = await runner({ codeTimeout: "3s" });
  await run("return 1");
  const consent = () => new Promise((resolve) => setTimeout(resolve, 3200, true));
  const [asked, hung] = await Promise.all([
    run("return tools.refund({ id: 1 })", { consent }),
    run("await tools.hang()"),
  ]);
  expect(asked.structuredContent).toEqual({ id: 1 });
  expect(hung.text).toContain("timed out after 3 s");
  expect(ran).toContain("aborted");
});

test("cancels the calls that are pending when the script ends", async () => {
  const { run, ran } = await runner();
  expect((await run("tools.hang(); await tools.async(); return 1")).text).toContain("hang({}) was cancelled");
  expect(ran).toEqual(["aborted"]);
});

test("bounds calls, concurrency, CPU, memory and output", async () => {
  const { run, load } = await runner({ codeCalls: 20, codeCpu: "1s", codeMemory: "16MB" });
  await run("await Promise.all(Array.from({ length: 20 }, () => tools.async()))");
  expect(load.most).toBeLessThanOrEqual(8);
  expect(load.most).toBeGreaterThan(1);
  expect((await run("for (;;) await tools.orders().catch(() => {})")).text).toContain("limit of 20 tool calls");
  expect((await run("for (;;);")).text).toContain("The script timed out: it used its 1 s of CPU time");
  expect((await run('return "x".repeat(1e8).length')).text).toContain("out of memory");
  const long = await run('return Array(30000).fill("text")');
  expect(long.text).toContain("Truncated");
  expect(long.structuredContent).toBeUndefined();
});

test("a script cannot call a tool whose scope its caller lacks", async () => {
  const tools = { pay: tool({ scopes: ["billing"], execute: () => "paid" }) };
  const runAs = async (scopes) => {
    const client = await clientOf({ tools, app: defineApp({ code: true }), user: { id: "ada", scopes } });
    return (await client.call("run_code", { code: "return await tools.pay()" })).text;
  };
  expect(await runAs([])).toContain("pay needs the scope billing");
  expect(await runAs(["billing"])).toBe("paid");
});
