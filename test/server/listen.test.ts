import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { tool } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { listenFor } from "../support/stores.ts";
import { join, MODERN, textOf } from "../support/wire.ts";

test("a mounted server that has had only health checks still serves during its delay", async () => {
  const server = await createServer({
    tools: { hi: tool({ execute: () => "hi" }) },
    limits: { shutdownDelay: 600_000 },
  });
  const url = await listenFor(server.handler);
  expect((await fetch(`${url}/health`)).status).toBe(200);
  void server.close();
  expect((await fetch(`${url}/health`)).status).toBe(503);
  expect(textOf(await (await join({ url }, { version: MODERN })).call("hi"))).toBe("hi");
});

test("a server that has closed after its delay does not serve again", async () => {
  const server = await createServer({ tools: { hi: tool({ execute: () => "hi" }) }, limits: { shutdownDelay: 50 } });
  const { url } = await server.listen({ port: 0 });
  await server.close();
  await expect(fetch(url)).rejects.toThrow("fetch failed");
  await expect(server.listen({ port: 0 })).rejects.toThrow("The server is closed.");
  await expect(server.stdio()).rejects.toThrow("The server is closed.");
});

test.each([0, 1, 2, 5, 20])("a close() that comes %i turns after listen() leaves no port open", async (turns) => {
  const server = await createServer({ tools: {} });
  const listening = server.listen({ port: 0 }).catch((error) => error);
  for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
  await server.close();
  const outcome = await listening;
  if (outcome instanceof Error) expect(outcome.message).toContain("The server is closed");
  else await expect(fetch(outcome.url)).rejects.toThrow("fetch failed");
});

test("a connection that does not finish its request is closed after transferTimeout", async () => {
  const server = await createServer({ tools: {}, limits: { transferTimeout: 100 } });
  onTestFinished(server.close);
  const { hostname, port } = new URL((await server.listen({ port: 0 })).url);
  const head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";
  for (const start of ["", head, `${head}content-length: 9\r\n\r\n{`]) {
    const socket = connect(Number(port), hostname);
    socket.write(start);
    expect(await text(socket)).toMatch(/^HTTP\/1.1 408/);
  }
});

test.each<[any, string]>([
  [3000, "listen() takes an object, not 3000."],
  [{ hostname: "::1" }, 'listen() has no field "hostname".'],
  [{ port: 70_000 }, '"port" must be a whole number from 0 to 65535.'],
  [{ port: 0, path: "/a b" }, '"/a b" is not a URL path.'],
])("listen(%j) is refused", async (options, message) => {
  const server = await createServer({ tools: {} });
  await expect(server.listen(options)).rejects.toThrow(message);
});
