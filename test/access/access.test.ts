import { readdirSync, readFileSync, statSync } from "node:fs";
import { join as joinPath } from "node:path";
import { describe, expect, test } from "vitest";
import { defineApp, tool } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { bank, openBank } from "../support/bank.ts";
import { clientOf } from "../support/client.ts";
import { eventually, folderWith, foreignServer, kitchen, run } from "../support/process.ts";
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

test("the app says who the local user is, and can need a user for everything", async () => {
  const { options, cli } = await openBank();
  const wire = await connect({
    transport: "stdio",
    version: LEGACY,
    ...options,
    env: { ...options.env, LOCAL_USER: "ada" },
  });
  expect(textOf(await wire.call("freeze"))).toBe("frozen");
  expect(await cli("call", "freeze")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Unknown tool "freeze"'),
  });
  expect((await run(["call", "whoami", "--from", bank], { env: { LOCAL_USER: "bob" } })).stdout).toBe("bob\n");

  const app = defineApp({ auth: true, authenticate: () => undefined });
  const { fetch } = await createServer({ app, tools: { ok } });
  const status = async (path, method) => (await fetch(new Request(`http://localhost${path}`, { method }))).status;
  expect([await status("/mcp", "POST"), await status("/health", "GET")]).toEqual([401, 200]);
  await expect(clientOf({ app, tools: { ok } })).rejects.toThrow('Set "localUser"');
  expect(await (await clientOf({ app, tools: { ok }, user: null })).listTools()).toEqual([]);
});

test("listening beyond loopback without authentication needs a flag", async () => {
  expect(await run(["serve", kitchen, "--host", "0.0.0.0", "--port", "0"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--allow-anonymous"),
  });
  const wire = await connect({ transport: "http", version: MODERN, args: ["--host", "0.0.0.0", "--allow-anonymous"] });
  expect(textOf(await wire.call("add", { a: 1, b: 1 }))).toBe("2");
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

describe("profiles", () => {
  test("are chosen by the flag, from the user, or both; a wrong choice offers nothing", async () => {
    const app = defineApp({
      profiles: { reader: { tools: ["get_*"] }, staff: { tools: ["*_order"] } },
      profile: (user: any) => user?.role,
    });
    const options = { app, tools: { get_order: ok, get_user: ok, put_order: ok } };
    const seen = async (role, profile?) =>
      names(await (await clientOf({ ...options, profile, user: { id: 1, role } })).listTools());
    expect([await seen("reader"), await seen("staff", "reader"), await seen("other"), await seen(undefined)]).toEqual([
      ["get_order", "get_user"],
      ["get_order"],
      [],
      [],
    ]);

    const wire = await connect({
      transport: "stdio",
      version: MODERN,
      args: ["--profile", "teller"],
      ...(await openBank()).options,
    });
    expect([await toolsOf(wire), (await wire.call("quote")).error.code]).toEqual([["pay", "whoami"], -32602]);
    expect((await wire.request("resources/list")).result.resources).toEqual([]);
    expect(await run(["list", bank, "--profile", "teler"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("The profiles are: teller."),
    });
  });

  const project = (yaml) =>
    folderWith({
      "config/mcp.yml": yaml,
      "tools/t.ts": `import { tool } from "toolwright"; ${["a", "b"].map((name) => `export const ${name} = tool({ execute() {} });`).join("")}`,
    });
  const full =
    "shared:\n  profiles:\n    mine:\n      tools: [t_b]\n      options: { list_changed: false }\ntest:\n  profiles:\n    mine: { tools: [all] }\n";

  test.each<[string, any, string[], string?]>([
    ["the short shape", "# é\nmine:\n  tools:\n    - t_a\n", ["t_a"]],
    ["the full shape", full, ["t_b"]],
    ["an environment's section", full, ["t_a", "t_b"], "test"],
    ["a file with a BOM and CRLF", `\ufeff${full.replaceAll("\n", "\r\n")}`, ["t_b"]],
    ["UTF-16", Buffer.from(`\ufeff${full}`, "utf16le"), ["t_b"]],
  ])("load from config/mcp.yml: %s", async (_, yaml, expected, NODE_ENV = "production") => {
    const { stdout } = await run(["list", "--json", "--profile", "mine"], { cwd: project(yaml), env: { NODE_ENV } });
    expect(names(JSON.parse(stdout).tools)).toEqual(expected);
  });

  test.each([
    ["mine:\n  tools: [a\nother: 1\n", /mcp\.yml:\d: This is not valid YAML/],
    ["mine:\n  tools: [{ a: 1 }]\n", /mcp\.yml:2: The profile "mine": "tools" must be a list of names/],
  ])("a broken config/mcp.yml stops the server: %#", async (yaml, message) => {
    expect(await run(["serve"], { cwd: project(yaml) })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(message),
    });
  });
});

test("policies guard tools whose code is not ours, and can only add to a tool's own guards", async () => {
  const app = defineApp({
    sources: [{ command: foreignServer, prefix: "x" }],
    policies: {
      "*": { consent: false, auth: false },
      "x_shell*": { consent: true },
      x_die: { allow: () => false },
      x_wait: { timeout: 20 },
      x_remote: { rateLimit: { calls: 1, per: "day" } },
    },
  });
  const client = await clientOf({ app, tools: { own: tool({ consent: true, execute() {} }) }, user: { id: 1 } });
  for (const name of ["x_shell_run", "x_shell.run", "own"])
    expect((await client.call(name)).text).toContain("needs the user's consent");
  await expect(client.call("x_die")).rejects.toThrow("Unknown tool");
  expect([(await client.call("x_remote")).isError, (await client.call("x_remote")).isError]).toEqual([false, true]);
  expect((await client.call("x_wait")).text).toMatch(/timed out/);
  await expect(
    clientOf({ app: defineApp({ policies: { delet: { consent: true } } }), tools: { delete: ok } }),
  ).rejects.toThrow('the policy "delet" matches no');
});

test("the audit log has each call, refusal and consent, and no secret", async () => {
  const file = joinPath(folderWith({ "audit.jsonl": "" }), "audit.jsonl");
  const bob = await connect({
    transport: "http",
    version: LEGACY,
    user: "bob",
    args: ["--audit", file],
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
