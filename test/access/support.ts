import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { onTestFinished } from "vitest";
import { defineApp } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { createHandler } from "../../src/web/index.ts";
import { folderWith } from "../support/process.ts";
import { listenFor } from "../support/stores.ts";
import { d1 } from "../web/support.ts";

export const hosts = ["createServer", "createHandler"];

/** Serves an app on a port, through either entry. `settings` may be a function of the server's URL. */
export async function hosted(host, settings, tools = {}, options: any = {}) {
  const origin = await listenFor((request, response) =>
    host === "createServer" ? server.handler(request, response) : bridge(server, origin, request, response),
  );
  const url = `${origin}/mcp`;
  const logged = [];
  const lines = [];
  const file = join(folderWith(), "audit.jsonl");
  const app = defineApp({ name: "shop", url, ...(typeof settings === "function" ? settings(url) : settings) });
  const common = { app, tools, log: (level, message) => logged.push(`${level}: ${message}`) };
  const server: any =
    host === "createServer"
      ? await createServer({ ...common, store: ":memory:", audit: file, ...options })
      : createHandler({ ...common, store: d1(), audit: (line) => lines.push(line), ...options });
  onTestFinished(server.close);

  const audited = () =>
    (host === "createServer" ? readFileSync(file, "utf8").split("\n").filter(Boolean) : lines).map((line) =>
      JSON.parse(line),
    );
  /** Calls a tool with no session, and returns the HTTP response's parts. */
  const post = async (name, headers = {}, args = {}, query = "") => {
    const response = await fetch(url + query, {
      method: "POST",
      headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } }),
    });
    const { result, error } = await response.json();
    const challenge = response.headers.get("www-authenticate");
    return { status: response.status, challenge, text: result?.content[0].text ?? error.message };
  };
  return { server, url, origin, logged, audited, post };
}

/** Passes a request of Node's to a handler, as Deno would. */
async function bridge(handler, origin, incoming, outgoing) {
  const { method, headers, socket } = incoming;
  const body = method === "GET" || method === "HEAD" ? undefined : Readable.toWeb(incoming);
  const request = new Request(origin + incoming.url, { method, headers, body, duplex: "half" } as any);
  const response = await handler.fetch(request, { remoteAddr: { hostname: socket.remoteAddress } });
  outgoing.writeHead(response.status, [...response.headers].flat());
  for await (const chunk of response.body ?? []) outgoing.write(chunk);
  outgoing.end();
}

export const bearer = (token) => ({ authorization: `Bearer ${token}` });

/** An issuer that signs JWTs, and introspects the tokens in `opaque`. Its metadata names it `origin + claimedPath`. */
export async function mockIssuer(claimedPath = "") {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const opaque = new Map();
  const state = { isDown: false, introspected: [] };
  const issuer = await listenFor(async (request, response) => {
    const send = (status, body) => response.writeHead(status).end(JSON.stringify(body));
    if (state.isDown) return send(500, {});
    if (request.url === "/keys") return send(200, { keys: [await exportJWK(publicKey)] });
    if (request.url !== "/introspect") {
      const endpoints = { jwks_uri: `${issuer}/keys`, introspection_endpoint: `${issuer}/introspect` };
      return send(200, { issuer: issuer + claimedPath, ...endpoints });
    }
    if (request.headers.authorization !== `Basic ${btoa("api:s%3Acret")}`) return send(401, {});
    const token = new URLSearchParams(await text(request)).get("token");
    state.introspected.push(token);
    return send(200, opaque.has(token) ? { active: true, ...opaque.get(token) } : { active: false });
  });
  const sign = (claims) =>
    new SignJWT({ iss: issuer, sub: "ada", exp: Date.now() / 1000 + 600, ...claims })
      .setProtectedHeader({ alg: "ES256" })
      .sign(privateKey);
  return { issuer, sign, opaque, state, introspection: { clientId: "api", clientSecret: "s:cret" } };
}
