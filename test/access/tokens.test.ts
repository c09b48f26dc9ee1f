import { describe, expect, onTestFinished, test, vi } from "vitest";
import { defineApp, tool } from "../../src/index.ts";
import { anyOf, apiKeys, AuthError, createServer, oauth, oidc, signIn } from "../../src/server/index.ts";
import { bearer, hosted, hosts, mockIssuer } from "./support.ts";

const tools = { whoami: tool({ execute: (_, { user }) => user.id }) };
const KEY = "a-key-of-16-characters";

function moveClock(milliseconds) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + milliseconds });
  onTestFinished(() => void vi.useRealTimers());
}

async function behind(options, host = hosts[0], claimedPath = "") {
  const mock = await mockIssuer(claimedPath);
  const server = await hosted(host, { authenticate: oauth({ issuer: mock.issuer, ...options(mock) }) }, tools);
  const send = (token) => server.post("whoami", bearer(token));
  return { ...mock, ...server, send, statusOf: async (claims) => (await send(await mock.sign(claims))).status };
}

describe("the audience", () => {
  const resource = "https://mcp.example.com/mcp";

  test.each([
    ["https://mcp.example.com/mcp/", 200],
    ["HTTPS://MCP.Example.com:443/mcp", 200],
    ["https://mcp.example.com/mcp?search=true&target=raw", 200],
    [["other", "https://mcp.example.com/mcp"], 200],
    ["https://mcp.example.com", 401],
    ["https://mcp.example.com/MCP", 401],
    ["https://mcp.example.com/mcp/other", 401],
    ["https://mcp.example.com/mcp?tenant=b", 401],
    ["https://mcp.example.com:8443/mcp", 401],
    ["http://mcp.example.com/mcp", 401],
    ["https://other.example@mcp.example.com/mcp", 401],
    [undefined, 401],
  ])("%j gets %i", async (aud, status) => {
    expect(await (await behind(() => ({ resource }))).statusOf({ aud })).toBe(status);
  });

  test("of a server at the root may end in a slash", async () => {
    const { statusOf } = await behind(() => ({ resource: "https://mcp.example.com" }));
    expect(await statusOf({ aud: "https://mcp.example.com/" })).toBe(200);
  });

  test("needs a url or a resource", async () => {
    const app = defineApp({ authenticate: oauth({ issuer: "https://login.example.com" }) });
    await expect(createServer({ app, tools, store: ":memory:" })).rejects.toThrow('Give the app a "url"');
  });
});

describe("Entra's tokens", () => {
  const entra = { tid: "t1", ver: "2.0", oid: "object", aud: "ID" };
  const options = () => ({ audience: ["ID", "api://ID"], scopes: ["api://ID/use"] });

  test("name a scope without its API, which clients have to ask for in full", async () => {
    const { statusOf, post } = await behind(options);
    expect((await post("whoami")).challenge).toContain('scope="api://ID/use"');
    expect(await statusOf({ ...entra, scp: "use other" })).toBe(200);
    expect(await statusOf({ ...entra, scp: "use", aud: "api://ID" })).toBe(200);
    expect(await statusOf({ ...entra, scp: "other" })).toBe(403);
  });

  test("have roles for a program, and a person's ID token is refused whatever its roles", async () => {
    const { statusOf } = await behind(options);
    expect(await statusOf({ ...entra, sub: "object", roles: ["use"] })).toBe(200);
    expect(await statusOf({ ...entra, roles: ["use"], nonce: "n" })).toBe(401);
  });

  test("of version 1 have the old issuer of the same tenant", async () => {
    const issuer = "https://login.microsoftonline.com/t1/v2.0";
    const { statusOf } = await behind((mock) => ({ ...options(), issuer, jwksUri: `${mock.issuer}/keys` }));
    expect(await statusOf({ ...entra, scp: "use", iss: "https://sts.windows.net/t1/" })).toBe(200);
    expect(await statusOf({ ...entra, scp: "use", iss: "https://sts.windows.net/t2/" })).toBe(401);
  });

  test("are accepted from the listed tenants only", async () => {
    const tenants = (mock) => ({ ...options(), issuer: `${mock.issuer}/organizations/v2.0`, tenants: ["t1"] });
    const { statusOf, issuer } = await behind(tenants, hosts[0], "/{tenantid}/v2.0");
    expect(await statusOf({ ...entra, scp: "use", iss: `${issuer}/t1/v2.0` })).toBe(200);
    expect(await statusOf({ ...entra, scp: "use", iss: `${issuer}/t2/v2.0`, tid: "t2" })).toBe(401);
    expect(() => oauth({ issuer: `${issuer}/common/v2.0` })).toThrow('needs "tenants"');
  });
});

