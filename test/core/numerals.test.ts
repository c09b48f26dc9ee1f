import fc from "fast-check";
import { expect, test } from "vitest";
import {
  approximate,
  digitsOf,
  mapNumerals,
  parseExact,
  repeatsKey,
  stringifyExact,
  toNative,
  withBareNumerals,
} from "../../src/core/numerals.ts";

test.each(["9007199254740993", "-1234567890123456789", "1e400", "1E-400", "6.02e23", "0.1234567890123456789012"])(
  "%s keeps its digits through parsing, storing and writing",
  (digits) => {
    const json = `{"a":[${digits}],"__proto__":{"b":${digits}}}`;
    const stored = JSON.parse(JSON.stringify(parseExact(json)));
    expect(digitsOf(stored.a[0])).toBe(digits);
    expect(withBareNumerals(JSON.stringify(stored))).toBe(json);
  },
);

test.each(["9007199254740991", "0.30000000000000004", "1e3", "1.50", "2.5e-7", "-0"])("%s is a number", (digits) => {
  expect(parseExact(`[${digits}]`)).toEqual([Number(digits)]);
});

test("any JSON text with any integer in it is written back as it was read", () => {
  const text = fc.string({ unit: fc.constantFrom("\\", '"', ":", ",", "12345678901234567890", "1e999", "\n") });
  const property = fc.property(text, fc.bigInt(), fc.jsonValue(), (key, id, other) => {
    const json = `[{${JSON.stringify(key)}:${id}},${JSON.stringify(key)},${JSON.stringify(other)}]`;
    expect(stringifyExact(parseExact(json))).toBe(json);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("text that quotes a numeral's stored form stays text", () => {
  const quoted = JSON.stringify(parseExact("12345678901234567890"));
  expect(JSON.parse(stringifyExact({ quoted }))).toEqual({ quoted });
});

test("an object whose one key holds digits is never read or written as a number", () => {
  const key = fc.oneof(fc.constant("toolwright/numeral"), fc.string({ unit: "grapheme" }));
  const property = fc.property(key, fc.bigInt(), (name, digits) => {
    const json = JSON.stringify({ [name]: String(digits) });
    expect(digitsOf(parseExact(json))).toBeUndefined();
    expect(stringifyExact(parseExact(json))).toBe(json);
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test("a string with millions of escapes is read", () => {
  const text = '"\\'.repeat(1_000_000);
  const [read, id] = parseExact(`[${JSON.stringify(text)},12345678901234567890]`) as unknown[];
  expect(read === text).toBe(true);
  expect(digitsOf(id)).toBe("12345678901234567890");
});

test("a bigint is written as a bare numeral, also with indentation", () => {
  expect(stringifyExact({ id: 2n ** 64n }, 1)).toBe('{\n "id": 18446744073709551616\n}');
});

test("numerals become bigints or doubles, and other parts are shared", () => {
  const value: any = parseExact('{"plain":{"n":1},"ids":[12345678901234567890,1e30]}');
  const native: any = mapNumerals(value, toNative);
  expect(native.ids).toEqual([12345678901234567890n, 1e30]);
  expect(native.plain).toBe(value.plain);
});

test("neighbouring ids are approximated by different doubles, and equal ids by the same", () => {
  const [a, b, c, again] = approximate([2n ** 62n, 2n ** 62n + 1n, 2n ** 62n + 2n, 2n ** 62n + 1n]) as number[];
  expect(new Set([a, b, c]).size).toBe(3);
  expect(again).toBe(b);
});

test.each([
  ['{"a":1,"a":2}', true],
  ['[{"b":{"a":1,"\\u0061":1}}]', true],
  ['{"a":{"a":"x:y"},"b":[{"a":1}]}', false],
])("whether %s repeats a key is %s", (json, isRepeated) => {
  expect(repeatsKey(json)).toBe(isRepeated);
});
