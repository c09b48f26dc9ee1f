import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { repair } from "../../src/schema.ts";
import { nested, promptly, runs, stretched, tryAll } from "./support.ts";

// These schemas are sound, but large or shaped so that a careless algorithm would never finish with them.

const range = (length) => Array.from({ length }, (_, index) => index);
const named = (length, make, prefix = "p") =>
  Object.fromEntries(range(length).map((index) => [`${prefix}${index}`, make(index)]));
const ref = (index) => ({ $ref: `#/$defs/p${index}` });
const holding = (x, $defs = {}) => ({ type: "object", properties: { x }, $defs });
/** Each definition uses the next twice, so that written out there would be 2^40 of the last. */
const doubling = (join) =>
  holding(ref(0), { ...named(40, (index) => join(ref(index + 1), ref(index + 1))), p40: { type: "integer" } });
const cyclic: any = holding({});
cyclic.properties.x = cyclic;

test.each<[string, any, any?]>([
  ["itself", cyclic],
  ["a reference to itself", { $ref: "#" }],
  ["references in a circle", holding(ref(0), { p0: { allOf: [ref(1)] }, p1: { anyOf: [ref(0), { not: ref(1) }] } })],
  [
    "a long chain of references",
    holding(ref(0), { ...named(2000, (index) => ref(index + 1)), p2000: { type: "integer" } }),
  ],
  ...["anyOf", "oneOf", "allOf", "prefixItems"].map((keyword): any => [
    `a doubling ${keyword}`,
    doubling((...both) => ({ [keyword]: both })),
  ]),
  [
    "doubling properties",
    doubling((x, y) => ({ type: "object", properties: { x, y } })),
    nested(40, (x) => ({ x }), "5"),
  ],
  [
    "unions that multiply",
    holding({
      allOf: range(30).map((index) => ({ anyOf: [{ required: [`a${index}`] }, { required: [`b${index}`] }] })),
    }),
  ],
  [
    "a recursive union",
    holding(ref(0), { p0: { anyOf: [holding(ref(0)), { ...holding(ref(0)), title: "Other" }] } }),
    nested(50, (x) => ({ x }), "5"),
  ],
  ["deep nesting", nested(20_000, (inner) => holding(inner))],
  [
    "nesting just within the limit",
    nested(90, (inner) => holding({ ...inner }), { type: "integer" }),
    nested(90, (x) => ({ x }), "5"),
  ],
  ["500 properties", { type: "object", properties: named(500, () => ({ type: "integer" })) }, named(500, () => "5")],
  [
    "500 properties, all misspelt",
    { type: "object", properties: named(500, () => ({}), "field"), additionalProperties: false },
    named(500, () => 5, "feild"),
  ],
  ["an enum of 30,000", holding({ enum: range(30_000).map((index) => `v${index}`) }), { x: "V29999" }],
  ["a union of 300", holding({ oneOf: range(300).map((index) => holding({ const: index })) }), { x: { x: "5" } }],
  [
    "an allOf of 300",
    { allOf: range(300).map((index) => ({ properties: { [`p${index}`]: {} }, required: [`p${index}`] })) },
  ],
  [
    "names that collide when made legal",
    {
      type: "object",
      properties: Object.fromEntries(range(500).map((index) => [`a${String.fromCodePoint(0x4e00 + index)}`, {}])),
    },
  ],
])("a schema with %s is dealt with", (_, schema, value = { x: "5" }) => {
  expect(["unchanged", "repaired", "refused", undefined]).toContain(tryAll(schema, value));
});

test("a very long text in a schema or a value is dealt with", () => {
  const text = stretched([...'a 0 . - ( ) [ ] { } \\ / ~ % # ? " _'.split(" "), " ", "\n", "(?", "```"], 100_000);
  const property = fc.property(text, (long) => {
    const properties = {
      [long]: { description: long, type: "string", format: long, default: long },
      x: { type: "number" },
      y: { type: "array" },
      z: { enum: [long] },
    };
    tryAll({ type: "object", properties }, { x: long, y: long, z: `${long} ` });
    tryAll(holding({ $ref: `#/${long}` }), {});
    tryAll(holding({ type: "string", pattern: long }), {});
  });
  fc.assert(property, runs(3));
});

test("a pattern full of brackets that never close is dealt with", () => {
  tryAll(holding({ type: "string", pattern: "[".repeat(200_000) }), {});
});

test("uniqueItems finds what deep equality does, and deals with a long list", () => {
  const schema = holding({ type: "array", uniqueItems: true });
  const isAccepted = (x) => promptly(() => repair(schema, { x }).outcome) === "unchanged";
  const texts = `1 1.0 "1" true null "null" [] {} [1,2] [2,1] {"a":1,"b":[{"c":1,"d":2}]} {"b":[{"d":2,"c":1}],"a":1}
    {"__proto__":1} {"__proto__":2} {"toJSON":1} {"1":1,"0":2} {"0":2,"1":1} [2,1,null]`.split(/\s+/);
  for (const [a, b] of texts.flatMap((first) => texts.map((second) => JSON.parse(`[${first},${second}]`))))
    expect(isAccepted([a, "between", b]), JSON.stringify([a, b])).toBe(!isDeepStrictEqual(a, b));
  const long = range(50_000).map((id) => ({ id }));
  expect([isAccepted(long), isAccepted([...long, { id: 0 }])]).toEqual([true, false]);
});
