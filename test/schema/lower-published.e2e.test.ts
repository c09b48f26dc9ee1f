import { describe, expect, test } from "vitest";
import { targets } from "../../src/core/target.ts";
import { lint, lower, repair } from "../../src/schema.ts";
import { bundle } from "../../src/schema/bundle.ts";
import { hasSharedData, sharedJson } from "../support/shared.ts";
import { descriptionsOf, expectAccepted, geminiWire } from "./support/checkers.ts";

describe.skipIf(!hasSharedData)("published tools", () => {
  const servers = hasSharedData ? sharedJson("schemas/tools-public.json") : [];
  const originals = servers.flatMap(({ tools }) => tools);
  const lowered = (target) => servers.flatMap(({ tools }) => lower(tools as any[], target));

  test.each(targets)("all are accepted by %s, with every description", (target) => {
    const results = lowered(target);
    expect(results).toHaveLength(323);
    results.forEach(({ tool, error }, i) => {
      expect(error).toBeUndefined();
      expectAccepted(tool, target);
      const { root, definitions } = bundle(originals[i].inputSchema);
      const kept = [tool.description, ...descriptionsOf(tool.inputSchema)].join("\n");
      const lost = [root, ...definitions.values()].flatMap(descriptionsOf).filter((text) => !kept.includes(text));
      expect(lost, tool.name).toEqual([]);
    });
  });

  test("Google's SDK sends gemini-parameters schemas as they are", async () => {
    const tools = lowered("gemini-parameters").map(({ tool }) => tool);
    expect(await geminiWire(tools)).toEqual(tools.map(({ inputSchema }) => inputSchema));
  });

  test("portable needs no mapping, and leaves no error for any target", () => {
    for (const { tool, restore } of lowered("portable")) {
      const args = {};
      expect(restore(args)).toBe(args);
      expect(lint(tool).filter(({ severity }) => severity === "error")).toEqual([]);
    }
  });
});

describe.skipIf(!hasSharedData)("reported cases", () => {
  const cases = hasSharedData ? sharedJson("schemas/cases-public.json") : [];

  test.each<any>(cases)("$id", ({ kind, inputSchema, arguments: args, target, expected }) => {
    if (kind === "arguments") return expect(repair(inputSchema, args)).toMatchObject(expected);
    const errors = lint({ name: "t", inputSchema }, { target }).filter(({ severity }) => severity === "error");
    expect(errors).toMatchObject([{ rule: expected.rule, path: expected.path }]);
  });
});