test("Cognito's access token has no audience, and is known by its client", async () => {
  const { statusOf } = await behind(() => ({ audience: "client", scopes: ["https://api.example/use"] }));
  const access = { token_use: "access", client_id: "client", scope: "https://api.example/use" };
  expect(await statusOf(access)).toBe(200);
  expect(await statusOf({ ...access, client_id: "other" })).toBe(401);
  expect(await statusOf({ ...access, aud: "https://other.example" })).toBe(401);
  expect(await statusOf({ ...access, scope: "use" })).toBe(403);
  expect(await statusOf({ ...access, token_use: "id", aud: "client" })).toBe(401);
});

describe.each(hosts)("on %s", (host) => {
  const introspecting = ({ introspection }) => ({ introspection });

  test("an opaque token is introspected once, and its revocation holds after five seconds", async () => {
    const { opaque, state, send, url } = await behind(introspecting, host);
    opaque.set("t", { sub: "ada", aud: url });
    expect((await send("t")).text).toBe("ada");
    expect((await send("t")).text).toBe("ada");
    expect(state.introspected).toEqual(["t"]);
    opaque.delete("t");
    moveClock(5001);
    expect((await send("t")).status).toBe(401);
  });

  test("a remembered token still expires, and the app still decides on each request", async () => {
    const blocked = new Set();
    const user = ({ id, claims }) => (blocked.has(id) ? undefined : { id: (claims.sub += "!") });
    const { sign, send, url } = await behind(() => ({ user }), host);
    const token = await sign({ aud: url, exp: Date.now() / 1000 + 20 });
    expect([(await send(token)).text, (await send(token)).text]).toEqual(["ada!", "ada!"]);
    blocked.add("ada");
    expect((await send(token)).status).toBe(401);
    blocked.clear();
    moveClock(27_000);
    expect((await send(token)).text).toBe("The token has expired.");
  });

  test("keys and tokens combine, with the metadata, and no key reaches the issuer", async () => {
    const { issuer, introspection, opaque, state } = await mockIssuer();
    const keys = apiKeys([{ key: KEY, user: { id: "ci" } }]);
    const own = (request) => (request.headers.get("x-team-key") === "right" ? { id: "team" } : undefined);
    const authenticate = anyOf(oauth({ issuer, introspection, user: (token) => token }), keys, own);
    const { post, url, origin } = await hosted(host, { authenticate }, tools);
    opaque.set("t", { sub: "ada", aud: url });
    const metadataUrl = `${origin}/.well-known/oauth-protected-resource/mcp`;

    expect((await post("whoami")).challenge).toBe(`Bearer resource_metadata="${metadataUrl}"`);
    expect(await (await fetch(metadataUrl)).json()).toMatchObject({ resource: url, authorization_servers: [issuer] });
    expect((await post("whoami", bearer("t"))).text).toBe("ada");
    expect((await post("whoami", bearer(KEY))).text).toBe("ci");
    expect((await post("whoami", { "x-team-key": "right" })).text).toBe("team");
    expect((await post("whoami", bearer("wrong"))).status).toBe(401);
    expect(state.introspected).toEqual(["t", "wrong"]);

    state.isDown = true;
    expect((await post("whoami", bearer(KEY))).text).toBe("ci");
    expect((await post("whoami", bearer("new"))).status).toBe(503);
  });
});

