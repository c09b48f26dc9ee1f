import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { Cancellation } from "../../src/core/cancellation.ts";
import { callerShare, relayChannel } from "../../src/core/context.ts";
import { Upstream } from "../../src/sources/upstream/upstream.ts";
import { LEGACY } from "../support/wire.ts";

/** Wraps an HTTP server whose tool answers with the number of its session. Gives a function that calls it as a user. */
async function wrapHttp({ hasSessions }) {
  const state = { opened: 0 };
  async function answer(request, response) {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const { id, method } = JSON.parse(Buffer.concat(await request.toArray()).toString());
    if (id === undefined) return void response.writeHead(202).end();
    if (method === "server/discover") return void response.writeHead(400).end();
    const session = method === "initialize" ? String(++state.opened) : request.headers["mcp-session-id"];
    const results = {
      initialize: { protocolVersion: LEGACY, capabilities: { tools: {} }, serverInfo: { name: "up", version: "1" } },
      "tools/call": { content: [], structuredContent: { session } },
    };
    response.writeHead(200, { "content-type": "application/json", ...(hasSessions && { "mcp-session-id": session }) });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
  }
  const server = createServer((request, response) => void answer(request, response)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const upstream = new Upstream(
    { url: `http://127.0.0.1:${(server.address() as any).port}/mcp` },
    { log() {}, environment: () => ({}) },
  );
  onTestFinished(async () => {
    await upstream.close();
    server.close().closeAllConnections();
  });
  async function callAs(user) {
    const ctx: any = { [callerShare]: user, [relayChannel]: { cancellation: new Cancellation() } };
    const tool = { name: "it", inputSchema: {}, isTaskOnly: false };
    const result: any = await upstream.relay({ method: "tools/call", params: { name: "it" }, ctx, tool });
    return result.structuredContent.session;
  }
  return { state, callAs };
}

test("users share the connection to a server that has no sessions", async () => {
  const { state, callAs } = await wrapHttp({ hasSessions: false });
  await Promise.all(["ada", "bob"].map(callAs));
  expect(state.opened).toBe(1);
});

test("each user has one session, and past the limit only one that has long been idle makes room", async () => {
  const { callAs } = await wrapHttp({ hasSessions: true });
  expect(await Promise.all(["idlest", "idlest"].map(callAs))).toEqual(["2", "2"]);
  for (let user = 3; user <= 257; user++) expect(await callAs(`user ${user}`)).toBe(String(user));
  await expect(callAs("late")).rejects.toThrow(/in use by 256 users.*not sent/);

  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now() + 10 * 60_000);
  onTestFinished(() => clock.mockRestore());
  expect(await callAs("late")).toBe("258");
  expect(await callAs("user 3")).toBe("3");
  expect(await callAs("idlest")).toBe("259");
});
