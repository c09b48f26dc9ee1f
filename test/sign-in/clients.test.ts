// What the assistants are known to send, and what a client must not get away with.
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { tool } from "../../src/index.ts";
import { Network } from "../../src/sandbox/net/network.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { Browser, CALLBACK } from "./support/client.ts";
import { skip, startSite } from "./support/site.ts";

const CURSOR = "cursor://anysphere.cursor-mcp/oauth/callback";
const [MODERN, , LEGACY] = officialClients;
const getJson = async (url): Promise<any> => (await fetch(url)).json();

/** Answers for a client's web site in place of the network. The real guard is in metadata-documents.e2e.test.ts. */
function publish(document, headers = {}) {
  const client_id = `https://${crypto.randomUUID()}.invalid/client.json`;
  const bytes = Buffer.from(JSON.stringify({ client_id, client_name: "Assistant", ...document }));
  const fetches = vi
    .spyOn(Network.prototype, "fetch")
    .mockResolvedValue({ status: 200, statusText: "", headers, bytes });
  onTestFinished(() => fetches.mockRestore());
  return { id: client_id, redirectUri: document.redirect_uris[0], fetches };
}

const readScope = { read: tool({ scopes: ["orders:read"], execute: (_, { user }) => JSON.stringify(user) }) };
const writeScope = { write: tool({ scopes: ["orders:write"], execute: () => "1" }) };

test("a client finds the authorization server from the first 401", async () => {
  const { url, origin, newClient } = await startSite({ tools: readScope });
  const { status, challenge } = await newClient().call({} as any);
  expect(status).toBe(401);
  const resource = await getJson(/resource_metadata="([^"]+)"/.exec(challenge)[1]);
  expect(resource).toMatchObject({ resource: url, authorization_servers: [origin], scopes_supported: ["orders:read"] });
  expect(await getJson(`${origin}/.well-known/oauth-authorization-server`)).toMatchObject({
    issuer: origin,
    registration_endpoint: `${url}/oauth/register`,
    code_challenge_methods_supported: ["S256"],
    authorization_response_iss_parameter_supported: true,
    client_id_metadata_document_supported: true,
    token_endpoint_auth_methods_supported: expect.arrayContaining(["none", "private_key_jwt"]),
  });
});

test("a starting scope covers only itself, and the page lists what a broader one covers", async () => {
  const needing = (scope) => tool({ scopes: [scope], execute: () => "1" });
  const tools = { ...readScope, orders: needing("orders"), admin: needing("mcp:admin") };
  const client = await (await startSite({ tools, scopes: ["mcp"] })).register();
  expect((await client.call(await client.signIn(), "admin")).status).toBe(403);

  const asked = { scope: "mcp orders" };
  const { text } = await client.ask(asked);
  expect(text).toContain("orders:read");
  expect(text).not.toContain("mcp:admin");
  const tokens = await client.signIn(asked);
  expect([(await client.call(tokens, "read")).status, (await client.call(tokens, "admin")).status]).toEqual([200, 403]);
});

test("offline_access is not among the resource's scopes", async () => {
  const { origin } = await startSite({ scopes: ["mcp", "offline_access"] });
  expect((await getJson(`${origin}/.well-known/oauth-protected-resource/mcp`)).scopes_supported).toEqual(["mcp"]);
});

test("a port on localhost may differ from the registered one", async () => {
  const client = await (await startSite()).register({ redirect_uris: ["http://localhost:8787/callback"] });
  client.redirectUri = "http://localhost:50123/callback";
  expect((await client.call(await client.signIn())).status).toBe(200);
});

