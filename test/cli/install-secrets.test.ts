import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { defaultName } from "../../src/cli/server-spec.ts";
import { run } from "./support.ts";

/** A server that notes each request's key, and refuses it. */
async function listenForKeys() {
  const keys = new Set();
  const server = createServer((request, response) => {
    keys.add(request.headers["x-key"]);
    response.writeHead(403).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { keys, url: `http://127.0.0.1:${(server.address() as any).port}/mcp` };
}

test("a header whose variable is not set is refused", async () => {
  const { keys, url } = await listenForKeys();
  const { code, stderr } = await run(["list", url, "--header", "X-Key: from-env:NOT_SET_ANYWHERE"]);
  expect({ code, keys: keys.size }).toEqual({ code: 2, keys: 0 });
  expect(stderr).toContain("NOT_SET_ANYWHERE, which is not set");
});

test("a key in a manifest's address does not become the entry's name", () => {
  expect(defaultName([{ manifest: `https://example.org/docs/${"a1".repeat(12)}/manifest.yml` }])).toBe("docs");
});
