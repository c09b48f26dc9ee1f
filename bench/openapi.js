// The size of an OpenAPI document's list of tools, and the time from starting a server on stdio to the end of that list.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { launch, LEGACY, machine, median, rounded, ROUNDS } from "./contestants.js";

const document = resolve(process.argv[2] ?? join(import.meta.dirname, "../../shared/data/openapi/github.json"));
if (!existsSync(document)) {
  console.error("Name a document, as in: npm run bench:openapi -- api.github.com.json");
  process.exit(2);
}

// No tool is called, but the document's own servers are replaced all the same.
const mock = createServer((_, response) => response.end()).unref();
await once(mock.listen(0, "127.0.0.1"), "listening");
const baseUrl = `http://127.0.0.1:${mock.address().port}`;

const serve = ["../dist/cli/main.js", "serve", document, "--base-url", baseUrl];
const servers = {
  fastmcp: ["servers/fastmcp-openapi.js", document, baseUrl],
  "Toolwright, --no-search": [...serve, "--no-search"],
  "Toolwright, with search": serve,
};

async function list(args) {
  const began = performance.now();
  const child = launch(args);
  child.stderr.resume();
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const clientInfo = { name: "bench", version: "1.0.0" };
  send({ id: 0, method: "initialize", params: { protocolVersion: LEGACY, capabilities: {}, clientInfo } });
  const tools = [];
  for await (const line of createInterface(child.stdout)) {
    const { id, result } = JSON.parse(line);
    if (result === undefined) continue;
    if (id === 0) send({ method: "notifications/initialized" });
    else tools.push(...result.tools);
    if (id === 0 || result.nextCursor) {
      send({ id: id + 1, method: "tools/list", params: { cursor: result.nextCursor } });
      continue;
    }
    const ms = performance.now() - began;
    child.stdin.end();
    const deadline = setTimeout(() => child.kill("SIGKILL"), 1000);
    await once(child, "exit");
    clearTimeout(deadline);
    return { ms, tools: tools.length, tokens: Math.round(Buffer.byteLength(JSON.stringify(tools)) / 4) };
  }
  throw new Error(`${args[0]} did not list its tools.`);
}

const runs = new Map(Object.keys(servers).map((name) => [name, []]));
// The first run fills the caches, and is not counted.
for (let round = 0; round <= ROUNDS; round++)
  for (const [name, results] of runs) results.push(await list(servers[name]));

const timeOf = (name) =>
  median(
    runs
      .get(name)
      .slice(1)
      .map(({ ms }) => ms),
  );
const rows = [...runs].map(([name, [{ tools, tokens }]]) => [
  name,
  { tools, tokens, ms: Math.round(timeOf(name)), "× fastmcp": rounded(timeOf(name) / timeOf("fastmcp")) },
]);
console.log(`\nstdio, start to the end of tools/list. A token is 4 bytes. ${machine}.`);
console.table(Object.fromEntries(rows));
