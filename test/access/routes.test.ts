import { describe, expect, onTestFinished, test, vi } from "vitest";
import { addressBehind, networkOf } from "../../src/access/addresses.ts";
import { defineApp, tool } from "../../src/index.ts";
import { PendingAuth } from "../../src/mcp/http/authentication.ts";
import { FailedSignIns } from "../../src/mcp/http/failed-sign-ins.ts";
import { apiKeys } from "../../src/server/index.ts";
import { eventually } from "../support/process.ts";
import { signedInShop } from "./shop.ts";
import { bearer, hosted, hosts } from "./support.ts";

const KEY = "a-key-of-16-characters";
const authenticate = apiKeys([{ key: KEY, user: { id: "ci" } }]);
const tools = { once: tool({ rateLimit: { calls: 1, per: "hour" }, execute: () => "ran" }) };
const from = (address) => ({ "x-forwarded-for": address });

describe.each(hosts)("the app's routes on %s", (host) => {
  const routes = {
    "POST /hooks/paid": async (request, { services }) => new Response(`${services.shop} ${await request.text()}`),
    "GET /orders/:id": (_, { params }) => Response.json(params),
    "GET /orders/new": () => new Response("form"),
    "GET /me": async (_, context) => Response.json(await context.authenticate()),
    "GET /broken": () => Promise.reject(new Error("password=swordfish")),
    "GET /nothing": () => undefined,
    "GET /slow": () => new Promise(() => {}),
  };
  const serve = (more = {}) =>
    hosted(host, { authenticate, services: () => ({ shop: "acme" }), routes, ...more }, tools);

  test("get the services and the body as it was sent, without credentials", async () => {
    const { origin } = await serve();
    const response = await fetch(`${origin}/hooks/paid`, { method: "POST", body: '{ "a":1 }' });
    expect(await response.text()).toBe('acme { "a":1 }');
  });

  test("get their path's variables, and a fixed path wins", async () => {
    const { origin } = await serve();
    expect(await (await fetch(`${origin}/orders/a%2Fb?x=1`)).json()).toEqual({ id: "a/b" });
    expect(await (await fetch(`${origin}/orders/new/`)).text()).toBe("form");
    expect((await fetch(`${origin}/orders/new`, { method: "HEAD" })).status).toBe(200);
    expect((await fetch(`${origin}/orders/%ff`)).status).toBe(400);
  });

  test("can ask who is calling, even where MCP takes anonymous callers", async () => {
    const { origin } = await serve({ auth: false });
    expect(await (await fetch(`${origin}/me`, { headers: bearer(KEY) })).json()).toEqual({ id: "ci" });
    const refused = await fetch(`${origin}/me`);
    expect(refused.status).toBe(401);
    expect(refused.headers.get("www-authenticate")).toBe('Bearer realm="mcp"');
  });

  test("keep their errors in the log", async () => {
    const { origin } = await serve();
    const response = await fetch(`${origin}/broken`);
    expect(response.status).toBe(500);
    expect(await response.text()).not.toContain("swordfish");
    expect((await fetch(`${origin}/nothing`)).status).toBe(500);
  });

  test("refuse another site's post and a large body, and time out", async () => {
    const { origin } = await serve({ limits: { messageBytes: 100, timeout: 200 } });
    const post = async (init) => (await fetch(`${origin}/hooks/paid`, { method: "POST", ...init })).status;
    expect(await post({ headers: { origin: "https://other.example" } })).toBe(403);
    expect(await post({ body: "x".repeat(101) })).toBe(413);
    expect((await fetch(`${origin}/slow`)).status).toBe(503);
  });

  test("take posts from the app's own pages", async () => {
    const { origin } = await serve({ url: "https://mcp.example.com/mcp" });
    const headers = { origin: "https://mcp.example.com" };
    expect((await fetch(`${origin}/hooks/paid`, { method: "POST", headers })).status).toBe(200);
  });
});

