import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { matcherFor } from "../../src/schema/patterns/matcher.ts";
import { isValid, toPattern } from "../../src/schema/patterns/syntax.ts";

const runs = Number(process.env.RUNS ?? 300);
const sets =
  String.raw`a b k s A K é ß - . 😀 \d \w \W \s \S \n \. \- \_ \c \cJ \0 \x61 \u0062 \uD83D \uD83D\uDE00 \u{61} { ]
  [ab] [^a] [a-k] [^\W_] [\w-] [\b] [] [^] [😀é] [\]\\] [[a-z]--[b]] \p{Lu}`.split(/\s+/);
const { pattern: sources } = fc.letrec<{ pattern: string; term: string }>((tie) => ({
  pattern: fc
    .array(fc.array(tie("term"), { maxLength: 4 }), { minLength: 1, maxLength: 2 })
    .map((alternatives) => alternatives.map((terms) => terms.join("")).join("|")),
  term: fc.oneof(
    { maxDepth: 2 },
    fc.tuple(fc.constantFrom(...sets), fc.constantFrom("", "", "*", "+", "?", "{2}", "{0,2}", "{1,}?")).map(joined),
    fc.constantFrom("^", "^", "$", "\\b", "\\B", "a", "(?!a)", "(?<!b)"),
    fc.tuple(fc.constantFrom("(", "(?:"), tie("pattern"), fc.constantFrom(")", ")*", ")+", "){2}")).map(joined),
    fc.tuple(fc.constantFrom("(?=", "(?!", "(?<=", "(?<!"), tie("pattern"), fc.constant(")")).map(joined),
  ),
}));
const regExps = fc
  .tuple(fc.constantFrom("", "^"), sources, fc.constantFrom("", "$"))
  .map(joined)
  .chain((source) => fc.tuple(fc.constant(source), fc.constantFrom(..."    i i u iu m s y my gimsu v".split(" "))))
  .filter(([source, flags]) => isValid(source, flags))
  .map(([source, flags]) => new RegExp(source, flags));

function joined(parts: string[]) {
  return parts.join("");
}

function textsOf(characters: string[]) {
  const text = fc.array(fc.constantFrom(...characters), { maxLength: 5 }).map(joined);
  return fc.array(text, { minLength: 40, maxLength: 40 });
}

/** V8 also tries an empty match between the halves of a surrogate pair, which the standard forbids in Unicode mode. */
function nativeVerdict({ source, flags }: RegExp, text: string) {
  const skip = flags.includes("y") ? "" : String.raw`[\s\S]*?`;
  return new RegExp(`${skip}(?:${source})`, `${flags.replace("y", "")}y`).test(text);
}

describe("a matcher", () => {
  test("gives JavaScript's verdict for any pattern and flags", () => {
    const texts = textsOf([...Array.from("aaabbkKAsé1_- .\n\r\u2028\\c\u017F\u212A😀"), "\uD83D"]);
    fc.assert(
      fc.property(regExps, texts, (regExp, samples) => {
        const matcher = matcherFor(regExp);
        expect(matcher.fault ?? "it mixes").toMatch(/^it mixes/);
        if (matcher.fault) return;
        for (const text of samples) expect(matcher.test(text), JSON.stringify(text)).toBe(nativeVerdict(regExp, text));
      }),
      { seed: 15, numRuns: runs },
    );
  });

  // JavaScript's own engine would not finish any of the refusals.
  const words = "Quarterly report for the northern sales region of the company in 2026";
  test.each([
    [/^([A-Za-z0-9]+\s?)*$/, words],
    [/^([a-z0-9]+\s?)*$/i, words],
    [/^(\w+\s?)*$/m, words],
    [/^(\p{Letter}+\s?|\d)*$/u, words],
    [/^(\p{Script=Greek}+ ?)*$/u, "αβγ".repeat(30)],
    [/^(?=.*\d)(?!.*_)(\w+\s?)*$/, words],
    [/^(?=(\w+\s?)*$)/, words],
    [/^((?!foo)\w+\s?)*$/, words],
    [/^(\w+\s?)*(?<! )$/, words],
    [/^((?!_)\w+(?<!_)\s?)*$/, words],
    [/^(\w{1,2000}\s?)*$/, words],
    [/^(\w{1,63}\s?){1,127}$/, words],
  ])("does not backtrack on %s", (regExp, text) => {
    const { test: matches, fault } = matcherFor(regExp);
    expect(fault).toBeUndefined();
    expect(matches(text)).toBe(true);
    expect(matches(`${text}.`)).toBe(false);
  });

  test.each([
    [/^(?:ab){1500,3200}$/, 1500, 3200],
    [/^(?:ab){0,2000}$/, 0, 2000],
    [/^(?:(?:ab){30}){40}$/, 1200, 1200],
    [/^(?:ab){2001,}$/, 2001, Infinity],
  ])("counts exactly in %s", (regExp, min, max) => {
    const { test: matches, fault } = matcherFor(regExp);
    expect(fault).toBeUndefined();
    for (const count of [0, 1, 999, 1000, 1199, 1200, 1201, 1499, 1500, 2000, 2001, 2499, 2500, 3200, 3201]) {
      expect(matches("ab".repeat(count)), String(count)).toBe(count >= min && count <= max);
    }
  });

  test.each([
    [/^(["'])\w*\1$/, "it has a backreference", "'a'"],
    [/(?<=ab)c(?=de)/, "it mixes lookahead with lookbehind", "abcde"],
    [/^(?:ab){1,900000}$/, "its counts add up to more than 150000 characters", "abab"],
    [new RegExp(String.raw`^(\p{RGI_Emoji})$`, "v"), "it has a class of whole strings", "👍🏽"],
  ])("says why %s is not linear, and still matches it", (regExp, fault, text) => {
    const matcher = matcherFor(regExp);
    expect(matcher.fault).toBe(fault);
    expect(matcher.test(text)).toBe(true);
    expect(matcher.test("x")).toBe(false);
  });

  test("keeps no state under the g flag", () => {
    const { test: matches } = matcherFor(/^a+$/g);
    expect([matches("aa"), matches("aa")]).toEqual([true, true]);
  });
});

describe("a regular expression as a pattern", () => {
  test("accepts the same texts without its flags", () => {
    const texts = textsOf(Array.from("aaabbkKAsSéÉ1_- .\n\r\u2028\\c"));
    const basic = regExps.filter(({ source, flags }) => /[uv]/.test(flags) || !/😀|\\uD83D/.test(source));
    fc.assert(
      fc.property(basic, texts, (regExp, samples) => {
        const pattern = new RegExp(toPattern(regExp)!, "u");
        for (const text of samples) expect(pattern.test(text), JSON.stringify(text)).toBe(nativeVerdict(regExp, text));
      }),
      { seed: 15, numRuns: runs },
    );
  });

  test.each([
    [/^[a-z]\d+$/, String.raw`^[a-z]\d+$`],
    [/^#[0-9a-f]{6}$/i, "^#[0-9A-Fa-f]{6}$"],
    [/^(ab|[^c])\w$/i, String.raw`^([Aa][Bb]|[^Cc])\w$`],
    [/^a.b$/s, String.raw`^a[\s\S]b$`],
    [/a|b/y, "^a|^b"],
    [/^[\p{L} ]+$/iu, String.raw`^(?:[\p{L} ]|[\u0345])+$`],
    [new RegExp(String.raw`^a\_b$`), "^a[_]b$"],
    [/^(a)\1$/i, undefined],
  ])("writes %s as %s", (regExp, pattern) => {
    expect(toPattern(regExp)).toBe(pattern);
  });
});
