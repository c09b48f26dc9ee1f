import { describe, expect, onTestFinished, test } from "vitest";
import { defineApp, tool, z } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { apiKeys, createHandler } from "../../src/web/index.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { emptyStore, storeKinds } from "../support/stores.ts";
import { alternate, d1, instances } from "./support.ts";

const URL = "http://localhost/mcp";
const [MODERN, , OLD] = officialClients;
const KEYS = ["ada-0123456789abcdef", "bob-0123456789abcdef"];
const authenticate = apiKeys(KEYS.map((key) => ({ key, user: { id: key.slice(0, 3) } })));

/** Connects a client that agrees to everything, and counts the questions. */
async function connect(kind, fetch, key?) {
  const questions = [];
  const answer = ({ params }) => {
    questions.push(params.message);
    return {
      action: "accept",
      content: "confirm" in params.requestedSchema.properties ? { confirm: true } : { name: "Ada" },
    };
  };
  const requestInit = { headers: key ? { "x-api-key": key } : {} };
  const { client, call } = await connectOfficial(kind, URL, { "elicitation/create": answer }, { fetch, requestInit });
  return { client, call, questions, text: async (name, args?) => (await call(name, args)).content[0].text };
}

const askName = async (_, ctx) => (await ctx.input("name", "Who?", { name: z.string() })).name;
const LONG = "é\0".repeat(300_000);
const long = tool({ execute: () => LONG });

async function readAll(client, result) {
  let text = result.content[0].text;
  for (let uri = result.content.at(-1).uri; uri;) {
    const { contents } = await client.readResource({ uri });
    text += contents[0].text;
    uri = /resource (\S+)\]/.exec(contents[1]?.text ?? "")?.[1];
  }
  return text;
}

describe("without a store", () => {
  test.each(officialClients)("any instance answers any request of client %s", async (kind) => {
    const who = tool({
      args: { type: "object", properties: { n: { type: "integer" } } },
      execute: ({ n }, ctx) => `${ctx.client.name} ${typeof n}`,
    });
    const { client, text } = await connect(kind, instances({ tools: { who } }));
    expect((await client.listTools()).tools).toMatchObject([{ name: "who" }]);
    expect(await text("who", { n: "5" })).toBe("official number");
    expect(await text("who", { n: "five" })).toContain('n: got "five"');
    expect(client.getServerCapabilities().tools).toEqual({});
  });

  test("a session is unknown to another user, and once its id is altered", async () => {
    const fetch = instances({ app: defineApp({ authenticate }), tools: { long } });
    const { client } = await connect(OLD, fetch, KEYS[0]);
    const ping = async (session, key) => {
      const headers = { "content-type": "application/json", "mcp-session-id": session, "x-api-key": key };
      return (await fetch(URL, { method: "POST", headers, body: '{"jsonrpc":"2.0","id":1,"method":"ping"}' })).status;
    };
    const { sessionId } = client.transport;
    expect(await ping(sessionId, KEYS[0])).toBe(200);
    expect(await ping(sessionId, KEYS[1])).toBe(404);
    expect(await ping(`0${sessionId}`, KEYS[0])).toBe(404);
    expect(await ping(sessionId, "wrong")).toBe(401);
  });

  test("a read-only tool gets its answer, and any other is not run twice", async () => {
    let runs = 0;
    const change = tool({ execute: (args, ctx) => (runs++, askName(args, ctx)) });
    const { text, questions } = await connect(
      MODERN,
      instances({ tools: { read: tool({ readOnly: true, execute: askName }), change } }),
    );
    expect(await text("read")).toBe("Ada");
    expect(await text("change")).toContain("neither readOnly nor idempotent");
    expect(runs).toBe(1);
    expect(questions).toHaveLength(1);
  });

  test("what needs a store says so", async () => {
    const tools = {
      ask: tool({ execute: askName }),
      confirm: tool({ execute: (_, ctx) => ctx.consent("go", "Go?") }),
      long,
    };
    const { client, call, text } = await connect(OLD, instances({ tools }));
    expect(await text("ask")).toContain("has no store");
    expect(await text("confirm")).toContain("needs a store");
    expect((await call("long")).content.at(-1).text).toContain("no store to keep the rest in");
    await expect(client.setLoggingLevel("debug")).rejects.toThrow("no store");
    await expect(client.subscribeResource({ uri: "a://b" })).rejects.toThrow("keeps no stream open");
  });

  test("the limit on open requests holds across requests", async () => {
    let release;
    const wait = tool({ execute: () => new Promise((resolve) => (release = resolve)) });
    const { call } = await connect(
      MODERN,
      alternate([createHandler({ tools: { wait }, limits: { openRequests: 1 } })]),
    );
    const first = call("wait");
    await expect.poll(() => release).toBeDefined();
    await expect(call("wait")).rejects.toThrow();
    release("done");
    expect((await first).content[0].text).toBe("done");
  });
});