test("a handler keeps a request's services until its route's body has been sent", async () => {
  const opened = [];
  const services = (_env) => opened[opened.push({ isOpen: true }) - 1];
  const stream = (_, context) => {
    const pull = async (controller) => {
      await new Promise((resolve) => setTimeout(resolve, 20));
      controller.enqueue(new TextEncoder().encode(String(context.services.isOpen)));
      controller.close();
    };
    return new Response(new ReadableStream({ pull }));
  };
  const shutdown = (own) => (own.isOpen = false);
  const { origin } = await hosted(hosts[1], { services, shutdown, routes: { "GET /export": stream } }, tools);
  expect(await (await fetch(`${origin}/export`)).text()).toBe("true");
  await eventually(() => expect(opened).toEqual([{ isOpen: false }]));
});

test("a shutdown waits for a route, and closes the services after it", async () => {
  const order = [];
  let finish;
  const routes = { "GET /wait": () => new Promise((resolve) => (finish = resolve)) };
  const { origin, server } = await hosted(hosts[0], { routes, shutdown: () => order.push("closed") }, tools);
  const response = fetch(`${origin}/wait`);
  await eventually(() => expect(finish).toBeDefined());
  const closed = server.close();
  expect((await fetch(`${origin}/wait`)).status).toBe(503);
  order.push("answered");
  finish(new Response("done"));
  expect(await (await response).text()).toBe("done");
  await closed;
  expect(order).toEqual(["answered", "closed"]);
});

test.each(["/hooks", "post /hooks", "GET hooks", "GET /a/*", "GET /a/", "GET /a?b"])("%j is no route", (route) => {
  expect(() => defineApp({ routes: { [route]: () => new Response() } })).toThrow("must be a method and a path");
});

describe.each(hosts)("trustProxy on %s", (host) => {
  test("gives rate limits and the audit log the caller's address", async () => {
    const { post, audited } = await hosted(host, { trustProxy: true }, tools);
    expect((await post("once", from("203.0.113.1"))).text).toBe("ran");
    expect((await post("once", from("203.0.113.2"))).text).toBe("ran");
    expect((await post("once", from("198.51.100.9, 203.0.113.1"))).text).toContain("rate limit");
    expect(audited().map(({ address }) => address)).toEqual(["203.0.113.1", "203.0.113.2", "203.0.113.1"]);
  });

  test("is off by default", async () => {
    const { post } = await hosted(host, {}, tools);
    await post("once", from("203.0.113.1"));
    expect((await post("once", from("203.0.113.2"))).text).toContain("rate limit");
  });

  test("with a malformed range stops the start", async () => {
    await expect(hosted(host, { trustProxy: ["10.0.0.0/33"] }, tools)).rejects.toThrow('not "10.0.0.0/33"');
  });
});

test.each<[any, any, any, any]>([
  [2, "10.0.0.1", "claim, 203.0.113.1, 10.0.0.2", "203.0.113.1"],
  [2, "10.0.0.1", "203.0.113.1", "203.0.113.1"],
  [true, undefined, "203.0.113.1:4711", "203.0.113.1"],
  [true, "10.0.0.1", "[2001:db8::1]:4711", "2001:db8::1"],
  [true, "10.0.0.1", "<script>", "10.0.0.1"],
  [true, "10.0.0.1", undefined, "10.0.0.1"],
  [["10.0.0.0/8"], "::ffff:10.0.0.1", "10.9.9.9, 203.0.113.1, 10.0.0.2", "203.0.113.1"],
  [["10.0.0.0/8"], "11.0.0.1", "203.0.113.1", "11.0.0.1"],
  [["10.0.0.0/8"], undefined, "203.0.113.1", undefined],
  [["fd00::/8", "::1"], "::1", "203.0.113.1, fd12::5", "203.0.113.1"],
])("behind %j, %s with %j is %s", (proxies, peer, header, expected) => {
  expect(addressBehind(proxies)(peer, header)).toBe(expected);
});

