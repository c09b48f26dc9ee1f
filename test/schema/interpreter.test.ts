import { fullFormats } from "ajv-formats/dist/formats.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { checkerFor } from "../../src/schema/checker.ts";
import { createInterpreter } from "../../src/schema/interpreter.ts";
import { ajvValidator } from "../../src/server/ajv.ts";
import { json, runs, tools } from "./support/arbitraries.ts";

const interpretingValidator = createInterpreter(fullFormats);

/** All that a caller can learn of a value from one validator. */
function judge(validator, schema, value) {
  const checker = checkerFor(validator, schema);
  return { issues: checker.issues(value), first: checker.firstIssue(checker.root, value) };
}

function expectSame(schema, values) {
  for (const value of values)
    expect(judge(interpretingValidator, schema, value), JSON.stringify({ schema, value })).toEqual(
      judge(ajvValidator, schema, value),
    );
}

const keys = fc.constantFrom("s1", "s2", "s 3");
const small = fc.nat(3);

/** Any mixture of keywords, whether or not it makes sense. */
const anySchema = fc.letrec((tie) => {
  const inner = fc.oneof(
    { maxDepth: 2, depthIdentifier: "schema" },
    fc.constantFrom({}, false, { type: "string" }, { minimum: 1 }),
    tie("schema"),
  );
  const list = fc.array(inner, { minLength: 1, maxLength: 3 });
  const byKey = fc.dictionary(keys, inner, { noNullPrototype: true });
  const keywords = {
    type: fc.constantFrom("string", "number", "integer", "array", "object", "null", ["array", "string"]),
    const: json,
    enum: fc.array(json, { minLength: 1, maxLength: 3 }),
    format: fc.constantFrom("date", "email", "int32", "byte", "url", "password", "unknown"),
    pattern: fc.constantFrom("^a", "\\d"),
    multipleOf: fc.constantFrom(0.1, 2),
    uniqueItems: fc.boolean(),
    required: fc.uniqueArray(keys),
    dependentRequired: fc.dictionary(keys, fc.uniqueArray(keys), { noNullPrototype: true }),
    patternProperties: fc.dictionary(fc.constantFrom("^s\\d", "3"), inner, { noNullPrototype: true }),
    ...each("minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems", small),
    ...each("minProperties maxProperties", small),
    ...each("not if then else items additionalProperties propertyNames", inner),
    ...each("allOf anyOf oneOf prefixItems", list),
    ...each("properties dependentSchemas", byKey),
  };
  const entries = Object.entries<any>(keywords).map(([name, value]) => fc.tuple(fc.constant(name), value));
  return { schema: fc.array(fc.oneof(...entries), { minLength: 1, maxLength: 5 }).map(Object.fromEntries) };
}).schema;

function each(names, arbitrary) {
  return Object.fromEntries(names.split(" ").map((name) => [name, arbitrary]));
}

test("both validators say the same of tools' arguments", () => {
  const property = fc.property(tools, fc.array(json, { maxLength: 2 }), ({ schema, values }, strays) => {
    const spoiled = values.flatMap((value: any) =>
      Object.keys(value).map((key) => ({ ...value, [key]: strays[0] ?? null })),
    );
    expectSame(schema, [...values, ...spoiled, ...strays]);
  });
  fc.assert(property, runs(10));
});

test("both validators say the same for any mixture of keywords", () => {
  fc.assert(fc.property(anySchema, fc.array(json, { minLength: 12, maxLength: 12 }), expectSame), runs(60));
});

test.each([
  [{ prefixItems: [{}], unevaluatedItems: false }, [[1], [1, 2]]],
  [
    { allOf: [{ prefixItems: [{}] }], unevaluatedItems: { type: "string" } },
    [
      [1, "a"],
      [1, 2],
    ],
  ],
  [{ anyOf: [{ properties: { a: { const: 1 } } }, {}], unevaluatedProperties: false }, [{ a: 1 }, { a: 2 }]],
  [{ items: { contains: { const: 1 } } }, [[[1]], [[1], []]]],
  [
    { contains: { const: 1 }, minContains: 2, maxContains: 2 },
    [
      [1, 2, 1],
      [1, 1, 1],
    ],
  ],
  [
    { contains: { const: 1 }, unevaluatedItems: false },
    [
      [1, 1],
      [1, 2],
    ],
  ],
  [
    { anyOf: [{ items: { const: 1 } }, {}], unevaluatedItems: false },
    [
      [1, 1],
      [1, 2],
    ],
  ],
  [{ if: { properties: { a: { const: 1 } } }, unevaluatedProperties: false }, [{ a: 1 }, { a: 2 }]],
  [{ multipleOf: 0.01 }, [0.07, 0.075]],
  [{ type: "number" }, [1, Infinity]],
  [{ maxLength: 1 }, ["😀", "ab"]],
  [{ format: "date-time" }, ["2026-02-28T10:00:00Z", "2026-02-30T10:00:00Z"]],
  [JSON.parse('{"properties":{"__proto__":{"type":"string"}}}'), [{}, JSON.parse('{"__proto__":1}')]],
  [{ required: ["constructor"] }, [{ constructor: 1 }, {}]],
  [{ properties: { "a/~b": { type: "string" } } }, [{}, { "a/~b": 1 }]],
])("both accept the first value and refuse the second for %j", (schema, values) => {
  expectSame(schema, values);
  expect(values.map((value) => checkerFor(interpretingValidator, schema).accepts(value))).toEqual([true, false]);
});

test("a reference that loops is refused", () => {
  const [issue] = checkerFor(interpretingValidator, { $ref: "#" }).issues(1);
  expect(issue.message).toContain("cannot be checked");
});
