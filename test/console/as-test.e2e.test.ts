import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually } from "../support/process.ts";
import { linkPackages, runPackage } from "../support/typescript.ts";
import { accept, MODERN, Wire } from "../support/wire.ts";
import { bookshop, dev } from "./support.ts";

const TOOLS = `import { file, tool, z } from "toolwright";
const make = (execute, more = {}) => tool({ description: "A tool", execute, ...more });
const n = { n: z.int() };
export const guarded = make(() => "Done", { consent: true });
export const always = make(() => "Done", { consent: "always" });
export const outer = make(async (_, ctx) => (await ctx.call("t_guarded")).text);
export const twice = make(async (_, { input }) => [(await input("q", "First?", n)).n, (await input("q", "Second?", n)).n].join());
export const mixed = make((_, ctx) => ctx.consent("more", "And this?"), { consent: true });
export const samples = make(async (_, ctx) => (await ctx.sample("A")).text + (await ctx.sample("B")).text);
export const fallback = make((_, { input }) => input("q", "How many?", n).catch(() => "Could not ask"));
export const report = make(() => file("a,b", { name: "report.csv" }));
export const reads = make(async (_, ctx) => (await ctx.upload("sheet", "Which sheet?")).name);
export const scoped = make(() => "ok", { scopes: ["books:write"] });
export const meta = make((_, ctx) => ctx.meta["shop/branch"]);
export const who = make((_, { user }) => user?.id ?? "nobody");
export const limited = make(() => "ok", { rateLimit: { calls: 1, per: "1h" } });
export const expires = make((_, { input }) => input("q", "Quick?", n, { timeout: 1 }), { task: true });
`;

const YES = accept({ confirm: true });
const said = (text) => ({ role: "assistant", model: "m", content: { type: "text", text } });

async function start(args: string[] = []) {
  const root = bookshop();
  writeFileSync(join(root, "tools/t.ts"), TOOLS);
  const server = await dev(root, { args });
  const client = new Wire(server, MODERN, {});
  const until = (read) => eventually(async () => (await read()) || expect.fail("Not yet"));
  const ended = (call) => until(async () => (await server.api("call", { call })).canRepeat).then(() => call);
  return {
    root,
    server,
    until,
    ended,
    /** Makes a call from the console, and answers its questions in turn. */
    run: async (name, responses: any[] = [], request = {}) => {
      const call = await server.api("start", { kind: "tool", name, args: {}, as: {}, ...request });
      for (const [index, response] of responses.entries())
        await eventually(() => server.api("answer", { call, question: String(index + 1), response }));
      return ended(call);
    },
    /** Makes a call from an anonymous client that can show no questions. */
    send: async (name, given = {}, more = {}) => {
      await client.request("tools/call", { name, arguments: given, ...more });
      return (await server.api("calls")).find((call) => call.name === name).id;
    },
    decide: async (isApproved) => {
      const { requests } = await server.api("stored");
      await server.api("decide", { request: requests.find(({ state }) => state === "pending").id, isApproved });
    },
  };
}

