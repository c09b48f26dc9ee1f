import fc from "fast-check";
import { expect, test } from "vitest";
import { SetupError } from "../../src/core/errors.ts";
import { tool } from "../../src/index.ts";
import { createTestClient } from "../../src/testing/index.ts";
import { mutations, oddValues, runs, tryAll } from "./support.ts";

// The tests of src/schema use schemas that are sound. These are not.

const refs = [
  "#",
  "#/$defs/a",
  "#/$defs/b",
  "#/properties/x",
  "#/$defs",
  "#/$defs/none",
  "#a",
  "#/%",
  "other.json",
  "#/__proto__",
];
const values = { x: "5", y: ["a", "1", null], z: { x: '{"x":1,"y":[]}', kind: "a" } };

const sound = {
  type: "object",
  properties: {
    x: { anyOf: [{ type: "integer", minimum: 1, multipleOf: 1, default: 1 }, { $ref: "#/$defs/a" }] },
    y: { type: "array", prefixItems: [{ enum: ["a", 1] }], items: { $ref: "#/$defs/b" }, uniqueItems: true },
    z: {
      allOf: [{ $ref: "#/$defs/a" }],
      oneOf: [{ properties: { kind: { const: "a" } } }, { not: { required: ["kind"] } }],
    },
  },
  patternProperties: { "^p": { type: ["string", "null"], pattern: "^a", format: "date", description: "A day" } },
  required: ["x"],
  dependentRequired: { x: ["y"] },
  additionalProperties: false,
  $defs: {
    a: { $anchor: "a", type: "object", properties: { x: { $ref: "#" } } },
    b: { type: "number", nullable: true },
  },
};

const keywords =
  `type properties items prefixItems additionalProperties patternProperties propertyNames required enum const anyOf oneOf
  allOf not if then else contains dependencies dependentSchemas unevaluatedProperties unevaluatedItems $defs definitions $ref $dynamicRef
  $dynamicAnchor $id $schema default description title pattern format minimum exclusiveMinimum minItems nullable`.split(
    /\s+/,
  );

const { part } = fc.letrec<any>((tie) => ({
  part: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(...refs).map(($ref) => ({ $ref })),
    fc.constantFrom(...oddValues, ...refs, "object", "array", "integer", "(", ["x", "x"]),
    fc.dictionary(fc.constantFrom(...keywords, "x"), tie("part"), { minKeys: 1, maxKeys: 3 }),
    fc
      .tuple(fc.constantFrom("anyOf", "oneOf", "allOf"), fc.array(tie("part"), { maxLength: 3 }))
      .map(([keyword, list]) => ({ [keyword]: list })),
  ),
}));
const damaged = mutations(part).map((mutate) => mutate(sound));

test("a damaged schema is linted, and is lowered and repaired against or else refused", () => {
  expect(tryAll(sound, values)).toBe("repaired");
  const outcomes = new Set();
  const property = fc.property(damaged, mutations(), fc.boolean(), (schema, mutate, isSound) => {
    outcomes.add(tryAll(schema, isSound ? values : mutate(values)));
    expect(({} as any).polluted).toBeUndefined();
  });
  fc.assert(property, runs(30));
  expect([...outcomes]).toEqual(expect.arrayContaining(["repaired", "refused"]));
});

test("a tool with a damaged schema is refused, or answers calls with no error of its own", async () => {
  const property = fc.asyncProperty(damaged, mutations(), async (inputSchema, mutate) => {
    const errors = [];
    const log = (level, message, data) => level === "error" && data && errors.push([message, data]);
    const open = async () => createTestClient({ tools: { it: tool({ inputSchema, execute: () => "ok" }) }, log });
    const client = await open().catch((error) => {
      expect(error).toBeInstanceOf(SetupError);
      return undefined;
    });
    await client?.call("it", mutate(values));
    await client?.close();
    expect(errors).toEqual([]);
  });
  await fc.assert(property, runs(30));
});
