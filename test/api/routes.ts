// What real servers answer to each method on each path. The console's /events and /api/ are private to its own page.
import { cli, eventually, folderWith, startNode } from "../support/process.ts";

const methods = ["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"];
const METADATA = "/.well-known/oauth-protected-resource";
const tool = 'import { tool } from "toolwright"; export default tool({ execute: () => "ok" });';
const withOauth = `import { defineApp } from "toolwright"; import { oauth } from "toolwright/server";
  export default defineApp({ auth: true, authenticate: oauth({ issuer: "https://issuer.invalid", resource: "https://mcp.invalid/mcp" }) });`;

export async function describeRoutes() {
  const [[open, page], [guarded]] = await Promise.all([
    start(["dev", "--console-port", "0"], {}, 2),
    start(["serve"], { "toolwright.config.ts": withOauth }, 1),
  ]);
  const paths = (url) => [url.pathname, "/health", "/ready", METADATA, METADATA + url.pathname, "/other"];
  return [
    `The endpoint\n${await probe(open, paths(open))}`,
    `The endpoint in a session\n${await probe(open, [open.pathname], await sessionAt(open))}`,
    `The endpoint of an app with oauth(), without a token\n${await probe(guarded, paths(guarded))}`,
    `The console, with its token\n${await probe(page, ["/"])}`,
  ].join("\n\n");
}

/** Gives the addresses that the command prints. */
function start(args, files, count) {
  const handle = startNode([cli, ...args, "--port", "0"], { cwd: folderWith({ "tools/it.ts": tool, ...files }) });
  return eventually(() => {
    const urls = handle.stderr.match(/http:\S+(?=\s)/g) ?? [];
    if (urls.length < count) throw new Error(`It has not started: ${handle.stderr}`);
    return urls.map((url) => new URL(url)).toSorted((a, b) => a.search.length - b.search.length);
  });
}

function send(url, method, message, headers = {}) {
  return fetch(url, {
    method,
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
    ...(method === "POST" && { body: JSON.stringify({ jsonrpc: "2.0", id: 1, ...message }) }),
  });
}

async function sessionAt(url) {
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } };
  const response = await send(url, "POST", { method: "initialize", params });
  return { "mcp-session-id": response.headers.get("mcp-session-id") };
}

async function probe(base, paths, headers?) {
  const lines = [];
  for (const path of paths) {
    const answers = [];
    for (const method of methods) {
      const response = await send(new URL(path + base.search, base), method, { method: "ping" }, headers);
      await response.body?.cancel();
      answers.push(`${method} ${response.status}`);
    }
    lines.push(`  ${path}: ${answers.join(", ")}`);
  }
  return lines.join("\n");
}
