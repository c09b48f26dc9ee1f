import { describe, expect, onTestFinished, test } from "vitest";
import { oidc, signIn } from "../../src/features/sign-in/index.ts";
import { defineApp, tool, z } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { createHandler } from "../../src/web/index.ts";
import { run } from "../cli/support.ts";
import { OAuthClient } from "../sign-in/support/client.ts";
import { ADA, startProvider } from "../sign-in/support/provider.ts";
import { credentials, skip } from "../sign-in/support/site.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { eventually } from "../support/process.ts";
import { emptyStore, listenFor, storeAt, storeKinds } from "../support/stores.ts";

const BOB = { sub: "bob", email: "bob@example.com", email_verified: true };
const HOUR = 3_600_000;

/** Starts two replicas behind one address. `used` has the tokens that the tools were given. */
async function start({ kind = "sqlite", onHandler = false } = {}) {
  const [login, service] = [await startProvider(), await startProvider()];
  const store = await emptyStore(kind);
  const [used, logged] = [[], []];
  const use = async ({ rejected }, { account }) => String(used.push(await account("docs", { rejected })));
  const tools = {
    use: tool({ readOnly: true, args: { rejected: z.string().optional() }, execute: use }),
    guarded: tool({ consent: "always", idempotent: true, execute: (_, ctx) => use({ rejected: undefined }, ctx) }),
    ...(!onHandler && { later: tool({ task: true, args: { rejected: z.string().optional() }, execute: use }) }),
  };
  const replicas = [];
  let requests = 0;
  const url = `${await listenFor((request, response) => replicas[requests++ % 2].handler(request, response))}/mcp`;
  async function stop() {
    await Promise.all(replicas.splice(0).map((replica) => replica.close()));
  }
  onTestFinished(stop);

  async function restart(changes = {}) {
    await stop();
    for (const _ of [1, 2]) {
      const authenticate = signIn({ provider: oidc({ issuer: login.issuer, ...credentials }), allow: () => true });
      const docs = oidc({ issuer: service.issuer, ...credentials, title: "<Docs>", scopes: ["read"], ...changes });
      const app = defineApp({ name: "shop", url, authenticate, accounts: { docs } });
      const options = { app, tools, store, log: (...entry) => logged.push(entry) };
      replicas.push(onHandler ? await handlerOn(options) : await createServer(options));
    }
  }
  await restart();

  async function signInAs(person, kindOfClient = officialClients[0], handlers = {}, capabilities?) {
    login.person = person;
    const oauth = await new OAuthClient(url, login.origin).register();
    const { browser } = oauth;
    browser.origins.push(service.origin);
    let tokens = await oauth.signIn();
    const fetchWithToken = (to, init) => {
      const headers = new Headers(init.headers);
      headers.set("authorization", `Bearer ${tokens.access_token}`);
      return fetch(to, { ...init, headers });
    };
    const { call, client } = await connectOfficial(kindOfClient, url, handlers, {
      fetch: fetchWithToken,
      ...capabilities,
    });
    const open = (link, init?, until?) => {
      login.person = person;
      return browser.open(link, init, until);
    };
    const press = (page, action, until?) => {
      const token = /name="token" value="([^"]+)"/.exec(page.text)?.[1] ?? expect.fail(page.text);
      return open(`${url}/accounts/docs`, { method: "POST", body: new URLSearchParams({ token, action }) }, until);
    };
    const text = async (name = "use", args = {}) => (await call(name, args)).content[0].text;
    const link = async () => text().then((answer) => /http\S+/.exec(answer)?.[0] ?? expect.fail(answer));
    const connect = async (to?) => press(await open(to ?? (await link())), "connect");
    const wait = async (milliseconds) => {
      skip(milliseconds);
      login.person = person;
      tokens = await oauth.refresh(tokens);
    };
    return { client, call, text, link, open, press, connect, wait };
  }
  const refreshes = () => service.tokenRequests.filter(({ grant_type }) => grant_type === "refresh_token").length;
  return { url, store, service, used, logged, restart, signInAs, refreshes };
}

async function handlerOn(options) {
  const { getRequestListener } = await import("@hono/node-server");
  const { fetch, close } = createHandler(options);
  const env = { TOOLWRIGHT_SECRET: "a-key-for-this-test-of-enough-length" };
  return { handler: getRequestListener((request) => fetch(request, env), { overrideGlobalObjects: false }), close };
}

