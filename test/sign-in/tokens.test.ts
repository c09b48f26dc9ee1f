import { describe, expect, test, vi } from "vitest";
import { oidc, signIn } from "../../src/features/sign-in/index.ts";
import { defineApp, tool } from "../../src/index.ts";
import { anyOf, apiKeys, createServer } from "../../src/server/index.ts";
import { createHandler } from "../../src/web/index.ts";
import { run } from "../cli/support.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { storeKinds } from "../support/stores.ts";
import { Browser } from "./support/client.ts";
import { ADA } from "./support/provider.ts";
import { credentials, skip, startSite, whoami } from "./support/site.ts";

const MINUTE = 60_000;

/** Calls both replicas. */
const statusesOf = async (client, tokens) => [(await client.call(tokens)).status, (await client.call(tokens)).status];

async function signedIn(options) {
  const site = await startSite(options);
  const client = await site.register();
  const tokens = await client.signIn();
  expect(await statusesOf(client, tokens)).toEqual([200, 200]);
  return { site, client, tokens };
}

describe.each(storeKinds)("on two replicas over %s", (kind) => {
  test("parallel refreshes all succeed, also across a restart, and a later reuse revokes the grant", async () => {
    const { site, client, tokens } = await signedIn({ kind });
    const answers = await Promise.all(Array.from({ length: 6 }, () => client.refresh(tokens)));
    expect(answers.map(({ status }) => status)).toEqual(Array(6).fill(200));
    expect(new Set(answers.map(({ refresh_token }) => refresh_token)).size).toBe(1);
    expect(site.provider.tokenRequests).toHaveLength(2);

    await site.restart();
    skip(100_000);
    const late = await client.refresh(tokens);
    expect(late.access_token).toBe(answers[0].access_token);
    expect(late.expires_in).toBeLessThanOrEqual(3500);

    await site.restart();
    skip(21_000);
    expect(await statusesOf(client, late)).toEqual([200, 200]);
    expect(await client.refresh(tokens)).toMatchObject({ status: 400, error: "invalid_grant" });
    expect(await statusesOf(client, late)).toEqual([401, 401]);
    expect((await client.refresh(late)).error).toBe("invalid_grant");
    expect(site.logged[0]).toContain("used a second time");
  });

  test("a repeat gets the latest tokens, and a token from several refreshes ago still revokes", async () => {
    const { client, tokens } = await signedIn({ kind });
    const third = await client.refresh(await client.refresh(tokens));
    expect((await client.refresh(tokens)).refresh_token).toBe(third.refresh_token);
    skip(10 * MINUTE);
    const fourth = await client.refresh(third);
    expect((await client.refresh(tokens)).error).toBe("invalid_grant");
    expect(await statusesOf(client, fourth)).toEqual([401, 401]);
  });

  test("a code is redeemed once, however many try at the same time", async () => {
    const client = await (await startSite({ kind })).register();
    const { code } = await client.authorize();
    expect((await client.redeem(code, { code_verifier: "x".repeat(43) })).error).toBe("invalid_grant");
    const answers = await Promise.all([1, 2, 3, 4].map(() => client.redeem(code)));
    expect(answers.filter(({ status }) => status === 200)).toHaveLength(1);
  });

  test("the store holds no token, and the provider's secret can change", async () => {
    const { site, client, tokens } = await signedIn({ kind });
    const next = await client.refresh(tokens);
    const stored = JSON.stringify(await site.replica().store.query("SELECT * FROM toolwright_records"));
    const ours = [tokens, next].flatMap(({ access_token, refresh_token }) => [access_token, refresh_token]);
    for (const secret of [...ours, ...site.provider.issued, ...client.browser.cookies.values()])
      expect(stored + site.logged.join()).not.toContain(secret.split(":").at(-1));
    expect(ours.join()).not.toContain("ada");

    await site.restart({ provider: oidc({ issuer: site.provider.issuer, clientId: "mcp", clientSecret: "another" }) });
    expect(await statusesOf(client, await client.refresh(next))).toEqual([200, 200]);
  });

  test("an operator lists a user's grants, and a revocation holds at once on every replica", async () => {
    const { site, client, tokens } = await signedIn({ kind });
    const second = await client.signIn();
    site.provider.person = { sub: "bob", email: "bob@example.com" };
    const other = await site.register({ client_name: "Other" });
    const ofBob = await other.signIn();
    const cli = (...args) => run(["sign-in", ...args, "--store", site.store]);

    const { grants } = JSON.parse((await cli("list", "--user", "ada@example.com", "--json")).stdout);
    expect(grants).toMatchObject([1, 2].map(() => ({ user: ADA.sub, client: "Notes" })));
    expect((await cli("list")).stdout).toMatch(/bob +bob@example.com +Other/);

    expect((await cli("revoke", ADA.sub, `--grant=${tokens.access_token.split(":")[1]}`)).code).toBe(0);
    expect(await statusesOf(client, tokens)).toEqual([401, 401]);
    expect(await statusesOf(client, second)).toEqual([200, 200]);
    expect((await cli("revoke", "ada@example.com")).stdout).toContain("Revoked 1 grant");
    expect(await statusesOf(client, second)).toEqual([401, 401]);
    expect((await client.refresh(second)).error).toBe("invalid_grant");
    expect((await client.browser.send(`${site.url}/page`)).status).toBe(303);
    expect(await statusesOf(other, ofBob)).toEqual([200, 200]);
    expect((await cli("revoke", ADA.sub)).code).toBe(1);
  });

  test("a client revokes its own grant", async () => {
    const { client, tokens } = await signedIn({ kind });
    expect((await client.token({ token: tokens.refresh_token })).status).toBe(200);
    expect(await statusesOf(client, tokens)).toEqual([401, 401]);
  });
});

