import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { toDownloadOptions } from "../../src/cli/flags/locations.ts";
import { hasKeyInPath, hideSecrets } from "../../src/cli/secrets.ts";
import { createStandIn, Secrets } from "../../src/sandbox/secrets.ts";
import { promptly } from "../fuzz/support.ts";

const origin = "https://a.test";
const scope = [`${origin}/*`];
const standIn = createStandIn();
const secretsOf = (value) => new Secrets([{ name: "K", value, scope, standIn }]);

const base64 = (text) => Buffer.from(text).toString("base64");
const unitsOf = (text, pattern) =>
  text.replace(pattern, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
const html = (text) => text.replaceAll("&", "&amp;").replaceAll('"', "&quot;").replaceAll("/", "&#x2F;");
const form = (text) => new URLSearchParams({ text }).toString();

const encodings = {
  plain: (text) => text,
  "upper case": (text) => text.toUpperCase(),
  encodeURIComponent,
  encodeURI,
  form,
  "a form in a URL": (text) => encodeURIComponent(form(text)),
  JSON: (text) => JSON.stringify(text),
  "JSON with escaped slashes": (text) => JSON.stringify(text).replaceAll("/", "\\/"),
  "JSON in JSON": (text) => JSON.stringify(JSON.stringify(text)),
  "JSON in a URL": (text) => encodeURIComponent(JSON.stringify(text)),
  "JSON in HTML": (text) => html(JSON.stringify(text)),
  "Unicode escapes": (text) => unitsOf(text, /[^]/g),
  HTML: html,
  "decimal entities": (text) => text.replace(/\W/gu, (character) => `&#${character.codePointAt(0)};`),
  hex: (text) => Buffer.from(text).toString("hex"),
  "UTF-8 read as Latin-1": (text) => Buffer.from(text).toString("latin1"),
  base64,
  base64url: (text) => Buffer.from(text).toString("base64url"),
  "base64 in a URL": (text) => encodeURIComponent(base64(text)),
  "base64 of JSON": (text) => base64(JSON.stringify(text)),
  "wrapped base64 in JSON": (text) => JSON.stringify(base64(text).replace(/.{12}/g, "$&\n")),
};

describe("a value", () => {
  const inner = fc.string({ unit: fc.constantFrom(...Array.from('aZ9 +/=&%"\\\n.*é😀')), minLength: 10 });
  const values = inner.map((text) => `k${text}y`);

  test.each(Object.entries(encodings))("is found in %s, wherever it stands", (_name, encode) => {
    const property = fc.property(values, fc.string(), (value, before) => {
      const secrets = secretsOf(value);
      const text = encode(`${before}:${value}!`);
      expect(secrets.foundIn(text).map(({ name }) => name)).toEqual(["K"]);
      expect(secrets.mask(text)).toContain("[secret K]");
      expect(secrets.conceal(text, origin)).not.toBe(text);
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test("is replaced exactly, so that the JSON or the query around it still parses", () => {
    const property = fc.property(values, fc.string(), fc.string(), (value, before, after) => {
      const conceal = (text) => secretsOf(value).conceal(text, origin);
      const concealed = `${before} ${standIn} ${after}`;
      const text = `${before} ${value} ${after}`;
      expect(JSON.parse(conceal(JSON.stringify(text)))).toBe(concealed);
      expect(new URLSearchParams(conceal(form(text))).get("text")).toBe(concealed);
      expect(Buffer.from(conceal(base64(text)), "base64").toString()).toBe(concealed);
    });
    fc.assert(property, { seed: 2, numRuns: 200 });
  });

  test("is found after half an escape", () => {
    const value = 'nab/cd"0123456789';
    for (const before of ["\\", "%4", "&#"])
      expect(JSON.parse(secretsOf(value).mask(JSON.stringify(before + value)))).toBe(`${before}[secret K]`);
  });

  test("as long as a key file is masked whole", () => {
    const value = JSON.stringify(Array.from({ length: 1000 }, (_, part) => ({ part, of: "a/b+é" })));
    const secrets = secretsOf(value);
    expect(secrets.mask(`<${value}|${value}>`)).toBe("<[secret K]|[secret K]>");
    for (const encode of Object.values(encodings))
      expect(secrets.mask(encode(value))).toMatch(/^.{0,12}\[secret K\].{0,9}$/);
  });

  test("that differs in the middle is not masked", () => {
    const ends = "0123456789".repeat(60);
    expect(secretsOf(`${ends}a${ends}`).mask(`${ends}b${ends}`)).toBe(`${ends}b${ends}`);
  });

  test("that holds another is found whole", () => {
    const secrets = new Secrets([
      { name: "SHORT", value: "token", scope },
      { name: "LONG", value: "token-2", scope },
    ]);
    expect(secrets.mask("token-2, token, tok")).toBe("[secret LONG], [secret SHORT], tok");
  });

  test("with two names has both scopes", () => {
    const first = { name: "A", value: "token", scope };
    const secrets = new Secrets([first, { name: "B", value: "token", scope: ["https://b.test/*"] }]);
    expect(secrets.mayGoTo(first, "https://b.test/")).toBe(true);
    expect(secrets.mayGoTo(first, "https://c.test/")).toBe(false);
  });

  test("that is short is concealed only as a whole word, and JSON stays valid", () => {
    const reply = secretsOf("482130").conceal('{"pin":482130,"total":1482130,"url":"?q=%20482130"}', origin);
    expect(JSON.parse(reply)).toEqual({ pin: standIn, total: 1482130, url: `?q=%20${standIn}` });
  });
});

// Each of these would run for minutes in quadratic time.
describe("masking does not hang on", () => {
  test.each(["a", "-", "\\", "%25", "ab"])("a long secret that repeats %s", (unit) => {
    const value = unit.repeat(20_000);
    const nearMisses = `${unit.repeat(19_999)}!`.repeat(15);
    const secrets = secretsOf(value);
    expect(promptly(() => secrets.mask(nearMisses))).toBe(nearMisses);
    expect(promptly(() => secrets.conceal(`<${value.repeat(10)}>`, origin))).toBe(`<${standIn}>`);
  });

  test.each(["a", "1", "/", "://", "a/", "key ", " ", "eyJ", "sk-", "token="])(
    "an argument that repeats %j",
    (unit) => {
      const text = unit.repeat(200_000 / unit.length);
      const shown = promptly(() => hideSecrets([text, `https://a.test/${text}`, `-${text}`, "--secret", `K=${text}`]));
      expect(shown.at(-1)).toBe("K=***");
      expect(promptly(() => hasKeyInPath(`https://a.test/${text}`))).toBe(false);
      const { headers } = promptly(() => toDownloadOptions({ manifestHeader: [`Key: a${text}b `] }));
      expect(headers.Key).toBe(`a${text}b`);
    },
  );
});

test("the name after --reveal-secret is shown, but not a value that was put there by mistake", () => {
  expect(hideSecrets(["--reveal-secret", "KEY", "--reveal-secret", "KEY=abc"])).toEqual([
    "--reveal-secret",
    "KEY",
    "--reveal-secret",
    "KEY=***",
  ]);
});
