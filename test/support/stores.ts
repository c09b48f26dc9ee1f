import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import postgres from "postgres";
import { inject, onTestFinished } from "vitest";
import { locateStore } from "../../src/store/drivers/location.ts";
import { createStore } from "../../src/store/drivers/open.ts";
import { folderWith } from "./process.ts";

const server = process.env.TEST_POSTGRES_URL;

/** The stores that this run tests. Each project in vitest.config.ts names its own. */
export const storeKinds: string[] = inject("storeKinds" as never);

/** The address of an empty store that is removed after the test. */
export async function emptyStore(kind) {
  if (kind === "sqlite") return join(folderWith(), "store.db");
  const name = `toolwright_${randomUUID().replaceAll("-", "")}`;
  const admin = postgres(server, { max: 1 });
  await admin.unsafe(`CREATE DATABASE ${name}`);
  onTestFinished(async () => {
    await admin.unsafe(`DROP DATABASE ${name} WITH (FORCE)`);
    await admin.end();
  });
  return Object.assign(new URL(server), { pathname: name }).href;
}

/** The store at an address, which is closed after the test. */
export function storeAt(address, log: any = () => {}) {
  const store = createStore(locateStore(address, undefined, { root: undefined, name: "test", isNamed: true }), log);
  onTestFinished(() => store.close());
  return store;
}

/** Starts an HTTP server on loopback for the test, and gives its origin. */
export async function listenFor(handler) {
  const http = createServer(handler).listen(0, "127.0.0.1");
  await once(http, "listening");
  onTestFinished(() => http.close().closeAllConnections());
  return `http://127.0.0.1:${(http.address() as any).port}`;
}

/** A proxy that sends each POST to the next of `urls`, and all else to the first. */
export async function roundRobin(urls) {
  let posts = 0;
  const origin = await listenFor((incoming, outgoing) => {
    const url = urls[incoming.method === "POST" ? posts++ % urls.length : 0];
    const target = incoming.url.startsWith("/mcp") ? url : new URL(incoming.url, url);
    const onward = request(target, { method: incoming.method, headers: incoming.headers }, (response) => {
      outgoing.writeHead(response.statusCode, response.headers).flushHeaders();
      response.on("error", () => outgoing.destroy()).pipe(outgoing);
    });
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
    outgoing.on("close", () => outgoing.writableFinished || onward.destroy());
  });
  return `${origin}/mcp`;
}