describe.each(storeKinds)("on %s", (kind) => {
  test("a user connects once, and each replica has the token after a restart, encrypted", async () => {
    const site = await start({ kind });
    const ada = await site.signInAs(ADA);
    const page = await ada.open(await ada.link());
    expect(page.text).toContain("Continue to &#60;Docs&#62;");
    expect((await ada.press(page, "connect")).text).toContain("is connected");
    await site.restart();
    expect([await ada.text(), await ada.text()]).toEqual(["1", "2"]);
    expect(site.used).toEqual([site.service.issued[0], site.service.issued[0]]);
    const rows = await storeAt(site.store).query("SELECT * FROM toolwright_records");
    expect(rows.filter((row: any) => row.kind === "account")).toHaveLength(1);
    expect(JSON.stringify([rows, site.logged])).not.toContain("upstream-");
  });

  test("parallel calls on two replicas refresh an expired token once", async () => {
    const site = await start({ kind });
    const ada = await site.signInAs(ADA);
    await ada.connect();
    await ada.wait(2 * HOUR);
    await Promise.all(Array.from({ length: 8 }, () => ada.text()));
    expect(site.refreshes()).toBe(1);
    expect(site.used).toEqual(Array.from({ length: 8 }, () => site.service.issued.at(-2)));
  });
});

test.skipIf(!storeKinds.includes("postgres"))("handlers connect an account too", async () => {
  const site = await start({ kind: "postgres", onHandler: true });
  const ada = await site.signInAs(ADA);
  await ada.connect();
  await ada.text();
  expect(site.used).toEqual([site.service.issued[0]]);
});

test.each(officialClients)("client %s opens the link, and its call goes on", async (kind) => {
  const site = await start();
  const answer = async ({ params }) => {
    await ada.connect(params.url);
    return { action: "accept" };
  };
  const ada = await site.signInAs(ADA, kind, { "elicitation/create": answer }, { elicitation: { url: {} } });
  expect(await ada.text()).toBe("1");
});

test("a call that was approved on a page needs no second approval once its account is connected", async () => {
  const ada = await (await start()).signInAs(ADA);
  const linkOfCall = async () => /http\S+/.exec(await ada.text("guarded"))[0];
  const page = await ada.open(await linkOfCall());
  const token = /name="token" value="([^"]+)"/.exec(page.text)[1];
  await ada.open(page.url, { method: "POST", body: new URLSearchParams({ token, verdict: "approve" }) });
  await ada.connect(await linkOfCall());
  expect(await ada.text("guarded")).toBe("1");
  expect(await ada.text("guarded")).toContain("needs the user's consent");
});

test("a task waits for the connection", async () => {
  const site = await start();
  const ada = await site.signInAs(ADA);
  const waiting = await ada.text("later");
  await ada.connect(/http\S+/.exec(waiting)[0]);
  await eventually(() => expect(site.used).toEqual([site.service.issued[0]]));
});

describe("a forwarded address attaches nobody's account to its sender", () => {
  test("the link", async () => {
    const site = await start();
    const [ada, bob] = [await site.signInAs(ADA), await site.signInAs(BOB)];
    const link = await ada.link();
    const page = await bob.open(link);
    expect(page.status).toBe(403);
    expect(page.text).not.toContain("<form");
    // Whoever signs in next is checked against the same link.
    const other = new URL(/href="([^"]*switch-account[^"]*)"/.exec(page.text)[1].replace("&#38;", "&"), link);
    expect((await ada.open(other)).text).toContain("Continue to");
    expect((await bob.open(other)).status).toBe(403);
  });

  test.each([
    ["another user", BOB],
    ["another browser of the same user", ADA],
  ])("the provider's address, opened by %s", async (_, person) => {
    const site = await start();
    const [ada, other] = [await site.signInAs(ADA), await site.signInAs(person)];
    const isProvider = (to) => to.origin === site.service.origin;
    const { next } = await ada.press(await ada.open(await ada.link()), "connect", isProvider);
    expect((await other.open(next)).status).toBe(403);
    expect(site.service.tokenRequests).toEqual([]);
    expect(await ada.text()).toContain("Connect your");
    expect(await other.text()).toContain("Connect your");
  });
});

