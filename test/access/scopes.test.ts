import { describe, expect, test } from "vitest";
import { tool } from "../../src/index.ts";
import { apiKeys, oauth } from "../../src/server/index.ts";
import { clientOf } from "../support/client.ts";
import { join, LEGACY, MODERN } from "../support/wire.ts";
import { bearer, hosted, hosts, mockIssuer } from "./support.ts";

const close = tool({ scopes: ["tickets:read", "tickets:write"], execute: () => "closed" });
const tools = {
  close,
  bill: tool({ scopes: ["billing"], execute: () => "billed" }),
  admin: tool({ scopes: ["mcp:admin"], execute: () => "admin" }),
  outer: tool({ execute: (_, { call }) => call("close") }),
};

async function serve(host, settings = {}, options = {}, more = {}) {
  const { issuer, sign } = await mockIssuer();
  const authenticate = oauth({ issuer, scopes: ["mcp"], ...options });
  const server = await hosted(host, { authenticate, ...settings }, { ...tools, ...more });
  const token = (scope) => sign({ aud: server.url, scope: `mcp ${scope}` });
  const call = async (name, scope, args?, query?) => server.post(name, bearer(await token(scope)), args, query);
  return { ...server, token, call };
}

describe.each(hosts)("a tool's scopes on %s", (host) => {
  test("give a 403 with all that the call needs, and what the token already has", async () => {
    const { call, origin, audited } = await serve(host);
    const message = "close needs the scope tickets:write. Ask the user to sign in again, and to allow that.";
    expect(await call("close", "tickets:read billing unknown")).toEqual({
      status: 403,
      text: message,
      challenge:
        `Bearer error="insufficient_scope", error_description="${message}", scope="mcp tickets:read tickets:write billing", ` +
        `resource_metadata="${origin}/.well-known/oauth-protected-resource/mcp"`,
    });
    expect(audited()).toMatchObject([{ event: "refusal", name: "close", outcome: "insufficient-scope", user: "ada" }]);
    expect((await call("close", "tickets:read tickets:write")).text).toBe("closed");
  });

  test.each([MODERN, LEGACY])("leave it listed, and are decided before a stream with protocol %s", async (version) => {
    const server = await serve(host);
    const wire = await join(server, { version, user: await server.token("") });
    expect((await wire.request("tools/list")).result.tools.map(({ name }) => name)).toContain("close");
    expect((await wire.call("close", {}, { _meta: { progressToken: 1 } })).status).toBe(403);
  });

  test("fail a ctx.call without a 403, since the client would repeat what has already run", async () => {
    const { call } = await serve(host);
    expect(await call("outer", "")).toMatchObject({ status: 200, text: expect.stringContaining("needs the scopes") });
    expect((await call("outer", "tickets")).text).toBe("closed");
  });
});

describe("a tool's scopes", () => {
  const [host] = hosts;

  test("are covered by a broader scope, unless every token has that", async () => {
    const { call } = await serve(host);
    expect((await call("close", "tickets")).status).toBe(200);
    expect((await call("close", "ticket tickets:re")).status).toBe(403);
    expect((await call("admin", "")).status).toBe(403);
  });

  test("are not covered by a scope that clients are told to ask for at first", async () => {
    const { call } = await serve(host, {}, { requestScopes: ["tickets"] });
    expect((await call("close", "tickets")).status).toBe(403);
  });

  test("are not covered by every token's scope either if the app wraps oauth()", async () => {
    const { issuer, sign } = await mockIssuer();
    const inner = oauth({ issuer, resource: "https://mcp.example.com", scopes: ["mcp"] });
    const authenticate = async (request) => ({ ...(await inner(request, {})), team: "a" });
    const { post } = await hosted(host, { authenticate }, tools);
    const headers = bearer(await sign({ aud: "https://mcp.example.com", scope: "mcp billing" }));
    expect((await post("bill", headers)).text).toBe("billed");
    expect((await post("admin", headers)).text).toContain("needs the scope mcp:admin");
  });

  test("are the token's, whatever user the app makes of it", async () => {
    const shared = { id: "ada", scopes: ["billing"] };
    const { call } = await serve(host, {}, { user: () => shared });
    expect((await call("close", "tickets")).status).toBe(200);
    expect((await call("bill", "tickets")).status).toBe(403);
  });

  test("start the sign-in of an anonymous caller", async () => {
    const { post } = await serve(host, { auth: false });
    expect(await post("bill")).toMatchObject({ status: 401, challenge: expect.stringContaining('"mcp billing"') });
  });

  test("are asked for with the API's URI on Entra", async () => {
    const { issuer, sign } = await mockIssuer();
    const { post, url } = await hosted(host, { authenticate: oauth({ issuer, scopes: ["api://ID/use"] }) }, tools);
    const { challenge } = await post("bill", bearer(await sign({ aud: url, scp: "use" })));
    expect(challenge).toContain('scope="api://ID/use api://ID/billing"');
  });

  test("step up through search's call_tool", async () => {
    const { call } = await serve(host, { search: true });
    expect((await call("call_tool", "", { name: "bill" })).status).toBe(403);
    expect((await call("call_tool", "billing", { name: "bill" })).text).toBe("billed");
  });

  test("hold for a task, and for the tools that it calls", async () => {
    const more = { job: tool({ task: true, scopes: ["billing"], execute: (_, { call }) => call("close") }) };
    const { call } = await serve(host, {}, {}, more);
    expect((await call("job", "tickets")).status).toBe(403);
    expect((await call("job", "billing")).text).toContain("close needs the scopes");
    expect((await call("job", "billing tickets")).text).toBe("closed");
  });

  test("can come from a policy, and are read from a key's user", async () => {
    const key = "a-key-of-16-characters";
    const authenticate = apiKeys([{ key, user: { id: "ci", scopes: ["billing", "tickets"] } }]);
    const { post } = await hosted(host, { authenticate, policies: { close: { scopes: ["staff"] } } }, tools);
    expect((await post("bill", bearer(key))).text).toBe("billed");
    expect(await post("close", bearer(key))).toMatchObject({ status: 200, text: expect.stringContaining("staff") });
  });

  test("hold for a local caller", async () => {
    expect((await (await clientOf({ tools })).call("bill")).text).toContain('"localUser" with "scopes"');
    expect((await (await clientOf({ tools, user: { id: "me", scopes: ["billing"] } })).call("bill")).text).toBe(
      "billed",
    );
  });
});
