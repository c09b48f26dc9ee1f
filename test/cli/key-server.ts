import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";

/** A server that notes each request's key, and refuses it. */
export async function listenForKeys() {
  const keys = new Set();
  const server = createServer((request, response) => {
    keys.add(request.headers["x-key"]);
    response.writeHead(403).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { keys, url: `http://127.0.0.1:${(server.address() as any).port}/mcp` };
}
