import fc from "fast-check";
import { expect, test } from "vitest";
import { buildForm, typeIn } from "../../src/console/page/form/fields.ts";
import { stringifyExact } from "../../src/core/numerals.ts";
import { argumentValues, inputSchemas } from "./schemas.ts";

const formOf = (property) => ({ type: "object", properties: { x: property } });
const sent = (property, typed) => stringifyExact(buildForm(formOf(property), { fields: { x: typed } }).value);

test("a form holds any arguments without a loss, whether or not they fit its schema", () => {
  fc.assert(
    fc.property(inputSchemas, argumentValues, (schema, args) => {
      expect(JSON.parse(stringifyExact(buildForm(schema, typeIn(schema, args)).value))).toEqual(args);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test.each([
  ["+5", "5"],
  ["-.5", "-0.5"],
  [" 5. ", "5"],
  ["+12345678901234567890", "12345678901234567890"],
  [".12345678901234567890123", "0.12345678901234567890123"],
  ["0x10", '"0x10"'],
  ["0b1", '"0b1"'],
  ["007", '"007"'],
  ["Infinity", '"Infinity"'],
  ["1,000", '"1,000"'],
])("a number field sends %j as %s", (number, json) => {
  expect(sent({ type: "number" }, { number })).toBe(`{"x":${json}}`);
});

test("the parts of allOf are one object, and a union of required keys adds no control", () => {
  const parts = [formOf({ type: "string" }), { properties: { y: { type: "number" } }, required: ["y"] }];
  const { controls, members } = buildForm({ allOf: parts, anyOf: [{ required: ["x"] }, { required: ["y"] }] }, {});
  expect(controls).toHaveLength(1);
  expect(members!.map(({ name, field }) => [name, field.control.kind])).toEqual([
    ["x", "text"],
    ["y", "number"],
  ]);
});

test("a union that refers to itself many times is typed as JSON", () => {
  const self = { $ref: "#/properties/x" };
  const { members } = buildForm(formOf({ anyOf: Array.from({ length: 200 }, () => self) }), {});
  expect(members![0]!.field.control.kind).toBe("json");
});