describe("the assistants", () => {
  test("Claude signs in by its metadata document, and refreshes at once", async () => {
    const site = await startSite();
    const document = publish(
      { redirect_uris: ["https://claude.ai/api/mcp/auth_callback"] },
      { "cache-control": "max-age=300" },
    );
    const client = Object.assign(site.newClient(), document);
    expect((await client.ask()).text).toContain(new URL(document.id).host);
    const first = await client.signIn();
    const second = await client.refresh(first);
    for (const tokens of [first, second]) expect((await client.call(tokens)).user.email).toBe("ada@example.com");
    expect(document.fetches).toHaveBeenCalledTimes(1);
  });

  test("Claude Code gets the usual scopes at sign-in, and a 403 that names the others", async () => {
    const site = await startSite({ tools: { ...readScope, ...writeScope }, scopes: ["orders:read"] });
    const client = Object.assign(site.newClient(), publish({ redirect_uris: ["http://localhost/callback"] }));
    client.redirectUri = "http://localhost:50123/callback";
    const tokens = await client.signIn();
    expect((await client.call(tokens, "read")).user.scopes).toEqual(["orders:read"]);
    expect(await client.call(tokens, "write")).toMatchObject({
      status: 403,
      challenge: expect.stringContaining("orders:write"),
    });
    expect((await client.call(await client.signIn({ scope: "orders:read orders:write" }), "write")).status).toBe(200);
  });

  test("ChatGPT authenticates with nothing or with a signed assertion, also when it repeats a refresh", async () => {
    const site = await startSite();
    const { privateKey, publicKey } = await generateKeyPair("ES256");
    const document = publish({
      redirect_uris: ["https://chatgpt.com/connector_platform_oauth_redirect"],
      token_endpoint_auth_methods_supported: ["none", "private_key_jwt"],
      jwks: { keys: [await exportJWK(publicKey)] },
    });
    const client = Object.assign(site.newClient(), document);
    const assertion = async () => ({
      client_id: undefined,
      client_assertion_type: "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
      client_assertion: await new SignJWT({
        iss: client.id,
        sub: client.id,
        aud: site.origin,
        jti: crypto.randomUUID(),
      })
        .setProtectedHeader({ alg: "ES256" })
        .setExpirationTime("1m")
        .sign(privateKey),
    });
    const first = await client.signIn();
    const second = await client.refresh(first, await assertion());
    expect(second.status).toBe(200);
    expect((await client.refresh(first, await assertion())).refresh_token).toBe(second.refresh_token);
  });

  test.each([MODERN, LEGACY])("ChatGPT gets the challenge for a scope in a failed result, on %s", async (version) => {
    const site = await startSite({ tools: { ...readScope, ...writeScope }, scopes: ["orders:read"] });
    const client = await site.register();
    const write = async ({ access_token }) => {
      const requestInit = { headers: { authorization: `Bearer ${access_token}` } };
      const { call } = await connectOfficial(version, site.url, {}, { requestInit, name: "openai-mcp" });
      return call("write");
    };
    const refused = await write(await client.signIn());
    expect(refused.isError).toBe(true);
    const [challenge] = refused._meta["mcp/www_authenticate"];
    expect(challenge).toMatch(/^Bearer error="insufficient_scope", error_description=".*resource_metadata=/);
    const steppedUp = await write(await client.signIn({ scope: /scope="([^"]+)"/.exec(challenge)[1] }));
    expect(steppedUp.content[0].text).toBe("1");
  });

  test("VS Code may take another loopback port, but no other path or host", async () => {
    const site = await startSite();
    const client = await site.register({ redirect_uris: ["https://vscode.dev/redirect", "http://127.0.0.1:33418/"] });
    client.redirectUri = "http://127.0.0.1:59656/";
    await client.signIn();
    for (const redirect_uri of [
      "http://127.0.0.1:33418/x",
      "https://vscode.dev:8443/redirect",
      "https://vscode.dev/redirect/x",
    ])
      expect(await client.ask({ redirect_uri })).toMatchObject({ status: 400, next: undefined });
  });

  test("Cursor registers its three addresses with no application_type, and signs in with its own scheme", async () => {
    const site = await startSite();
    const redirect_uris = [
      "https://www.cursor.com/agents/mcp/oauth/callback",
      "http://localhost:8787/callback",
      CURSOR,
    ];
    const client = await site.register({ redirect_uris });
    expect(client.registration.redirect_uris).toEqual(redirect_uris);
    client.redirectUri = CURSOR;
    expect((await client.ask()).text).toContain("an app on your own computer");
    await client.signIn();
  });

  test("Codex asks for scopes of its own, and refreshes with no resource", async () => {
    const site = await startSite({ tools: readScope });
    const client = await site.register({ redirect_uris: ["http://127.0.0.1:1455/callback"] });
    client.redirectUri = "http://127.0.0.1:1455/callback";
    const tokens = await client.signIn({ scope: "openid offline_access" });
    const refreshed = await client.refresh(tokens, { scope: "openid offline_access" });
    expect(refreshed).toMatchObject({ scope: "orders:read", resource: site.url });
    expect((await client.call(refreshed, "read")).status).toBe(200);
  });

  // Codex fails a sign-in if the metadata promises `iss`, and it finds none in the callback or finds another spelling.
  test("Codex gets the advertised issuer on its loopback address, whether the user allows or denies it", async () => {
    const site = await startSite();
    const metadata = await getJson(`${site.origin}/.well-known/oauth-authorization-server`);
    const resource = await getJson(`${site.origin}/.well-known/oauth-protected-resource/mcp`);
    expect(metadata.authorization_response_iss_parameter_supported).toBe(true);
    expect(resource.authorization_servers).toEqual([metadata.issuer]);

    const client = await site.register({ redirect_uris: ["http://127.0.0.1:1455/callback"] });
    client.redirectUri = "http://127.0.0.1:1455/callback";
    for (const decision of ["allow", "deny"]) {
      const { next } = await client.browser.decide(await client.ask(), decision);
      expect(next.searchParams.getAll("iss")).toEqual([metadata.issuer]);
    }
  });

  test("a client with a secret may repeat its id beside Basic credentials, and needs the secret for a repeat", async () => {
    const site = await startSite();
    const client = await site.register({ token_endpoint_auth_method: "client_secret_basic" });
    const basic = (secret) => ({ authorization: `Basic ${btoa(`${client.id}:${secret}`)}` });
    const own = basic(client.registration.client_secret);
    const first = await client.redeem((await client.authorize()).code, {}, own);
    const second = await client.refresh(first, {}, own);
    expect(await client.refresh(first, {}, basic("wrong"))).toMatchObject({ status: 401, error: "invalid_client" });
    expect((await client.refresh(first, {}, own)).access_token).toBe(second.access_token);
  });
});

describe("registration", () => {
  test("odd addresses and fields are dropped, and the rest is kept", async () => {
    const site = await startSite({ redirectUris: ["myapp://callback"] });
    const odd = ["javascript:alert(1)", "http://example.com/x", "other://callback", `${CURSOR}/x`, `${CALLBACK}#x`, 7];
    const client = await site.register({
      redirect_uris: [...odd, CALLBACK, "myapp://callback"],
      logo_uri: "",
      client_uri: null,
    });
    expect(client.registration.redirect_uris).toEqual([CALLBACK, "myapp://callback"]);
    expect((await site.register({ redirect_uris: odd })).registration.error).toBe("invalid_redirect_uri");
    expect((await site.register({ client_name: "x".repeat(5000) })).registration.error_description).toContain(
      "4096 bytes",
    );
  });

  test("a metadata document cannot name another scheme either", async () => {
    const site = await startSite();
    const client = Object.assign(site.newClient(), publish({ redirect_uris: ["other://callback"] }));
    expect(await client.ask()).toMatchObject({ status: 400, next: undefined });
  });

  test("unused registrations are bounded, never evict a used one, and all expire", async () => {
    const site = await startSite({ limits: { registrations: 5, registrationTtl: "2d" } });
    const used = await site.register();
    const tokens = await used.signIn();
    const unused = [];
    for (let count = 0; count < 12; count++) unused.push(await site.register());
    const statuses = [];
    for (const client of unused) statuses.push((await client.ask()).status);
    expect(statuses.filter((status) => status === 200).length).toBeLessThanOrEqual(5);
    expect(statuses.at(-1)).toBe(200);

    skip(36 * 3_600_000);
    expect((await used.refresh(tokens)).status).toBe(200);
    skip(24 * 3_600_000);
    expect((await unused.at(-1).ask()).text).toContain("registration has expired");
    expect((await used.ask()).status).toBe(200);
    skip(48 * 3_600_000);
    expect((await used.ask()).status).toBe(400);
  });
});

describe("the consent page", () => {
  test("it comes before the provider each time, shows outside text as text, and cannot be framed", async () => {
    const site = await startSite({ tools: readScope });
    await (await site.register()).signIn();
    const client = await site.register({ client_name: '<script>"x"</script>\u202e' });
    const page = await client.ask();
    expect(site.provider.authorizations).toHaveLength(1);
    expect(page.text).not.toMatch(/<script|\u202e/);
    for (const shown of ["&#60;script&#62;", "client.invalid", "orders:read", "Not verified"])
      expect(page.text).toContain(shown);
    expect(page.headers.get("content-security-policy")).toContain("frame-ancestors 'none'");
    expect(page.headers.get("content-security-policy")).not.toContain("form-action");
    expect(page.headers.get("set-cookie")).toMatch(/^__Host-.*; Secure; HttpOnly; SameSite=Lax/);
  });

  test("a post counts only from the same browser and origin, and only once", async () => {
    const site = await startSite();
    const client = await site.register();
    const page = await client.ask();
    expect((await new Browser(site.url).decide(page)).status).toBe(400);
    for (const headers of [{ origin: "https://other.invalid" }, { "sec-fetch-site": "same-site" }])
      expect((await client.browser.decide(page, "allow", { headers })).status).toBe(403);
    expect(site.provider.authorizations).toEqual([]);
    const answers = await Promise.all([1, 2].map(() => client.browser.decide(page)));
    expect(answers.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([303, 400]);
  });

  test("the provider's answer counts only in the browser that agreed, and only once", async () => {
    const site = await startSite();
    const client = await site.register();
    const until = ({ pathname }) => pathname.endsWith("/oauth/callback");
    const { next: callback } = await client.browser.decide(await client.ask(), "allow", { until });
    expect((await new Browser(site.url).open(callback)).status).toBe(400);
    const cookie = [...client.browser.cookies].map((pair) => pair.join("=")).join("; ");
    expect((await client.browser.open(callback)).next.searchParams.has("code")).toBe(true);
    expect((await new Browser(site.url).open(callback, { headers: { cookie } })).status).toBe(400);
  });

  test("a damaged answer is not reported as an outage of the provider", async () => {
    const site = await startSite();
    const client = await site.register();
    const until = ({ pathname }) => pathname.endsWith("/oauth/callback");
    const { next: callback } = await client.browser.decide(await client.ask(), "allow", { until });
    callback.searchParams.delete("code");
    expect((await client.browser.open(callback)).next.searchParams.get("error")).toBe("access_denied");
    expect(site.logged).toEqual([expect.stringMatching(/^warn: .*callback is not valid/)]);
  });

  test("every redirect to the client has its state and our issuer, errors too", async () => {
    const site = await startSite({ allow: ({ name }) => name === "Ada" });
    const client = await site.register({ token_endpoint_auth_method: "client_secret_post" });
    const errorOf = ({ next }) => Object.fromEntries(next.searchParams);
    const common = { iss: site.origin, state: "the state" };
    expect(await client.authorize()).toEqual({ ...common, code: expect.any(String) });
    const answers = [
      errorOf(await client.browser.decide(await client.ask(), "deny")),
      errorOf(await client.ask({ resource: "https://other.invalid/mcp" })),
      errorOf(await client.ask({ code_challenge_method: "plain" })),
      errorOf(await client.ask({ code_challenge: undefined, code_challenge_method: undefined })),
    ];
    for (const person of [undefined, { sub: "eve", name: "Eve" }]) {
      site.provider.person = person;
      answers.push(await client.authorize());
    }
    const errors = [
      "access_denied",
      "invalid_target",
      "invalid_request",
      "invalid_request",
      "access_denied",
      "access_denied",
    ];
    expect(answers).toMatchObject(errors.map((error) => ({ ...common, error })));
  });
});
