import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { toNumeral } from "../../src/core/numerals.ts";
import { normalizeUri, parseTemplate } from "../../src/core/uri-template.ts";
import { resource, tool } from "../../src/index.ts";
import { findHeaderFaults, headersFor, repeatsValue } from "../../src/schema/header-annotations.ts";
import { createServer } from "../../src/server/index.ts";
import { callOnce } from "../support/client.ts";
import { eventually } from "../support/process.ts";

const BOTH = "application/json, text/event-stream";

/** A mounted server with a tool, `wait`, whose calls end when the test lets them. */
async function mount(options: any = {}) {
  const calls = [];
  const wait = tool({
    args: { say: z.string().default("done") },
    execute: ({ say }, ctx) => new Promise<string>((resolve) => calls.push({ ctx, finish: () => resolve(say) })),
  });
  const server = await createServer({ tools: { wait }, store: ":memory:", log() {}, ...options });
  onTestFinished(() => {
    for (const { finish } of calls) finish();
    return server.close();
  });
  const post = (message, headers = {}, signal?) =>
    server.fetch(
      new Request("http://localhost/mcp", {
        method: "POST",
        headers: { "content-type": "application/json", accept: BOTH, ...headers },
        body: JSON.stringify({ jsonrpc: "2.0", ...message }),
        signal,
      }),
    );
  const params = { protocolVersion: "2025-11-25", capabilities: { elicitation: {} } };
  const opened = await post({ id: 0, method: "initialize", params });
  const session = { "mcp-session-id": opened.headers.get("mcp-session-id") };
  const call = (say, headers: object = session, signal?) =>
    post({ id: 1, method: "tools/call", params: { name: "wait", arguments: { say } } }, headers, signal);
  const started = (count) => eventually(() => expect(calls).toHaveLength(count));
  const cancel = () => post({ method: "notifications/cancelled", params: { requestId: 1 } }, session);
  const get = (path, accept = "*/*") => server.fetch(new Request(`http://localhost${path}`, { headers: { accept } }));
  return { server, calls, post, session, call, started, cancel, get };
}

const textIn = async (response) => (await (await response).json()).result.content[0].text;

describe("the arguments that n8n adds", () => {
  const n8n = { toolCallId: "call_1", sessionId: "chat-1", action: "sendMessage", chatInput: "Hello" };
  const optional = z.string().optional();
  const received = async (definition, args) => {
    const result = await callOnce({ ...definition, execute: (own, { extra }) => ({ ...own, ...extra }) }, args);
    return result.isError ? "refused" : JSON.parse((result.content[0] as any).text);
  };

  test.each([
    ["are removed", { args: { q: optional }, destructive: true }, { q: "x", ...n8n }, { q: "x" }],
    ["stay if declared", { args: { sessionId: optional } }, n8n, { sessionId: "chat-1" }],
    ["do not fill a similar argument", { args: { session_id: optional, actions: optional } }, n8n, {}],
    ["are removed where any key is taken", { additionalProperties: true }, { q: "x", ...n8n }, { q: "x" }],
    ["are not a lone key there", { additionalProperties: true }, { chatInput: "x" }, { chatInput: "x" }],
    ["are not a misspelling", { args: { chat_input: optional } }, { chatInput: "x" }, { chat_input: "x" }],
    ["are not a lone sessionId", { args: { q: optional } }, { sessionId: "s" }, "refused"],
    ["are not another action", { args: { q: optional } }, { ...n8n, action: "preview" }, "refused"],
    ["do not excuse another key", { args: { q: optional } }, { ...n8n, dryRun: true }, "refused"],
  ])("%s", async (_, definition, args, expected) => expect(await received(definition, args)).toEqual(expected));
});

test("overlapping requests with one id get their own answers, and a cancellation does not guess between them", async () => {
  const { call, calls, started, cancel } = await mount();
  const responses = [call("first"), call("second")];
  await started(2);
  await cancel();
  for (const { finish } of calls.toReversed()) finish();
  expect(await Promise.all(responses.map(textIn))).toEqual(["first", "second"]);
});

test("a call needs no session, but a subscription does", async () => {
  const { call, calls, started, post } = await mount();
  const response = call("alone", {});
  await started(1);
  calls[0].finish();
  expect(await textIn(response)).toBe("alone");
  expect((await post({ id: 1, method: "resources/subscribe", params: { uri: "a://b" } })).status).toBe(400);
});

test("a call outlives its connection, holds its place, and can still be cancelled", async () => {
  const { call, calls, started, session, cancel } = await mount({ limits: { openRequests: 1 } });
  const connection = new AbortController();
  void call("x", session, connection.signal);
  await started(1);
  connection.abort();
  expect((await call("y")).status).toBe(503);
  expect(calls[0].ctx.signal.aborted).toBe(false);
  await cancel();
  expect(calls[0].ctx.signal.aborted).toBe(true);
});

test("a call that has lost its connection is cancelled once it asks a question", async () => {
  const { call, calls, started, session } = await mount();
  const connection = new AbortController();
  void call("x", session, connection.signal);
  await started(1);
  connection.abort();
  await expect(calls[0].ctx.input("name", "Who?", { name: z.string() })).rejects.toThrow(/ended/);
  expect(calls[0].ctx.signal.aborted).toBe(true);
});

