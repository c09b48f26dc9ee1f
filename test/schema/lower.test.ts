import { describe, expect, test } from "vitest";
import { z } from "zod";
import { targets, type Target } from "../../src/core/target.ts";
import { lower, lowerTools, unchanged } from "../../src/schema/lower/index.ts";
import { descriptionsOf, expectAccepted, geminiWire } from "./support/checkers.ts";
import { expressFor } from "./support/express.ts";
import { boolean, hostile, integer, list, nest, nothing, number, object, string, tree } from "./support/fixtures.ts";
import { compileJsonSchema } from "./support/validator.ts";

const lowering = targets.filter((target) => target !== "raw");
const one = (schema, target?: Target) => (lower(object({ "x!": schema }), target).schema as any).properties.x;

function expectRoundTrip(schema, target: Target, value): void {
  const lowered = lower(schema as Record<string, unknown>, target);
  const written = expressFor(schema, target)(value);
  expectAccepted({ name: "t", inputSchema: lowered.schema }, target);
  expect(compileJsonSchema(lowered.schema)(written)).toEqual([]);
  expect(JSON.stringify(lowered.restore(written))).toBe(JSON.stringify(value));
}

describe("portable", () => {
  test.each<[unknown, unknown]>([
    [{ ...integer, minimum: -(2 ** 53 - 1), maximum: 2 ** 53 - 1 }, integer],
    [
      { ...integer, format: "uint32" },
      { ...integer, minimum: 0 },
    ],
    [
      { ...integer, exclusiveMinimum: 0 },
      { ...integer, minimum: 1 },
    ],
    [
      { ...number, exclusiveMaximum: 1 },
      { ...number, maximum: 1, description: "Less than 1." },
    ],
    [{ type: "float" }, number],
    [{ not: { enum: [1, 1] } }, { not: { enum: [1] } }],
    [true, {}],
    [{ type: "array" }, list({})],
    [{ type: "object" }, object({}, { additionalProperties: true })],
    [
      { type: ["string", "null"], minLength: 1, description: "d" },
      { description: "d", anyOf: [{ ...string, minLength: 1 }, nothing] },
    ],
    [{ const: 3 }, { ...integer, enum: [3] }],
    [
      {
        description: "Mode",
        oneOf: [
          { const: "run", description: "Wait for it" },
          { const: "spawn", title: "Detach" },
        ],
      },
      { ...string, enum: ["run", "spawn"], description: 'Mode\n"run": Wait for it\n"spawn": Detach' },
    ],
    [
      { allOf: [object({ "a!": integer }), object({ a: { minimum: 1 }, b: string })] },
      object({ "a!": { ...integer, minimum: 1 }, b: string }),
    ],
    [
      { oneOf: [integer, number] },
      { anyOf: [integer, number], description: "Must match exactly one of the alternatives." },
    ],
    [
      { type: "array", items: [string, integer], additionalItems: false },
      { ...list({ anyOf: [string, integer] }), prefixItems: [string, integer], maxItems: 2 },
    ],
    [
      { ...string, not: { const: "" } },
      { ...string, not: { const: "" } },
    ],
    [{ not: { type: "array" } }, { description: "Must not match Array<any>." }],
    [
      { ...string, "x-mcp-header": "Region" },
      { ...string, "x-mcp-header": "Region" },
    ],
  ])("writes %j", (schema, expected) => expect(one(schema)).toEqual(expected));

  test("leaves a plain schema as it is, with the shared restore", () => {
    const schema = object(
      { "a!": { ...string, description: "A", default: "" } },
      { additionalProperties: false, "x-team": 1 },
    );
    expect(lower(schema)).toEqual({ schema, restore: unchanged });
  });

  test("inlines references, keeping both descriptions, and drops the definitions", () => {
    const definitions = { Id: { ...string, description: "An id" }, Unused: string };
    const schema = object({ a: { $ref: "#/definitions/Id", description: "The owner" } }, { definitions, $schema: "x" });
    expect(lower(schema).schema).toEqual(object({ a: { ...string, description: "The owner\nAn id" } }));
  });

  test("keeps recursion enforceable", () => {
    const issues = compileJsonSchema(lower(tree).schema);
    expect(issues({ label: "", kids: [{ label: "", kids: [{}] }] })).toMatchObject([
      { path: ["kids", 0, "kids", 0, "label"] },
    ]);
  });

  test("flattens a root union, and says which keys go together", () => {
    const oneOf = [
      object({ "op!": { const: "get" }, "id!": integer }, { description: "Read one" }),
      object({ "op!": { const: "find" }, text: string }),
    ];
    const description =
      'Give one of these combinations:\n- {"op": "get", "id"} /* Read one */\n- {"op": "find", "text"?}';
    expect(lower({ oneOf }).schema).toEqual(
      object({ "op!": { ...string, enum: ["get", "find"] }, id: integer, text: string }, { description }),
    );
  });

  test("renames illegal keys, and leaves the original spelling alone", () => {
    const { schema, restore } = lower(object({ "filter[tag]!": string, "a.b": string }));
    expect(schema).toEqual(
      object({ "filter_tag!": { ...string, description: 'Also called "filter[tag]".' }, "a.b": string }),
    );
    expect(restore({ filter_tag: "x" })).toEqual({ "filter[tag]": "x" });
    expect(restore({ "filter[tag]": "x" })).toEqual({ "filter[tag]": "x" });
    expect(restore({ filter_tag: "x", "filter[tag]": "y" })).toEqual({ filter_tag: "x", "filter[tag]": "y" });
  });
});

