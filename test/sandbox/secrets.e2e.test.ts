import { describe, expect, test } from "vitest";
import { actionsOf, redirect, returning, site } from "./support.ts";

const VALUE = 'n0t "real"/k\\ey+&=%41?#<x>';
const FLAG = "--reveal-secret KEY";

const echo = (response, { url, headers, body }) => response.end(JSON.stringify({ url, headers, body }));

/** Runs `body` with `key` from getSecret, `api` in the secret's scope, and `other` outside it. */
async function run(body, { value = VALUE as any, routes = {}, otherRoutes = {}, ...options } = {}) {
  const own = await site({ "/api/echo": echo, "/api/ok": "", ...routes });
  const other = await site(otherRoutes);
  const start = `const api = "${own.url}/api", other = "${other.url}", key = ctx.getSecret("KEY", api);`;
  const client = await actionsOf(
    { it: returning(start + body) },
    {
      allowHosts: [own.host, other.host],
      secrets: { KEY: typeof value === "function" ? value(own) : value },
      ...options,
    },
    { secrets: [{ name: "KEY", scope: `${own.url}/api/*` }] },
  );
  const result = await client.call("it");
  return { ...result, own, other, sent: own.requests.at(-1), returned: () => JSON.parse(result.text) };
}

/** An expression for `text` in a form that masking cannot recognise, and the function that reads it back. */
const disguised = (text) => `(${text}).replace(/[^]/g, "$&~")`;
const undisguise = (text) => text.replace(/([^])~/g, "$1");
const post = (body, type?) =>
  `await ctx.fetch(api + "/ok", { method: "POST", body: ${body}, headers: ${JSON.stringify(type ? { "Content-Type": type } : {})} })`;
const queryOf = ({ url }) => new URL(url, "http://a.test").searchParams;
const fromBase64 = (text) => Buffer.from(text, "base64").toString();

describe("getSecret", () => {
  test("gives a stand-in that says nothing about the value", async () => {
    const first = undisguise((await run(`return ${disguised("key")}`)).returned());
    const again = undisguise((await run(`return ${disguised("key")}`)).returned());
    const short = undisguise((await run(`return ${disguised("key")}`, { value: "abc" })).returned());
    expect(first).toMatch(/^secret[\da-f]{16}@[\da-f]{16}$/);
    expect(again).not.toBe(first);
    expect(short).toHaveLength(first.length);
  });

  test("gives the value of a revealed secret, which is still masked and kept in its scope", async () => {
    const body = `return [${disguised("key")}, key, (await ctx.fetch(other, { headers: { a: key } })).error]`;
    const [value, masked, error] = (await run(body, { revealSecrets: ["KEY"] })).returned();
    expect(undisguise(value)).toBe(VALUE);
    expect(masked).toBe("[secret KEY]");
    expect(error).toContain("carries the secret KEY");
  });

  test("revealing one secret reveals no other", async () => {
    const result = await run(`return ${disguised("key")}`, { revealSecrets: ["OTHER"] });
    expect(undisguise(result.returned())).toMatch(/^secret/);
  });
});

