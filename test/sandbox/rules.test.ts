// Pure functions only: nothing here opens a connection or resolves a name.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { checkUrl, hostMatcher, isPublicAddress, nextHop } from "../../src/sandbox/net/rules.ts";
import { guardedLookup } from "../../src/sandbox/net/transport.ts";
import { matchesScope, scopeFault } from "../../src/sandbox/secrets.ts";

const words = (text) => text.trim().split(/\s+/);

describe("addresses", () => {
  test("only those of the public internet pass", () => {
    const refused = words(`
      0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 169.254.169.254 172.16.0.1 172.31.255.255
      192.0.0.1 192.88.99.1 192.168.1.1 198.18.0.1 192.0.2.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1
      255.255.255.255 168.63.129.16 :: ::1 fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1 100::1 2001::1
      2002:7f00:1:: 2001:db8::1 5f00::1 4000::1 ::7f00:1 ::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::ffff:168.63.129.16
      ::ffff:0:808:808 64:ff9b::7f00:1 64:ff9b::a00:1 64:ff9b:1::808:808 nonsense`);
    expect(refused.filter(isPublicAddress)).toEqual([]);
    const passed = words("8.8.8.8 100.128.0.1 172.32.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808");
    expect(passed.filter(isPublicAddress)).toEqual(passed);
  });

  test("an IPv4 address inside an IPv6 one is judged as itself", () => {
    const isConsistent = (address) =>
      [`::ffff:${address}`, `64:ff9b::${address}`].every((it) => isPublicAddress(it) === isPublicAddress(address));
    fc.assert(fc.property(fc.ipV4(), isConsistent), { seed: 1, numRuns: 1000 });
  });

  test.each(words("2130706433 0x7f.1 0177.0.0.1 127.1 0 0.0.0.0 127.0.0.1. [::1] [::ffff:127.0.0.1] ①②⑦.0.0.1"))(
    "the host %s is refused",
    (host) => expect(() => checkUrl(new URL(`https://${host}/`))).toThrow("private or reserved"),
  );

  test("a name is resolved once, and the socket gets that answer or none", () => {
    const answers = [["8.8.8.8", "8.8.4.4"], ["8.8.8.8"], ["8.8.8.8", "127.0.0.1"]];
    const found = (addresses) => addresses.map((address) => ({ address, family: 4 }));
    const lookup = guardedLookup((_name, _options, done) => done(null, found(answers.shift())));
    const seen: unknown[] = [];
    for (const all of [true, false, true])
      lookup("a.test", { all }, (error, ...rest) => seen.push(error?.message ?? rest));
    expect(seen).toEqual([
      [found(["8.8.8.8", "8.8.4.4"])],
      ["8.8.8.8", 4],
      "Blocked: a.test has a private or reserved address. To allow it, pass --allow-host a.test",
    ]);
  });
});

describe("URLs", () => {
  const verdict =
    (url, options = {}) =>
    () =>
      checkUrl(new URL(url), options);

  test("https is needed, unless the host or plain downloads are allowed", () => {
    expect(verdict("https://a.test")).not.toThrow();
    expect(verdict("http://a.test")).toThrow("--allow-host a.test:80");
    expect(verdict("http://a.test", { allowHttp: true })).not.toThrow();
    expect(verdict("http://10.0.0.1", { allowHttp: true })).toThrow("private");
    expect(verdict("http://10.0.0.1", { isAllowedHost: true })).not.toThrow();
  });

  test.each(["file:///etc/hosts", "data:,x", "ftp://a.test", "https://u:p@a.test"])("%s is never fetched", (url) => {
    expect(verdict(url, { isAllowedHost: true })).toThrow("Blocked");
  });

  test("an allowed host is that host, and that port if one is given", () => {
    const isAllowed = hostMatcher(["Intra.test", "localhost:80", "::1", "[fd00::1]:443"]);
    const allowed = words("https://intra.test:9/ http://localhost/ http://[0::1]:5/ https://[fd00::1]/");
    const others = words("https://a.intra.test/ https://localhost/ http://127.0.0.1/ http://[fd00::1]/");
    expect([...allowed, ...others].filter((url) => isAllowed(new URL(url)))).toEqual(allowed);
    for (const host of ["", "*", "*.a.test", "http://a.test", "a.test/x", "a.test:99999", "a.test,b.test"])
      expect(() => hostMatcher([host])).toThrow("Write HOST or HOST:PORT");
  });
});