describe("restricted targets", () => {
  test("openai-strict tells a left-out key from a null one", () => {
    const { restore } = lower(object({ a: string, b: { type: ["string", "null"] } }), "openai-strict");
    expect(restore({ a: null, b: null })).toEqual({ b: null });
    expect(restore({ a: "x", b: { omit: true } })).toEqual({ a: "x" });
  });

  test.each<[Target, unknown, unknown]>([
    [
      "openai-strict",
      { ...string, format: "uri", pattern: "^(?!-)" },
      { ...string, description: "Format: uri. Must match the pattern /^(?!-)/." },
    ],
    ["openai-strict", { ...string, pattern: "^[(?=]\\(?!$" }, { ...string, pattern: "^[(?=]\\(?!$" }],
    [
      "anthropic-strict",
      { ...integer, minimum: 1, description: "Page" },
      { ...integer, description: "Page\nAt least 1." },
    ],
    ["anthropic-strict", { ...list(string), minItems: 2 }, { ...list(string), description: "At least 2 items." }],
    [
      "gemini-parameters",
      { description: "d", anyOf: [integer, nothing] },
      { ...integer, description: "d", nullable: true },
    ],
    [
      "gemini-parameters",
      { enum: [1, "auto", ""], default: 1 },
      { ...string, enum: ["1", "auto", '""'], default: "1" },
    ],
    ["flat", { enum: ["a", "b"] }, { ...string, description: 'One of: "a", "b".' }],
    ["flat", list(integer), list(integer)],
    [
      "flat",
      object({ "n!": { ...integer, description: "Count" } }),
      { ...string, description: 'A JSON-encoded value: {"n": integer /* Count */}' },
    ],
  ])("%s writes %j", (target, schema, expected) => expect(one(schema, target)).toEqual(expected));

  test.each<Target>(["openai-strict", "anthropic-strict", "gemini-parameters", "flat"])(
    "%s takes a map as text",
    (target) => {
      const { restore } = lower(object({ "x!": { type: "object", additionalProperties: integer } }), target);
      expect(restore({ x: '{"k":1}' })).toEqual({ x: { k: 1 } });
      for (const x of [{ k: 1 }, "{", "[1]"]) expect(restore({ x })).toEqual({ x });
      expect(restore({ x: '{"k":9007199254740993}' })).toEqual({ x: { k: 9_007_199_254_740_993n } });
      expect(restore({ x: '{"k":1e999}' })).toEqual({ x: { k: "1e999" } });
    },
  );

  test("undeclared keys travel together, and cannot override a declared one", () => {
    const { restore } = lower(object({ "a!": string }, { additionalProperties: true }), "anthropic-strict");
    expect(restore({ a: "", additional_properties: '{"b":1}' })).toEqual({ a: "", b: 1 });
    expect(restore({ a: "", additional_properties: '{"a":"x"}' })).toMatchObject({ a: "" });
  });

  test("openai-strict stays within its budgets", () => {
    const values = Array.from({ length: 600 }, (_, i) => `v${i}`);
    const wide = object(Object.fromEntries(Array.from({ length: 5001 }, (_, i) => [`p${i}`, string])));
    const schema = object({ "a!": { enum: values }, "b!": { enum: values }, "c!": wide });
    expectRoundTrip(schema, "openai-strict", { a: "v1", b: "v2", c: { p7: "" } });
  });

  test("Google's SDK sends a gemini-parameters schema as it is", async () => {
    const inputSchema = object({
      a: { type: ["integer", "string", "null"], description: "d" },
      b: nothing,
      c: tree.properties.kids,
    });
    const [{ tool }] = lowerTools([{ name: "t", inputSchema }], "gemini-parameters");
    expect(await geminiWire([tool])).toEqual([tool.inputSchema]);
  });
});

