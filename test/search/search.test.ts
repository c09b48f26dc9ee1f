import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { resolveLimits } from "../../src/core/limits.ts";
import { createSearchExtension } from "../../src/features/search/extension.ts";
import { lintSearch } from "../../src/features/search/lint.ts";
import { defineApp, image, result, tool, z } from "../../src/index.ts";
import { Runtime } from "../../src/runtime/runtime.ts";
import { createRuntime } from "../../src/server/runtime.ts";
import { clientOf } from "../support/client.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { folderWith } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";

const SEARCH_TOOLS = ["search_tools", "describe_tool", "call_read_tool", "call_tool"];
const reading = (description, more = {}) => tool({ description, readOnly: true, execute: () => "read", ...more });
const tools = {
  listInvoices: reading("Show the invoices of a customer", { args: { state: z.enum(["open", "overdue"]).optional() } }),
  "weather.get": reading("Forecast for a café in a city", { keywords: ["umbrella"] }),
  tianqi: reading("查询城市天气"),
  payroll_secret: reading("Show the invoices of the staff", { allow: (user) => user.id === "boss" }),
  order_delete: tool({
    description: "Delete an order",
    args: { id: z.int().min(1).describe("The order's number") },
    destructive: true,
    consent: true,
    execute: ({ id }) => `deleted ${id}`,
  }),
};
const namesOf = (list) => list.map(({ name }) => name);
const found = async (client, query, more = {}) =>
  namesOf((await client.call("search_tools", { query, ...more })).structuredContent.tools);

describe("the list", () => {
  test("has four small tools and those that are kept", async () => {
    const client = await clientOf({ tools, app: defineApp({ search: { keep: ["order_*"] } }) });
    const listed = await client.listTools();
    expect(namesOf(listed)).toEqual(["order_delete", ...SEARCH_TOOLS]);
    expect(listed.slice(1).map(({ annotations }) => annotations!.readOnlyHint)).toEqual([true, true, true, false]);
    expect(JSON.stringify(listed).length / 4).toBeLessThan(1000);
    expect((await client.call("tianqi")).text).toBe("read");
  });

  test("has no search unless that is asked for", async () => {
    const client = await clientOf({ tools, app: defineApp({ search: true }), search: false });
    expect(await client.listTools()).toHaveLength(4);
    await expect(client.call("search_tools")).rejects.toThrow("Unknown tool");
  });

  test("follows each client's URL", async () => {
    const { url } = await serveInProcess("http", { source: [], tools });
    for (const kind of officialClients.slice(0, 2)) {
      const searching = await connectOfficial(kind, `${url}?search=true`);
      expect(namesOf((await searching.client.listTools()).tools)).toEqual(SEARCH_TOOLS);
      expect((await searching.call("call_read_tool", { name: "tianqi" })).content[0].text).toBe("read");
    }
    const plain = await connectOfficial("1.32", url);
    expect(namesOf((await plain.client.listTools()).tools)).toContain("tianqi");
    const mistaken = await connectOfficial("1.32", `${url}?search=maybe`);
    await expect(mistaken.client.listTools()).rejects.toThrow("is not true or false");
  });

  test("gets search by its size, for each caller, if a source prefers that", async () => {
    const { deps } = await createRuntime({ tools, store: ":memory:" });
    const long = reading("word ".repeat(5000), { allow: (user) => user.id === "boss" });
    const items = Object.entries({ long, longToo: long, short: tools.tianqi }).map(([name, definition]) => ({
      name,
      definition,
      origin: name,
    }));
    const extensions = [(runtime) => createSearchExtension(runtime, {})];
    const runtime = new Runtime([{ items, problems: [], prefersSearch: true }], {
      ...deps,
      limits: resolveLimits(),
      extensions,
    });
    expect(namesOf(runtime.visibleTo({ remote: true, user: { id: "boss" } }).tools)).toEqual(SEARCH_TOOLS);
    expect(namesOf(runtime.visibleTo({ remote: true }).tools)).toEqual(["short"]);
    await runtime.close();
  });

  test("refuses search beside a tool that has one of its names", async () => {
    const starting = serveInProcess("http", { source: [], tools: { call_tool: tools.tianqi }, search: true });
    await expect(starting).rejects.toThrow('defines the tool "call_tool", and search needs that name');
  });
});

