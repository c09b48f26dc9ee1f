import { expect, test } from "vitest";
import { defaultName } from "../../src/cli/server-spec.ts";
import { listenForKeys } from "./key-server.ts";
import { run } from "./support.ts";

test("a header whose variable is not set is refused", async () => {
  const { keys, url } = await listenForKeys();
  const { code, stderr } = await run(["list", url, "--header", "X-Key: from-env:NOT_SET_ANYWHERE"]);
  expect({ code, keys: keys.size }).toEqual({ code: 2, keys: 0 });
  expect(stderr).toContain("NOT_SET_ANYWHERE, which is not set");
});

test("a key in a manifest's address does not become the entry's name", () => {
  expect(defaultName([{ manifest: `https://example.org/docs/${"a1".repeat(12)}/manifest.yml` }])).toBe("docs");
});