describe("redirects", () => {
  const headers = { "x-api-key": "k", "content-type": "text/plain", accept: "*/*" };
  const post = { url: new URL("https://a.test/x/y"), method: "POST", headers, body: "b" };

  test.each([
    [301, "POST", "GET"],
    [302, "POST", "GET"],
    [302, "PUT", "PUT"],
    [303, "PUT", "GET"],
    [303, "HEAD", "HEAD"],
    [307, "POST", "POST"],
    [308, "POST", "POST"],
  ])("%d turns %s into %s", (status, from, to) => {
    const next = nextHop({ ...post, method: from }, status, "../z")!;
    expect([next.url.href, next.method, next.body]).toEqual(["https://a.test/z", to, to === "GET" ? undefined : "b"]);
    expect(next.headers).toEqual(to === "GET" ? { "x-api-key": "k", accept: "*/*" } : headers);
  });

  test("other replies are not redirects, and https never becomes http", () => {
    expect([200, 201, 300, 304, 305].map((status) => nextHop(post, status, "/z")).filter(Boolean)).toEqual([]);
    expect(nextHop(post, 302, null)).toBeUndefined();
    expect(() => nextHop(post, 302, "http://a.test/")).toThrow("from https to plain http");
  });
});

describe("scopes", () => {
  const onA = (paths) => words(paths).map((path) => `https://a.test${path}`);
  test.each([
    [
      "https://a.test/*",
      words("https://a.test https://a.test/x/y?q=1#f https://A.TEST:443/x https://u:p@a.test/x"),
      true,
    ],
    ["https://a.test/*", words("http://a.test/x https://a.test:8443/x https://sub.a.test/x"), false],
    ["https://a.test/*", words("https://a.test.b.test/ https://a.test./x https://a.test@b.test/x nonsense"), false],
    ["https://a.test/repos/*", onA("/repos /repos/o/r /repos/o%2Fr /repos/a..b"), true],
    ["https://a.test/repos/*", onA("/repos/..%2fadmin /repos/a%2F.%2E%5C..%5Cadmin"), false],
    ["https://a.test/*", onA("/repos/..%2fadmin"), true],
    ["https://a.test/repos/*", onA("/repos-private /Repos/x /repos/../admin /repos/%2e%2e/admin"), false],
    ["https://a.test", onA("/"), true],
    ["https://a.test", onA("/x"), false],
    ["https://a.test/v1?k=1", onA("/v1?z=2"), true],
    ["https://a.test/v1?k=1", onA("/v1/"), false],
    ["https://*.a.test/*", ["https://x.a.test/"], false],
    ["https://a.test/*/issues", onA("/o/issues"), false],
    ["https://a.test/v*", onA("/v1"), false],
    ["https://a.test/**", onA("/x"), false],
    ["*", onA("/"), false],
    ["a.test/*", onA("/"), false],
    ["a.test:443/*", ["data:/", "a.test:443"], false],
  ])("%s against %j is %s", (pattern, urls, expected) => {
    expect(urls.map((url) => matchesScope(pattern, url))).toEqual(urls.map(() => expected));
  });

  test("a pattern that cannot work is told from one that can", () => {
    const broken = words("* a.test/* https://*.a.test/* https://a.test/v* https://a.test/**");
    expect([...broken, "https://a.test/*", "https://a.test"].filter(scopeFault)).toEqual(broken);
  });
});