describe("search_tools", () => {
  test("finds by stems, parts of names, accents, other scripts, values and keywords", async () => {
    const app = defineApp({ search: { keywords: { "order_*": ["purchase"] } } });
    const client = await clientOf({ tools, app, target: "raw" });
    const queries = {
      "listing an invoice": "listInvoices",
      overdue: "listInvoices",
      CAFE: "weather.get",
      umbrellas: "weather.get",
      天气: "tianqi",
      purchases: "order_delete",
    };
    for (const [query, name] of Object.entries(queries)) expect(await found(client, query), query).toEqual([name]);
  });

  test("does not discount a first line for the long text that follows it", async () => {
    const one = reading(`Create a comment\n\n${"Further remarks follow here. ".repeat(20)}`);
    const client = await clientOf({ tools: { other: reading("Create a reaction for a comment"), one }, search: true });
    expect(await found(client, "create a comment")).toEqual(["one", "other"]);
  });

  test("puts exact names first, in either spelling", async () => {
    const client = await clientOf({ tools, search: true, target: "openai" });
    const names = await found(client, "invoices of a customer with weather.get and `tianqi`");
    expect(names).toEqual(["weather_get", "tianqi", "listInvoices"]);
    expect((await client.call("call_read_tool", { name: "weather_get" })).text).toBe("read");
  });

  test("browses by pages and patterns, and names the groups after a miss", async () => {
    const many = Object.fromEntries(Array.from({ length: 7 }, (_, index) => [`issues_n${index}`, reading("An issue")]));
    const client = await clientOf({ tools: { ...tools, ...many }, search: true });
    expect(await found(client, "issues_*", { offset: 5 })).toEqual(["issues_n5", "issues_n6"]);
    expect((await client.call("search_tools")).structuredContent).toMatchObject({ total: 11, nextOffset: 5 });
    expect((await client.call("search_tools", { query: "zebra" })).text).toMatch(/0 of 11 tools.*issues_\* \(7\)/);
  });

  test("treats a hidden tool as an unknown one", async () => {
    const client = await clientOf({ tools, search: true });
    expect(await found(client.as({ id: "boss" }), "staff")).toEqual(["payroll_secret"]);
    expect(await found(client, "payroll_secret staff invoices", { limit: 1 })).toEqual(["listInvoices"]);
    for (const name of SEARCH_TOOLS.slice(1)) {
      expect((await client.call(name, { name: "payroll_secret" })).text).toMatch(/^Unknown tool "payroll_secret"/);
      expect((await client.call(name, { name: "payroll_secre" })).text).not.toContain("payroll_secret");
    }
  });
});

describe("describe_tool", () => {
  test("gives a TypeScript signature with the constraints", async () => {
    const client = await clientOf({ tools, search: true });
    const { structuredContent } = await client.call("describe_tool", { name: "order_delete" });
    expect(structuredContent.signature).toBe(
      "tools.order_delete(args: {\n  /** The order's number @integer @minimum 1 */\n  id: number;\n}): Promise<unknown>",
    );
  });

  test("gives a long enum of numbers no other type", async () => {
    const inputSchema = { type: "object", properties: { month: { enum: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12] } } };
    const client = await clientOf({ tools: { report: reading("Report", { inputSchema }) }, search: true });
    expect((await client.call("search_tools")).text).toContain("7 | 8 | number }");
  });

  test("keeps a huge or recursive schema within its budget, and opens a part", async () => {
    const level = (next) => ({
      type: "object",
      properties: Object.fromEntries("abcdefghijklmnop".split("").map((key) => [`${key}.x`, next])),
    });
    const $defs = {
      one: level({ $ref: "#/$defs/two" }),
      two: level({ type: "array", items: { $ref: "#/$defs/one" } }),
    };
    const inputSchema = { type: "object", properties: { spec: { $ref: "#/$defs/one" } }, $defs };
    const client = await clientOf({ tools: { huge: reading("Huge", { inputSchema }) }, search: true, target: "raw" });
    const { text } = await client.call("describe_tool", { name: "huge" });
    expect(text.length).toBeLessThan(11_000);
    expect(text).toContain('more at the path "args.spec.a.x"');
    expect((await client.call("describe_tool", { name: "huge", path: "spec.a.x" })).text).toContain('"p.x"?: ');
    expect((await client.call("describe_tool", { name: "huge", path: "spek" })).text).toContain('Did you mean "spec"?');
  });
});

