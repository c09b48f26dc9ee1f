import { once } from "node:events";
import { connect as dial } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { createServer } from "../../src/server/index.ts";
import { eventually, folderWith } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";
import { accept, connect, everyWire, join, LEGACY, MODERN, textOf, Wire } from "../support/wire.ts";

const MiB = 1024 * 1024;
const overloaded = { error: { code: -32603, message: "The server is overloaded. Try again." } };
const add = async (wire) => textOf(await wire.call("add", { a: 1, b: 2 }));

/** Starts a call that never ends, and gives its id once it runs. */
async function hang(wire, more = {}) {
  const before = wire.server.stderr.split("hanging").length;
  void wire.request("tools/call", { name: "hang", arguments: { quiet: true }, ...more });
  const id = wire.lastId;
  await eventually(() => expect(wire.server.stderr.split("hanging").length).toBe(before + 1));
  return id;
}

/** A 2026-07-28 request as it is on the socket. */
function encode(server, method, params) {
  const body = JSON.stringify(new Wire(server, MODERN).message(method, params));
  const headers = {
    host: "localhost",
    "content-type": "application/json",
    "content-length": body.length,
    "mcp-protocol-version": MODERN,
    "mcp-method": method,
    ...(params.name && { "mcp-name": params.name }),
  };
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  return `POST /mcp HTTP/1.1\r\n${lines.join("")}\r\n${body}`;
}

/** Sends `text` on a connection of its own, which reads nothing until it is told to. */
async function sendRaw(server, text) {
  const socket = dial({ port: Number(new URL(server.url).port), host: "127.0.0.1" }).on("error", () => {});
  onTestFinished(() => void socket.destroy());
  await new Promise((resolve) => socket.write(text, resolve));
  return socket;
}

describe.each(everyWire)("$version over $transport", (options) => {
  test("refuses a request past the limit, and takes one again when a call is cancelled", async () => {
    const wire = await connect({ ...options, limits: { openRequests: 2 } });
    const first = await hang(wire);
    await hang(wire);
    const status = options.transport === "http" ? 503 : undefined;
    expect(await wire.call("add", { a: 1, b: 2 })).toMatchObject({ ...overloaded, status });
    if (options.version === LEGACY) expect((await wire.request("ping")).result).toEqual({});
    await wire.cancel(first);
    await eventually(async () => expect(await add(wire)).toBe("3"));
  });

  test("counts the size of the requests in progress", async () => {
    const wire = await connect({ ...options, limits: { requestBytes: 150_000 } });
    const padding = "x".repeat(100_000);
    await hang(wire, { _meta: { padding } });
    expect(await wire.call("add", { a: 1, b: 2, padding })).toMatchObject(overloaded);
    expect(await add(wire)).toBe("3");
  });

  test("a full server still takes the answer that a call waits for", async () => {
    const isModern = options.version === MODERN;
    const wire = await connect({ ...options, limits: { openRequests: isModern ? 1 : 2 } });
    wire.onQuestion = async ({ params }) => {
      if (params.message === "Which dish?") await hang(wire);
      expect(await wire.call("add", { a: 1, b: 2 })).toMatchObject(overloaded);
      return accept({ dish: "soup", count: 2 });
    };
    expect(textOf(await wire.converse("order"))).toBe("2 soup");
  });
});

test("a batch counts whole, with the responses that it has so far, until its last request is answered", async () => {
  const wire = await connect({ transport: "stdio", version: "2025-03-26", limits: { requestBytes: 90_000 } });
  const call = (name, args) => wire.message("tools/call", { name, arguments: args });
  const remark = { jsonrpc: "2.0", method: "notifications/x", params: { padding: "x".repeat(50_000) } };
  const batch = [call("hang", { quiet: true }), call("repeat", { text: "x", times: 50_000 }), remark];
  await wire.sendText(JSON.stringify(batch));
  await eventually(async () => expect(await wire.call("add", { a: 1, b: 2 })).toMatchObject(overloaded));
  await wire.cancel(batch[0].id);
  await hang(wire);
  expect(await add(wire)).toBe("3");
});