describe("tokens", () => {
  test("only our own access token is accepted, until it expires", async () => {
    const { site, client, tokens } = await signedIn({ limits: { accessTokenTtl: "1m" } });
    const altered = tokens.access_token.slice(0, -4) + "AAAA";
    for (const access_token of [tokens.refresh_token, altered, site.provider.issued[0]])
      expect((await client.call({ access_token })).status).toBe(401);
    skip(30_000);
    expect(await statusesOf(client, tokens)).toEqual([200, 200]);
    skip(31_000);
    expect(await statusesOf(client, tokens)).toEqual([401, 401]);
  });

  test("a refresh may spell our address in the usual ways, but not name another or come from another client", async () => {
    const { site, client, tokens } = await signedIn({});
    const resource = "https://other.invalid/mcp";
    expect((await client.refresh(tokens, { resource })).error).toBe("invalid_target");
    let latest = tokens;
    for (const spelling of [`${site.url}/`, `${site.url}?target=openai`, `${site.origin}/`])
      latest = await client.refresh(latest, { resource: spelling });
    expect((await client.refresh(tokens, { resource })).error).toBe("invalid_target");
    skip(10 * MINUTE);
    expect((await (await site.register()).refresh(tokens)).error).toBe("invalid_grant");
    const madeUp = { refresh_token: tokens.refresh_token.slice(0, -4) + "AAAA" };
    expect((await client.refresh(madeUp)).error).toBe("invalid_grant");
    expect(await statusesOf(client, latest)).toEqual([200, 200]);
  });

  test("calls that come together share their reads of the store", async () => {
    const { site, tokens } = await signedIn({});
    const { store, users } = site.replica();
    const queries = vi.spyOn(store as any, "query");
    const head = { header: (name) => (name === "authorization" ? `Bearer ${tokens.access_token}` : undefined) };
    skip(1000);
    const admissions = await Promise.all(Array.from({ length: 100 }, () => users.admit(head)));
    expect(admissions.map(({ user }) => user.id)).toEqual(Array(100).fill(ADA.sub));
    expect(queries).toHaveBeenCalledTimes(1);
  });

  test("while the provider is down a refresh gets 503 and the grant stays, until the provider says that it is dead", async () => {
    const { site, client, tokens } = await signedIn({});
    site.provider.isDown = true;
    expect(await client.refresh(tokens)).toMatchObject({ status: 503, error: "temporarily_unavailable" });
    expect(await statusesOf(client, tokens)).toEqual([200, 200]);
    site.provider.isDown = false;
    skip(10 * MINUTE);
    const next = await client.refresh(tokens);
    expect(next.status).toBe(200);
    site.provider.revoke();
    expect((await client.refresh(next)).error).toBe("invalid_grant");
    expect(await statusesOf(client, next)).toEqual([401, 401]);
  });

  test("while the store is down, no client is told that its token is bad", async () => {
    const { site, client, tokens } = await signedIn({});
    vi.spyOn(site.replica().store as any, "query").mockRejectedValue(new Error("no disk"));
    skip(1000);
    expect((await statusesOf(client, tokens)).toSorted((a, b) => a - b)).toEqual([200, 503]);
    const refreshes = [await client.refresh(tokens), await client.refresh(tokens)];
    expect(refreshes.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([200, 503]);
  });
});

describe("who may sign in", () => {
  test("a user whom allow() no longer accepts is out within a minute, and an allow() that fails revokes nothing", async () => {
    const allow = vi.fn(async () => true);
    const { client, tokens } = await signedIn({ allow });
    skip(MINUTE + 1000);
    allow.mockRejectedValue(new Error("no directory"));
    expect([(await client.call(tokens)).status, (await client.refresh(tokens)).status]).toEqual([503, 503]);
    allow.mockResolvedValue(false);
    expect(await statusesOf(client, tokens)).toEqual([401, 401]);
    expect((await client.refresh(tokens)).error).toBe("invalid_grant");
  });

  test("the tokens of one provider do not count under another", async () => {
    const { site, client, tokens } = await signedIn({});
    await site.restart({ provider: oidc({ issuer: `${site.provider.issuer}/other`, ...credentials }) });
    expect(await statusesOf(client, tokens)).toEqual([401, 401]);
  });

  test("a page's visitor is the same user as the token's, and a new browser goes through the provider and back", async () => {
    const user = ({ email }) => ({ id: `customer ${email}` });
    const { site, client, tokens } = await signedIn({ user, allow: ({ name }) => name === "Ada" });
    const page = `${site.url}/page/7?a=b`;
    const expected = {
      user: (await client.call(tokens)).user,
      label: "ada@example.com",
      formToken: expect.any(String),
    };
    expect(await (await client.browser.send(page)).json()).toEqual(expected);

    const browser = new Browser(site.url, site.provider.origin);
    const visit = await browser.open(page);
    expect([visit.url, JSON.parse(visit.text)]).toEqual([page, expected]);
    expect(site.provider.authorizations.at(-1).scope).toBe("openid email profile");

    site.provider.person = { sub: "eve", name: "Eve" };
    const refused = await browser.open(`${page}&switch-account`);
    expect([refused.status, site.provider.authorizations.at(-1).prompt]).toEqual([403, "login"]);
    skip(61 * MINUTE);
    expect((await client.browser.send(page)).status).toBe(303);
  });

  test("beside API keys, each caller is known, and a user of the app's own keeps the token's scopes", async () => {
    const key = "machine-0123456789abcdef";
    const wrap = (own) => anyOf(own, apiKeys([{ key, user: { id: "machine" } }]));
    const tools = { read: tool({ scopes: ["orders:read"], execute: () => "1" }) };
    const { client, tokens } = await signedIn({ wrap, tools, user: () => ({ id: 7 }) });
    expect((await client.call({ access_token: key })).user.id).toBe("machine");
    expect(await client.call(tokens, "read")).toMatchObject({ status: 200, user: 1 });
    expect((await client.call({} as any)).challenge).toContain("resource_metadata");
  });

  test("a person whose id at the provider is that of a key's user cannot sign in, not even to a page", async () => {
    const wrap = (own) => anyOf(own, apiKeys([{ key: "machine-0123456789abcdef", user: { id: ADA.sub } }]));
    const site = await startSite({ wrap });
    const client = await site.register();
    expect((await client.browser.open(`${site.url}/page`)).status).toBe(403);
    expect((await client.authorize()).error).toBe("access_denied");
    expect(site.logged.join()).toContain("Give the key's user another id");
  });

  test.each(officialClients)("client %s has its token's scopes, and not those of the app's own user", async (kind) => {
    const needing = (scope) => tool({ scopes: [scope], execute: () => "Done" });
    const tools = { read: needing("orders:read"), write: needing("orders:write") };
    const user = () => ({ id: 7, scopes: ["orders:write"] });
    const { site, tokens } = await signedIn({ tools, user, scopes: ["orders:read"] });
    const requestInit = { headers: { authorization: `Bearer ${tokens.access_token}` } };
    const { call } = await connectOfficial(kind, site.url, {}, { requestInit });
    await expect(call("write")).rejects.toThrow("orders:write");
    expect((await call("read")).content[0].text).toBe("Done");
  });

  test("a set-up that cannot work is refused with its cause", async () => {
    const provider = oidc({ issuer: "https://login.invalid", ...credentials });
    const allow = () => true;
    expect(() => signIn({ provider } as any)).toThrow('signIn() needs "allow"');
    expect(() => signIn({ provider: oidc as any, allow })).toThrow('"provider" must be what oidc()');
    expect(() => signIn({ provider, allow, limits: { accessTokenTtl: "5s" } })).toThrow('from "1m"');
    expect(() => oidc({ issuer: "http://login.invalid", ...credentials })).toThrow("https");
    expect(() => defineApp({ url: "http://mcp.invalid/mcp" })).toThrow('"url" must be');
    const app = defineApp({ authenticate: signIn({ provider, allow }) });
    await expect(createServer({ app, tools: { whoami }, store: ":memory:" })).rejects.toThrow('needs the app\'s "url"');
    expect(() => createHandler({ app })).toThrow(/needs a store.*needs the app's "url"/s);
    expect(JSON.stringify(provider)).not.toContain("secret");
  });
});
