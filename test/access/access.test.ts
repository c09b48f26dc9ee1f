import { readdirSync, readFileSync, statSync } from "node:fs";
import { join as joinPath } from "node:path";
import { describe, expect, test } from "vitest";
import { defineApp, tool } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { bank, openBank } from "../support/bank.ts";
import { clientOf } from "../support/client.ts";
import { eventually, folderWith, kitchen } from "../support/process.ts";
import { accept, connect, join, LEGACY, MODERN, textOf, Wire } from "../support/wire.ts";

const names = (list) => list.map(({ name }) => name);
const toolsOf = async (wire) => names((await wire.request("tools/list")).result.tools);
const ok = tool({ execute: () => "ok" });

describe.each([MODERN, LEGACY])("on %s", (version) => {
  test("what a caller cannot list, it cannot call, complete, read or watch, and it looks absent", async () => {
    const { options, done } = await openBank();
    const ada = await connect({ transport: "http", version, user: "ada", ...options });
    const [bob, nobody] = [await join(ada.server, { version, user: "bob" }), await join(ada.server, { version })];
    const guarded = async (wire) => (await toolsOf(wire)).filter((name) => ["balance", "freeze"].includes(name));
    expect([await guarded(ada), await guarded(bob), await guarded(nobody)]).toEqual([
      ["balance", "freeze"],
      ["balance"],
      [],
    ]);
    expect([textOf(await bob.call("balance")), textOf(await nobody.call("whoami"))]).toEqual(["bob has 5", "nobody"]);
    expect((await ada.request("tools/list")).result.cacheScope).not.toBe("public");

    const argument = { name: "item", value: "" };
    const attempts = (tool, prompt, scheme): [string, object][] => [
      ["tools/call", { name: tool }],
      ["prompts/get", { name: prompt, arguments: { branch: "north" } }],
      ["resources/read", { uri: `${scheme}://key` }],
      ["completion/complete", { ref: { type: "ref/prompt", name: prompt }, argument }],
      ["completion/complete", { ref: { type: "ref/resource", uri: `${scheme}://{item}` }, argument }],
    ];
    const replies = async (wire, ...rest: [any, any, any]) => {
      const all = await Promise.all(attempts(...rest).map(([method, params]) => wire.request(method, params)));
      return JSON.stringify(all.map(({ status, error }) => [status, error])).replace(
        new RegExp(rest.join("|"), "g"),
        "NAME",
      );
    };
    expect(await replies(bob, "freeze", "report", "vault")).toBe(await replies(bob, "absent", "missing", "void"));
    expect((await bob.call("freeze", { region: "north" })).error.code).toBe(-32602);
    expect((await bob.call("freez")).error.message).not.toContain("freeze");
    expect(done()).toEqual([]);
    expect(await replies(ada, "freeze", "report", "vault")).not.toContain("code");
    for (const method of ["prompts/list", "resources/list", "resources/templates/list"]) {
      const mentions = async (wire) => /report|vault:/.test(JSON.stringify(await wire.request(method)));
      expect([await mentions(ada), await mentions(bob)]).toEqual([true, false]);
    }

    const uris = ["vault://key", "rates://today"];
    if (version === MODERN) {
      void bob.request("subscriptions/listen", { notifications: { resourceSubscriptions: uris } });
      await bob.seen("notifications/subscriptions/acknowledged");
    } else {
      for (const uri of uris) await bob.request("resources/subscribe", { uri });
      await bob.openStream();
    }
    void ada.call("wait");
    expect((await bob.seen("notifications/resources/updated")).params.uri).toBe("rates://today");
  });

  test("a rate limit is per tool and caller, and says when to retry", async () => {
    const ada = await connect({ transport: "http", version, user: "ada", ...(await openBank()).options });
    const tries = async (user, count) => {
      const results = [];
      for (let i = 0; i < count; i++)
        results.push((await (await join(ada.server, { version, user })).call("quote")).result);
      return results;
    };
    for (const user of ["ada", undefined]) {
      const results = await tries(user, 3);
      expect(results.map(({ isError }) => isError)).toEqual([undefined, undefined, true]);
      expect(results[2].content[0].text).toMatch(/2 calls in 3600 s\. Retry in 3\d{3} s\.$/);
      expect(results[2]._meta["toolwright/retryAfterMs"]).toBeGreaterThan(3_000_000);
    }
    expect(textOf(await ada.call("whoami"))).toBe("ada");
  });
});

test("bad credentials get 401, and never reach the log", async () => {
  const { server } = await connect({ transport: "http", version: MODERN, ...(await openBank()).options });
  for (const token of ["eve", "malformed-swordfish"]) {
    const response = await fetch(server.url, { method: "POST", headers: { authorization: `Bearer ${token}` } });
    expect([response.status, response.headers.get("www-authenticate")]).toEqual([
      401,
      expect.stringMatching(/^Bearer error="invalid_token"/),
    ]);
  }
  await eventually(() => expect(server.stderr).toContain("authenticate() gave no user"));
  expect(server.stderr).not.toContain("swordfish");
});

