// Every address here is that of a server which the test has started on loopback.
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { clientOf } from "../support/client.ts";
import { actionsOf, evaluate, manifestWith, redirect, returning, site } from "./support.ts";

const fetching = returning("return ctx.fetch(input.url, input.options)");

/** Gives a function that does one `ctx.fetch`. */
async function fetcher(options, fields = {}) {
  const client = await actionsOf({ it: fetching }, options, fields);
  return async (url, options = {}) => JSON.parse((await client.call("it", { url, options })).text);
}

describe("ctx.fetch", () => {
  test("sends a request, and gives a plain reply", async () => {
    const { url, host, requests } = await site({
      "/": (response) => response.writeHead(201, "Made", { "X-Kind": "Plain" }).end('\ufeff{"é":1}'),
    });
    const body = `
      const { fetch } = ctx;
      const reply = await fetch("${url}", { method: "post", headers: { "X-Key": "k" }, body: "ü" });
      await fetch(new URL("${url}"), { method: "POST", body: new URLSearchParams({ a: "b c" }) });
      return { ...reply, data: reply.json() }`;
    expect(await evaluate(body, { allowHosts: [host] })).toMatchObject({
      ok: true,
      status: 201,
      statusText: "Made",
      headers: { "x-kind": "Plain" },
      text: '{"é":1}',
      data: { é: 1 },
    });
    expect(requests).toMatchObject([
      { method: "POST", headers: { "x-key": "k" }, body: "ü" },
      { headers: { "content-type": expect.stringContaining("x-www-form-urlencoded") }, body: "a=b+c" },
    ]);
  });

  test("keeps every cookie, reads a declared charset, and says when a reply is not JSON", async () => {
    const sending = (encoding, type) => (response) =>
      response
        .writeHead(200, { "set-cookie": ["a=1", "b=2"], "content-type": type })
        .end(Buffer.from("café", encoding));
    const pages = {
      "/": sending("latin1", "text/html; charset=ISO-8859-1"),
      "/quoted": sending("utf16le", 'text/plain; Charset="UTF-16LE"'),
      "/undeclared": sending("utf8", "text/html"),
      "/unknown": sending("utf8", "text/html; charset=binary"),
    };
    const { url, host } = await site(pages);
    const fetch = await fetcher({ allowHosts: [host] });
    for (const path of Object.keys(pages))
      expect(await fetch(url + path)).toMatchObject({ text: "café", headers: { "set-cookie": "a=1, b=2" } });
    await expect(evaluate(`(await ctx.fetch("${url}")).json()`, { allowHosts: [host] })).rejects.toThrow(
      /The reply \(status 200\) is not JSON: .*\(it.js:1\)/,
    );
  });

  test("resolves for a failure too, and names the cause", async () => {
    const { url, host } = await site({ "/cut": (response) => response.destroy(), "/slow": () => {} });
    const fetch = await fetcher({ allowHosts: [host] });
    expect(await fetch(`${url}/cut`)).toEqual({
      ok: false,
      status: 0,
      statusText: "Error",
      error: `The request to ${url} failed: other side closed`,
    });
    expect((await fetch(`${url}/slow`, { timeout: 50 })).error).toContain("timed out after 0.05 s");
    expect((await fetch("/relative")).error).toBe('"/relative" is not a URL.');
    expect((await fetch(url, { method: "POST", body: {} })).error).toContain("JSON.stringify");
    expect(await fetch(`${url}/none`)).toMatchObject({ ok: false, status: 404, text: "" });
  });

  test("stops reading at the limit, which a script can lower but not raise", async () => {
    const { url, host } = await site({
      "/": "x".repeat(100),
      "/endless": (response) => response.on("drain", () => response.write("x".repeat(1e5))).write("x".repeat(1e5)),
      "/packed": (response) => response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("x".repeat(2e6))),
    });
    const fetch = await fetcher({ allowHosts: [host], maxResponse: 1e6 });
    expect((await fetch(url, { maxSize: 100 })).ok).toBe(true);
    expect((await fetch(url, { maxSize: 99 })).error).toContain("limit of 99 bytes");
    for (const path of ["/endless", "/packed"])
      expect((await fetch(url + path, { maxSize: 1e9 })).error).toContain("limit of 1000000 bytes");
  });

  test("follows five redirects and no more, and gives a 304 as it is", async () => {
    const hops = Object.fromEntries([1, 2, 3, 4, 5, 6].map((left) => [`/${left}`, redirect(302, `${left - 1}`)]));
    const { url, host } = await site({ ...hops, "/0": "here", "/same": (response) => response.writeHead(304).end() });
    const fetch = await fetcher({ allowHosts: [host] });
    expect((await fetch(`${url}/5`)).text).toBe("here");
    expect((await fetch(`${url}/6`)).error).toContain("Too many redirects");
    expect(await fetch(`${url}/same`)).toMatchObject({ status: 304, text: "" });
  });

  test("takes no credential to another origin, and no body past a 303", async () => {
    const other = await site({ "/": "" });
    const first = await site({ "/": redirect(303, other.url) });
    const fetch = await fetcher({ allowHosts: [first.host, other.host] });
    const headers = { Authorization: "a", Cookie: "c", "X-Api-Key": "k", Accept: "text/x" };
    await fetch(first.url, { method: "POST", headers, body: "b" });
    expect(other.requests).toMatchObject([{ method: "GET", body: "", headers: { accept: "text/x" } }]);
    for (const name of ["authorization", "cookie", "x-api-key"])
      expect(other.requests[0].headers[name]).toBeUndefined();
  });

  test("does not connect to loopback unless allowed: by address, by name or after a redirect", async () => {
    const closed = await site({ "/": "private" });
    const targets = [closed.url, `https://${closed.host}`, `https://localhost:${closed.port}`];
    const open = await site(Object.fromEntries(targets.map((target, index) => [`/${index}`, redirect(302, target)])));
    const fetch = await fetcher({ allowHosts: [open.host], allowHttp: true });
    for (const url of targets.flatMap((target, index) => [target, `${open.url}/${index}`]))
      expect((await fetch(url)).error).toMatch(/^Blocked: .*private or reserved.*--allow-host/);
    expect(closed.connections()).toBe(0);
  });

  test("can be stubbed in a test, with the rules still in force", async () => {
    const client = await clientOf({
      source: manifestWith({ it: fetching }),
      manifests: { allowHttp: true },
      fetch: async (request) => Response.json([request.method, request.url, await request.text()]),
    });
    const fetch = async (url, options = {}) => JSON.parse((await client.call("it", { url, options })).text);
    expect((await fetch("https://a.test/x", { method: "PUT", body: "b" })).text).toBe('["PUT","https://a.test/x","b"]');
    expect((await fetch("http://a.test/x")).error).toContain("plain http");
  });
});

