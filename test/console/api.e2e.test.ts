import { request } from "node:http";
import { expect, test } from "vitest";
import { folderWith, serve } from "../support/process.ts";
import { accept, LEGACY, MODERN, Wire } from "../support/wire.ts";
import { bookshop, dev, toolFile } from "./support.ts";

const statusOf = (url, options = {}) =>
  new Promise((resolve, reject) => {
    const sent = request(url, options, (response) => resolve(response.destroy().statusCode));
    sent.on("error", reject).end();
  });

test("the console needs its token and its own origin; the MCP endpoint needs neither, and never serves it", async () => {
  const root = bookshop();
  const [server, other] = await Promise.all([dev(root), dev(root)]);
  const { origin, search } = new URL(server.page);
  expect(new URL(other.page).search).not.toBe(search);

  for (const [method, path] of [
    ["GET", "/"],
    ["GET", "/events"],
    ["GET", "/file"],
    ["POST", "/file"],
    ["POST", "/api/calls"],
  ]) {
    for (const query of ["", "?token=", new URL(other.page).search])
      expect(await statusOf(origin + path + query, { method })).toBe(401);
    const foreign = [
      { origin: "https://example.com" },
      { origin: new URL(other.page).origin },
      { origin: "null" },
      { host: "example.com" },
    ];
    for (const headers of foreign) expect(await statusOf(origin + path + search, { method, headers })).toBe(403);
  }
  expect(await statusOf(server.page, { headers: { origin } })).toBe(200);
  await expect(server.api("constructor")).rejects.toThrow("Not found");
  await expect(server.api("calls", [])).rejects.toThrow("JSON object");

  expect((await new Wire(server, MODERN).request("tools/list")).result.tools).not.toEqual([]);
  for (const { url } of [server, await serve("http", { source: root })])
    expect(await statusOf(new URL(url!).origin + "/" + search)).toBe(404);
});

test.each([MODERN, LEGACY])("a client's calls on %s are kept, with what it was not told", async (version) => {
  const server = await dev(bookshop());
  const wire = new Wire(server, version);
  await wire.open();
  const recorded = async (sending) => {
    await sending;
    return server.api("call", { call: (await server.api("calls"))[0].id });
  };
  const called = (name, args) => recorded(wire.converse(name, args));

  expect(await called("orders_find", { customer: "Ada", limit: "5" })).toMatchObject({
    outcome: "ok",
    client: version === LEGACY ? "wire" : "unknown",
    sent: { limit: "5" },
    accepted: { limit: 5 },
    repairs: [{ path: "/limit" }],
    logs: [{}, { level: "info", text: "orders_find: Searching { limit: 5 }" }],
  });
  const crash = await called("orders_total", { order: 1 });
  expect(crash).toMatchObject({ outcome: "crashed", stack: expect.stringMatching(/tax table[^]*orders.ts:\d+/) });
  expect(JSON.stringify(crash.output)).not.toContain("tax table");
  expect(await called("orders_total", { order: -1 })).not.toHaveProperty("stack");
  expect(await called("orders_total", {})).toMatchObject({ outcome: "bad-arguments" });
  expect(await called("orders_purge", {})).toMatchObject({ outcome: "not-found", canRepeat: false });
  expect(await recorded(wire.request("resources/read", { uri: "books://emma" }))).toMatchObject({
    kind: "resource",
    outcome: "ok",
  });

  // The console shows another client's question, and cannot answer it.
  wire.onQuestion = async ({ params }) => {
    const [{ id: call }] = await server.api("calls");
    const [question] = (await server.api("call", { call })).questions;
    await expect(server.api("answer", { call, question: question.id, response: {} })).rejects.toThrow("no longer open");
    return accept("reason" in params.requestedSchema.properties ? { reason: "Torn" } : { confirm: true });
  };
  expect((await called("orders_refund", { order: 1 })).output.content[0].text).toBe("Refunded 1: Torn");
});

test("only the latest calls are kept, by number and by size", async () => {
  const server = await dev(folderWith({ "tools/fill.ts": toolFile("() => 'ok', args: { text: z.string() }") }));
  const wire = new Wire(server, MODERN);
  const fill = async (calls, size) => {
    for (let n = 0; n < calls; n++)
      await wire.request("tools/call", { name: "fill", arguments: { text: "x".repeat(size) } });
    return (await server.api("calls")).length;
  };
  expect(await fill(205, 1)).toBe(200);
  expect(await fill(6, 3_000_000)).toBe(5);
});
