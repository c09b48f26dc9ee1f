import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { tool, z } from "../../src/index.ts";
import { entry, manifestWith, returning } from "../sandbox/support.ts";
import { clientOf } from "../support/client.ts";

/** Calls a tool with `fields` once, and gives the result with the arguments of each run. */
async function attempt(fields, args, options = {}) {
  const runs: unknown[] = [];
  const it = tool({ ...fields, execute: (given) => void runs.push(given) });
  const { isError, text } = await (await clientOf({ tools: { it }, ...options })).call("it", args);
  return { isError, text, runs };
}

const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const row = z.object({ id: z.int() });
const jsonRow = object({ id: { type: "integer" } });
const valibotRow = v.object({ id: v.number() });

const schemas: Record<string, unknown> = {
  zod: { one: row.optional(), list: z.array(row).optional(), map: z.record(z.string(), row.nullable()).optional() },
  "JSON Schema": object(
    {
      one: { allOf: [{ $ref: "#/$defs/row" }] },
      list: { type: "array", items: jsonRow },
      map: { type: "object", additionalProperties: { anyOf: [jsonRow, { type: "null" }] } },
    },
    { $defs: { row: jsonRow } },
  ),
  Valibot: toStandardJsonSchema(
    v.object({
      one: v.optional(valibotRow),
      list: v.optional(v.array(valibotRow)),
      map: v.optional(v.record(v.string(), v.nullable(valibotRow))),
    }),
  ),
};

describe.each(Object.keys(schemas))("with %s, a tool that is not readOnly", (kind) => {
  test.each([
    ["dry_run", { dry_run: true }],
    ["dry_run", { dry_run: null }],
    ["one.dry_run", { one: { id: 1, dry_run: true } }],
    ["one.dry_run", { one: '{ "id": 1, "dry_run": true }' }],
    ["list[1].dry_run", { list: [{ id: 1 }, { id: 2, dry_run: true }] }],
    ["map.a.dry_run", { map: { a: { id: 1, dry_run: true } } }],
  ])("refuses %s in %j before it runs", async (path, args) => {
    for (const repair of [true, false]) {
      const { text, runs } = await attempt({ args: schemas[kind], repair }, args);
      expect(runs).toEqual([]);
      if (repair) expect(text).toContain(`- ${path}: `);
    }
  });
});

describe("an undeclared key", () => {
  const tagged = z.discriminatedUnion("by", [
    z.object({ by: z.literal("id"), id: z.int() }),
    z.object({ by: z.literal("name"), name: z.string(), dry_run: z.boolean() }),
  ]);

  test.each([
    ["a tool with no arguments", undefined, { dry_run: true }],
    ["an empty object", { it: z.object({}) }, { it: { dry_run: true } }],
    ["a tuple", { it: z.tuple([row]) }, { it: [{ id: 1, dry_run: true }] }],
    ["a transformed object", { it: row.transform(({ id }) => id) }, { it: { id: 1, dry_run: true } }],
    ["a preprocessed object", { it: z.preprocess((given) => given, row) }, { it: { id: 1, dry_run: true } }],
    ["an object with a fallback", { it: row.catch({ id: 0 }) }, { it: { id: 1, dry_run: true } }],
    ["an intersection", { it: row.and(z.object({ n: z.int() })) }, { it: { id: 1, n: 1, dry_run: true } }],
    ["another member of a union", { it: tagged }, { it: { by: "id", id: 1, dry_run: true } }],
    ["another member of a union at the root", tagged, { by: "id", id: 1, dry_run: true }],
    [
      "the later member of a union",
      { it: z.union([row, row.extend({ dry_run: z.boolean() })]) },
      { it: { id: 1, dry_run: true } },
    ],
    ["the end of a pipe", { it: z.unknown().pipe(row) }, { it: { id: 1, dry_run: true } }],
  ])("is refused in %s", async (_, args, given) => {
    const { text, runs } = await attempt({ args }, given);
    expect(runs).toEqual([]);
    expect(text).toContain("dry_run");
  });

  test.each([
    { it: row.loose() },
    { it: z.record(z.string(), z.unknown()) },
    { it: z.unknown() },
    object({ it: { type: "object" } }),
    object({ it: { ...jsonRow, additionalProperties: true } }),
    object({ it: { ...jsonRow, patternProperties: { "^dry": {} } } }),
  ])("arrives where the schema invites it: %#", async (args) => {
    const given = { it: { id: 1, dry_run: true } };
    expect((await attempt({ args, destructive: true }, given)).runs).toEqual([given]);
  });

  test("named __proto__, which zod would leave out of a record, is refused", async () => {
    const given = JSON.parse('{ "it": { "__proto__": 1 } }');
    const { text, runs } = await attempt({ args: { it: z.record(z.string(), z.int()) } }, given);
    expect(runs).toEqual([]);
    expect(text).toContain("A key cannot have this name");
  });

  test("arrives at a manifest's tool whose schema has no properties", async () => {
    const it = returning("return input");
    const tools = [entry("it", it, { inputSchema: { type: "object" } })];
    const client = await clientOf({ source: { manifest: manifestWith({ it }, { tools }) } });
    expect((await client.call("it", { q: 1 })).text).toBe('{"q":1}');
  });

  test("is dropped for a readOnly tool, and the result says so", async () => {
    const { text, runs } = await attempt({ args: { row }, readOnly: true }, { row: { id: 1, colour: 1 }, verbose: 1 });
    expect(runs).toEqual([{ row: { id: 1 } }]);
    expect(text).toBe('Note: ignored "verbose", "row.colour". This tool has no such argument.');
  });
});

