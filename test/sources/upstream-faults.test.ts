import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { sleep } from "../../src/core/async.ts";
import { shakeHands } from "../../src/sources/upstream/handshake.ts";
import { lineSplitter } from "../../src/sources/upstream/rewrite.ts";
import { Peer } from "../../src/sources/upstream/rpc.ts";
import { clientOf } from "../support/client.ts";
import { eventually, folderWith, foreignServer } from "../support/process.ts";
import { connect, LEGACY, MODERN, textOf } from "../support/wire.ts";

/** A server of the 2025 era on HTTP. Its one tool answers with the status it is given, or when `held` is called. */
async function httpUpstream(replies = {}, { isStream = false, login = "" } = {}) {
  const state = { session: 1, calls: 0, lost: 404, held: undefined, seen: [], authorization: undefined };
  async function answer(request, response) {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const { id, method, params } = JSON.parse(Buffer.concat(await request.toArray()).toString());
    state.authorization = request.headers.authorization;
    const type = isStream ? "text/event-stream" : "application/json";
    const send = (reply) => {
      const json = JSON.stringify({ jsonrpc: "2.0", id, ...reply });
      response.writeHead(200, { "content-type": type, "mcp-session-id": `s${state.session}` });
      response.end(isStream ? `event: message\r\ndata: ${json}\r\n\r\n` : json);
    };
    if (method === "initialize") {
      const capabilities = { tools: {}, prompts: {}, resources: { subscribe: true } };
      return send({ result: { protocolVersion: LEGACY, capabilities, serverInfo: { name: "up", version: "1" } } });
    }
    const session = request.headers["mcp-session-id"];
    if (session !== `s${state.session}`) return void response.writeHead(session ? state.lost : 400).end();
    if (id === undefined) return void response.writeHead(202).end();
    state.seen.push(`${method} ${params?.uri}`);
    if (method in replies) return send(replies[method]);
    if (method === "tools/list") return send({ result: { tools: [{ name: "it", inputSchema: { type: "object" } }] } });
    if (method !== "tools/call") return send({ result: {} });
    state.calls++;
    const done = () => send({ result: { content: [{ type: "text", text: "done" }] } });
    if (params.arguments.status) response.writeHead(params.arguments.status).end();
    else if (params.arguments.hold) state.held = done;
    else done();
  }
  const server = createServer((request, response) => void answer(request, response)).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const source = `http://${login}127.0.0.1:${(server.address() as any).port}/mcp`;
  return { state, wire: await connect({ transport: "stdio", version: LEGACY, source }) };
}

test("an HTTP status, or a lost session, fails only its own call", async () => {
  const { state, wire } = await httpUpstream();
  const held = wire.call("it", { hold: true });
  await eventually(() => expect(state.held).toBeDefined());
  expect(textOf(await wire.call("it", { status: 429 }))).toMatch(/HTTP 429\. The call did not run/);
  expect(textOf(await wire.call("it", { status: 500 }))).toMatch(/HTTP 500\. The call may or may not have run/);
  expect(textOf(await wire.call("it", { status: 404 }))).toMatch(/no longer knows this session.*did not run/);
  expect(textOf(await wire.call("it"))).toBe("done");
  state.held();
  expect([textOf(await held), state.calls]).toEqual(["done", 5]);
});

test.each([404, 400])("a restart while idle costs no call, where a lost session is a %i", async (lost) => {
  const { state, wire } = await httpUpstream();
  Object.assign(state, { session: 2, lost });
  await sleep(2100);
  expect((await Promise.all([wire.call("it"), wire.call("it")])).map(textOf)).toEqual(["done", "done"]);
  expect(state.calls).toBe(2);
});

test("patterns are left to the server", async () => {
  const patterns = { slow: String.raw`^(\w+\s?)*\1$`, foreign: "(?i)^a$", plain: "^a$" };
  const properties = Object.fromEntries(Object.entries(patterns).map(([name, pattern]) => [name, { pattern }]));
  const tools = [{ name: "it", inputSchema: { type: "object", properties } }];
  const { wire } = await httpUpstream({ "tools/list": { result: { tools } } });
  expect(textOf(await wire.call("it", { slow: `${"word ".repeat(30)}.`, foreign: "A" }))).toBe("done");
  expect(textOf(await wire.call("it", { plain: "b" }))).toBe("done");
});

test("a destructive tool of the server gets no undeclared argument, and no repair that loses something", async () => {
  const properties = { owner: { type: "string" }, keep: { type: "array" }, days: { type: "integer" } };
  const tools = [{ name: "it", inputSchema: { type: "object", properties }, annotations: { destructiveHint: true } }];
  const { state, wire } = await httpUpstream({ "tools/list": { result: { tools } } });
  for (const given of [{ dry_run: true }, { owner: null }, { days: "" }, { keep: "a" }])
    expect(textOf(await wire.call("it", given))).toMatch(/^Invalid arguments/);
  expect(state.calls).toBe(0);
  expect(textOf(await wire.call("it", { days: "3" }))).toBe("done");
});

test("formats, null members and a list that fails do not break a server that works unwrapped", async () => {
  const at = "2026-01-01T10:00:00";
  const when = { type: "object", properties: { at: { type: "string", format: "date-time" } } };
  const inputSchema = { type: "object", properties: { when } };
  const resource = { uri: "a://b", text: "hi" };
  const { wire } = await httpUpstream({
    "tools/list": { result: { tools: [{ name: "it", inputSchema, outputSchema: when }] } },
    "prompts/list": { error: { code: -32603, message: "db down" } },
    "resources/list": { error: { code: -32603, message: "db down" } },
    "tools/call": {
      result: {
        content: [
          { type: "text", text: "hi", annotations: null, _meta: null },
          { type: "resource", resource: { ...resource, mimeType: null }, annotations: { priority: null } },
        ],
        structuredContent: { at, content: null },
        isError: null,
      },
    },
  });
  for (const given of [{ at }, JSON.stringify({ at })]) {
    expect((await wire.call("it", { when: given })).result).toEqual({
      content: [
        { type: "text", text: "hi" },
        { type: "resource", resource, annotations: {} },
      ],
      structuredContent: { at, content: null },
    });
  }
  await eventually(() => expect(wire.server.stderr).toContain("resources/list failed: db down."));
});

