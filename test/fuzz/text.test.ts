import fc from "fast-check";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { expect, test } from "vitest";
import { SetupError, ToolError } from "../../src/core/errors.ts";
import { globMatcher } from "../../src/core/glob.ts";
import { closest } from "../../src/core/spelling.ts";
import { readDuration } from "../../src/core/units.ts";
import { parseTemplate } from "../../src/core/uri-template.ts";
import { parseDate } from "../../src/gramps/dates/parse.ts";
import { matchesScope, scopeFault, Secrets } from "../../src/sandbox/secrets.ts";
import { oauth } from "../../src/server/index.ts";
import { listenFor } from "../support/stores.ts";
import { oddValues, promptly, runs, stretched } from "./support.ts";

const textOf = (pieces, maxLength = 12) => fc.string({ unit: fc.constantFrom(...pieces), maxLength });
function check<Values extends [unknown, ...unknown[]]>(count, ...rest: Parameters<typeof fc.property<Values>>) {
  fc.assert(fc.property(...rest), runs(count));
}

/** Gives undefined if `work` refuses its input in the proper way. */
function unlessRefused(kind, work) {
  try {
    return promptly(work);
  } catch (error) {
    if (!(error instanceof kind)) throw error;
  }
}

test("a duration is a number of milliseconds, or none", () => {
  const pieces = ["0", "1", "9", ".", "-", "e", " ", "s", "ms", "min", "days", "constructor", "\n"];
  check(100, fc.oneof(textOf(pieces, 4), stretched(pieces), fc.constantFrom(...oddValues, NaN)), (given) => {
    const milliseconds = promptly(() => readDuration(given));
    expect(milliseconds === undefined || milliseconds >= 0).toBe(true);
  });
  const sizes = { ms: 1, s: 1000, " sec": 1000, m: 60_000, " minutes": 60_000, h: 3_600_000, " day": 86_400_000 };
  check(100, fc.nat(), fc.constantFrom(...Object.entries(sizes)), (amount, [unit, size]) => {
    expect(readDuration(`${amount}${unit}`)).toBe(amount * size);
  });
});

test("a Gramps date of any length is read, kept as text, or called ambiguous", () => {
  const pieces = "1|0|-|/|.|,|(|)|a|i|x|\u0301| | to | and | - |from |bet |an |mar".split("|");
  const texts = fc.oneof(
    stretched(pieces, 180),
    stretched(pieces, 180),
    stretched(pieces),
    fc.string({ unit: "binary" }),
  );
  check(150, texts, fc.constantFrom(undefined, "DMY", "YMD"), (text, order) => {
    const reading = unlessRefused(ToolError, () => parseDate(text, order));
    if (reading) expect([reading.date.text, Number.isSafeInteger(reading.date.sortval)]).toEqual([text.trim(), true]);
  });
});