describe("the server gets the value", () => {
  const FORM = "application/x-www-form-urlencoded";
  const basic = ({ headers }) => fromBase64(headers.authorization.slice("Basic ".length));

  test.each<[string, string, (sent) => unknown]>([
    ["in a header", 'await ctx.fetch(api + "/ok", { headers: { a: "token " + key } })', (it) => it.headers.a.slice(6)],
    ["in a list of headers", 'await ctx.fetch(api + "/ok", { headers: [["a", key]] })', (it) => it.headers.a],
    [
      "in a header that the script encodes",
      'await ctx.fetch(api + "/ok", { headers: { a: encodeURIComponent(key) } })',
      (it) => decodeURIComponent(it.headers.a),
    ],
    ...["", "a", "ab", "é"].map((user): any => [
      `as the password of "${user}"`,
      `await ctx.fetch(api + "/ok", { headers: { Authorization: "Basic " + btoa("${user}:" + key) } })`,
      (it) => basic(it).slice(user.length + 1),
    ]),
    [
      "as a user's name",
      'await ctx.fetch(api + "/ok", { headers: { Authorization: "Basic " + btoa(key + ":") } })',
      (it) => basic(it).slice(0, -1),
    ],
    ["in a query", 'await ctx.fetch(api + "/ok?k=" + key + "&b=1")', (it) => queryOf(it).get("k")],
    ["in an encoded query", 'await ctx.fetch(api + "/ok?k=" + encodeURIComponent(key))', (it) => queryOf(it).get("k")],
    [
      "in a URL's searchParams",
      'const url = new URL(api); url.searchParams.set("k", key); await ctx.fetch(url)',
      (it) => queryOf(it).get("k"),
    ],
    [
      "in a URL within a query",
      'await ctx.fetch(api + "/ok?to=" + encodeURIComponent("/x?k=" + encodeURIComponent(key)))',
      (it) => queryOf({ url: queryOf(it).get("to") }).get("k"),
    ],
    [
      "as base64 in a query",
      'await ctx.fetch(api + "/ok?k=" + encodeURIComponent(btoa(key)))',
      (it) => fromBase64(queryOf(it).get("k")),
    ],
    ["in a path", 'await ctx.fetch(api + "/bot" + key)', (it) => decodeURIComponent(it.url.slice("/api/bot".length))],
    [
      "as one segment of a path",
      'await ctx.fetch(api + "/" + encodeURIComponent(key) + "/x")',
      (it) => decodeURIComponent(it.url.split("/")[2]),
    ],
    ["in JSON", post("JSON.stringify({ key })", "application/json"), (it) => JSON.parse(it.body).key],
    ["in JSON without a type", post("JSON.stringify({ key })"), (it) => JSON.parse(it.body).key],
    ["in URLSearchParams", post("new URLSearchParams({ key })"), (it) => new URLSearchParams(it.body).get("key")],
    ["in a form", post('"key=" + key', FORM), (it) => new URLSearchParams(it.body).get("key")],
    ["in plain text", post("key", "text/plain"), (it) => it.body],
    ["in XML", post("key", "text/xml"), (it) => it.body.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(+code))],
    [
      "in a body whose length the script gave",
      'await ctx.fetch(api + "/ok", { method: "POST", body: key, headers: { "Content-Length": key.length } })',
      (it) => it.body,
    ],
  ])("%s", async (_name, body, read) => {
    const result = await run(body);
    expect(read(result.sent)).toBe(VALUE);
    expect(result.text).toBe("undefined");
  });

  test("from a script with its own base64, as git-doc-mcp has no btoa", async () => {
    const result = await run(`
      const copy = Array.from({ length: key.length }, (_, at) => String.fromCharCode(key.charCodeAt(at))).join("");
      return (await ctx.fetch(api + "/ok", { headers: { Authorization: "Basic " + btoa("me:" + copy) } })).status`);
    expect(basic(result.sent)).toBe(`me:${VALUE}`);
    expect(result.text).toBe("200");
  });

  test("without the line break of the file that it came from", async () => {
    const { sent } = await run(post("JSON.stringify([key.trim()])"), { value: "a-token\r\n" });
    expect(sent.body).toBe('["a-token"]');
  });

  test("whole if it has several lines, which a header refuses without quoting it", async () => {
    const value = "-----BEGIN-----\nabc\n-----END-----\n";
    const result = await run(`${post("JSON.stringify([key])")}; return ctx.fetch(api, { headers: { a: key } })`, {
      value,
    });
    expect(JSON.parse(result.sent.body)).toEqual([value]);
    expect(result.returned().error).toMatch(/^Blocked: the secret KEY has a line break/);
  });

  test("as the whole URL of a webhook, whose key is masked in an echo", async () => {
    const value = ({ url }) => `${url}/api/hook/a1b2c3d4e5f6a7b8c9`;
    const routes = { "/api/hook/a1b2c3d4e5f6a7b8c9": echo };
    const result = await run(`return ${disguised('(await ctx.fetch(key + "?a=1")).text')}`, { value, routes });
    expect(result.sent.url).toBe("/api/hook/a1b2c3d4e5f6a7b8c9?a=1");
    expect(undisguise(result.returned())).not.toContain("a1b2c3d4");
  });

  test("as the query string of a signed URL", async () => {
    const { sent } = await run('await ctx.fetch(api + "/ok?" + key)', { value: "sv=1&sig=a%2Bb" });
    expect(sent.url).toBe("/api/ok?sv=1&sig=a%2Bb");
  });

  test("after a redirect within the scope", async () => {
    const routes = { "/api/moved": redirect(307, "/api/ok") };
    const { sent } = await run('await ctx.fetch(api + "/moved", { method: "POST", body: key })', { routes });
    expect(sent).toMatchObject({ url: "/api/ok", body: VALUE });
  });

  test("in a link that it sent itself", async () => {
    const routes = { "/api/list": (response, { url }) => response.setHeader("link", `/ok?${url.split("?")[1]}`).end() };
    const { sent } = await run('await ctx.fetch(api + (await ctx.fetch(api + "/list?k=" + key)).headers.link)', {
      routes,
    });
    expect(sent.url).toMatch(/^\/api\/ok/);
    expect(queryOf(sent).get("k")).toBe(VALUE);
  });
});

