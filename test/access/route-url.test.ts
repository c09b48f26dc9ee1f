import { expect, onTestFinished, test } from "vitest";
import { defineApp } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { createHandler } from "../../src/web/index.ts";

const app = defineApp({
  url: "https://mcp.example.com/mcp",
  routes: { "POST /echo": async (request) => new Response(`${request.url} ${await request.text()}`) },
});

test.each([createServer, createHandler])(
  "%o gives a route its https URL behind a proxy that ends TLS",
  async (create) => {
    const server = await create({ app, tools: {} });
    onTestFinished(() => server.close());
    const post = async (url) => (await server.fetch(new Request(url, { method: "POST", body: "body" }))).text();
    expect(await post("http://mcp.example.com/echo?a=1")).toBe("https://mcp.example.com/echo?a=1 body");
    expect(await post("http://localhost/echo")).toBe("http://localhost/echo body");
  },
);