test("streams of both eras share a limit of their own, and a refusal says when to try again", async () => {
  const server = await serveInProcess("http", { limits: { openStreams: 2, openRequests: 1 } });
  const [legacy, modern] = [await join(server, { version: LEGACY }), await join(server, { version: MODERN })];
  const other = await join(server, { version: LEGACY });
  const listen = () => modern.request("subscriptions/listen", { notifications: { toolsListChanged: true } });
  const stream = () => fetch(server.url, { headers: { "mcp-session-id": other.session } });

  await legacy.openStream();
  void listen();
  const listener = modern.lastId;
  await modern.seen("notifications/subscriptions/acknowledged");
  expect(await listen()).toMatchObject({ ...overloaded, status: 503 });
  const refused = await stream();
  expect([refused.status, refused.headers.get("retry-after")]).toEqual([503, "1"]);
  expect(await add(modern)).toBe("3");

  modern.disconnect(listener);
  await eventually(async () => expect((await stream()).status).toBe(200));
});

test("a stream that was pipelined behind another gives up its place when the connection goes", async () => {
  const server = await serveInProcess("http", { limits: { openStreams: 3 } });
  const listen = encode(server, "subscriptions/listen", { notifications: {} });
  const socket = await sendRaw(server, listen.repeat(3));
  await once(socket, "data");
  socket.destroy();
  expect(await add(await join(server, { version: MODERN }))).toBe("3");
  for (let count = 0; count < 3; count++) {
    await eventually(async () =>
      expect(`${await once(await sendRaw(server, listen), "data")}`).toMatch(/^HTTP\S+ 200/),
    );
  }
});

test("requests do not pile up behind an authenticate that hangs, nor keep their places for ever", async () => {
  const source = folderWith({
    "toolwright.config.ts": `import { defineApp } from "toolwright";
      export default defineApp({
        limits: { openRequests: 1, timeout: 1500 },
        auth: false,
        authenticate: ({ headers }) => (headers.has("mcp-name") ? (console.error("checking"), new Promise(() => {})) : null),
      });`,
    "tools/a.ts": `import { tool } from "toolwright"; export default tool({ execute: () => "" });`,
  });
  const server = await serveInProcess("http", { source });
  const hung = once(await sendRaw(server, encode(server, "tools/call", { name: "a" })), "data");
  await eventually(() => expect(server.stderr).toContain("checking"));
  expect((await fetch(server.url, { method: "POST" })).status).toBe(503);
  expect(`${await hung}`).toMatch(/^HTTP\S+ 503[^]*took too long/);
  await join(server, { version: MODERN });
});

test("a parked call's state lets no other call past the limit", async () => {
  const modern = await connect({ transport: "http", version: MODERN, limits: { openRequests: 1 } });
  const legacy = await join(modern.server, { version: LEGACY });
  const { requestState } = (await modern.call("order")).result;
  await hang(modern);
  expect(await legacy.call("add", { a: 1, b: 2 }, { requestState })).toMatchObject(overloaded);
});

test("the requests of parked calls are bounded in size, until they are answered", async () => {
  const wire = await connect({ transport: "http", version: MODERN, limits: { requestBytes: 150_000 } });
  const order = (more = {}) => wire.call("order", {}, { padding: "x".repeat(100_000), ...more });
  const { requestState } = (await order()).result;
  expect(textOf(await order())).toMatch(/too many calls that wait for an answer/);
  await order({ requestState, inputResponses: { dish: { action: "decline" } } });
  expect((await order()).result.resultType).toBe("input_required");
});

test("fetch refuses a body that stalls", async () => {
  const { fetch, close } = await createServer({ tools: {}, limits: { transferTimeout: 50 }, log() {} });
  onTestFinished(close);
  const body = new ReadableStream({ start: (controller) => controller.enqueue(new Uint8Array(MiB)) });
  const init = { method: "POST", headers: { "content-type": "application/json" }, body, duplex: "half" };
  expect((await fetch(new Request("http://localhost/mcp", init))).status).toBe(503);
});

