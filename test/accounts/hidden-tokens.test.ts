import { readFileSync } from "node:fs";
import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { createToolset } from "../../src/agent/index.ts";
import { PART_BYTES } from "../../src/features/files/bytes.ts";
import { embed, file, image, prompt, resource, result, tool, ToolError, z } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";
import { emptyStore, storeAt } from "../support/stores.ts";

const TOKEN = 'tok/en+"7f3a9c1e5b';
const TAIL = "7f3a9c1e5b";
const accounts = { docs: TOKEN };

async function start(definitions, options = {}) {
  const logged = [];
  const log = (_, message, data) => logged.push([message, inspect(data, { depth: 9 })]);
  return { logged, client: await clientOf({ ...definitions, accounts, log, ...options }) };
}

const ways = {
  text: (token) => `It is ${token}.`,
  data: (token) => ({ deep: [{ token }], [token]: 1 }),
  "a URL": (token) => `https://api.invalid/?key=${encodeURIComponent(token)}`,
  JSON: (token) => JSON.stringify({ token }),
  meta: (token) => result({ text: "Done", meta: { token } }),
  "an embedded text": (token) => embed({ uri: "note://1", text: token }),
  "a ToolError": (token) => Promise.reject(new ToolError(`Refused ${token}`)),
  "an error's cause": (token) => Promise.reject(new Error(token, { cause: new Error(token) })),
  "the log": (token, ctx) => ctx.log.info(token, { token }),
  "a logged Map": (token, ctx) => ctx.log.info("Sent", new Map([["authorization", token]])),
  "a logged Set": (token, ctx) => ctx.log.info("Sent", { tokens: new Set([token]) }),
  "a logged URL": (token, ctx) => ctx.log.info("Sent", new URL(`https://api.invalid/${encodeURIComponent(token)}`)),
  "logged Headers": (token, ctx) => ctx.log.info("Sent", new Headers({ authorization: token })),
  "an error's own fields": (token) => Promise.reject(Object.assign(new Error("401"), { config: { token } })),
  "an AggregateError": (token) => Promise.reject(new AggregateError([new Error(token)])),
  "a file's name": (token) => file("", { name: token }),
  progress: (token, ctx) => ctx.progress({ message: token }),
  "rendered text before a failure": (token, ctx) => {
    ctx.render(`${"x".repeat(485)}${token}`);
    throw new ToolError("Stopped");
  },
  "an inner call's log": (token, ctx) => ctx.call("note", { token }),
};
const note = tool({ args: { token: z.string() }, execute: ({ token }, ctx) => ctx.log.info(token) });

test.each(Object.keys(ways))("a token is masked in %s", async (way) => {
  const leak = tool({ execute: async (_, ctx) => ways[way](await ctx.account("docs"), ctx) });
  const { client, logged } = await start({ tools: { leak, note } });
  const seen = JSON.stringify([await client.call("leak"), logged]);
  expect(seen).toContain("[secret]");
  expect(seen).not.toContain(TAIL);
});

test.each(["base64", "base64url", "hex"])("a token is masked in %s, wherever it begins", async (encoding) => {
  const echo = tool({
    args: { before: z.string() },
    execute: async ({ before }, ctx) => Buffer.from(before + (await ctx.account("docs"))).toString(encoding),
  });
  const { client } = await start({ tools: { echo } });
  for (const before of ["", "a", "ab", "Bearer "]) {
    const { text } = await client.call("echo", { before });
    expect(text).toMatch(/^[\w+/-]{0,14}\[secret\]=*$/);
  }
});

test("bytes that hold a token are replaced with a notice, and other bytes are kept", async () => {
  const show = tool({
    async execute(_, ctx) {
      const bytes = Buffer.from(`a${await ctx.account("docs")}`);
      return [image(bytes, "image/png"), embed({ uri: "note://1", blob: bytes }), image("AAAA", "image/png")];
    },
  });
  const { client } = await start({ tools: { show } });
  const text = expect.stringContaining("holds an access token");
  expect((await client.call("show")).content).toEqual([
    { type: "text", text },
    { type: "resource", resource: { uri: "note://1", text } },
    { type: "image", data: "AAAA", mimeType: "image/png" },
  ]);
});