test.each([
  [BOTH, "text/event-stream", /^:\n\n:\n\nevent: message\ndata: \{.*"slow"/],
  ["application/json", "application/json", /^\n\n\{.*"slow"/],
  ["*/*", "application/json", /^\n\n\{.*"slow"/],
])("a quiet call that accepts %s gets two keep-alives in 10 s", async (accept, type, body) => {
  const { call, calls, session } = await mount();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const pending = call("slow", { ...session, accept });
  while (calls.length === 0) await new Promise(setImmediate);
  vi.advanceTimersByTime(10_000);
  const response = await pending;
  calls[0].finish();
  expect(response.headers.get("content-type")).toBe(type);
  expect(await response.text()).toMatch(body);
  expect(vi.getTimerCount()).toBe(0);
});

test("an HTTP+SSE client and a browser are told what the address is", async () => {
  const { get } = await mount();
  const old = await get("/mcp", "text/event-stream");
  expect(old.status).toBe(405);
  expect(await old.text()).toContain("HTTP+SSE");
  expect(await (await get("/mcp", "text/html,*/*")).text()).toMatch(/^This address is a Model Context Protocol/);
});

test("the readiness check passes with a store, and fails once the server closes", async () => {
  const { get, server } = await mount();
  expect((await get("/ready")).status).toBe(200);
  await server.close();
  expect(await (await get("/ready")).json()).toEqual({ status: "draining" });
});

describe("equivalent URIs", () => {
  test.each([
    ["docs://App", "DOCS://app/"],
    ["file:///my notes/é.md", "file:///my%20notes/%c3%a9.md"],
    ["https://example.com:443/a/./b/../~c", "https://EXAMPLE.com/a/%7Ec"],
  ])("%s is %s", (one, other) => expect(normalizeUri(one)).toBe(normalizeUri(other)));

  test.each([
    ["docs://a/B", "docs://a/b"],
    ["docs://a/b%2Fc", "docs://a/b/c"],
    ["docs://a/b/", "docs://a/b"],
    ["docs://a/%2541", "docs://a/A"],
    ["docs://Ada@a/", "docs://ada@a/"],
    ["docs://a/\ud800", "docs://a/"],
  ])("%s is not %s", (one, other) => expect(normalizeUri(one)).not.toBe(normalizeUri(other)));

  test("a template matches them, and its variables keep their case", () => {
    expect(parseTemplate("docs://API/my files/{name}").match("DOCS://api/my%20files/A%2Fb")).toEqual({ name: "A/b" });
    expect(parseTemplate("docs://{id}").match("DOCS://AbC")).toEqual({ id: "AbC" });
  });

  test("they read one resource, notify its subscriber, and do not reveal a hidden one", async () => {
    const resources = {
      menu: resource({ uri: "docs://café", execute: () => "menu" }),
      secret: resource({ uri: "docs://secret", auth: true, execute: () => "secret" }),
      rest: resource({ uri: "docs://{+path}", execute: () => "rest" }),
    };
    const { post, session, server } = await mount({ resources });
    const ask = async (method, uri): Promise<any> => (await post({ id: 1, method, params: { uri } }, session)).json();
    const spelling = "docs://caf%C3%A9/";
    expect((await ask("resources/read", spelling)).result.contents[0].text).toBe("menu");
    expect((await ask("resources/read", "docs://SECRET/")).error.code).toBe(-32002);

    await ask("resources/subscribe", spelling);
    const stream = await server.fetch(new Request("http://localhost/mcp", { headers: { ...session, accept: BOTH } }));
    server.notify.resourceUpdated("docs://café");
    expect(new TextDecoder().decode((await stream.body.getReader().read()).value)).toContain(spelling);
  });
});

describe("x-mcp-header", () => {
  const marked = (name, type = "string") => ({ type, "x-mcp-header": name });

  test.each([
    [{ a: marked("My Region") }, "a header's name"],
    [{ a: marked("") }, "a header's name"],
    [{ a: marked("A", "number") }, "string, integer or boolean"],
    [{ a: marked("A"), b: marked("a") }, "repeats the header"],
    [{ a: { type: "array", items: marked("A") } }, "not inside a list"],
    [{ a: { anyOf: [marked("A")] } }, "not inside a list"],
  ])("%j does not load", async (properties, problem) => {
    await expect(callOnce({ inputSchema: { type: "object", properties }, execute() {} })).rejects.toThrow(problem);
  });

  test.each(["eu", "", " Zoë ", "=?base64?YQ==?=", 7, false, toNumeral("9007199254740993")])(
    "the header that Toolwright sends for %j is one that it accepts, for that value alone",
    (value) => {
      const headers = headersFor({ properties: { a: { properties: { b: marked("B") } } } }, { a: { b: value } });
      expect(repeatsValue(headers["mcp-param-b"], value)).toBe(true);
      expect(repeatsValue(headers["mcp-param-b"], "other")).toBe(false);
    },
  );

  test("it may be on a nested property, and may be a property's name or a default's key", () => {
    const properties = { a: { properties: { b: marked("B") }, default: marked("") }, "x-mcp-header": marked("C") };
    expect(findHeaderFaults({ properties })).toEqual([]);
  });
});
