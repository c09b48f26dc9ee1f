import fc from "fast-check";
import { expect, test } from "vitest";
import { parseTemplate } from "../../src/core/uri-template.ts";

test.each([
  ["a://{id}", "a://x%20y", { id: "x y" }],
  ["a://{id}", "a://100%", { id: "100%" }],
  ["a://{id}", "a://x/y", undefined],
  ["a://{id}", "a://", undefined],
  ["a://{id}.json", "a://v1.2.json", { id: "v1.2" }],
  ["a://{+path}/raw/{id}", "a://p/raw/q/raw/r", { path: "p/raw/q", id: "r" }],
  ["a://find{?q,limit}", "a://find?limit=2&q=a+b&other=1", { q: "a b", limit: "2" }],
  ["a://{id}{?q}", "a://x", { id: "x" }],
  ["a://(x).{id}", "a://(x)!1", undefined],
])("%s against %s", (template, uri, variables) => {
  expect(parseTemplate(template).match(uri)).toEqual(variables);
});

test("it matches what a backtracking regular expression matches", () => {
  const word = (minLength) =>
    fc.string({ unit: fc.constantFrom("a", "-", "/"), minLength, maxLength: minLength ? 12 : 2 });
  const parts = fc.array(fc.tuple(fc.boolean(), word(0)), { minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(parts, word(1), (list, path) => {
      const template = list.map(([spans, after], i) => `{${spans ? "+" : ""}v${i}}${after}`).join("");
      const pattern = list.map(([spans, after], i) => `(?<v${i}>${spans ? "." : "[^/]"}+?)${after}`).join("");
      const groups = new RegExp(`^${pattern}$`).exec(path)?.groups;
      expect(parseTemplate(`x:${template}`).match(`x:${path}`)).toEqual(groups && { ...groups });
    }),
    { seed: 1, numRuns: 5000 },
  );
});

test("a URI made to backtrack is refused like any other", () => {
  expect(parseTemplate("x:{+a}-{+b}-{+c}-{+d}-{+e}!").match(`x:${"-".repeat(8000)}`)).toBeUndefined();
});