test("one user's connection is not another's", async () => {
  const site = await start();
  const [ada, bob] = [await site.signInAs(ADA), await site.signInAs(BOB)];
  await ada.connect();
  expect(await bob.text()).toContain("Connect your");
});

test("a post without the page's token does nothing, and one with it disconnects", async () => {
  const site = await start();
  const ada = await site.signInAs(ADA);
  const page = await ada.connect();
  const forged = { method: "POST", body: new URLSearchParams({ action: "disconnect" }) };
  expect((await ada.open(page.url, forged)).status).toBe(403);
  expect(await ada.text()).toBe("1");
  await ada.press(page, "disconnect");
  expect(await ada.text()).toContain("Connect your");
});

test("an operator disconnects one user", async () => {
  const site = await start();
  const [ada, bob] = [await site.signInAs(ADA), await site.signInAs(BOB)];
  await ada.connect();
  await bob.connect();
  const { stdout } = await run(["sign-in", "disconnect", "bob", "--store", site.store]);
  expect(stdout).toBe("Deleted the tokens of bob for: docs\n");
  expect(await bob.text()).toContain("Connect your");
  expect(await ada.text()).toBe("1");
});

test("a refusal at the provider connects nothing, and the user can try again", async () => {
  const site = await start();
  const ada = await site.signInAs(ADA);
  site.service.person = undefined;
  const refused = await ada.connect();
  expect(refused.text).toContain("Access was not granted");
  site.service.person = ADA;
  await ada.press(refused, "connect");
  expect(await ada.text()).toBe("1");
});

test.each<[string, (query: URLSearchParams) => void]>([
  ["has no code", (query) => query.delete("code")],
  ["has two codes", (query) => query.append("code", "other")],
  ["has a wrong code", (query) => query.set("code", "other")],
  ["names another issuer", (query) => query.set("iss", "https://other.invalid")],
])("a callback that %s gets 400, and the user can try again", async (_, damage) => {
  const ada = await (await start()).signInAs(ADA);
  const isCallback = ({ pathname }) => pathname.endsWith("/accounts/callback");
  const { next } = await ada.press(await ada.open(await ada.link()), "connect", isCallback);
  damage(next.searchParams);
  const refused = await ada.open(next);
  expect(refused.status).toBe(400);
  expect(refused.text).toContain("is damaged or has expired");
  await ada.press(refused, "connect");
  expect(await ada.text()).toBe("1");
});

test("a provider that is down keeps the connection, and one that has revoked it ends it", async () => {
  const site = await start();
  const ada = await site.signInAs(ADA);
  await ada.connect();
  site.service.isDown = true;
  await ada.wait(HOUR - 45_000);
  expect(await ada.text()).toBe("1");
  await ada.wait(HOUR);
  expect(await ada.text()).toContain("Try again later");
  site.service.isDown = false;
  expect(await ada.text()).toBe("2");
  site.service.revoke();
  await ada.wait(2 * HOUR);
  expect(await ada.text()).toContain("Connect your");
});

test("a rejected token is refreshed once, and then needs a new connection if the grant is gone", async () => {
  const site = await start();
  const ada = await site.signInAs(ADA);
  await ada.connect();
  const [rejected] = site.service.issued;
  await ada.text("use", { rejected });
  await ada.text("use", { rejected });
  expect(site.refreshes()).toBe(1);
  expect(site.used).not.toContain(rejected);
  site.service.revoke();
  expect(await ada.text("use", { rejected: site.used[0] })).toContain("Connect your");
});

test.each([{ scopes: ["read", "write"] }, { clientId: "other" }])(
  "after a change to %j, the user connects again",
  async (changes) => {
    const site = await start();
    const ada = await site.signInAs(ADA);
    await ada.connect();
    await site.restart(changes);
    expect(await ada.text()).toContain("Connect your");
  },
);

test("accounts without signIn() stop a server and a handler", async () => {
  const app = defineApp({ accounts: { docs: oidc({ issuer: "https://docs.invalid", ...credentials }) } });
  await expect(createServer({ app, tools: {}, store: ":memory:" })).rejects.toThrow('"accounts" needs signIn()');
  expect(() => createHandler({ app })).toThrow('"accounts" needs signIn()');
});
