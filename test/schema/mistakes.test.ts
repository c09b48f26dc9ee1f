import * as v from "valibot";
import { expect, test } from "vitest";
import { z } from "../../src/index.ts";
import { lint, lower, repair } from "../../src/schema.ts";

const tool = { name: "tag", inputSchema: { type: "object", properties: { ids: { type: "array" } } } };

test.each<[any, string]>([
  [{ tools: [tool] }, "result.tools"],
  [{ jsonrpc: "2.0", id: 1, result: { tools: [tool] } }, "result.tools"],
  [tool, "tool.inputSchema"],
  [z.object({ a: z.int() }), "z.toJSONSchema"],
  [{ a: z.int() }, "z.toJSONSchema"],
  [v.object({}), "not a zod or Standard Schema"],
])("what is no JSON Schema is refused with the fix: %#", (given, fix) => {
  expect(() => lower(given)).toThrow(fix);
  expect(() => repair(given, {})).toThrow(fix);
});

test("a tool in a list needs JSON Schema too", () => {
  expect(() => lower([{ name: "a", inputSchema: z.object({}) as any }])).toThrow("z.toJSONSchema");
});

test("zod's own JSON Schema is taken", () => {
  const json = z.toJSONSchema(z.object({ a: z.number() }));
  expect(lower(json).schema["properties"]).toEqual({ a: { type: "number" } });
  expect(repair(json, { a: "1" })).toMatchObject({ value: { a: 1 } });
});

test("lint takes a target by itself", () => {
  for (const target of ["openai", ["openai"]] as const) {
    expect(new Set(lint([tool], target).map((finding) => finding.target))).toEqual(new Set(["openai"]));
  }
  expect(() => lint([tool], "opnai" as any)).toThrow("opnai");
});