test.each([false, true])("so may one on HTTP (in a stream: %s)", async (isStream) => {
  const result = { content: [{ type: "text", text: 'é "a":null' }], structuredContent: { a: null } };
  const reply = { result: { ...result, _meta: null }, error: null };
  const { wire } = await httpUpstream({ "tools/call": reply }, { isStream });
  expect((await wire.call("it")).result).toEqual(result);
});

test("a prompt or resource without its list is empty, and one with something else there says so", async () => {
  const { wire } = await httpUpstream({
    "tools/list": { result: { tools: [{ name: "it", title: "Own", annotations: { title: "Other" } }] } },
    "prompts/list": { result: { prompts: [{ name: "p" }] } },
    "prompts/get": { result: { messages: "hello" } },
    "resources/read": { result: { contents: null } },
  });
  expect((await wire.request("tools/list")).result.tools).toMatchObject([{ annotations: { title: "Other" } }]);
  expect((await wire.request("prompts/get", { name: "p" })).error.message).toContain('"messages" that are not a list');
  expect((await wire.request("resources/read", { uri: "a://b" })).error.code).toBe(-32002);
});

test("lines are read whole, wherever their chunks end", () => {
  const text = fc
    .string({ unit: fc.constantFrom("a", " ", "é", "😀", "\u2028", "\r", "\n") })
    .map((lines) => `${lines}\n`);
  const property = fc.property(text, fc.integer({ min: 1, max: 9 }), (lines, size) => {
    const [bytes, take, taken] = [Buffer.from(lines), lineSplitter(), []];
    for (let at = 0; at < bytes.length; at += size) taken.push(...take(bytes.subarray(at, at + size)));
    expect(taken).toEqual(lines.match(/[^\r\n]+/g) ?? []);
  });
  fc.assert(property, { seed: 4 });
});

test("a login in the URL is sent as typed, also with a bare %", async () => {
  const { state } = await httpUpstream({}, { login: "a%40b:100%@" });
  expect(state.authorization).toBe(`Basic ${btoa("a@b:100%")}`);
});

test("a missing folder to start in is not taken for a missing program", async () => {
  const source = { command: foreignServer, cwd: join(folderWith(), "gone") };
  await expect(clientOf({ source })).rejects.toThrow(/there is no folder .*gone to start it in/);
});

test("a subscription to a listed resource is passed on after a reconnection", async () => {
  const { state, wire } = await httpUpstream({ "resources/list": { result: { resources: [{ uri: "a://b" }] } } });
  await wire.call("it", { status: 404 });
  expect(textOf(await wire.call("it"))).toBe("done");
  await wire.request("resources/subscribe", { uri: "a://b" });
  await eventually(() => expect(state.seen).toContain("resources/subscribe a://b"));
});

describe("a command that is silent at its start", () => {
  /** Shakes hands on a fake clock, for `duration` ms. `behave` is given each process's number, and returns its transport. */
  async function start(duration, behave) {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    const startedAt: number[] = [];
    let elapsed = 0;
    let transport;
    const open = async () => {
      transport = behave(startedAt.push(elapsed));
      return new Peer(transport, { request: async () => ({}), notification() {} });
    };
    const endInput = () => transport.onInputEnd?.();
    const server = shakeHands({ open, endInput, isHttp: false, capabilities: {}, prefersLegacy: false });
    for (; elapsed <= duration; elapsed += 1000) await vi.advanceTimersByTimeAsync(1000);
    return { server: await server, startedAt };
  }

  /** A server that has only protocol version 2026-07-28, and answers once `ready` has resolved. */
  const modernServer = (ready) => ({
    async send(this: any, { id, method }) {
      const refusal = { error: { code: -32022, message: "Unsupported" } };
      const reply = method === "server/discover" ? { result: { supportedVersions: [MODERN] } } : refusal;
      void ready.then(() => this.onmessage({ id, ...reply }));
    },
  });

  test("is left to finish a download, and then gets minutes again", async () => {
    const { server, startedAt } = await start(200_000, () => modernServer(sleep(90_000)));
    expect(server.isModern).toBe(true);
    expect(startedAt[1]).toBeGreaterThanOrEqual(89_000);
  });

  test("is started again as soon as it exits at the end of its input", async () => {
    const hung = {
      async send() {},
      onInputEnd(this: any) {
        this.onclose();
      },
    };
    const { startedAt } = await start(20_000, (count) => (count === 1 ? hung : modernServer(Promise.resolve())));
    expect(startedAt[1]).toBeLessThanOrEqual(15_000);
  });
});

test("past 200 subscriptions, the one asked for longest ago makes room", async () => {
  const { state, wire } = await httpUpstream();
  await wire.call("it");
  const subscribe = (client, n) => client.request("resources/subscribe", { uri: `a://${n}` });
  for (const n of [...Array(200).keys(), 0]) {
    await subscribe(wire, n);
    await wire.request("resources/unsubscribe", { uri: `a://${n}` });
  }
  await subscribe(wire, 200);
  await eventually(() => {
    expect(state.seen).toContain("resources/subscribe a://200");
    expect(state.seen.filter((line) => line.includes("unsubscribe"))).toEqual(["resources/unsubscribe a://1"]);
  });
});