test("a token is masked in the rest of a long text, a prompt and a resource", async () => {
  const execute = async (_, ctx) => `${"line\n".repeat(50)}${await ctx.account("docs")}`;
  const definitions = {
    tools: { long: tool({ execute }) },
    prompts: { long: prompt({ execute }) },
    resources: { long: resource({ uri: "note://long", execute }) },
  };
  const { client } = await start(definitions, { limits: { textLines: 10 } });
  const { content } = await client.call("long");
  for (const read of [
    client.readResource(content.at(-1).uri),
    client.getPrompt("long"),
    client.readResource("note://long"),
  ])
    expect(JSON.stringify(await read)).toContain('line\\n[secret]"');
});

test("a token is masked in a file that is made from a string", async () => {
  const save = tool({ execute: async (_, ctx) => file(`key=${await ctx.account("docs")}`, { name: "a.txt" }) });
  const { client } = await start({ tools: { save } });
  const { uri } = (await client.call("save")).content.at(-1);
  expect(readFileSync(new URL(uri), "utf8")).toBe("key=[secret]");
});

test.each([0, PART_BYTES - 5, 2 * PART_BYTES])("bytes that hold a token at %i are not saved", async (offset) => {
  const save = tool({
    args: { withToken: z.boolean() },
    async execute({ withToken }, ctx) {
      const token = await ctx.account("docs");
      return file([Buffer.alloc(offset, 0xf0), Buffer.from(withToken ? token : "none")], { name: "a.bin" });
    },
  });
  const { client } = await start({ tools: { save } });
  expect((await client.call("save", { withToken: true })).text).toContain("a.bin holds an access token");
  expect((await client.call("save", { withToken: false })).content.at(-1).size).toBe(offset + 4);
});

test("a task stores no token", async () => {
  const store = await emptyStore("sqlite");
  const inStep = (work) =>
    tool({
      task: true,
      execute: (_, ctx) => ctx.step("one", async () => work(await ctx.account("docs"), ctx), { retries: 1 }),
    });
  const tools = {
    returns: inStep((token) => ({ token })),
    throws: inStep((token) => Promise.reject(new Error(token))),
    renders: inStep((token, ctx) => ctx.render(token)),
    prepares: tool({ task: { prepare: (_, ctx) => ctx.account("docs") }, execute: () => "" }),
    asks: tool({
      task: true,
      execute: async (_, ctx) => ctx.input("k", await ctx.account("docs"), { ok: z.boolean() }),
    }),
  };
  const { client } = await start({ tools }, { store });
  expect((await client.call("returns")).text).toContain('The step "one" returned an access token');
  expect((await client.call("throws")).text).toBe("[secret]");
  expect((await client.call("renders")).text).toBe("[secret]");
  expect((await client.call("prepares")).text).toContain("prepare() returned an access token");
  expect((await client.call("asks", {}, { answers: { k: { ok: true } } })).isError).toBe(false);

  const { query } = storeAt(store);
  const tables = await query<any>("SELECT name FROM sqlite_master WHERE type = 'table'");
  const stored = JSON.stringify(await Promise.all(tables.map(({ name }) => query(`SELECT * FROM "${name}"`))));
  expect(stored).toContain("[secret]");
  expect(stored).not.toContain(TAIL);
});

test("a toolset takes each user's token from the app", async () => {
  const used = [];
  const use = tool({ execute: async (_, ctx) => void used.push(await ctx.account("docs")) });
  const docs = (user) => (user.id === "ada" ? TOKEN : undefined);
  const toolset = await createToolset({ tools: { use }, accounts: { docs }, store: ":memory:" });
  onTestFinished(toolset.close);
  await toolset.as({ id: "ada" }).call("use");
  expect((await toolset.as({ id: "bob" }).call("use")).text).toContain("has not connected");
  expect(used).toEqual([TOKEN]);
});