test("a burst of large results loses none: past the limit, calls are refused before they run", async () => {
  const limits = { transferBytes: 8 * MiB, textBytes: 16 * MiB, contentBytes: 16 * MiB };
  const wire = await connect({ transport: "http", version: MODERN, limits });
  const replies = await Promise.all(
    Array.from({ length: 6 }, () => wire.call("repeat", { text: "x", times: 8 * MiB })),
  );
  for (const reply of replies) {
    if (reply.error) expect(reply).toMatchObject({ ...overloaded, status: 503 });
    else expect(textOf(reply)).toHaveLength(8 * MiB);
  }
});

test("while unread results fill the memory, only calls that have had large results are refused", async () => {
  const limits = { transferBytes: MiB, textBytes: 16 * MiB, contentBytes: 16 * MiB };
  const wire = await connect({ transport: "http", version: MODERN, limits });
  const large = { name: "repeat", arguments: { text: "x", times: 16 * MiB } };
  const statuses = [];
  await eventually(async () => {
    const socket = await sendRaw(wire.server, encode(wire.server, "tools/call", large));
    await once(socket, "readable");
    statuses.push(`${socket.read(12)}`.slice(-3));
    expect(statuses.at(-1)).toBe("503");
  });
  expect(statuses.slice(0, 2)).toEqual(["200", "200"]);
  expect(await add(wire)).toBe("3");
  await eventually(async () => expect((await wire.call("repeat", { text: "x", times: 1 })).status).toBe(200));
  await eventually(() => expect(wire.server.stderr).toContain("A response that was still under way was dropped"));
});

test("the oldest half-sent body is refused when a newer one needs its memory", async () => {
  const server = await serveInProcess("http", { limits: { transferBytes: 1.5 * MiB } });
  const request = encode(server, "tools/call", { name: "repeat", arguments: { text: "x".repeat(MiB), times: 0 } });
  const stalled = await sendRaw(server, request.slice(0, -1));
  let refusal = "";
  stalled.on("data", (chunk) => (refusal += chunk));
  // The first whole request can be answered before the server has read much of the stalled one.
  await eventually(async () => {
    expect(`${await once(await sendRaw(server, request), "data")}`).toMatch(/^HTTP\S+ 200/);
    expect(refusal).toMatch(/^HTTP\S+ 503/);
  });
});

test("a client that does not read its response is dropped when its time is up", async () => {
  const limits = { transferTimeout: 300, textBytes: 64 * MiB, contentBytes: 64 * MiB };
  const server = await serveInProcess("http", { limits });
  const call = { name: "repeat", arguments: { text: "x", times: 32 * MiB } };
  const socket = await sendRaw(server, encode(server, "tools/call", call));
  await once(socket, "readable");
  await eventually(() => expect(server.stderr).toContain('dropped at the limit "transferTimeout"'));
  await new Promise((resolve) => socket.resume().on("close", resolve));
  expect(socket.bytesRead).toBeLessThan(32 * MiB);
});

test("on stdio, a client that does not read is made to wait, and loses nothing", async () => {
  const server = await serveInProcess("stdio", { limits: { transferBytes: 100_000 } });
  const wire = await join(server, { version: MODERN });
  server.pipes.stdout.pause();
  const args = { text: "x".repeat(20_000), times: 1 };
  const replies = [];
  for (let count = 0; count < 200; count++) {
    replies.push(wire.call("repeat", args));
    // A pipe hands over its bytes a few at a time, so the server answers in between.
    await new Promise(setImmediate);
  }
  await eventually(() => expect(server.pipes.stdin.isPaused()).toBe(true));
  expect(server.pipes.stdin.writableLength).toBeGreaterThan(0);
  server.pipes.stdout.resume();
  expect((await Promise.all(replies)).map(textOf)).toEqual(Array(200).fill(args.text));
});