describe("the call tools", () => {
  test("keep writes out of call_read_tool, and refuse each other", async () => {
    const nested = tool({ execute: (_, ctx) => ctx.call("call_tool", { name: "tianqi" }) });
    const client = await clientOf({ tools: { ...tools, nested }, search: true });
    const write = await client.call(
      "call_read_tool",
      { name: "order_delete", arguments: { id: 1 } },
      { consent: true },
    );
    expect(write.text).toContain("not marked read-only");
    expect((await client.call("call_tool", { name: "call_read_tool" })).text).toContain("Call it directly");
    expect((await client.call("nested")).text).toContain("Call it directly");
  });

  test("repair against the real schema, take JSON text, and show the signature with a refusal", async () => {
    for (const target of ["portable", "openai-strict"]) {
      const client = await clientOf({ tools, search: true, target });
      const call = (args) => client.call("call_tool", { name: "order_delete", arguments: args }, { consent: true });
      expect((await call('{"id":"7"}')).text).toBe("deleted 7");
      expect((await call({ id: "x" })).text).toMatch(/Invalid arguments for order_delete[^]*id: number/);
    }
  });

  test("pass a large integer exactly", async () => {
    const echo = tool({ args: { id: z.bigint() }, execute: ({ id }) => `${id}` });
    const client = await clientOf({ tools: { echo }, search: true });
    const called = await client.call("call_tool", { name: "echo", arguments: '{"id":9007199254740993}' });
    expect(called.text).toBe("9007199254740993");
  });

  test("give the whole result and the progress of a direct call", async () => {
    const whole = tool({
      execute(_, ctx) {
        ctx.progress({ percent: 40 });
        return result({ text: "hi", content: image("AAAA", "image/png"), data: { a: 1 }, meta: { b: 2 } });
      },
    });
    const failing = tool({ execute: () => ({ content: [], structuredContent: { code: 4 }, isError: true }) });
    const long = tool({ execute: () => "line\n".repeat(3000) });
    const client = await clientOf({ tools: { whole, failing, long }, search: true });
    for (const name of ["whole", "failing"])
      expect(await client.call("call_tool", { name })).toEqual(await client.call(name));
    expect((await client.call("call_tool", { name: "long" })).text.match(/Truncated/g)).toHaveLength(1);
  });

  test("leave limits, middleware and audit to the real tool", async () => {
    const seen: string[] = [];
    const use = ({ name }, next) => (seen.push(name), next());
    const app = defineApp({ search: true, use, policies: { "*": { rateLimit: { calls: 1, per: "1h" } } } });
    const audit = join(folderWith(), "audit.jsonl");
    const client = await clientOf({ tools, app, audit });
    for (const name of ["tianqi", "listInvoices", "tianqi"]) await client.call("call_tool", { name });
    expect(seen).toEqual(["tianqi", "listInvoices"]);
    const records = readFileSync(audit, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(records.slice(-2)).toMatchObject([
      { name: "call_tool", outcome: "forwarded" },
      { name: "tianqi", outcome: "rate-limited" },
    ]);
  });

  test.each(officialClients)("carry consent, and a task's question, to the client %s", async (kind) => {
    const book = tool({
      task: true,
      execute: async (_, ctx) => `for ${(await ctx.input("n", "How many?", { n: z.int() })).n}`,
    });
    const server = await serveInProcess("http", { source: [], tools: { ...tools, book }, search: true });
    const asked: string[] = [];
    const { call } = await connectOfficial(kind, server, {
      "elicitation/create": ({ params }) => {
        asked.push(params.message);
        return { action: "accept", content: params.message === "How many?" ? { n: 3 } : { confirm: true } };
      },
    });
    expect((await call("call_tool", { name: "order_delete", arguments: { id: 7 } })).content[0].text).toBe("deleted 7");
    expect((await call("call_tool", { name: "book" })).content[0].text).toBe("for 3");
    expect(asked).toEqual([expect.stringContaining("order_delete"), "How many?"]);
  });

  test("hand a slow task off to task_status", async () => {
    const slow = tool({ task: true, execute: (_, ctx) => ctx.sleep("nap", "1h") });
    const server = await serveInProcess("http", {
      source: [],
      tools: { slow },
      search: true,
      limits: { taskWait: 20 },
    });
    const { client, call } = await connectOfficial("1.32", server);
    expect(namesOf((await client.listTools()).tools)).toContain("task_status");
    expect((await call("call_tool", { name: "slow" })).content[0].text).toContain("task_status");
  });
});

test("lint names the tools that cannot be found or have a near twin", () => {
  const findings = lintSearch(undefined, [
    { name: "doit", description: 5 },
    { name: "get_user", description: "Get a user by id" },
    { name: "fetch_user", description: "Gets the user by its id." },
    { name: "delete_user", description: "Delete a user by id" },
  ]);
  expect(findings.map(({ tool: name, rule }) => `${name} ${rule}`)).toEqual([
    "doit not-findable",
    "get_user near-twin",
    "fetch_user near-twin",
  ]);
});
