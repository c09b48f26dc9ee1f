import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { targets } from "../../src/core/target.ts";
import { viewOf } from "../../src/runtime/catalog/visible-catalog.ts";
import { createRuntime } from "../../src/server/runtime.ts";
import { clientOf } from "../support/client.ts";
import { repository, run } from "../support/process.ts";
import { hasSharedData, sharedJson, sharedPath } from "../support/shared.ts";
import { documentOf, fileOf, mockApi, partsOf } from "./support/openapi.ts";

const library = join(repository, "examples/openapi/library.yaml");

test("list shows each operation's size, missing credential or reason for omission", async () => {
  const paths = { "/a": { get: {}, trace: {} } };
  const document = documentOf(paths, {
    security: [{ key: [] }],
    components: { securitySchemes: { key: { type: "oauth2" } } },
  });
  const { stdout } = await run(["list", fileOf(document), "--base-url", (await mockApi()).url]);
  expect(stdout).toMatch(/get_a +GET \/a +\d+ +No credential: set OPENAPI_AUTH_KEY/);
  expect(stdout).toMatch(/trace_a +TRACE \/a +Left out: The method TRACE/);
});

test("call --dry-run prints the request without its secrets, and neither asks nor sends", async () => {
  const { url, requests } = await mockApi();
  const flags = ["--from", library, "--base-url", url, "--dry-run", "--header", "X-Token: a-second-secret"];
  const { stdout } = await run(["call", "remove_book", "id=7", ...flags], { env: { OPENAPI_AUTH_KEY: "a-secret" } });
  expect(stdout).toBe(
    `DELETE ${url}/books/7\naccept: application/json, */*;q=0.8\nx-token: [secret]\nx-api-key: [secret]\n`,
  );
  expect(requests).toEqual([]);
});

test("call --dry-run refuses an id that may have been rounded, as the call would", async () => {
  const flags = ["--from", library, "--base-url", (await mockApi()).url, "--dry-run"];
  const { stderr } = await run(["call", "get_book", "id=9007199254740992", ...flags]);
  expect(stderr).toContain("send it quoted");
});

test("a project's config names a document by a path from its own folder", async () => {
  const { url, requests } = await mockApi();
  const env = { LIBRARY_URL: url, OPENAPI_AUTH_KEY: "a-secret" };
  await run(["call", "get_book", "id=7", "--from", "examples/openapi"], { env });
  expect(requests).toMatchObject([{ target: "/books/7", headers: { "x-api-key": "a-secret" } }]);
});

describe.skipIf(!hasSharedData)("published documents", () => {
  test.each(hasSharedData ? sharedJson("openapi/cases.json").cases : [])(
    "request case $id",
    async ({ document, arguments: args, request }: any) => {
      const { url, requests } = await mockApi();
      const moved = JSON.parse(JSON.stringify(document).replaceAll("https://api.example.test", url));
      const client = await clientOf({
        source: fileOf(moved.swagger ? { ...moved, schemes: ["http"], host: new URL(url).host } : moved),
      });
      expect(await client.call("run", args)).toMatchObject({ isError: false });

      const [sent] = requests;
      expect(sent).toMatchObject({ method: request.method, target: request.target });
      for (const [name, value] of Object.entries(request.headers ?? {}))
        expect((name === "content-type" ? sent.headers[name].split(";")[0] : sent.headers[name]) ?? null).toBe(value);
      if (request.json) expect(JSON.parse(sent.text)).toEqual(request.json);
      else if (request.parts) {
        expect(await partsOf(sent)).toEqual(
          request.parts.map(({ name, text, json }) => [name, text ?? JSON.stringify(json)]),
        );
        expect(sent.text.match(/(?<=Content-Type: ).*/g)).toEqual(
          request.parts.map((part) => part.contentType).filter(Boolean),
        );
      } else expect(sent.text).toBe((request.text ?? "").replaceAll("+", "%20"));
    },
  );

  test("GitHub is listed in under 1,000 tokens by default, and a search finds its operations", async () => {
    const { url, requests } = await mockApi();
    const client = await clientOf({ source: { openapi: sharedPath("openapi/github.json"), baseUrl: url } });
    expect(JSON.stringify(await client.listTools()).length / 4).toBeLessThan(1000);
    expect((await client.call("search_tools", { query: "get a reference" })).text).toContain("git_get-ref");
    await client.call("call_read_tool", {
      name: "git_get-ref",
      arguments: { owner: "o", repo: "r", ref: "heads/main" },
    });
    expect(requests[0].target).toBe("/repos/o/r/git/ref/heads/main");
  });

  const operations = {
    "oai-3.2-tags.yaml": 4,
    "galaxy.yaml": 9,
    "petstore.yaml": 19,
    "qdrant.json": 69,
    "slack.json": 174,
    "twilio.yaml": 197,
    "discord.json": 242,
    "box.json": 296,
    "openai.yaml": 288,
    "stripe.yaml": 460,
    "kubernetes.json": 1123,
    "github.json": 1234,
  };

  test.each(Object.entries(operations))("%s has %i tools, each within 10,000 tokens", async (file, count) => {
    const source = { openapi: sharedPath(`openapi/${file}`), baseUrl: (await mockApi()).url };
    const runtime = await createRuntime({ source, audit: false, log: () => {} });
    await runtime.close();
    expect(runtime.catalog.sources[0].items).toHaveLength(count);
    expect(runtime.catalog.problems).toEqual([]);
    // Qdrant's recursive filters grow the most, so that document is lowered for every target.
    for (const target of file === "qdrant.json" ? targets : (["portable"] as const)) {
      const { items, problems } = viewOf(runtime.catalog, target);
      const sizes = items.map((tool) => Buffer.byteLength(JSON.stringify(tool)) / 4);
      expect(problems).toEqual([]);
      expect(Math.max(...sizes)).toBeLessThanOrEqual(10_000);
      if (file === "github.json") expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(450_000);
    }
  });
});