test("a session belongs to the user who opened it", async () => {
  const ada = await connect({ transport: "http", version: LEGACY, user: "ada", ...(await openBank()).options });
  for (const headers of [{ authorization: "Bearer bob" }, {}]) {
    const thief = Object.assign(new Wire(ada.server, LEGACY), { session: ada.session, headers });
    expect([(await thief.call("whoami")).status, await thief.send({ id: "x", result: {} })]).toEqual([404, 404]);
    for (const method of ["GET", "DELETE"])
      expect(
        (await fetch(ada.server.url, { method, headers: { ...headers, "mcp-session-id": ada.session } })).status,
      ).toBe(404);
  }
  expect(textOf(await ada.call("whoami"))).toBe("ada");
});

test.each([
  [undefined, 401],
  [true, 401],
  [false, 415],
])("an app with authenticate and auth: %s answers a caller without credentials with %i", async (auth, status) => {
  const server = await createServer({ app: defineApp({ authenticate: () => undefined, auth }), tools: {}, log() {} });
  const response = await server.fetch(new Request("http://localhost/mcp", { method: "POST" })).finally(server.close);
  expect(response.status).toBe(status);
});

test("a public name in allowedHosts, with no authenticate, stops the start", async () => {
  const server = await createServer({ tools: {}, allowedHosts: ["mcp.example.com"] });
  await expect(server.listen({ port: 0 }).finally(server.close)).rejects.toThrow('Give the app an "authenticate"');
});

test("an allow that fails, or gives a promise, says no", async () => {
  const guarded = (allow) => tool({ allow, execute() {} });
  expect(() => guarded(async () => false)).toThrow("not async");
  const tools = {
    throws: guarded((user) => user.roles.includes("x")),
    promises: guarded(() => Promise.resolve(true)),
    ok,
  };
  expect(names(await (await clientOf({ tools, user: { id: 1 } })).listTools())).toEqual(["ok"]);
});

test("a later app's authenticate is never silently skipped", async () => {
  await expect(createServer({ source: [kitchen, bank] })).rejects.toThrow("Only the first app");
});

test("the audit log has each call, refusal and consent, and no secret", async () => {
  const file = joinPath(folderWith({ "audit.jsonl": "" }), "audit.jsonl");
  const bob = await connect({
    transport: "http",
    version: LEGACY,
    user: "bob",
    audit: file,
    ...(await openBank()).options,
  });
  bob.onQuestion = () => accept({ confirm: true });
  await bob.call("pay", { amount: 1, currency: "swordfish" });
  await bob.call("pay", { amount: "swordfish" });
  await bob.call("freeze");
  await bob.request("resources/read", { uri: "vault://swordfish" });
  await bob.request("completion/complete", {
    ref: { type: "ref/resource", uri: "db://swordfish" },
    argument: { name: "", value: "" },
  });
  await fetch(bob.server.url, { method: "POST", headers: { authorization: "Bearer swordfish" } });

  const text = readFileSync(file, "utf8");
  const records = text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(records.map(({ event, name, outcome, user }) => [event, name, outcome, user])).toEqual([
    ["consent", "pay", "confirmed", "bob"],
    ["call", "pay", "ok", "bob"],
    ["refusal", "pay", "bad-arguments", "bob"],
    ["refusal", "freeze", "not-found", "bob"],
    ["refusal", undefined, "not-found", "bob"],
    ["refusal", undefined, "not-found", "bob"],
    ["refusal", undefined, "invalid-token", null],
  ]);
  expect(records[1]).toMatchObject({
    time: expect.stringMatching(/^\d{4}-.*Z$/),
    durationMs: expect.any(Number),
    client: "wire",
  });
  expect([text.includes("swordfish"), text.includes(bob.session)]).toEqual([false, false]);
  expect(process.platform === "win32" ? 0 : statSync(file).mode & 0o077).toBe(0);
});

test("the audit log is rotated, and keeps as many files as it is told", async () => {
  const folder = folderWith();
  const app = defineApp({ audit: { file: joinPath(folder, "a.jsonl"), maxBytes: 300, keep: 2 } });
  const client = await clientOf({ app, tools: { ok }, audit: undefined });
  for (let i = 0; i < 20; i++) await client.call("ok");
  expect(readdirSync(folder).toSorted()).toEqual(["a.jsonl", "a.jsonl.1", "a.jsonl.2"]);
  expect(statSync(joinPath(folder, "a.jsonl.1")).size).toBeLessThan(600);
});