describe("outside the scope, nothing is sent", () => {
  test.each([
    "other, { headers: { a: key } }",
    'other, { headers: { Authorization: "Basic " + btoa("me:" + key) } }',
    'other + "/?k=" + encodeURIComponent(key)',
    'other, { method: "POST", body: JSON.stringify({ key }) }',
    'api + "/../up?k=" + key',
    "key",
  ])("for ctx.fetch(%s)", async (args) => {
    const result = await run(`return (await ctx.fetch(${args})).error`);
    expect(result.returned()).toMatch(/^Blocked: the request carries the secret KEY/);
    expect(result.own.connections() + result.other.connections()).toBe(0);
  });

  test.each([VALUE, "abc"])("after a redirect that leaves it with %s", async (value) => {
    const routes = {
      "/api/up": redirect(307, "/up"),
      "/api/query": (response, { url }) => redirect(302, `/up?${url.split("?")[1]}`)(response),
    };
    const body = `return (await Promise.all([
      ctx.fetch(api + "/up", { headers: { a: key } }),
      ctx.fetch(api + "/up", { method: "POST", body: key }),
      ctx.fetch(api + "/query?k=" + key)])).map(({ error }) => error)`;
    const result = await run(body, { value, routes });
    expect(result.returned()).toEqual(Array(3).fill(expect.stringContaining("carries the secret KEY")));
    expect(result.own.requests.filter(({ url }) => url.startsWith("/up"))).toEqual([]);
  });

  test("but a redirect to another origin goes on without the header", async () => {
    const routes = { "/api/out": (response, sent) => redirect(302, queryOf(sent).get("to"))(response) };
    const { other } = await run('await ctx.fetch(api + "/out?to=" + other, { headers: { a: key } })', { routes });
    expect(other.requests).toHaveLength(1);
    expect(other.requests[0].headers).not.toHaveProperty("a");
  });

  test("and a stand-in that a redirect names stays a stand-in", async () => {
    const routes = { "/api/back": (response, { body }) => redirect(303, `/api/ok?k=${undisguise(body)}`)(response) };
    const { sent } = await run(`await ctx.fetch(api + "/back", { method: "POST", body: ${disguised("key")} })`, {
      routes,
    });
    expect(queryOf(sent).get("k")).toMatch(/^secret/);
  });
});

describe.each(["t0ken/with+signs=", "482130", "abc"])("a script cannot read %s back", (value) => {
  const seen = async (request, routes = {}) => {
    const result = await run(`return ${disguised(`JSON.stringify([key, await ctx.fetch(${request})])`)}`, {
      value,
      routes,
    });
    const [standIn, reply] = JSON.parse(undisguise(result.returned()));
    return { standIn, reply };
  };

  test("from an echo of its request", async () => {
    const headers = '{ a: key, b: "Basic " + btoa("me:" + key) }';
    const { standIn, reply } = await seen(`api + "/echo?k=" + key, { method: "POST", body: key, headers: ${headers} }`);
    const echoed = JSON.parse(reply.text);
    expect(echoed.url).toBe(`/api/echo?k=${standIn}`);
    expect(echoed.body).toBe(standIn);
    expect(echoed.headers.a).toBe(standIn);
    expect(fromBase64(echoed.headers.b.slice(6))).toBe(`me:${standIn}`);
    expect(reply.headers).not.toHaveProperty("content-length");
  });

  test("from the status text or a header, even of a request without it", async () => {
    const headers = { location: `/x?k=${encodeURIComponent(value)}`, "set-cookie": `k=${value}` };
    const routes = { "/api/me": (response) => response.writeHead(201, `Hello ${value}`, headers).end() };
    const { standIn, reply } = await seen('api + "/me"', routes);
    expect(reply.statusText).toBe(`Hello ${standIn}`);
    expect(reply.headers).toMatchObject({ location: `/x?k=${standIn}`, "set-cookie": `k=${standIn}` });
  });

  test("from the error for an invalid header", async () => {
    const { standIn, reply } = await seen('api, { headers: { a: key + "\\n!" } }');
    expect(reply.error).toContain(`"${standIn}\n!"`);
  });
});