describe("repair", () => {
  const args = {
    owner: z.string().min(1).optional(),
    days: z.int().optional(),
    keep: z.array(z.string()).optional(),
    dry_run: z.boolean().optional(),
    mode: z.enum(["soft", "hard"]).optional(),
    filter: z.object({ owner: z.string().min(1).optional() }).optional(),
  };

  test.each([{ owner: "" }, { filter: { owner: "" } }, { keep: "a,b" }, { keep: "a\nb" }, { keep: "a; b" }])(
    "never lets %j through to a tool that writes",
    async (given) => {
      const { text, runs } = await attempt({ args }, given);
      expect(runs).toEqual([]);
      expect(text).toMatch(/Send a (value|list)/);
    },
  );

  test("drops a null or a blank for a tool that writes, and the result says so", async () => {
    const { text, runs } = await attempt({ args }, { owner: null, days: "", keep: "a" });
    expect(runs).toEqual([{ keep: ["a"] }]);
    expect(text).toBe('Note: ignored "owner", "days". A null or a blank there counts as left out.');
  });

  test.each([
    [{ owner: null }, "leave the key out"],
    [{ days: "" }, "leave the key out"],
    [{ filter: { owner: null } }, "leave the key out"],
    [{ filter: '{ "owner": null }' }, "leave the key out"],
    [{ keep: "a" }, 'Send a list, such as ["a"].'],
  ])("refuses %j for a destructive tool, and says what to send", async (given, advice) => {
    const { text, runs } = await attempt({ args, destructive: true }, given);
    expect(runs).toEqual([]);
    expect(text).toContain(advice);
  });

  test("gives a destructive tool the repairs that lose nothing", async () => {
    const given = { owner: 7, days: "30", keep: '["a"]', dryRun: "true", mode: "SOFT" };
    expect((await attempt({ args, destructive: true }, given)).runs).toEqual([
      { owner: "7", days: 30, keep: ["a"], dry_run: true, mode: "soft" },
    ]);
  });

  test("leaves a strict target's null for an absent argument to be mapped back", async () => {
    const given = { owner: null, days: 3, keep: null, dry_run: null, mode: null, filter: { owner: null } };
    const { runs } = await attempt({ args, destructive: true }, given, { target: "openai-strict" });
    expect(runs).toEqual([{ days: 3, filter: {} }]);
  });
});

describe("an integer above 2^53", () => {
  const id = 1_234_567_890_123_456_789n;

  describe.each(["portable", "openai-strict", "gemini-parameters", "flat"])("for %s", (target) => {
    test.each([
      ["z.bigint()", { id: z.bigint() }],
      ["z.int64()", { id: z.int64() }],
      ["z.coerce.bigint()", { id: z.coerce.bigint() }],
      ["a JSON Schema integer", object({ id: { type: "integer" } }, { required: ["id"] })],
    ])("reaches %s exactly, as a number or as text", async (_, args) => {
      for (const given of [id, String(id)])
        expect((await attempt({ args, destructive: true }, { id: given }, { target })).runs).toEqual([{ id }]);
    });
  });

  test.each([z.number(), z.int(), z.coerce.number(), z.string(), z.coerce.string(), z.unknown()])(
    "is refused where it would be rounded: %#",
    async (schema) => {
      const { isError, runs } = await attempt({ args: { id: schema } }, { id });
      expect(runs).toEqual([]);
      expect(isError).toBe(true);
    },
  );

  test.each([z.number(), z.int(), z.coerce.number()])("is not rounded from text either: %#", async (schema) => {
    expect((await attempt({ args: { id: schema } }, { id: String(id) })).runs).toEqual([]);
  });

  test("reaches a manifest's script as a BigInt", async () => {
    const it = returning("return [typeof input.id, String(input.id)]");
    const tools = [entry("it", it, { inputSchema: object({ id: { type: "integer" } }) })];
    const client = await clientOf({ source: { manifest: manifestWith({ it }, { tools }) } });
    expect((await client.call("it", { id })).text).toBe(`["bigint","${id}"]`);
  });

  test("is exact inside JSON text, and is held to its bounds", async () => {
    const args = { ids: z.array(z.bigint().max(id)) };
    expect((await attempt({ args }, { ids: `[${id}]` })).runs).toEqual([{ ids: [id] }]);
    expect((await attempt({ args }, { ids: [id + 1n] })).runs).toEqual([]);
  });
});

describe("z.bigint() and z.date()", () => {
  const shape = { id: z.bigint(), at: z.date() };

  test("work as arguments and as output", async () => {
    const it = tool({ args: shape, output: shape, execute: ({ id, at }) => ({ id: id + 1n, at: new Date(+at + 1) }) });
    const client = await clientOf({ tools: { it } });
    const { structuredContent } = await client.call("it", { id: "9007199254740992", at: "2026-01-31T10:00:00+01:00" });
    expect(structuredContent).toEqual({ id: "9007199254740993", at: "2026-01-31T09:00:00.001Z" });
  });

  test.each(["2026-02-30", "2026-01-31T10:00:00", "31/01/2026", 0, null])("%j is no date", async (at) => {
    const { text, runs } = await attempt({ args: shape }, { id: 1, at });
    expect(runs).toEqual([]);
    expect(text).toContain("Expected a real date");
  });

  test.each(["", "0x10", "1.5", 1.5, true])("%j is no bigint", async (id) => {
    expect((await attempt({ args: shape }, { id, at: "2026-01-31" })).runs).toEqual([]);
  });
});