test("one caller has all the addresses of an IPv6 /64, and both spellings of an IPv4 address", () => {
  expect(networkOf("2001:db8:0:1::1")).toBe(networkOf("2001:DB8:0:1:ffff::2"));
  expect(networkOf("2001:db8:0:1::1")).not.toBe(networkOf("2001:db8:0:2::1"));
  expect(networkOf("::ffff:203.0.113.1")).toBe("203.0.113.1");
});

describe("failed sign-ins", () => {
  test("wait longer and longer, by address, and a repeat counts once", () => {
    const failures = new FailedSignIns(2);
    const delays = ["a", "a", "a", "b", "c", "d", "e", "f", "g", "h"].map((guess) => failures.add("192.0.2.1", guess));
    expect(delays).toEqual([0, 0, 0, 0, 100, 200, 400, 800, 1000, 1000]);
    expect(failures.add("192.0.2.2", "i")).toBe(0);
  });

  test.each(hosts)("on %s are held back, while a real user who has the same address is not", async (host) => {
    const { post } = await hosted(host, { authenticate, limits: { failedSignIns: 1 } }, tools);
    await post("once", bearer("first-guess"));
    // The next delay ends only when the test says so.
    const releases = [];
    const waits = vi
      .spyOn(PendingAuth.prototype, "wait")
      .mockImplementationOnce(() => new Promise((resolve) => releases.push(resolve)));
    onTestFinished(() => waits.mockRestore());
    const guess = post("once", bearer("second-guess"));
    await eventually(() => expect(releases).toHaveLength(1));
    expect(await Promise.race([guess, post("once", bearer(KEY))])).toMatchObject({ text: "ran" });
    releases[0]();
    expect((await guess).status).toBe(401);
  });

  test.each(hosts)("on %s make parallel guesses at a password take turns, but no token or known user", async (host) => {
    const basic = (password) => ({ authorization: `Basic ${btoa(`ada:${password}`)}` });
    const right = [basic("swordfish").authorization, `Bearer ${KEY}`];
    let checks = 0;
    const own = ({ headers }) => (checks++, right.includes(headers.get("authorization")) ? { id: "ada" } : undefined);
    const settings = { authenticate: own, trustProxy: true, limits: { failedSignIns: 1 } };
    const { post } = await hosted(host, settings, { ping: tool({ execute: () => "ran" }) });
    const send = async (headers, address = "192.0.2.1") =>
      (await post("ping", { ...headers, ...from(address) })).status;
    expect(await send(basic("swordfish"), "192.0.2.2")).toBe(200);
    for (const address of ["192.0.2.1", "192.0.2.2"])
      for (const guess of ["a", "b"]) expect(await send(basic(guess), address)).toBe(401);

    // With the clock stopped, no further turn comes, however slow the machine is.
    const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now());
    onTestFinished(() => clock.mockRestore());
    checks = 0;
    const guesses = (address) => Array.from({ length: 20 }, (_, index) => send(basic(`guess-${index}`), address));
    const statuses = await Promise.all([...guesses("192.0.2.1"), ...guesses("192.0.2.2")]);
    expect([checks, statuses.filter((status) => status === 429).length]).toEqual([6, 34]);
    // A right guess must look like a wrong one, even if its user has signed in from elsewhere.
    expect(await send(basic("swordfish"))).toBe(429);
    expect([await send(basic("swordfish"), "192.0.2.2"), await send(bearer(KEY))]).toEqual([200, 200]);
  });

  test("count at the token endpoint of signIn() too", async () => {
    const { client } = await signedInShop(hosts[0]);
    const counted = vi.spyOn(FailedSignIns.prototype, "add");
    onTestFinished(() => counted.mockRestore());
    await client.refresh(await client.signIn());
    expect(counted).not.toHaveBeenCalled();
    for (let guess = 0; guess < 11; guess++) expect((await client.redeem(`a:b:${guess}`)).error).toBe("invalid_grant");
    expect(counted.mock.results.map(({ value }) => value)).toEqual([...Array(10).fill(0), 100]);
  });
});
