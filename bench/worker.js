// A Worker with one tool, ours and the official SDK's: its size, and its start on workerd. It needs Node 22.19 or later.
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { rounded } from "./contestants.js";

const RUNS = 7;

const workers = {
  Toolwright: {
    resolveDir: `${import.meta.dirname}/..`,
    contents: `import { tool, z } from "toolwright";
      import { createHandler } from "toolwright/web";
      const add = tool({ args: { a: z.number(), b: z.number() }, execute: ({ a, b }) => a + b });
      export default createHandler({ tools: { add } });`,
  },
  "official SDK": {
    resolveDir: import.meta.dirname,
    contents: `import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
      import { z } from "zod";
      const inputSchema = z.object({ a: z.number(), b: z.number() });
      const handler = createMcpHandler(() => {
        const mcp = new McpServer({ name: "sdk", version: "1.0.0" });
        mcp.registerTool("add", { inputSchema }, ({ a, b }) => ({ content: [{ type: "text", text: String(a + b) }] }));
        return mcp;
      });
      export default { fetch: (request) => handler.fetch(request) };`,
  },
  "no server": {
    contents: 'export default { fetch: () => Response.json({ result: { content: [{ text: "3" }] } }) };',
  },
};

const _meta = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
};
const call = {
  method: "POST",
  headers: {
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": "tools/call",
    "mcp-name": "add",
  },
  body: JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "add", arguments: { a: 1, b: 2 }, _meta },
  }),
};

/** Bundles with the conditions that Wrangler uses. */
function bundle(stdin, minify) {
  const conditions = ["workerd", "worker", "browser"];
  return buildSync({ stdin, minify, conditions, bundle: true, format: "esm", write: false }).outputFiles[0].text;
}

/** Returns the milliseconds from starting workerd to the answer of its first call. */
async function timeStart(script) {
  const startedAt = performance.now();
  const options = { modules: true, script, compatibilityDate: "2026-12-01", cf: false, port: 0 };
  const miniflare = new Miniflare(convertV4MiniflareOptions(options));
  try {
    const answer = await (await miniflare.dispatchFetch("http://localhost/mcp", call)).text();
    if (!answer.includes('"text":"3"')) throw new Error(`The answer is wrong: ${answer}`);
    return performance.now() - startedAt;
  } finally {
    await miniflare.dispose();
  }
}

const kilobytes = (script) => rounded(gzipSync(script).length / 1000, 0);
const results = Object.entries(workers).map(([name, stdin]) => ({
  name,
  stdin,
  script: bundle(stdin, false),
  times: [],
}));
for (let run = 0; run < RUNS; run++) for (const { script, times } of results) times.push(await timeStart(script));

const rows = results.map(({ name, stdin, script, times }) => [
  name,
  {
    "gzipped, kB": kilobytes(script),
    "minified too, kB": kilobytes(bundle(stdin, true)),
    "best start, ms": rounded(Math.min(...times), 0),
  },
]);
console.table(Object.fromEntries(rows));
