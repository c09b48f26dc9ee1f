import { describe, expect, test } from "vitest";
import { defineApp, tool } from "../../src/index.ts";
import { createHandler, files } from "../../src/web/index.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { emptyStore, storeKinds } from "../support/stores.ts";
import { alternate, d1, instances } from "../web/support.ts";
import { as, authenticate, bytesOf, linkOf, post, sha256, tools, urlIn } from "./support.ts";

const url = "https://mcp.example.com/mcp";
const app = defineApp({ url, authenticate });
const [MODERN] = officialClients;

test("a handler without files says what it lacks", async () => {
  const { call } = await connectOfficial(MODERN, url, {}, { fetch: instances({ app, tools }), requestInit: as("ada") });
  expect((await call("make")).content[0].text).toContain('pass "files" and "store" to createHandler()');
  expect((await call("take")).content[0].text).toContain('pass "files" and "store" to createHandler()');
  expect(() => createHandler({ tools, files })).toThrow('"files" needs a store');
  expect(() => createHandler({ tools, files: true as never })).toThrow('imported from "toolwright/web"');
});

test("the limit on transfers holds across an instance's requests", async () => {
  const handler = createHandler({ app: defineApp({ url }), tools, files, store: d1(), limits: { fileTransfers: 1 } });
  const fetch = alternate([handler]);
  const { call } = await connectOfficial(MODERN, url, {}, { fetch });
  const { uri } = linkOf(await call("make"));
  const unread = await fetch(uri, {});
  expect((await fetch(uri, {})).status).toBe(503);
  await unread.arrayBuffer();
  expect(await (await fetch(uri, {})).bytes()).toHaveLength(5);
});

describe.each(storeKinds)("on %s", (kind) => {
  const serve = async (served) =>
    instances({ app, tools: served, files, store: kind === "sqlite" ? d1() : await emptyStore(kind) });

  test.each(officialClients)("client %s uploads and downloads through any instance", async (client) => {
    const fetch = await serve(tools);
    const { call } = await connectOfficial(client, url, {}, { fetch, requestInit: as("ada") });
    const bytes = bytesOf(1_000_000);
    const { uri } = linkOf(await call("make", { size: bytes.length }));
    expect((await fetch(uri, as("bob"))).status).toBe(403);
    expect(sha256(await (await fetch(uri, as("ada"))).bytes())).toBe(sha256(bytes));

    expect((await post(urlIn(await call("take")), bytes, "a.zip", as("ada"), fetch)).status).toBe(200);
    expect((await call("take")).content[0].text).toBe(`a.zip application/zip 1000000 ${sha256(bytes)}`);
  });

  test("a call that runs again for each answer keeps its earlier upload", async () => {
    const both = tool({
      readOnly: true,
      async execute(_, ctx) {
        const [left, right] = [await ctx.upload("left", "one"), await ctx.upload("right", "two")];
        return `${await left.text()} ${await right.text()}`;
      },
    });
    const fetch = await serve({ both });
    const upload = async ({ params }) => {
      await post(params.url, params.message, "a.txt", as("ada"), fetch);
      return { action: "accept" };
    };
    const options = { fetch, requestInit: as("ada"), elicitation: { url: {} } };
    const { call } = await connectOfficial(MODERN, url, { "elicitation/create": upload }, options);
    expect((await call("both")).content[0].text).toBe("one two");
  });
});