describe.each(lowering)("%s", (target) => {
  test("takes what zod writes", () => {
    const shape = z.object({
      email: z.email().describe("Who"),
      at: z.tuple([z.number(), z.string()]),
      tags: z.record(z.string(), z.int().positive()),
      note: z.string().nullish(),
      shape: z.discriminatedUnion("kind", [
        z.object({ kind: z.literal("dot"), size: z.int().optional() }),
        z.object({ kind: z.literal("box"), size: z.any() }),
      ]),
    });
    const value = { email: "a@example.com", at: [1, "2"], tags: { a: 1 }, shape: { kind: "box", size: "3" } };
    expectRoundTrip(z.toJSONSchema(shape, { io: "input" }), target, value);
  });

  test("handles recursion", () => {
    expectRoundTrip(
      tree,
      target,
      nest(5, (kid) => ({ label: "a", kids: [kid] }), { label: "z" }),
    );
    expect(descriptionsOf(lower(tree, target).schema).join()).toContain("What it is called");
  });

  test("handles more levels than any provider takes", () => {
    expectRoundTrip(
      nest(40, (a) => object({ a }), { type: ["string", "null"] }),
      target,
      nest(40, (a) => ({ a }), null),
    );
  });

  test("treats __proto__ as a key", () => {
    const schema = object(
      JSON.parse('{"__proto__":{"type":"object"},"constructor":{"type":"integer"},"a b":{"type":"boolean"}}'),
    );
    expectRoundTrip(schema, target, JSON.parse('{"__proto__":{"admin":true},"a b":true}'));
  });

  test("lists every hostile schema as something usable", () => {
    const results = lowerTools(
      Object.entries(hostile).map(([name, inputSchema]) => ({ name, inputSchema })),
      target,
    );
    for (const { tool } of results) expectAccepted(tool, target);
    expect(results.map(({ error }) => error !== undefined)).toEqual([true, true, true, ...Array(6).fill(false)]);
  });
});

describe("tools", () => {
  const names = (given: string[], target?: Target) =>
    lowerTools(
      given.map((name) => ({ name, inputSchema: {} })),
      target,
    ).map(({ tool }) => tool.name);

  test("names become legal and distinct, whatever the order", () => {
    const given = ["files.read", "a.b", "a_b", "a/b", "2fa", "x".repeat(70), `${"x".repeat(70)}y`, "検索", "保存"];
    const listed = names(given);
    expect(listed.slice(0, 5)).toEqual([
      "files_read",
      expect.stringMatching(/^a_b_\w{6}$/),
      "a_b",
      expect.stringMatching(/^a_b_\w{6}$/),
      "_2fa",
    ]);
    expect(new Set(listed.filter((name) => /^\w{1,64}$/.test(name))).size).toBe(given.length);
    expect(names(given.toReversed()).toReversed()).toEqual(listed);
    expect(names(given.slice(-1))).toEqual(listed.slice(-1));
    expect(new Set(names(["a", "a", "a"])).size).toBe(3);
    expect(names(["files.read"], "gemini-json")).toEqual(["files.read"]);
  });

  test("other fields stay, a blank description goes, and raw changes nothing", () => {
    const tool = {
      name: "a.b",
      description: " ",
      inputSchema: { type: "object" },
      annotations: { readOnlyHint: true },
    };
    expect(lowerTools([tool])[0].tool).toEqual({ name: "a_b", inputSchema: object({}), annotations: tool.annotations });
    expect(lowerTools([tool], "raw")[0].tool).toBe(tool);
  });

  test("bedrock moves what the root cannot hold into the tool's description", () => {
    const inputSchema = object({ a: string }, { description: "Args", title: "T", additionalProperties: boolean });
    expect(lowerTools([{ name: "t", description: "Does", inputSchema }], "bedrock")[0].tool).toEqual({
      name: "t",
      description: "Does\nArgs\nOther keys may hold boolean.",
      inputSchema: object({ a: string }),
    });
  });

  test("an output schema is tidied, but never sealed, renamed or flattened", () => {
    const outputSchema = { anyOf: [object({ "a b": true }), object({ n: { ...integer, format: "uint" } })] };
    expect(lowerTools([{ name: "t", inputSchema: {}, outputSchema }], "openai-strict")[0].tool.outputSchema).toEqual({
      type: "object",
      anyOf: [object({ "a b": {} }), object({ n: { ...integer, minimum: 0 } })],
    });
  });

  test("a refused output schema is left out", () => {
    const [{ tool, error }] = lowerTools([{ name: "t", inputSchema: {}, outputSchema: hostile["1,000 deep"] }]);
    expect([tool.outputSchema, error]).toEqual([undefined, expect.stringContaining("outputSchema: The schema nests")]);
  });
});

test.each<[any, any, string]>([
  [hostile["1,000 deep"], "portable", "nests more than 200 levels"],
  [
    object({ a: nest(40, (inner) => ({ type: "array", prefixItems: [inner], maxItems: 1 })) }),
    "portable",
    "expands too far",
  ],
  [string, "portable", "No object fits"],
  [null, "portable", "must be an object"],
  [{}, "opnai", 'Did you mean "openai"?'],
])("a refusal names its cause: %#", (schema, target, message) => {
  expect(() => lower(schema, target)).toThrow(message);
});

test("a remote reference is named, and not followed", () => {
  expect(one({ $ref: "https://example.invalid/a.json" })).toEqual({
    description: "Defined by https://example.invalid/a.json.",
  });
});
