import fc from "fast-check";
import { expect, test } from "vitest";
import { needsComma } from "../../src/console/json-lines.ts";
import { diffListings } from "../../src/console/schema-diff.ts";
import { targets } from "../../src/core/target.ts";
import { lowerTools } from "../../src/schema/lower/index.ts";
import { inputSchemas } from "./schemas.ts";

function compare(inputSchema, target, name = "t") {
  const before = { name, inputSchema };
  const after = JSON.parse(JSON.stringify(lowerTools([before], target)[0]!.tool));
  return { before, after, blocks: diffListings(before, after, target) };
}

function read(lines) {
  const written = lines.map((line, index) => {
    const key = line.key === undefined ? "" : `${JSON.stringify(line.key)}: `;
    return key + line.text + (needsComma(line, lines[index + 1]) ? "," : "");
  });
  return JSON.parse(written.join("\n"));
}

test("each side reads as its listing, and lines differ only where a reason is given", () => {
  fc.assert(
    fc.property(inputSchemas, fc.constantFrom(...targets), (schema, target) => {
      const { before, after, blocks } = compare(schema, target);
      expect(read(blocks.flatMap((block) => block.before))).toEqual(before);
      expect(read(blocks.flatMap((block) => block.after))).toEqual(after);
      for (const block of blocks.filter(({ reasons }) => reasons.length === 0))
        expect(block.after).toEqual(block.before);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test.each<[any, any, string]>([
  ["portable", { type: "integer", maximum: Number.MAX_SAFE_INTEGER }, "safe integer"],
  ["portable", { type: "integer", exclusiveMinimum: 0 }, "Exclusive bounds"],
  ["portable", { const: "a" }, "enum than const"],
  ["portable", { type: ["string", "null"] }, "list of types"],
  ["portable", { anyOf: [{ const: "a" }, { const: "b" }] }, "one enum"],
  ["portable", { oneOf: [{ type: "string" }, { type: "number" }] }, "anyOf than oneOf"],
  ["portable", { allOf: [{ type: "string" }, { minLength: 1 }] }, "refuse allOf"],
  ["portable", { $ref: "#/$defs/id" }, "follow references"],
  ["portable", { type: "string", pattern: "(?=a)" }, "The pattern has a feature"],
  ["openai-strict", { type: "string" }, "null stands for “left out”"],
  ["openai-strict", { type: "string", minLength: 1 }, "does not take “minLength”"],
  ["anthropic-strict", { type: "string" }, "Only closed objects"],
  ["gemini-parameters", { anyOf: [{ type: "string" }, { type: "null" }] }, "nullable"],
  ["portable", true, "only objects as schemas"],
  ["flat", { type: "object" }, "as JSON text"],
])("for %s, %j is changed with the reason %j", (target, x, reason) => {
  const $defs = x.$ref ? { id: { type: "string" } } : undefined;
  const { blocks } = compare({ type: "object", properties: { x }, ...($defs && { $defs }) }, target);
  expect(blocks.flatMap(({ reasons }) => reasons).join("\n")).toContain(reason);
});

test("a name that is respelled stands beside its original", () => {
  const { blocks } = compare({ type: "object", properties: { "a[b]": { type: "string" } } }, "portable", "files.read");
  const changed = blocks.filter(({ reasons }) => reasons.length > 0);
  expect(changed).toMatchObject([
    { before: [{ text: '"files.read"' }], after: [{ text: '"files_read"' }] },
    { before: [{ key: "a[b]" }], after: expect.arrayContaining([expect.objectContaining({ key: "a_b" })]) },
  ]);
});
