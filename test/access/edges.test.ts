import { readdirSync } from "node:fs";
import { join as joinPath } from "node:path";
import { describe, expect, test } from "vitest";
import { defineApp, resource, tool, z } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { clientOf } from "../support/client.ts";
import { eventually, folderWith, run, serve } from "../support/process.ts";
import { emptyStore, storeKinds } from "../support/stores.ts";
import { accept, connect, join, MODERN, textOf } from "../support/wire.ts";

const idIn = (text) => /consent approve (\w+)/.exec(text)[1];
const project = (fields) =>
  folderWith({ "tools/it.ts": `import { tool, z } from "toolwright"; export default tool({ ${fields} });` });

async function approveAfterCall(cwd, env = {}) {
  const id = idIn((await run(["call", "it"], { cwd, env })).stderr);
  await run(["consent", "approve", id, "--yes"], { cwd });
  return id;
}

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
  const { url } = await serve("http", { source: project('execute: () => "x".repeat(60_000)') });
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

test("an approval is for what was shown, also where a default has changed since", async () => {
  const cwd = project(
    "args: { to: z.string().default(() => process.env.TO!) }, consent: true, execute: ({ to }) => to",
  );
  await approveAfterCall(cwd, { TO: "staging" });
  expect((await run(["call", "it"], { cwd, env: { TO: "prod" } })).code).toBe(1);
  expect((await run(["call", "it"], { cwd, env: { TO: "staging" } })).stdout).toBe("staging\n");

  const ids = z.array(z.int()).transform((list) => new Set(list));
  const client = await clientOf({ tools: { it: tool({ args: { ids }, consent: true, execute() {} }) } });
  expect((await client.call("it", { ids: [41] }, { consent: false })).questions[0].message).toContain("41");
});

test("a call that waits for approval does not use up its rate limit", async () => {
  const cwd = project('rateLimit: { calls: 1, per: "day" }, consent: true, execute: () => "ran"');
  await approveAfterCall(cwd);
  expect((await run(["call", "it"], { cwd })).stdout).toBe("ran\n");
  expect((await run(["call", "it", "--yes"], { cwd })).stderr).toContain("rate limit");
});

test("denying an approval takes back those that came with it", async () => {
  const cwd = project('consent: "always", execute: (_, { consent }) => consent("more", "More?")');
  await approveAfterCall(cwd);
  await run(["consent", "deny", await approveAfterCall(cwd)], { cwd });
  expect(JSON.parse((await run(["consent", "list", "--json"], { cwd })).stdout).requests).toEqual([]);
});

test("outside a project, a grant needs to be told its store", async () => {
  expect(await run(["consent", "grant", "it"], { cwd: folderWith() })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--store"),
  });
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

test.skipIf(process.platform === "win32")(
  "a holder that was only frozen does not go on with a call that was given up",
  async () => {
    const source = project(`async execute(_, { consent, signal }) {
    signal.onabort = () => console.error("stopped");
    await consent("go", "Go?");
    console.error("went on");
  }`);
    const options = { source, store: joinPath(folderWith(), "store.db") };
    const [holder, other] = await Promise.all(
      [0, 1].map(async () => join(await serve("http", options), { version: MODERN })),
    );
    const { requestState } = (await holder.call("it")).result;
    holder.server.child.kill("SIGSTOP");
    expect(
      textOf(await other.call("it", {}, { requestState, inputResponses: { go: accept({ confirm: true }) } })),
    ).toMatch(/not run again/);
    holder.server.child.kill("SIGCONT");
    await eventually(() => expect(holder.server.stderr).toContain("stopped"));
    await holder.request("server/discover");
    expect(holder.server.stderr).not.toContain("went on");
  },
);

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

test("a grant that could not work is refused, and looking creates no store", async () => {
  const { consent } = await clientOf({ tools: { it: tool({ consent: true, execute: () => "" }) } });
  await expect(consent.grant("It")).rejects.toThrow('Did you mean "it"?');
  await expect(consent.grant("orders_*")).rejects.toThrow("no glob");
  await expect(consent.grant("it", { ttl: "soon" as any })).rejects.toThrow("milliseconds");
  await consent.grant("it", { ttl: "8h" });
  expect(await consent.check("it")).toBe(true);
  const cwd = folderWith();
  expect([
    (await run(["consent", "list", "--store", "typo.db"], { cwd })).code,
    (await run(["migrate", "--store", "sqlite:a.db"], { cwd })).code,
  ]).toEqual([0, 1]);
  expect(readdirSync(cwd)).toEqual([]);
});
