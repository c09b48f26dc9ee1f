import fc from "fast-check";
import { expect, test } from "vitest";
import { targets } from "../../src/core/target.ts";
import { tool } from "../../src/index.ts";
import { lower } from "../../src/schema.ts";
import { checkerFor } from "../../src/schema/checker.ts";
import { pruner } from "../../src/schema/lower/budget.ts";
import { ajvValidator } from "../../src/server/ajv.ts";
import { clientOf } from "../support/client.ts";

const tokensOf = (value) => Buffer.byteLength(JSON.stringify(value)) / 4;
const objectOf = (count, schemaAt) => ({
  type: "object",
  properties: Object.fromEntries(Array.from({ length: count }, (_, index) => [`p${index}`, schemaAt(index)])),
});
const leaf = { type: "integer", description: "é".repeat(100) };
const deep = objectOf(6, () => objectOf(6, () => objectOf(10, () => leaf)));
const shared = { ...objectOf(30, () => ({ $ref: "#/$defs/Part" })), $defs: { Part: objectOf(10, () => leaf) } };

const large = [
  { name: "deep", inputSchema: deep },
  { name: "shared", inputSchema: shared },
  { name: "wide", inputSchema: objectOf(1800, () => ({ type: "string" })) },
  {
    name: "choices",
    inputSchema: objectOf(1, () => ({ enum: Array.from({ length: 5000 }, (_, index) => `value ${index}`) })),
  },
  { name: "wordy", description: "字".repeat(20_000), inputSchema: objectOf(1, () => leaf) },
  { name: "output", inputSchema: objectOf(1, () => leaf), outputSchema: deep },
];

test.each(targets)("no tool passes 10,000 tokens for %s", (target) => {
  for (const { tool: listed, error } of lower(large, target)) {
    expect(error).toBeUndefined();
    expect(tokensOf(listed), listed.name).toBeLessThanOrEqual(10_000);
    expect(listed.inputSchema.properties, listed.name).toHaveProperty("p0");
  }
});

test("references stay before any detail is lost", () => {
  const [{ tool: listed }] = lower([{ name: "shared", inputSchema: shared }]);
  expect(listed.inputSchema).toEqual(shared);
});

test.each(["portable", "openai-strict"])("for %s, a part that is left open is still checked", async (target) => {
  const client = await clientOf({ target, tools: { it: tool({ inputSchema: deep, execute: (args) => args }) } });
  const args = { p5: { p5: { p9: 1 } } };
  expect((await client.call("it", args)).structuredContent).toEqual(args);
  expect((await client.call("it", { p5: { p5: { p9: "x" } } })).text).toMatch(/p5\.p5\.p9/);
});

test("a pruned schema admits all that the original does", () => {
  const key = fc.constantFrom("a", "b");
  const { schema, value } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom({ type: "integer" }, { enum: ["x"] }, {}, { type: "array", items: { $ref: "#" } }),
      fc.record({ properties: fc.dictionary(key, tie("schema")), additionalProperties: fc.boolean() }),
      fc.record({ items: tie("schema") }),
      ...["oneOf", "allOf", "anyOf"].map((keyword) => fc.record({ [keyword]: fc.tuple(tie("schema"), tie("schema")) })),
      fc.record({ not: tie("schema") }),
    ),
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(1, "x"),
      fc.dictionary(key, tie("value")),
      fc.array(tie("value"), { maxLength: 1 }),
    ),
  }));
  const property = fc.property(
    schema,
    fc.array(value, { minLength: 10 }),
    fc.integer({ min: 150, max: 400 }),
    (a, values, bytes) => {
      const original = { type: "object", properties: { a } };
      const pruned = checkerFor(ajvValidator, pruner(original)(bytes));
      const valid = values
        .map((one) => ({ a: one }))
        .filter((args) => checkerFor(ajvValidator, original).accepts(args));
      expect(valid.filter((args) => !pruned.accepts(args))).toEqual([]);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 40 });
});