describe.each(storeKinds)("with a store on %s", (storeKind) => {
  const newStore = () => (storeKind === "sqlite" ? d1() : emptyStore(storeKind));

  test.each([MODERN, OLD])(
    "consents and questions cross instances, and count as one call, for client %s",
    async (kind) => {
      let runs = 0;
      const rateLimit = { calls: 1, per: "hour" } as const;
      const pay = tool({ consent: "always", rateLimit, execute: () => `run ${++runs}` });
      const asks = tool({
        consent: true,
        idempotent: true,
        rateLimit,
        async execute(args, ctx) {
          const name = await askName(args, ctx);
          await ctx.consent("again", "Really?");
          return name;
        },
      });
      const { text, questions } = await connect(kind, instances({ tools: { pay, asks }, store: await newStore() }));
      expect(await text("pay")).toBe("run 1");
      expect(await text("pay")).toContain("rate limit");
      expect(await text("asks")).toBe("Ada");
      expect(await text("asks")).toContain("rate limit");
      expect(questions).toHaveLength(4);
    },
  );

  test("a consent that is sent twice runs the tool once", async () => {
    let runs = 0;
    const fetch = instances({
      tools: { pay: tool({ consent: true, execute: () => ++runs }) },
      store: await newStore(),
    });
    let last;
    const { call } = await connect(MODERN, (url, init) => fetch(url, (last = init)));
    await call("pay");
    expect(await (await fetch(URL, last)).text()).toContain("was used already");
    expect(runs).toBe(1);
  });

  test("only its caller reads the rest of a long text, from any instance", async () => {
    const fetch = instances({
      app: defineApp({ authenticate }),
      tools: { long },
      store: await newStore(),
      limits: { dataBytes: 300_001 },
    });
    const [ada, bob] = [await connect(MODERN, fetch, KEYS[0]), await connect(MODERN, fetch, KEYS[1])];
    const result = await ada.call("long");
    expect((await readAll(ada.client, result)) === LONG).toBe(true);
    await expect(readAll(bob.client, result)).rejects.toThrow("There is no resource");
  });

  test("past overflowBytes, the heaviest caller loses a text", async () => {
    const tools = { some: tool({ execute: () => "a".repeat(200) }) };
    const fetch = instances({
      app: defineApp({ authenticate }),
      tools,
      store: await newStore(),
      limits: { textBytes: 100, overflowBytes: 300 },
    });
    const [ada, bob] = [await connect(MODERN, fetch, KEYS[0]), await connect(MODERN, fetch, KEYS[1])];
    const kept = await bob.call("some");
    const lost = await ada.call("some");
    await ada.call("some");
    await ada.call("some");
    expect(await readAll(bob.client, kept)).toHaveLength(200);
    await expect(readAll(ada.client, lost)).rejects.toThrow("There is no resource");
  });

  test("the replicas of createServer() share the rest of a long text too", async () => {
    const options = { tools: { long }, store: await emptyStore(storeKind), limits: { shutdownGrace: 1 } };
    const servers = [await createServer(options), await createServer(options)];
    for (const server of servers) onTestFinished(server.close);
    const { client, call } = await connect(MODERN, alternate(servers));
    expect((await readAll(client, await call("long"))) === LONG).toBe(true);
  });
});

test("services that take env are opened for each request, and late work goes to waitUntil", async () => {
  const events = [];
  const app = defineApp({
    services: (env) => ({ word: env.WORD }),
    shutdown: ({ word }) => events.push(`closed ${word}`),
  });
  const audit = async (line, env) => events.push(`${JSON.parse(line).outcome} ${env.WORD}`);
  const handler = createHandler({
    app,
    tools: { say: app.tool({ execute: (_, { services }) => services.word }) },
    audit,
  });
  const late = [];
  let env = {};
  const { text } = await connect(MODERN, (url, init) =>
    handler.fetch(new Request(url, init), env, { waitUntil: (work) => late.push(work) }),
  );
  for (const WORD of ["a", "b"]) {
    env = { WORD };
    expect(await text("say")).toBe(WORD);
    await Promise.all(late);
  }
  expect(events).toEqual(["ok a", "closed a", "ok b", "closed b"]);
});

