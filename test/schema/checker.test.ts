import fc from "fast-check";
import { expect, test } from "vitest";
import { resolverFor } from "../../src/schema/tree.ts";
import { checkerOf } from "./support/validator.ts";

test("a verdict at a glance is the one that the compiled schema gives", () => {
  const values = [null, true, false, 0, -0, 1, 1.5, Infinity, "", "1", "a", [], [1], {}, { a: 1 }];
  const json = fc.constantFrom(...values.filter((value) => value !== Infinity));
  const type = fc.constantFrom("null", "boolean", "integer", "number", "string", "array", "object");
  const schemas = fc.record(
    {
      type: fc.oneof(type, fc.uniqueArray(type, { minLength: 1, maxLength: 3 })),
      const: json,
      enum: fc.array(json, { minLength: 1, maxLength: 4 }),
      minimum: fc.constant(1),
    },
    { requiredKeys: [], noNullPrototype: true },
  );
  fc.assert(
    fc.property(schemas, (schema) => {
      const checker = checkerOf(schema);
      const verdicts = values.map((value) => checker.accepts(value));
      expect(values.map((value) => checker.fits(checker.root, value))).toEqual(verdicts);
      expect(values.map((value) => !checker.firstIssue(checker.root, value))).toEqual(verdicts);
    }),
    { seed: 1, numRuns: 200 },
  );
});

test("items are duplicates whatever the order of their keys, and only then", () => {
  const checker = checkerOf({ uniqueItems: true });
  const same = JSON.parse('[{ "a": 1, "b": [{ "c": 1, "d": 2 }] }, 1, { "b": [{ "d": 2, "c": 1.0 }], "a": 1 }]');
  expect(checker.issues(same)).toMatchObject([{ path: [], message: expect.stringContaining("0 and 2") }]);
  expect(checker.accepts([1, "1", [1, 2], [2, 1], null, "null", {}, []])).toBe(true);
});

const inner = { $id: "https://example.com/shapes/inner.json", $defs: { size: { $anchor: "size" } } };
const $defs = { "a/b c": { title: "escaped" }, anchored: { $anchor: "here" }, old: { id: "#there" }, inner };
const root = { $defs };

test.each([
  ["#", root],
  ["#/$defs/a~1b%20c", $defs["a/b c"]],
  ["#here", $defs.anchored],
  ["#there", $defs.old],
  ["https://example.com/shapes/inner.json", inner],
  ["inner.json#/$defs/size", inner.$defs.size],
  ["inner.json#size", inner.$defs.size],
  ["inner.json#here", undefined],
  ["other.json#here", undefined],
  ["#/$defs/constructor", undefined],
  ["#%", undefined],
])("the reference %s", (ref, target) => {
  expect(resolverFor(root)(ref)).toBe(target);
});

test("a pointer within an embedded resource starts from that resource", () => {
  const part = { $id: "part.json", $defs: { it: { type: "string" } }, items: { $ref: "#/$defs/it" } };
  const checker = checkerOf({ $defs: { it: { type: "number" } }, properties: { part, own: { $ref: "#/$defs/it" } } });
  expect([checker.accepts({ part: ["a"], own: 1 }), checker.accepts({ part: [1] })]).toEqual([true, false]);
});
