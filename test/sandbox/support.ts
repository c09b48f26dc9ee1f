import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { stringify } from "yaml";
import { clientOf } from "../support/client.ts";
import { folderWith, run } from "../support/process.ts";

export const sha256 = (text) => `sha256:${createHash("sha256").update(text).digest("hex")}`;

/** A script whose action has `body`, and gives what that returns as text. The body starts on line 1. */
export const returning = (body) =>
  `export default async (input, ctx) => ({ content: [{ type: "text", text: JSON.stringify(await (async () => { ${body}\n})()) ?? "undefined" }] });`;

export function entry(name, source, fields = {}) {
  return {
    name,
    description: name,
    inputSchema: { type: "object", properties: {}, additionalProperties: true },
    action: `${name}.js`,
    actionHash: sha256(source),
    ...fields,
  };
}

export const manifestText = (fields) => stringify({ schemaVersion: "1.0", name: "kit", version: "1.2.3", ...fields });

/** Writes a manifest with a tool for each of `scripts`, and gives its path. */
export function manifestWith(scripts, fields = {}, files = {}) {
  const named = Object.entries<string>(scripts);
  const folder = folderWith({
    "manifest.yml": manifestText({ tools: named.map(([name, source]) => entry(name, source)), ...fields }),
    ...Object.fromEntries(named.map(([name, source]) => [`${name}.js`, source])),
    ...files,
  });
  return join(folder, "manifest.yml");
}

export function actionsOf(scripts, options = {}, fields = {}) {
  return clientOf({ source: { manifest: manifestWith(scripts, fields), rateLimit: 0, ...options } });
}

/** Runs `body` as an action, and gives what it returns. */
export async function evaluate(body, options = {}, fields = {}) {
  const { isError, text } = await (await actionsOf({ it: returning(body) }, options, fields)).call("it");
  if (isError) throw new Error(text);
  return text === "undefined" ? undefined : JSON.parse(text);
}

/** A server on loopback. A route is a body, or a function of the response and the request. */
export async function site(routes = {}) {
  const requests: any[] = [];
  const server = createServer((request, response) => {
    void readAll(request).then((body) => {
      const seen = { method: request.method, url: request.url!, headers: request.headers, body };
      requests.push(seen);
      const route = routes[seen.url.split("?")[0]!];
      if (typeof route === "function") return route(response, seen);
      response.writeHead(route === undefined ? 404 : 200).end(route);
    });
  });
  let connections = 0;
  await once(server.on("connection", () => connections++).listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  const { port } = server.address() as any;
  const host = `127.0.0.1:${port}`;
  return { routes, requests, port, host, url: `http://${host}`, close, connections: () => connections };
}

export const redirect = (status, location) => (response) => response.writeHead(status, { location }).end("moved");

/** Someone with a home folder of their own, who runs the command. */
export function user() {
  const home = folderWith();
  const env = { HOME: home, USERPROFILE: home };
  const state = join(home, ".git-doc-mcp");
  const auditFile = join(state, "logs/audit.jsonl");
  return {
    env,
    state,
    auditFile,
    run: (args, options: any = {}) => run(args, { ...options, env: { ...env, ...options.env } }),
    audit: () =>
      (existsSync(auditFile) ? readFileSync(auditFile, "utf8").trim().split("\n") : []).map((line) => JSON.parse(line)),
  };
}
