import { request } from "node:http";
import { expect, test } from "vitest";
import { serveInProcess } from "../support/server.ts";
import { connect, join, LEGACY, META, MODERN, textOf, Wire } from "../support/wire.ts";

/** Unlike fetch, this can set Host and send a body in chunks of unknown length. */
function raw(
  url,
  { method = "POST", headers = {}, body = ['{"jsonrpc":"2.0","id":1,"method":"initialize"}'] }: any = {},
) {
  return new Promise<any>((resolve, reject) => {
    const outgoing = request(
      url,
      { method, headers: { "content-type": "application/json", ...headers } },
      (response) => {
        void response
          .toArray()
          .then((chunks) => resolve({ status: response.statusCode, headers: response.headers, text: chunks.join("") }));
      },
    ).on("error", reject);
    if (method === "POST") for (const chunk of body) outgoing.write(chunk);
    outgoing.end();
  });
}

test("refuses a foreign Origin, and a foreign Host on a loopback server", async () => {
  const { url } = await serveInProcess("http");
  const status = async (headers) => (await raw(url, { headers })).status;
  for (const origin of ["https://evil.example", "null", "http://localhost.evil.example", "http://app.example"]) {
    expect(await status({ origin })).toBe(403);
  }
  for (const host of ["evil.example", "127.0.0.1.evil.example:80", "localhost@evil.example"])
    expect(await status({ host })).toBe(403);
  for (const host of ["localhost:1", "[::1]:1", "127.0.0.1"]) expect(await status({ host })).toBe(200);

  const local = await raw(url, { headers: { origin: "http://localhost:3000" } });
  expect([local.status, local.headers["access-control-allow-origin"]]).toEqual([200, undefined]);
  for (const method of ["OPTIONS", "POST"]) {
    const { headers } = await raw(url, { method, headers: { origin: "https://app.example" } });
    expect(headers["access-control-allow-origin"]).toBe("https://app.example");
  }
});

test("answers /health, and explains any other request that is not MCP", async () => {
  const { url } = await serveInProcess("http", { listen: { path: "api/tools/" } });
  expect(url).toMatch(/\/api\/tools$/);
  expect(await raw(new URL("/health", url), { method: "GET" })).toMatchObject({ status: 200, text: '{"status":"ok"}' });
  expect((await raw(`${url}/?x=1`)).status).toBe(200);
  expect(await raw(new URL("/mcp", url))).toMatchObject({ status: 404, text: expect.stringContaining("/api/tools") });
  expect((await raw(url, { method: "GET" })).status).toBe(405);
  expect((await raw(url, { headers: { "content-type": "text/plain" } })).status).toBe(415);
  expect((await raw(url, { body: Array.from({ length: 80 }, () => " ".repeat(65_536)) })).status).toBe(413);
  expect((await raw(url, { body: ['\ufeff{"jsonrpc":"2.0","id":1,"method":"initialize"}\r\n'] })).status).toBe(200);
});

test("holds a 2026-07-28 request's headers to its body", async () => {
  const wire = await connect({ transport: "http", version: MODERN });
  const callWith = (headers, more = {}) => ((wire.headers = headers), wire.call("add", { a: 1, b: 1 }, more));
  for (const header of ["mcp-name", "mcp-method", "mcp-protocol-version"]) {
    for (const value of [undefined, "other"])
      expect(await callWith({ [header]: value })).toMatchObject({ status: 400, error: { code: -32020 } });
  }
  expect(textOf(await callWith({ "mcp-name": "=?base64?YWRk?=" }))).toBe("2");
  const future = await callWith(
    { "mcp-protocol-version": "2099-01-01" },
    { _meta: { [`${META}protocolVersion`]: "2099-01-01" } },
  );
  expect(future).toMatchObject({
    status: 400,
    error: { code: -32022, data: { supported: [MODERN], requested: "2099-01-01" } },
  });
});

test("a session can be ended", async () => {
  const wire = await connect({ transport: "http", version: LEGACY });
  expect((await raw(wire.server.url, { method: "DELETE", headers: { "mcp-session-id": wire.session } })).status).toBe(
    204,
  );
  expect((await wire.call("stock")).status).toBe(404);
});

test("abandoned sessions make way for new ones, while one with an open stream stays", async () => {
  const abandoned = await connect({ transport: "http", version: LEGACY, limits: { sessions: 5 } });
  const streaming = await join(abandoned.server, { version: LEGACY });
  await streaming.openStream();
  for (let i = 0; i < 12; i++) await raw(abandoned.server.url);
  expect((await abandoned.request("ping")).status).toBe(404);
  expect((await streaming.request("ping")).status).toBe(200);
});

test("sessions with a stream leave room for a new one", async () => {
  const streaming = await connect({ transport: "http", version: LEGACY, limits: { sessions: 1 } });
  await streaming.openStream();
  const newer = await join(streaming.server, { version: LEGACY });
  for (const wire of [newer, streaming]) expect((await wire.request("ping")).status).toBe(200);
});

test("a session cannot be made to hold much", async () => {
  const wire = await connect({ transport: "http", version: LEGACY });
  const subscribe = (n) => wire.request("resources/subscribe", { uri: `recipe://${n}${"x".repeat(8000)}` });
  const replies = [];
  for (let n = 0; n < 5; n++) replies.push(await subscribe(n));
  expect(replies.map(({ error }) => error?.code)).toEqual([undefined, undefined, undefined, undefined, -32602]);
  const greedy = new Wire(wire.server, LEGACY, { experimental: { x: { y: "z".repeat(100_000) } } });
  expect((await greedy.open()).error.message).toMatch(/longer than/);
});

test("a client that takes only JSON gets its result without a stream", async () => {
  const wire = await connect({ transport: "http", version: LEGACY });
  wire.headers = { accept: "application/json" };
  expect(textOf(await wire.call("cook", {}, { _meta: { progressToken: 1 } }))).toBe("cooked");
  expect(textOf(await wire.call("order"))).toMatch(/does not accept text\/event-stream/);
  expect(wire.inbox).toEqual([]);
});
