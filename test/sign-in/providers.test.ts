// Each provider against a stand-in that behaves as the real one is documented to.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { entra, github, google } from "../../src/features/sign-in/index.ts";
import { tool } from "../../src/index.ts";
import { ADA } from "./support/provider.ts";
import { credentials, startSite } from "./support/site.ts";

async function signInAs(site, person) {
  site.provider.person = person;
  const client = await site.register();
  const tokens = await client.signIn();
  return { client, tokens, user: (await client.call(tokens)).user, asked: site.provider.authorizations.at(-1) };
}

describe("oidc()", () => {
  test("it asks for offline access with PKCE, and gives the person without the token's own claims", async () => {
    const { user, asked } = await signInAs(await startSite(), { ...ADA, groups: ["staff"] });
    expect(asked).toMatchObject({
      scope: "openid email profile offline_access",
      prompt: "consent",
      code_challenge_method: "S256",
    });
    expect(user).toMatchObject({ id: ADA.sub, email: "ada@example.com", name: "Ada", claims: { groups: ["staff"] } });
    expect(user.claims.nonce).toBeUndefined();
  });

  test("an address that is not verified is left out", async () => {
    expect((await signInAs(await startSite(), { ...ADA, email_verified: false })).user.email).toBeUndefined();
  });

  test.each([{ nonce: "other" }, { aud: "other" }, { iss: "https://other.invalid" }, { exp: 1 }])(
    "an ID token with %o signs nobody in",
    async (wrong) => {
      const site = await startSite();
      site.provider.person = { ...ADA, ...wrong };
      expect((await (await site.register()).authorize()).code).toBeUndefined();
      expect(site.logged).toEqual([expect.stringContaining(`"${Object.keys(wrong)[0]}"`)]);
    },
  );

  test("a refresh brings the person's changes to allow()", async () => {
    const site = await startSite({ allow: ({ claims }) => claims.groups.includes("staff") });
    const { client, tokens } = await signInAs(site, { ...ADA, groups: ["staff"] });
    site.provider.person = { ...ADA, groups: [] };
    expect((await client.call(await client.refresh(tokens))).status).toBe(401);
  });

  test("if the provider is down, the consent page can be sent again", async () => {
    const site = await startSite();
    const client = await site.register();
    const page = await client.ask();
    site.provider.isDown = true;
    expect((await client.browser.decide(page)).status).toBe(503);
    site.provider.isDown = false;
    expect((await client.browser.decide(page)).next.searchParams.has("code")).toBe(true);
  });
});

test("google() asks in the way that gets a refresh token", async () => {
  const site = await startSite({ provider: () => google(credentials) });
  site.provider.issuer = "https://accounts.google.com";
  const realFetch = fetch;
  const toStandIn = (url, init) => realFetch(String(url).replace(site.provider.issuer, site.provider.origin), init);
  const fetches = vi.spyOn(globalThis, "fetch").mockImplementation(toStandIn);
  onTestFinished(() => fetches.mockRestore());
  const { asked, user } = await signInAs(site, ADA);
  expect(asked).toMatchObject({ access_type: "offline", prompt: "consent", scope: "openid email profile" });
  expect(user.id).toBe(ADA.sub);
});

describe("github()", () => {
  const emails = [
    { email: "ceo@example.com", primary: false, verified: false },
    { email: "ada@example.com", primary: true, verified: true },
  ];
  const ada = { id: 17, login: "ada", name: "Ada", email: "ceo@example.com", emails };
  const start = () => startSite({ provider: ({ origin }) => github({ ...credentials, baseUrl: origin }) });

  test("the user has their number and their verified address, and loses access when they revoke the app", async () => {
    const site = await start();
    const { client, tokens, user, asked } = await signInAs(site, ada);
    expect(asked).toMatchObject({ path: "/login/oauth/authorize", scope: "user:email" });
    expect(user).toMatchObject({ id: "17", username: "ada", email: "ada@example.com" });
    site.provider.isDown = true;
    expect((await client.refresh(tokens)).status).toBe(503);
    site.provider.isDown = false;
    const next = await client.refresh(tokens);
    site.provider.revoke();
    expect([next.status, (await client.refresh(next)).error]).toEqual([200, "invalid_grant"]);
  });

  test("a GitHub App's tokens are refreshed, and an error with status 200 is read", async () => {
    const site = await start();
    site.provider.isGitHubApp = true;
    const { client, tokens } = await signInAs(site, ada);
    const next = await client.refresh(await client.refresh(tokens));
    site.provider.revoke();
    expect([next.status, (await client.refresh(next)).error]).toEqual([200, "invalid_grant"]);
    expect(site.logged).toEqual([expect.stringContaining("bad_refresh_token")]);
  });
});

describe("entra()", () => {
  const [ONE, TWO, OTHER] = ["1", "2", "3"].map((digit) => "00000000-0000-0000-0000-00000000000" + digit);
  const tools = { read: tool({ scopes: ["orders:read"], execute: () => "1" }) };
  const start = (tenant) =>
    startSite({ tools, provider: ({ origin }) => entra({ ...credentials, tenant, baseUrl: origin }) });
  const memberOf = (site, tid) => ({
    sub: "s",
    oid: "o",
    tid,
    iss: `${site.provider.origin}/${tid}/v2.0`,
    email: "ada@example.com",
  });

  test("it gets neither our resource nor our scopes, and is asked for offline access", async () => {
    const site = await start(ONE);
    const { client, tokens, asked, user } = await signInAs(site, memberOf(site, ONE));
    expect(asked).toMatchObject({
      path: `/${ONE}/oauth2/v2.0/authorize`,
      scope: "openid email profile offline_access",
    });
    expect(asked.prompt).toBeUndefined();
    expect(user).toMatchObject({ id: `${ONE}.o`, email: "ada@example.com", scopes: ["orders:read"] });
    expect((await client.refresh(tokens, { resource: site.url })).status).toBe(200);
    expect(JSON.stringify([asked, site.provider.tokenRequests])).not.toMatch(/resource|orders/);
  });

  test("among several tenants, only the listed ones sign in, and only a verified domain gives an address", async () => {
    const site = await start([ONE, TWO]);
    const { user, asked } = await signInAs(site, memberOf(site, TWO));
    expect([asked.path, user.email]).toEqual(["/organizations/oauth2/v2.0/authorize", undefined]);
    expect((await signInAs(site, { ...memberOf(site, TWO), xms_edov: true })).user.email).toBe("ada@example.com");
    for (const person of [memberOf(site, OTHER), { ...memberOf(site, OTHER), tid: ONE }]) {
      site.provider.person = person;
      expect((await (await site.register()).authorize()).code).toBeUndefined();
    }
    expect(() => entra({ ...credentials, tenant: "common" })).toThrow("a tenant's id");
  });
});
