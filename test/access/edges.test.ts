import { describe, expect, test } from "vitest";
import { defineApp, resource, tool } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { clientOf } from "../support/client.ts";
import { folderWith } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";
import { emptyStore, storeKinds } from "../support/stores.ts";
import { connect, join, MODERN } from "../support/wire.ts";

const idIn = (text) => /consent approve (\w+)/.exec(text)[1];
const project = (fields) =>
  folderWith({ "tools/it.ts": `import { tool, z } from "toolwright"; export default tool({ ${fields} });` });

test("a hidden resource cannot be read in another spelling, nor listed by a template", async () => {
  const resources = [
    resource({ uri: "docs://secret", auth: true, execute: () => "secret" }),
    resource({
      uri: "docs://{name}",
      list: () => [{ uri: "docs://secret" }, { uri: "docs://open" }],
      execute: ({ name }) => name,
    }),
  ];
  const client = await clientOf({ resources });
  await expect(client.readResource("docs://%73ecret")).rejects.toThrow("no resource");
  expect(await client.listResources()).toMatchObject([{ uri: "docs://open" }]);
});

test("a hidden template stays hidden when another part of the URI has a stray percent sign or an escaped slash", async () => {
  const resources = [
    resource({ uri: "docs://secret/{page}", auth: true, execute: () => "secret" }),
    resource({ uri: "docs://{book}/{page}", execute: ({ book, page }) => `${book}: ${page}` }),
  ];
  const client = await clientOf({ resources });
  await expect(client.readResource("docs://%73ecret/100%")).rejects.toThrow("no resource");
  await expect(client.readResource("docs://%73ecret/a%2Fb")).rejects.toThrow("no resource");
  expect((await client.readResource("docs://open/100%%20off")).contents).toMatchObject([{ text: "open: 100% off" }]);
});

test("a policy on a prefix also guards what a wrapped server has but does not list", async () => {
  // The rest of a long text is such a resource.
  const { url } = await serveInProcess("http", { source: project('execute: () => "x".repeat(60_000)') });
  const { uri } = (await (await join({ url }, { version: MODERN })).call("it")).result.content[2];
  const app = defineApp({ sources: [{ url, prefix: "far" }], policies: { "far_*": { auth: true } } });
  const client = await clientOf({ app, tools: {} });
  await expect(client.readResource(uri)).rejects.toThrow("no resource");
  expect((await client.as({ id: 1 }).readResource(uri)).contents).toHaveLength(1);
});

test("a later project's default profile is never silently dropped", async () => {
  const narrowed = folderWith({ "tools/_none.ts": "", "config/mcp.yml": "primary:\n  tools: []\n" });
  await expect(createServer({ source: [project("execute() {}"), narrowed] })).rejects.toThrow("Only the first project");
});

test("what authenticate throws is logged without any credential of the request", async () => {
  const logged = [];
  const app = defineApp({
    authenticate: ({ headers }) =>
      Promise.reject(new Error(`Bad ${headers.get("x-api-key")} and ${headers.get("cookie")}`)),
  });
  const { fetch } = await createServer({ app, tools: {}, log: (_, message) => logged.push(message) });
  await fetch(
    new Request("http://localhost/mcp", { method: "POST", headers: { "x-api-key": "swordfish", cookie: "s=haddock" } }),
  );
  expect(logged).toEqual(["A request was refused with 503. authenticate() failed: Bad … and s=…"]);
});

describe.each(storeKinds)("on %s", (kind) => {
  test("identical calls that race leave one request", async () => {
    const client = await clientOf({
      tools: { it: tool({ consent: true, execute() {} }) },
      store: await emptyStore(kind),
    });
    const results = await Promise.all(Array.from({ length: 6 }, () => client.call("it")));
    expect(new Set(results.map(({ text }) => idIn(text))).size).toBe(1);
  });

  test("consents and a form that are asked together travel in one round", async () => {
    const source = project(
      'execute: (_, c) => Promise.all([c.input("a", "A?", {}), c.consent("b", "B?"), c.consent("c", "C?")])',
    );
    const wire = await connect({ transport: "stdio", version: MODERN, source, store: await emptyStore(kind) });
    expect(Object.keys((await wire.call("it")).result.inputRequests).toSorted()).toEqual(["a", "b", "c"]);
  });
});

test.each<[any, string]>([
  [{ policies: { delte: { consent: true } } }, 'Did you mean "delete"?'],
  [{ profiles: { most: { tools: ["*", "!delete"] } } }, "only * has a meaning"],
  [
    { profiles: { staff: { tools: ["delte", "del*"] } } },
    '"delte" in the profile "staff" matches no tool. Did you mean',
  ],
])("a guard that would silently not hold stops the server: %#", async (config, message) => {
  await expect(createServer({ app: defineApp(config), tools: { delete: tool({ execute() {} }) } })).rejects.toThrow(
    message,
  );
});

test.each(["shared:\n  primary: { tools: [a] }\n", "shared:\n  profile:\n    primary: { tools: [a] }\n"])(
  "a misplaced profile is an error: %#",
  async (yaml) => {
    await expect(createServer(folderWith({ "tools/_none.ts": "", "config/mcp.yml": yaml }))).rejects.toThrow(
      'go under "profiles"',
    );
  },
);
