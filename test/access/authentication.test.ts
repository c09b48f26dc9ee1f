import { readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { defineApp, tool } from "../../src/index.ts";
import { apiKeys, AuthError, createServer } from "../../src/server/index.ts";
import { folderWith } from "../support/process.ts";

const whoami = tool({ execute: (_, { user }) => user?.id ?? "nobody" });

/** A mounted server with this app. `knock` sends it an `initialize`. */
async function mount(definition, options = {}) {
  const logged = [];
  const server = await createServer({
    app: defineApp(definition),
    tools: { whoami },
    store: ":memory:",
    log: (level, message) => logged.push(`${level}: ${message}`),
    ...options,
  });
  onTestFinished(server.close);
  const knock = (headers = {}, query = "") =>
    server.fetch(
      new Request(`http://localhost/mcp${query}`, {
        method: "POST",
        headers: { "content-type": "application/json", ...headers },
        body: '{"jsonrpc":"2.0","id":1,"method":"initialize"}',
      }),
    );
  return { server, logged, knock };
}

const byHeader = (name) => (request) => (request.headers.get(name) === "right" ? { id: "ada" } : undefined);
const throwing = (error) => ({ authenticate: () => Promise.reject(error) });

describe("a caller for whom authenticate returns nothing", () => {
  test("is refused, and told to sign in", async () => {
    const response = await (await mount({ authenticate: () => undefined })).knock();
    expect(response.status).toBe(401);
    expect(response.headers.get("www-authenticate")).toBe('Bearer realm="mcp"');
  });

  test.each([
    ["is logged with a hint about auth: false", undefined, 'set "auth: false"'],
    [
      "is logged as the start of a sign-in, if the app has OAuth",
      { metadataUrl: "http://localhost/.well-known/oauth-protected-resource", metadata: {}, scopes: [] },
      "is asked to sign in",
    ],
  ])("%s", async (_, resource, advice) => {
    const { knock, logged } = await mount({ authenticate: Object.assign(() => undefined, { resource }) });
    await knock();
    expect(logged).toEqual([expect.stringContaining(advice)]);
  });

  test("is served if the app says auth: false", async () => {
    const { knock } = await mount({ authenticate: () => null, auth: false });
    expect((await knock()).status).toBe(200);
  });

  describe.each([undefined, false])("with auth: %s", (auth) => {
    test.each(["authorization", "x-api-key", "Api-Key", "x-acme-token"])(
      "is refused a wrong key in %s",
      async (name) => {
        const { knock } = await mount({ authenticate: byHeader(name), auth });
        expect((await knock({ [name]: "wrong" })).status).toBe(401);
        expect((await knock({ [name]: "right" })).status).toBe(200);
      },
    );
  });

  test("is anonymous despite a proxy's token, a cookie, and a header that is no credential", async () => {
    const authenticate = (request) => byHeader("x-tenant")(request) ?? byHeader("cookie")(request);
    const { knock } = await mount({ authenticate, auth: false });
    expect((await knock({ "x-proxy-token": "abc", cookie: "lb=1", "x-tenant": "acme" })).status).toBe(200);
  });
});

describe("what authenticate throws", () => {
  test.each([new Error("connect ECONNREFUSED"), Object.assign(new Error("upstream"), { status: 401 }), "text"])(
    "is a 503 that keeps the token and hides the cause: %s",
    async (error) => {
      const response = await (await mount(throwing(error))).knock({ authorization: "Bearer good" });
      expect(response.status).toBe(503);
      expect(response.headers.get("retry-after")).toBe("1");
      expect(response.headers.get("www-authenticate")).toBeNull();
      expect((await response.json()).error.message).toBe(
        "The server cannot check credentials at the moment. Try again.",
      );
    },
  );

  test("is a 401 with a challenge if it is an AuthError that says so", async () => {
    const response = await (await mount(throwing(new AuthError(401, "The key was revoked.")))).knock();
    expect(response.status).toBe(401);
    expect(response.headers.get("www-authenticate")).toContain('error_description="The key was revoked."');
  });

  test("is a 403 with no challenge if it is an AuthError that says so", async () => {
    const response = await (await mount(throwing(new AuthError(403, "Suspended.")))).knock();
    expect(response.status).toBe(403);
    expect(response.headers.get("www-authenticate")).toBeNull();
    expect((await response.json()).error.message).toBe("Suspended.");
  });

  test("an AuthError takes no other status", () => {
    expect(() => new AuthError("Go away" as any)).toThrow("takes 401 or 403");
  });
});

describe("the log", () => {
  const keys = apiKeys([{ key: "k".repeat(20), user: { id: "ci" } }]);

  test.each<[string, any, any, RegExp]>([
    ["no credentials", { authenticate: keys }, {}, /^warn: .*401.*no credentials/],
    ["an unknown key", { authenticate: keys }, { "x-api-key": "swordfish" }, /^warn: .*401.*not one of those/],
    ["no user", { authenticate: () => null }, { authorization: "swordfish" }, /^warn: .*401.*gave no user/],
    ["a bad user", { authenticate: () => ({ name: "x" }) }, {}, /^error: .*503.*an object with an id/],
    ["an outage", throwing(new Error("connect ECONNREFUSED")), {}, /^error: .*503.*connect ECONNREFUSED/],
    ["a cause", throwing(new AuthError(403, "No.", { cause: "unpaid" })), {}, /^warn: .*403.*No\. \(unpaid\)/],
    ["a foreign origin", {}, { origin: "https://other.example" }, /^warn: .*403.*allowedOrigins/],
  ])("says why a caller was refused: %s", async (_, definition, headers, line) => {
    const { knock, logged } = await mount(definition);
    await knock(headers);
    expect(logged).toEqual([expect.stringMatching(line)]);
    expect(logged[0]).not.toContain("swordfish");
  });

  test.each<[string, any, string]>([
    ["a key", { "x-api-key": "swordfish" }, ""],
    ["a cookie", { cookie: "a=1; s=swordfish" }, ""],
    ["a header of any name", { "x-pin": "swordfish" }, ""],
    ["a decoded password", { authorization: `Basic ${btoa("ada:swordfish")}` }, ""],
    ["a part of a token", { authorization: "Bearer head.swordfish.tail" }, ""],
    ["a query", {}, "?key=sword%66ish"],
  ])("never quotes %s", async (_, headers, query) => {
    const { knock, logged } = await mount(throwing(new Error("Cannot parse 'swordfish'")));
    await knock(headers, query);
    expect(logged).toEqual([expect.stringContaining("Cannot parse '…'")]);
  });

  async function flooded() {
    const audit = joinPath(folderWith(), "audit.jsonl");
    const authenticate = ({ headers }) => {
      const key = headers.get("x-api-key");
      throw key ? new AuthError(401, `No key ${key}`) : new Error("The database is down");
    };
    const mounted = await mount({ authenticate, limits: { failedSignIns: Infinity } }, { audit });
    vi.useFakeTimers({ toFake: ["setTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    for (let count = 0; count < 500; count++) await mounted.knock({ "x-api-key": `guess-${count}` });
    const records = () =>
      readFileSync(audit, "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    return { ...mounted, records };
  }

  test("counts a flood, and logs again after a minute", async () => {
    const { knock, logged } = await flooded();
    expect(logged).toHaveLength(10);
    vi.advanceTimersByTime(60_000);
    expect(logged.at(-1)).toContain("490 more requests");
    await knock({ "x-api-key": "another" });
    expect(logged).toHaveLength(12);
  });

  test("shows an outage during a flood", async () => {
    const { knock, logged } = await flooded();
    await knock();
    expect(logged.at(-1)).toContain("The database is down");
  });

  test("a flood is summed up in the audit log", async () => {
    const { records } = await flooded();
    expect(records()).toHaveLength(60);
    vi.advanceTimersByTime(60_000);
    expect(records().at(-1)).toMatchObject({ event: "refusal", outcome: "invalid-token", count: 440 });
  });
});

describe.each([undefined, ""])("an API key that is %j", (key) => {
  const good = "k".repeat(20);
  const authenticate = apiKeys([
    { key: good, user: { id: "ada" } },
    { key, user: { id: "ci" } },
  ]);

  test("stops listen()", async () => {
    const { server } = await mount({ authenticate });
    await expect(server.listen({ port: 0 })).rejects.toThrow('the key of the user "ci" is not set');
  });

  test("keeps a mounted server from serving anyone, and the log says why", async () => {
    const { knock, logged } = await mount({ authenticate, auth: false });
    for (const headers of [{}, { "x-api-key": good }, { "x-api-key": "" }])
      expect((await knock(headers)).status).toBe(503);
    expect(logged).toEqual([expect.stringMatching(/^error: .*the key of the user "ci" is not set/)]);
  });

  test("fails a mounted server's health check", async () => {
    const { server } = await mount({ authenticate });
    expect((await server.fetch(new Request("http://localhost/health"))).status).toBe(503);
  });
});

describe("a public name in allowedHosts", () => {
  const allowedHosts = ["mcp.example.com"];

  test.each([
    ["the app's", { allowedHosts }, {}],
    ["the server's", {}, { allowedHosts }],
  ])("stops listen() if there is no authenticate: %s", async (_, definition, options) => {
    const { server } = await mount(definition, options);
    await expect(server.listen({ port: 0 })).rejects.toThrow(/mcp\.example\.com.*--allow-anonymous/);
  });

  test.each<[string, any, any]>([
    ["authenticate", { allowedHosts, authenticate: () => undefined }, {}],
    ["auth: false", { allowedHosts, auth: false }, {}],
    ["allowAnonymous", { allowedHosts }, { allowAnonymous: true }],
    ["only loopback names", { allowedHosts: ["localhost:8080", "[::1]"] }, {}],
  ])("is no obstacle with %s", async (_, definition, options) => {
    const { server, logged } = await mount(definition);
    expect((await server.listen({ port: 0, ...options })).url).toMatch(/^http:/);
    expect(logged).toEqual([]);
  });
});