test("calls that are copied as tests pass on unchanged code", async () => {
  const { root, server, until, run, send, decide } = await start(["--code"]);
  const copied: string[] = [];
  const copy = async (file, call) => {
    const text = await server.api("asTest", { call: await call });
    writeFileSync(join(root, `${file}.test.ts`), text);
    copied.push(file);
    return text;
  };

  const data = await copy("data", run("orders_find", [], { args: { customer: 'O"Neil\n`${x}`' } }));
  expect(data).toContain("structuredContent");
  await copy("asks", run("orders_refund", [YES, accept({ reason: "Torn" })], { args: { order: 1 } }));
  const owner = await copy("user", run("orders_purge", [], { as: { user: { id: 7, role: "owner", apiKey: "hush" } } }));
  expect(owner).toContain('toBe("Purged by 7")');
  expect(owner).not.toContain("hush");
  await copy("prompt", run("recommend", [], { kind: "prompt", args: { genre: "poetry" } }));
  expect(await copy("read", run("books://{title}", [], { kind: "resource", args: { title: "a/b" } }))).toContain("a/b");
  expect(await copy("crash", send("orders_total", { order: 1 }))).toContain("test.fails");
  expect(await copy("anonymous", send("t_who"))).toContain('toBe("nobody")');
  expect(await copy("fallback", send("t_fallback"))).toContain("Could not ask");
  expect(await copy("twice", run("t_twice", [accept({ n: 1 }), accept({ n: 2 })]))).toContain('"1,2"');
  await copy("samples", run("t_samples", [said("a"), said("b")]));
  await copy("mixed", run("t_mixed", [YES, { action: "decline" }]));

  expect(await copy("file", send("t_report"))).toContain("report.csv");
  await copy("upload", run("t_reads", [accept({ path: "tools/t.ts" })]));

  await copy("unapproved", send("t_always"));
  await decide(true);
  expect(await copy("approved", send("t_always"))).toContain('toBe("Done")');
  await send("t_always");
  await decide(false);
  expect(await copy("refused", send("t_always"))).toContain("consent: false");
  await copy("scope", run("t_scoped"));
  expect(await copy("meta", send("t_meta", {}, { _meta: { "shop/branch": "Leeds" } }))).toContain('toBe("Leeds")');
  await run("t_guarded", [accept({ confirm: true, remember: true })]);
  expect(await copy("granted", run("t_guarded"))).toContain('toBe("Done")');
  await copy("inner", run("t_outer"));
  await copy("script", run("run_code", [], { args: { code: "return await tools.t_guarded({})" } }));
  await copy("search", run("call_tool", [], { args: { name: "t_guarded" }, as: { search: true } }));

  for (const [file, confirm] of [
    ["task", true],
    ["denied", false],
  ] as const) {
    const call = await send("stock_reorder");
    const { task } = await server.api("call", { call });
    await expect(server.api("asTest", { call })).rejects.toThrow("has not ended");
    for (const [question, content] of Object.entries({ supplier: { supplier: "Ashby" }, send: { confirm } }))
      await eventually(() => server.api("answerTask", { task, question, response: accept(content) }));
    await until(async () => (await server.api("task", { task })).output);
    expect(await copy(file, call)).toContain("12 titles from Ashby");
  }

  linkPackages(root);
  const flags = ["--no-isolate", "--maxWorkers=1", "--testTimeout=60000", "--reporter=json"];
  const { code, output } = await runPackage("vitest/vitest.mjs", ["run", ...flags], root);
  expect({ code, output }).toMatchObject({
    code: 0,
    output: expect.stringContaining(`"numPassedTests":${copied.length},`),
  });
}, 240_000);

test("a call that no test can repeat is refused, with the reason", async () => {
  const { server, until, ended, run, send, decide } = await start();
  const reasonFor = async (call) => server.api("asTest", { call: await call }).then(String, ({ message }) => message);

  const call = await server.api("start", { kind: "tool", name: "stock_audit", args: {}, as: {} });
  await server.api("cancel", { call });
  expect(await reasonFor(ended(call))).toMatch(/^No test can repeat.*cancelled/);
  await run("t_limited");
  expect(await reasonFor(run("t_limited"))).toMatch(/^No test can repeat.*rate limit/);
  expect(await reasonFor(run("t_expires"))).toMatch(/^No test can repeat.*expired/);

  expect(await reasonFor(send("t_reads"))).toMatch(/^No test can repeat.*browser/);

  await send("orders_refund", { order: 1 });
  await decide(true);
  expect(await reasonFor(send("orders_refund", { order: 1 }))).toMatch(/^No test can repeat.*could not give/);
  await send("stock_reorder");
  const { id: taskId } = await until(async () => (await server.api("stored")).tasks[0]);
  expect(await reasonFor(send("task_status", { taskId }))).toMatch(/^No test can repeat.*earlier call/);
});