describe("a short secret", () => {
  const value = "4821";
  const candidates = Array.from({ length: 10_000 }, (_, pin) => pin).join(" ");

  test("cannot be found by listing candidates", async () => {
    const body = `
      const list = (await ctx.fetch(other + "/list")).text;
      const sent = await ctx.fetch(other + "/list", { method: "POST", body: list });
      const refused = await ctx.fetch(api, { method: list });
      return [list.includes(key), sent.status, refused.error.includes(key)]`;
    expect((await run(body, { value, otherRoutes: { "/list": candidates } })).returned()).toEqual([false, 200, false]);
  });

  test("does not change a result that has the same digits", async () => {
    expect((await run('return [14821, "order-4821"]', { value })).returned()).toEqual([14821, "order-4821"]);
  });

  test("is not sent inside a word, where its echo would not be masked", async () => {
    const result = await run('return (await ctx.fetch(api + "/echo?k=%41" + key)).error', { value });
    expect(result.returned()).toContain(FLAG);
    expect(result.sent).toBeUndefined();
  });
});

test("a script cannot cut a part off the value with a dot segment", async () => {
  const { sent } = await run('await ctx.fetch(api + "/" + key + "/../x")', { value: "first-part/second-part" });
  expect(sent.url).toBe("/api/x");
});

describe("a script that needs the value", () => {
  const sum = "let sum = 0; for (let at = 0; at < key.length; at++) sum += key.charCodeAt(at);";

  test.each([
    ["signs a request", `${sum} await ctx.fetch(api + "/ok", { headers: { a: sum } })`],
    [
      "returns a signature",
      "const signature = new TextEncoder().encode(key).reduce((a, b) => a ^ b); return signature",
    ],
    ["parses it", "return JSON.parse(key)"],
    ["decodes it", "return atob(key)"],
    ["checks its form", 'if (!key.startsWith("n0t")) throw new Error("Bad key")'],
  ])("fails with the flag's name if it %s", async (_name, body) => {
    const { isError, text } = await run(body);
    expect(isError).toBe(true);
    expect(text).toContain(FLAG);
  });

  test("is not let send a changed stand-in", async () => {
    const result = await run("return (await ctx.fetch(api, { headers: { a: key.toUpperCase() } })).error");
    expect(result.returned()).toContain(FLAG);
    expect(result.sent).toBeUndefined();
  });

  test("gets the flag's name in its result if the server refuses a request without the stand-in", async () => {
    const routes = { "/api/me": (response) => response.writeHead(401).end() };
    const { text } = await run('return (await ctx.fetch(api + "/me", { headers: { a: key[9] } })).status', { routes });
    expect(text).toMatch(new RegExp(`^401\\n.*${FLAG}`));
  });

  test("works once the secret is revealed", async () => {
    const body = `${sum} return (await ctx.fetch(api + "/ok", { headers: { a: sum } })).status`;
    const { text, sent } = await run(body, { revealSecrets: ["KEY"] });
    expect(Number(sent.headers.a)).toBe(Buffer.from(VALUE).reduce((a, b) => a + b));
    expect(text).toBe("200");
  });

  test("is not confused with one whose token is wrong", async () => {
    const routes = { "/api/me": (response) => response.writeHead(401).end() };
    const { text } = await run('await ctx.fetch(api + "/me", { headers: { a: key } }); throw new Error("No")', {
      routes,
    });
    expect(text).toBe("Execution error: No (it.js:1)");
  });
});