test("services that take no env are opened once, at the first call", async () => {
  let opened = 0;
  const app = defineApp({ services: () => ({ number: ++opened }) });
  const handler = createHandler({ app, tools: { say: app.tool({ execute: (_, { services }) => services.number }) } });
  expect(opened).toBe(0);
  const { text } = await connect(MODERN, alternate([handler]));
  expect([await text("say"), await text("say")]).toEqual(["1", "1"]);
});

test.each([0, 1])("a long text of which only %i parts can be stored says so, and has no link", async (room) => {
  const working = d1();
  let parts = 0;
  const fail = () => ({ bind: () => ({ all: () => Promise.reject(new Error("The database is full.")) }) });
  const isFull = (sql) => sql.includes("INSERT INTO toolwright_overflow") && parts++ >= room;
  const prepare = (sql) => (isFull(sql) ? fail() : working.prepare(sql));
  const { call } = await connect(MODERN, instances({ tools: { long }, store: { ...working, prepare } }));
  const { content } = await call("long");
  expect(content.map(({ type }) => type)).toEqual(["text", "text"]);
  expect(content[1].text).toMatch(/^\[Truncated: .* The server could not store the rest, so ask for less at a time.]$/);
});

test("the limit on open questions holds across requests", async () => {
  const handler = createHandler({
    tools: { ask: tool({ execute: askName }) },
    store: d1(),
    limits: { openQuestions: 1 },
  });
  const fetch = alternate([handler]);
  const second = await connect(OLD, fetch);
  let refusal;
  const answer = async () => {
    refusal = await second.text("ask");
    return { action: "accept", content: { name: "Ada" } };
  };
  const first = await connectOfficial(OLD, URL, { "elicitation/create": answer }, { fetch });
  expect((await first.call("ask")).content[0].text).toBe("Ada");
  expect(refusal).toContain("limit");
  expect(await second.text("ask")).toBe("Ada");
});

test("a binding that is missing fails each request by name", async () => {
  const response = await createHandler({ tools: { long }, store: (env) => env.DB, log() {} }).fetch(
    new Request(URL),
    {},
  );
  expect(response.status).toBe(500);
  expect((await response.json()).error.message).toContain('"store" returns is not set');
});

const only = (fields) => ({ tools: { it: tool({ execute() {}, ...fields }) } });

test.each([
  [only({ task: true }), '"it" is a task'],
  [only({ consent: true }), '"it" needs consent'],
  [only({ rateLimit: { calls: 1, per: "hour" } }), '"it" has a rateLimit'],
  [{ ...only({}), app: defineApp({ policies: { it: { consent: true } } }) }, '"it" needs consent'],
  [only({ args: { type: "object", properties: { a: { $ref: "#/nowhere" } } } }), 'tool "it"'],
  [{ app: defineApp({ sources: ["./more"] }) }, '"sources"'],
  [{ app: defineApp({ search: true }) }, '"search"'],
  [{ app: defineApp({ code: true }) }, '"code"'],
  [{ app: defineApp({ audit: true }) }, '"audit"'],
  [{ app: defineApp({ auth: true }) }, '"authenticate"'],
  [{ app: defineApp({ store: "./state.db" }) }, "SQLite"],
  [{ source: "." }, "source"],
])("what cannot work is refused at the start (%#)", (options, message) => {
  expect(() => createHandler(options as any)).toThrow(message);
});

test.each([(env = {}) => ({ ...env }), (...args) => ({ ...args[0] })])(
  "the services %s get the env of each request",
  async (services) => {
    const tenant = tool({ execute: (_, ctx) => ctx.services.TENANT });
    const handler = createHandler({ app: defineApp({ services }), tools: { tenant }, log() {} });
    for (const TENANT of ["one", "two"]) {
      const { text } = await connect(MODERN, (url, init) => handler.fetch(new Request(url, init), { TENANT }));
      expect(await text("tenant")).toBe(TENANT);
    }
  },
);

test("requests that wait to be authenticated count against openRequests", async () => {
  const slow = () => new Promise((resolve) => setTimeout(resolve, 20, { id: "ada" }));
  const limits = { openRequests: 2 };
  let checks = 0;
  const app = defineApp({ authenticate: () => (checks++, slow()) });
  const handler = createHandler({ app, tools: { long }, limits, log() {} });
  await Promise.all([1, 2, 3, 4, 5].map(() => handler.fetch(new Request(URL, { method: "POST", body: "{}" }))));
  expect(checks).toBeOneOf([1, 2]);
});
