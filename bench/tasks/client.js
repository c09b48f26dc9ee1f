// Starts servers, and calls them as a 2026-07-28 client with the tasks extension.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Agent, request as post } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";

const META = "io.modelcontextprotocol/";
const _meta = {
  [`${META}protocolVersion`]: "2026-07-28",
  [`${META}clientCapabilities`]: { extensions: { [`${META}tasks`]: {} } },
};

/** Resolves once it serves. */
export function startServer(env) {
  const args = [
    join(import.meta.dirname, "../../dist/cli/main.js"),
    "serve",
    join(import.meta.dirname, "project"),
    "--port",
    "0",
  ];
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env }, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  return new Promise((resolve, reject) => {
    let output = "";
    child.stderr.on("data", (text) => {
      const url = /http:\S+(?=\n)/.exec((output += text))?.[0];
      if (url) resolve({ url, pid: child.pid, kill: () => (child.kill("SIGKILL"), exited) });
    });
    void exited.then(() => reject(new Error(`The server did not start:\n${output}`)));
  });
}

const agent = new Agent({ keepAlive: true });

/** With `node:http`, since `fetch` would cost more than the server's own work. */
export async function request({ url }, method, params) {
  const headers = {
    "content-type": "application/json",
    accept: "application/json",
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": method,
    "mcp-name": params.name ?? params.taskId,
  };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } });
  const response = await new Promise((resolve, reject) =>
    post(url, { method: "POST", headers, agent }, resolve).on("error", reject).end(body),
  );
  return (await json(response)).result;
}
