import { once } from "node:events";
import { serve as serveHono } from "@hono/node-server";
import express from "express";
import { Hono } from "hono";
import { expect, onTestFinished, test } from "vitest";
import { defineApp, tool, z } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { eventually, kitchen } from "../support/process.ts";
import { accept } from "../support/wire.ts";

const viaExpress = (parser?) => (server) =>
  express()
    .use(parser ?? ((_request, _response, next) => next()))
    .use("/api/mcp", server.handler)
    .listen(0, "127.0.0.1");
const viaHono = (handle) => (server) =>
  serveHono({
    fetch: new Hono().all("/api/mcp/*", (c) => handle(server, c)).fetch,
    port: 0,
    hostname: "127.0.0.1",
    overrideGlobalObjects: false,
  });

const hosts = {
  Express: viaExpress(),
  "Express behind express.json()": viaExpress(express.json({ limit: "10mb" })),
  "Express behind express.raw()": viaExpress(express.raw({ type: "*/*", limit: "10mb" })),
  Hono: viaHono((server, c) => server.fetch(c.req.raw)),
  "Hono behind a body parser": viaHono(async (server, c) =>
    server.fetch(c.req.raw, { parsedBody: c.req.method === "POST" ? await c.req.json() : undefined }),
  ),
};

async function mount(host, options) {
  const server = await createServer({ log() {}, ...options });
  const http = host(server);
  await once(http, "listening");
  onTestFinished(async () => {
    await server.close();
    http.close().closeAllConnections();
  });
  return `http://127.0.0.1:${http.address().port}/api/mcp`;
}

const post = (body, headers = {}) => ({
  method: "POST",
  headers: { "content-type": "application/json", ...headers },
  body: JSON.stringify(body),
});
const initialize = (params = {}) => ({ jsonrpc: "2.0", id: 1, method: "initialize", params });

test.each(Object.keys(hosts))("mounted in %s, it streams, asks, cancels and keeps its limits", async (name) => {
  let aborted = 0;
  const greet = tool({ execute: async (_, { input }) => (await input("name", "Who?", { name: z.string() })).name });
  const hang = tool({
    execute(_, { signal, progress }) {
      signal.onabort = () => aborted++;
      progress({ percent: 1 });
      return new Promise(() => {});
    },
  });
  const url = await mount(hosts[name], { tools: { greet, hang } });

  for (const kind of officialClients) {
    const { call } = await connectOfficial(kind, url, { "elicitation/create": () => accept({ name: "Ada" }) });
    expect((await call("greet")).content[0].text).toBe("Ada");
    const controller = new AbortController();
    await call("hang", {}, { signal: controller.signal, onprogress: () => controller.abort() }).catch(() => {});
  }
  await eventually(() => expect(aborted).toBe(3));

  const status = async (init) => (await fetch(url, init)).status;
  expect((await fetch(`${url}/health`)).status).toBe(200);
  expect(await status(post(initialize(), { origin: "https://evil.example" }))).toBe(403);
  expect(await status(post(initialize({ deep: JSON.parse("[".repeat(70) + "]".repeat(70)) })))).toBe(400);
  expect(await status(post(initialize({ large: "x".repeat(5e6) })))).toBe(413);
});

test("a body that the host has used up gets a message that says so", async () => {
  const server = await createServer({ tools: {} });
  const request = new Request("http://localhost/mcp", post(initialize()));
  await request.json();
  expect((await (await server.fetch(request)).json()).error.message).toMatch(/parsedBody/);
});

test("allowedHosts names the hosts that it answers to", async () => {
  const { fetch } = await createServer({ tools: {}, allowedHosts: ["mcp.example"] });
  const status = async (host) => (await fetch(new Request(`http://${host}/mcp`, post(initialize())))).status;
  expect([await status("mcp.example:8080"), await status("localhost"), await status("other.example")]).toEqual([
    200, 200, 403,
  ]);
});

test("listen serves on a port of its own, and close leaves the process as it found it", async () => {
  const hooks = () => ["SIGTERM", "unhandledRejection"].map((event) => process.listenerCount(event));
  const before = hooks();
  const server = await createServer({ tools: { hi: tool({ execute: () => "hi" }) } });
  const { url } = await server.listen({ port: 0 });
  const { client, call } = await connectOfficial("2.6 on 2026-07-28", url);
  expect((await call("hi")).content[0].text).toBe("hi");
  await expect(server.listen({ port: Number(new URL(url).port) })).rejects.toThrow(/the port is in use/);

  let changes = 0;
  client.setNotificationHandler("notifications/tools/list_changed", () => changes++);
  await client.listen({ toolsListChanged: true });
  server.notify.listChanged("tools");
  await eventually(() => expect(changes).toBe(1));

  await server.close();
  expect(hooks()).toEqual(before);
  await expect(fetch(url)).rejects.toThrow("fetch failed");
});

test.each<[any, string]>([
  [{ tool: {} }, 'createServer() has no field "tool". Did you mean "tools"?'],
  [{ tools: [tool({ execute() {} })] }, "tools[0] has no name."],
  [{ tools: { add: () => 1 } }, "tools.add must be made with tool()."],
  [{ tools: {}, allowedOrigins: ["app.example"] }, "allowedOrigins takes origins"],
  [
    { tools: {}, app: defineApp({ services: () => Promise.reject(new Error("no database")) }) },
    "services failed to start: no database",
  ],
  [{ source: kitchen, app: defineApp() }, "has a config of its own"],
  ["no/such/folder", "There is no folder or file no/such/folder."],
])("a server that cannot work does not start: %#", async (options, message) => {
  await expect(createServer(options)).rejects.toThrow(message);
});