describe("introspection", () => {
  test.each([
    ["has no audience", { aud: undefined }],
    ["is for another server", { aud: "https://other.example" }],
    ["is from another issuer", { iss: "https://other.example" }],
    ["has expired", { exp: 1 }],
    ["is a refresh token", { token_type: "refresh_token" }],
    ["is bound to a key", { cnf: { jkt: "k" } }],
    ["is active only as a string", { active: "true" }],
    ["names nobody", { sub: undefined }],
  ])("refuses a token that %s", async (_, claims) => {
    const { opaque, send, url } = await behind(({ introspection }) => ({ introspection }));
    opaque.set("t", { sub: "ada", aud: url, ...claims });
    expect((await send("t")).status).toBe(401);
  });

  test("knows a program by its client, and asks each time with remember: 0", async () => {
    const { opaque, send, url } = await behind(({ introspection }) => ({ introspection, remember: 0 }));
    opaque.set("t", { client_id: "cron", aud: url });
    expect((await send("t")).text).toBe("client:cron");
    opaque.clear();
    expect((await send("t")).status).toBe(401);
  });

  test("with a wrong secret is the server's fault, so clients keep their tokens", async () => {
    const { send, logged } = await behind(() => ({ introspection: { clientId: "api", clientSecret: "wrong" } }));
    expect((await send("some-token")).status).toBe(503);
    expect(logged.join()).toContain("Check its clientId and clientSecret");
  });

  test("with an unset secret stops only HTTP", async () => {
    const { server } = await behind(() => ({ introspection: { clientId: "api", clientSecret: undefined } }));
    await expect(server.listen({ port: 0 })).rejects.toThrow("introspection.clientSecret is not set");
  });
});

describe("anyOf", () => {
  test("lets no later authenticator admit a caller who is forbidden", async () => {
    const { issuer, sign } = await mockIssuer();
    const people = oauth({ issuer, user: () => Promise.reject(new AuthError(403, "Suspended.")) });
    const { post, url } = await hosted(hosts[0], { authenticate: anyOf(people, () => ({ id: "guest" })) }, tools);
    expect((await post("whoami", bearer(await sign({ aud: url })))).text).toBe("Suspended.");
  });

  test("refuses two issuers whose users could have the same id", () => {
    const at = (issuer) => oauth({ issuer, resource: "https://mcp.example.com" });
    expect(() => anyOf(at("https://a.example"), at("https://b.example"))).toThrow("the same id");
    const provider = oidc({ issuer: "https://a.example", clientId: "mcp" });
    const people = signIn({ provider, allow: () => true });
    expect(() => anyOf(people, at("https://b.example"))).toThrow("the same id");
    expect(() => anyOf(anyOf(people), at("https://b.example"))).toThrow("the same id");
    expect(() => anyOf(people, at("https://a.example"))).not.toThrow();
  });

  test("refuses an app's own function beside an issuer or another function, whose users could have the same id", () => {
    const issuer = "https://a.example";
    const own = () => ({ id: 17 });
    const people = signIn({ provider: oidc({ issuer, clientId: "mcp" }), allow: () => true });
    for (const other of [oauth({ issuer }), people, anyOf(people), () => ({ id: 17 })]) {
      expect(() => anyOf(own, other)).toThrow("the same id");
      expect(() => anyOf(other, anyOf(own))).toThrow("the same id");
    }
    expect(() => anyOf(own, oauth({ issuer, user: ({ id }) => ({ id: `a:${id}` }) }))).not.toThrow();
  });

  test("refuses a user of the app's own function who has the id of a key's user", async () => {
    const own = ({ headers }) => ({ id: headers.get("x-name") });
    const authenticate = anyOf(own, apiKeys([{ key: KEY, user: { id: "ci" } }]));
    const { post } = await hosted(hosts[0], { authenticate }, tools);
    expect((await post("whoami", { "x-name": "ci" })).status).toBe(403);
    expect((await post("whoami", { "x-name": "ada" })).text).toBe("ada");
    expect((await post("whoami", bearer(KEY))).text).toBe("ci");
  });

  test("refuses a token whose subject is the id of a key's user, unless the app's own user() gives that id", async () => {
    const { issuer, sign } = await mockIssuer();
    const serve = async (options) => {
      const authenticate = anyOf(oauth({ issuer, ...options }), apiKeys([{ key: KEY, user: { id: 7 } }]));
      const { post, url, logged } = await hosted(hosts[0], { authenticate }, tools);
      return { logged, as: async (sub) => (await post("whoami", bearer(await sign({ sub, aud: url })))).status };
    };
    const { as, logged } = await serve({});
    expect([await as("7"), await as("8")]).toEqual([403, 200]);
    expect(logged.join()).toContain("Give the key's user another id");
    expect(await (await serve({ user: (token) => token })).as("7")).toBe(200);
  });
});