test("a secret's scope lets it go to its own origin and below its own path, and nowhere else", () => {
  const pieces = "/ / v1 .. . %2e %2f \\ @ : 443 ? # * /* .b.test \t x".split(" ");
  const starts = fc.constantFrom("https://a.test", "https://a.test/v1", "https://A.test:443/v1/", "http://a.test", "");
  const address = fc
    .tuple(starts, fc.oneof(textOf(pieces, 4), textOf(pieces, 4), stretched(pieces, 50_000)))
    .map((parts) => parts.join(""));
  let matches = 0;
  check(400, address, address, (pattern, url) => {
    const [fault, isMatch] = promptly(() => [scopeFault(pattern), matchesScope(pattern, url)]);
    if (isMatch)
      expect([new URL(url).origin, fault ?? "wildcard"]).toEqual([
        new URL(pattern.replace(/\/\*$/, "")).origin,
        expect.stringContaining("wildcard"),
      ]);
    if (!matchesScope("https://a.test/v1/*", url)) return;
    matches++;
    expect(new URL(url).href).toMatch(/^https:\/\/([^/]*@)?a\.test\/v1([/?#]|$)/);
  });
  expect(matches).toBeGreaterThan(20);
});

const masked = (value, text) => promptly(() => new Secrets([{ name: "K", value, scope: [] }]).mask(text));

test("a secret is looked for in text that is made of its own beginnings", () => {
  const pieces = ["a", "%", "%25", "\\", "\\\\", "/", " ", "+", "%2b", '"'];
  const ends = fc.constantFrom("!end", "0123456789".repeat(120), "a".repeat(1200));
  check(15, stretched(pieces, 60), ends, (start, end) => {
    expect(masked(start + end, `${start.repeat(300)} ${start + end}`)).toMatch(/\[secret K\]$/);
  });
});

test("a secret with a run of backslashes is found as it is and in JSON, and a near miss does not hang", () => {
  const value = `key${"\\".repeat(60)}end`;
  const miss = `key${"\\".repeat(90)}!`;
  expect([value, JSON.stringify(value), miss].map((text) => masked(value, text))).toEqual([
    "[secret K]",
    '"[secret K]"',
    miss,
  ]);
});

test("a token is let in only if its scopes hold the required one, whatever else they hold", async () => {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
  const issuer = await listenFor((_request, response) => response.end(keys));
  const resource = "https://mcp.example/mcp";
  const authenticate = oauth({ issuer, resource, jwksUri: issuer, scopes: ["read"] });
  const outcomeOf = (token) =>
    Promise.resolve(authenticate(new Request(resource, { headers: { authorization: `Bearer ${token}` } }), {})).then(
      (user) => (user ? 200 : 401),
      (error) => error.status ?? error,
    );
  const words = textOf(["read", "write", " ", " ", ",", "\t", ":", "*"], 5);
  const claim = fc.oneof(
    words,
    fc.array(fc.oneof(words, fc.constantFrom(...oddValues))),
    fc.constantFrom(...oddValues),
  );
  const byScopes = fc.asyncProperty(fc.constantFrom("scope", "scp"), claim, async (name, value) => {
    const claims = { [name]: value, iss: issuer, aud: resource, sub: "ada", exp: Math.floor(Date.now() / 1000) + 600 };
    const token = await new SignJWT(claims).setProtectedHeader({ alg: "ES256" }).sign(privateKey);
    const holdsIt = [value].flat().some((part) => typeof part === "string" && /(^| )read( |$)/.test(part));
    expect(await outcomeOf(token)).toBe(holdsIt ? 200 : 403);
  });
  await fc.assert(byScopes, runs(80));

  const odd = fc.constantFrom(...oddValues, "ES256", "none", "HS256", "RS256");
  const part = fc.dictionary(fc.constantFrom("alg", "alg", "kid", "crit", "b64", "typ", "jwk"), odd, { maxKeys: 3 });
  const forged = fc.asyncProperty(part, fc.uint8Array({ maxLength: 70 }), async (header, signature) => {
    const parts = [JSON.stringify({ alg: "ES256", ...header }), "{}", signature];
    expect(await outcomeOf(parts.map((bytes) => Buffer.from(bytes as any).toString("base64url")).join("."))).toBe(401);
  });
  await fc.assert(forged, runs(80));
});

test("a glob matches what its definition says, and many stars do not make it slow", () => {
  const byDefinition = (glob, name) =>
    glob === ""
      ? name === ""
      : glob[0] === "*"
        ? byDefinition(glob.slice(1), name) || (name !== "" && byDefinition(glob, name.slice(1)))
        : glob[0] === name[0] && byDefinition(glob.slice(1), name.slice(1));
  const letters = "aab.$|\\(\n?[".split("");
  check(
    1000,
    fc.array(textOf([...letters, "*", "*", "*", "*"], 4), { maxLength: 2 }),
    textOf(letters, 4),
    (globs, name) => {
      expect(globMatcher(globs)(name)).toBe(globs.some((glob) => byDefinition(glob, name)));
    },
  );
  expect(promptly(() => globMatcher([`${"*a".repeat(12)}*b`])("a".repeat(128)))).toBe(false);
  check(30, stretched(["*", "a", "{", ",", "}", ":"], 20_000), stretched(["a", ",", "{"], 8000), (glob, name) => {
    expect(unlessRefused(SetupError, () => globMatcher([glob])(name)) ?? false).toBeTypeOf("boolean");
  });
});

test("a URI template is refused, or matches the longest URI, and what it gives rebuilds that URI", () => {
  const pieces = ["{a}", "{+b}", "{c}", "{?q,r}", "{", "}", "/", "-", "?", "{__proto__}", "{+}", "%", "\n"];
  const uris = fc.oneof(textOf(["a", "-", "/", "?", "q=1", "%"], 6), stretched(["a", "-", "/", "?", "%", "&q"], 8000));
  check(150, fc.oneof(textOf(pieces, 5), textOf(pieces, 5), stretched(pieces, 40)), uris, (template, uri) => {
    const parsed = unlessRefused(SetupError, () => parseTemplate(`x:${template}`));
    const values = parsed && promptly(() => parsed.match(`x:${uri}`));
    const isPlain = !/[%?]/.test(template + uri) && new Set(parsed?.variables).size === parsed?.variables.length;
    if (values && isPlain) expect(template.replace(/\{\+?(\w+)\}/g, (_, name) => values[name])).toBe(uri);
  });
});

test("a long name is compared with a long candidate", () => {
  const long = "ab".repeat(50_000);
  expect(promptly(() => [closest(`${long}c`, ["a", `d${long}dd`]), closest("colour", [long, "color"])])).toEqual([
    undefined,
    "color",
  ]);
});
