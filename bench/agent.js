// What one request of an agent costs: get a user's tools, and call one. The peer is the usual way, an MCP client on loopback.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createToolset } from "../dist/agent/index.js";
import { tool, z } from "../dist/index.js";
import { createServer } from "../dist/server/index.js";

const TOOLS = 50;
const REQUESTS = 200;
const ROUNDS = 5;

const definition = { description: "Add two numbers", args: { a: z.number(), b: z.number() } };
const tools = Array.from({ length: TOOLS }, (_, index) =>
  tool({ ...definition, name: `add_${index}`, execute: ({ a, b }) => `${a + b}` }),
);
const options = { tools, store: ":memory:" };
const server = await createServer(options);
const { url } = await server.listen({ port: 0 });
const shared = await createToolset(options);

async function callThrough(toolset) {
  let last;
  for await (const output of toolset.aiSdk().add_0.execute({ a: 2, b: 3 }, { toolCallId: "1", messages: [] }))
    last = output;
  await toolset.close();
  return last;
}

const ways = {
  "as(user)": (id) => callThrough(shared.as({ id })),
  "createToolset({ user })": async (id) => callThrough(await createToolset({ ...options, user: { id } })),
  async "MCP client"() {
    const client = new Client({ name: "bench", version: "1" }, { versionNegotiation: { mode: "auto" } });
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
    await client.listTools();
    const result = await client.callTool({ name: "add_0", arguments: { a: 2, b: 3 } });
    await client.close();
    return result;
  },
};

const times = Object.fromEntries(Object.keys(ways).map((name) => [name, []]));
for (let round = 0; round < ROUNDS; round++) {
  for (const [name, request] of Object.entries(ways)) {
    const start = performance.now();
    for (let id = 1; id <= REQUESTS; id++) {
      const { content } = await request(id);
      if (content[0].text !== "5") throw new Error(`${name} gave a wrong answer: ${content[0].text}`);
    }
    times[name].push((performance.now() - start) / REQUESTS);
  }
}

const median = (name) => times[name].toSorted((a, b) => a - b)[Math.floor(ROUNDS / 2)];
const row = (name) => ({
  "ms per request": Number(median(name).toFixed(2)),
  "of the MCP client's time": Number((median(name) / median("MCP client")).toFixed(3)),
});
console.table(Object.fromEntries(Object.keys(ways).map((name) => [name, row(name)])));
await Promise.all([shared.close(), server.close()]);
