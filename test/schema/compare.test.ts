import { fullFormats } from "ajv-formats/dist/formats.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { checkerFor } from "../../src/schema/checker.ts";
import { compareSchemas } from "../../src/schema/compare.ts";
import { createInterpreter } from "../../src/schema/interpreter.ts";

const validator = createInterpreter(fullFormats);
const verdictOf = (before, after, side: any = "input") =>
  compareSchemas(before, after, side, validator)[0]?.verdict ?? "safe";

const text = { type: "string" };
const object = (properties, required: string[] = [], more = {}) => ({ type: "object", properties, required, ...more });
const variant = (kind, more = {}) => object({ kind: { const: kind }, ...more }, ["kind"]);
const tree = (value) => object({ value, children: { type: "array", items: { $ref: "#" } } });

test.each<[string, any, any]>([
  ["integers to numbers", { type: "integer" }, { type: "number" }],
  ["a longer enum", { enum: ["a"] }, { enum: ["b", "a"] }],
  ["an enum to its type", { enum: ["a"] }, text],
  ["a nullable type", text, { anyOf: [text, { type: "null" }] }],
  ["a wider bound", { type: "integer", exclusiveMinimum: 0 }, { type: "integer", minimum: 0 }],
  ["a dropped pattern", { ...text, pattern: "^a" }, text],
  ["a key made optional", object({ a: text }, ["a"]), object({ a: text })],
  ["a new variant", { oneOf: [variant("a"), variant("b")] }, { oneOf: [variant("c"), variant("b"), variant("a")] }],
  ["a wider leaf of a tree", tree({ type: "integer" }), tree({ type: "number" })],
])("%s is safe for input and breaks output, and the reverse the other way round", (_, narrow, wide) => {
  expect(verdictOf(narrow, wide)).toBe("safe");
  expect(verdictOf(wide, narrow)).toBe("breaking");
  expect(verdictOf(narrow, wide, "output")).toBe("breaking");
  expect(verdictOf(wide, narrow, "output")).toBe("safe");
});

test.each([{}, { additionalProperties: false }])("a key may be added to %j, but not removed", (more) => {
  for (const side of ["input", "output"]) {
    expect(verdictOf(object({}, [], more), object({ a: text }, [], more), side)).toBe("safe");
    expect(verdictOf(object({ a: text }, [], more), object({}, [], more), side)).toBe("breaking");
  }
});

test.each<[string, any, any]>([
  ["another pattern", { ...text, pattern: "^a" }, { ...text, pattern: "^[ab]" }],
  ["another negation", { not: text }, { not: { ...text, minLength: 2 } }],
  ["a remote reference", text, { $ref: "https://example.com/text.json" }],
  ["a union that contains itself", text, { anyOf: [{ $ref: "#" }, { $ref: "#" }] }],
])("%s is undecided", (_, before, after) => {
  expect(verdictOf(before, after)).toBe("undecided");
});

const scalars = [null, true, false, -1, 0, 0.5, 1, 2, 3, "", "a", "ab", "b"];
const values = [
  ...scalars,
  [],
  {},
  ...scalars.flatMap((one) => [[one], [one, one], [1, one], { a: one }, { b: one }, { c: one }, { a: 1, b: one }]),
  ...[[], {}, { a: 1 }, ["a"]].flatMap((one) => [[one], { a: one }]),
];
const small = fc.integer({ min: 0, max: 2 });
const types = ["string", "number", "integer", "boolean", "null", "array", "object"];
const counted = "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems minProperties";

/** Makes lists of keywords. An object that declares keys always says whether it takes others. */
function parts(depth) {
  const flat: fc.Arbitrary<any>[] = [
    fc.subarray(types, { minLength: 1, maxLength: 3 }).map((type) => ({ type })),
    fc.constantFrom(...types).map((type) => ({ type })),
    fc.subarray(scalars, { minLength: 1 }).map((list) => ({ enum: list })),
    fc.tuple(fc.constantFrom(...counted.split(" ")), small).map(([keyword, bound]) => ({ [keyword]: bound })),
    fc.subarray(["a", "b"]).map((required) => ({ required })),
    fc.constantFrom({ pattern: "^a" }, { multipleOf: 2 }, { multipleOf: 1 }, { uniqueItems: true }),
    fc.constant({ items: { $ref: "#" } }),
  ];
  if (depth === 0) return fc.array(fc.oneof(...flat), { maxLength: 2 });
  const child = parts(depth - 1).map(merge);
  const children = fc.array(child, { minLength: 1, maxLength: 3 });
  const one = fc.constantFrom("items", "not", "if", "then", "contains", "unevaluatedProperties");
  const nested = [
    fc.tuple(fc.constantFrom("anyOf", "oneOf", "allOf", "prefixItems"), children).map(([key, all]) => ({ [key]: all })),
    fc.tuple(one, child).map(([keyword, schema]) => ({ [keyword]: schema })),
    fc.record({ properties: fc.dictionary(fc.constantFrom("a", "b"), child), additionalProperties: child }),
    fc.record({ properties: fc.record({ a: child }), additionalProperties: fc.boolean() }),
    fc.record({ patternProperties: fc.record({ "^[bc]": child }) }),
  ];
  return fc.array(fc.oneof(...flat, ...nested, ...nested), { maxLength: 3 });
}

function merge(list) {
  return Object.assign({}, ...list);
}

test("a change that is called safe never refuses a value that the old schema accepted", () => {
  let safe = 0;
  fc.assert(
    fc.property(parts(2), parts(2), parts(1), (shared, removed, added) => {
      const one = merge([...shared, ...removed]);
      const other = merge([...shared, ...added]);
      for (const [before, after] of [
        [one, other],
        [other, one],
      ]) {
        if (verdictOf(before, after) !== "safe") continue;
        safe++;
        const accepted = values.filter((value) => checkerFor(validator, before).accepts(value));
        expect(accepted.filter((value) => !checkerFor(validator, after).accepts(value))).toEqual([]);
      }
    }),
    { seed: 1, numRuns: 400 },
  );
  expect(safe).toBeGreaterThan(100);
});