describe("secrets", () => {
  const value = "s3cret/Value+1";
  const declared = (url) => ({
    secrets: [
      { name: "KEY", scope: `${url}/api/*` },
      { name: "UNSET", scope: `${url}/*` },
    ],
  });

  test("are given only for a URL in their scope", async () => {
    const body = `
      const { getSecret } = ctx;
      return [["KEY", "https://a.test/api/x"], ["KEY", "https://a.test/x"], ["KEY"], ["UNSET", "https://a.test/"],
        ["OTHER", "https://a.test/api"]].map((args) => getSecret(...args) ?? "none")`;
    const secrets = { KEY: value, UNSET: "", OTHER: "undeclared" };
    expect(await evaluate(body, { secrets }, declared("https://a.test"))).toEqual([
      "[secret KEY]",
      "none",
      "none",
      "none",
      "none",
    ]);
  });

  test("asking for an undeclared one, or without a URL, gets a warning", async () => {
    const body =
      'ctx.getSecret("KYE", "https://a.test/api"); ctx.getSecret("KEY"); ctx.getSecret("UNSET", "https://a.test")';
    const client = await actionsOf({ it: returning(body) }, { secrets: { KEY: value } }, declared("https://a.test"));
    expect((await client.call("it")).logs.map(({ message }) => message)).toEqual([
      expect.stringContaining('declares no secret "KYE"'),
      expect.stringContaining("without the URL"),
    ]);
  });

  test("a request that takes one outside its scope is not sent", async () => {
    const other = await site();
    const own = await site({ "/api/ok": "", "/api/out": redirect(307, other.url), "/api/up": redirect(302, "/up") });
    const fetch = await fetcher({ allowHosts: [own.host, other.host], secrets: { KEY: value } }, declared(own.url));
    const inHeader = { headers: { "X-Key": value } };
    const inBody = { method: "POST", body: JSON.stringify({ value }) };
    expect((await fetch(`${own.url}/api/ok`, inHeader)).ok).toBe(true);
    for (const [url, options] of [
      [other.url, inHeader],
      [other.url, inBody],
      [other.url, { headers: { Authorization: `Basic ${btoa(`me:${value}`)}` } }],
      [`${other.url}/?key=${encodeURIComponent(value)}`, {}],
      [`${own.url}/api/out`, inBody],
      [`${own.url}/api/up`, inHeader],
    ] as const) {
      expect((await fetch(url, options)).error).toMatch(/^Blocked: the request carries the secret KEY/);
    }
    expect(other.connections()).toBe(0);
    expect(own.requests.map(({ url }) => url)).toEqual(["/api/ok", "/api/out", "/api/up"]);
  });

  test("one that was given with a line break is known without it", async () => {
    const other = await site();
    const body = `
      const key = ctx.getSecret("KEY", "https://a.test/api");
      return [key.trim(), (await ctx.fetch("${other.url}", { headers: { "X-Key": key } })).error]`;
    const options = { allowHosts: [other.host], secrets: { KEY: `${value}\r\n` } };
    expect(await evaluate(body, options, declared("https://a.test"))).toEqual([
      "[secret KEY]",
      expect.stringContaining("carries the secret KEY"),
    ]);
    expect(other.connections()).toBe(0);
  });

  test("are masked in results, errors and logs, before anything is cut", async () => {
    const key = 'const key = ctx.getSecret("KEY", "https://a.test/api");';
    const client = await actionsOf(
      {
        result: `${key} export default () => ({ content: [{ type: "text", text: key }], structuredContent: { [key]: [key] } })`,
        cut: `${key} export default () => ({ content: [{ type: "text", text: "x".repeat(9990) + key + "x".repeat(2e6) }] })`,
        error: returning(`${key} console.log({ key }); ctx.log(key, encodeURIComponent(key)); throw new Error(key)`),
        header: returning(`${key} return ctx.fetch("file:///", { headers: { a: key + "\\n!" } })`),
      },
      { secrets: { KEY: value } },
      declared("https://a.test"),
    );
    const results = await Promise.all(["result", "cut", "error", "header"].map((name) => client.call(name)));
    for (const { text } of results) expect(text).toContain("[secret KE");
    expect(results[2]!.logs).toHaveLength(2);
    expect(JSON.stringify(results)).not.toContain("s3cret");
  });
});
