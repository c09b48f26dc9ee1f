import { toStandardJsonSchema } from "@valibot/to-json-schema";
import fc from "fast-check";
import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { z as zod3 } from "zod/v3";
import { toNumeral } from "../../src/core/numerals.ts";
import { z } from "../../src/index.ts";
import { compile } from "../../src/schema/compile.ts";
import { fromText } from "../../src/schema/tree.ts";
import { ajvValidator } from "../../src/server/ajv.ts";
import { createArguments } from "./support/validator.ts";

const argumentsOf = (schema, additional?) => createArguments(schema, { additional });

const jsonSchema = {
  type: "object",
  properties: { name: { type: "string", minLength: 2 }, size: { type: "integer", default: 3 } },
  required: ["name"],
};
const sameInEach: any = {
  "a zod shape": { name: z.string().min(2), size: z.int().default(3) },
  "a zod object": z.object({ name: z.string().min(2), size: z.int().default(3) }),
  valibot: toStandardJsonSchema(
    v.object({ name: v.pipe(v.string(), v.minLength(2)), size: v.optional(v.pipe(v.number(), v.integer()), 3) }),
  ),
  "JSON Schema": jsonSchema,
  "draft-07": { $schema: "http://json-schema.org/draft-07/schema#", ...jsonSchema },
};

describe.each(Object.keys(sameInEach))("with %s", (kind) => {
  const schema = sameInEach[kind];

  test("lists JSON Schema, applies defaults, and explains a bad value", async () => {
    const args = argumentsOf(schema);
    expect(args.json).toMatchObject(jsonSchema);
    expect(await args.parse(Object.freeze({ name: "ab" }))).toMatchObject({
      args: { name: "ab", size: 3 },
      dropped: [],
    });
    expect((await args.parse({ name: "a" })).problem).toMatch(
      /^- name: got "a"\..* Allowed: a string \(length at least 2\)\.$/,
    );
  });

  test("additionalProperties decides what becomes of undeclared arguments", async () => {
    const parse = (additional) => argumentsOf(schema, additional).parse({ name: "ab", other: [1] });
    const args = { name: "ab", size: 3 };
    expect(await parse(undefined)).toEqual({ args, extra: {}, dropped: ["other"] });
    for (const open of [true, {}, z.array(z.int()), { type: "array" }])
      expect(await parse(open)).toEqual({ args, extra: { other: [1] }, dropped: [] });
    expect((await parse(false)).problem).toBe("- other: got [1]. No such argument. The arguments are: name, size.");
    expect((await parse(z.array(z.boolean()))).problem).toBe("- other[0]: got 1. Allowed: true or false.");
    expect(argumentsOf(schema, z.string()).json.additionalProperties).toEqual({ type: "string" });
  });

  test("any JSON object gets a verdict, and pollutes no prototype", async () => {
    const args = argumentsOf(schema, true);
    const objects = fc.dictionary(
      fc.constantFrom("name", "size", "nmae", "__proto__", "constructor", ""),
      fc.jsonValue(),
    );
    await fc.assert(
      fc.asyncProperty(objects, async (object) => {
        const given = JSON.parse(JSON.stringify(object));
        const parsed: any = await args.parse(given);
        const { name, size: _size, ...others } = given;
        expect(parsed.problem ? typeof parsed.problem : [parsed.args.name, parsed.extra]).toEqual(
          parsed.problem ? "string" : [name, others],
        );
        expect(Object.getPrototypeOf(parsed.extra ?? {})).toBe(Object.prototype);
      }),
      { seed: 1, numRuns: 200 },
    );
  });
});

test("valid arguments get their verdict with no promise, and a validator runs once", async () => {
  let runs = 0;
  const args = argumentsOf({ rows: z.array(z.object({ n: z.int().refine((n) => ++runs > 0 && n > 0) })) });
  expect(args.parse({ rows: [{ n: 1 }] })).toEqual({ args: { rows: [{ n: 1 }] }, extra: {}, dropped: [] });
  expect([(await args.parse({ rows: [{ n: 0 }] })).problem, runs]).toEqual([expect.stringContaining("rows[0].n"), 2]);
});

test("defaults are filled in through references and lists, each as a copy", async () => {
  const row = JSON.parse(
    '{ "$anchor": "row", "properties": { "tags": { "default": [] }, "__proto__": { "default": 1 } } }',
  );
  const args = argumentsOf({ properties: { rows: { items: { $ref: "#row" } } }, $defs: { row } });
  const { rows } = ((await args.parse({ rows: [{}, {}] })) as any).args;
  rows[0].tags.push("a");
  expect(JSON.stringify(rows)).toBe('[{"tags":["a"],"__proto__":1},{"tags":[],"__proto__":1}]');
});

const row = { properties: { size: { default: 3 } } };
test.each<[string, object, unknown, unknown]>([
  ["a chain of references", { $ref: "#/$defs/alias" }, {}, { size: 3 }],
  ["allOf", { allOf: [{ $ref: "#/$defs/row" }, { properties: { on: { default: true } } }] }, {}, { size: 3, on: true }],
  ["a nullable value", { anyOf: [row, { type: "null" }] }, {}, { size: 3 }],
  ["a map", { additionalProperties: row }, { a: {} }, { a: { size: 3 } }],
  ["a tuple, by position", { prefixItems: [{}], items: row }, [{}, {}], [{}, { size: 3 }]],
  ["no member of a union", { anyOf: [row, { properties: { on: { default: true } } }] }, {}, {}],
  ["no key that a pattern has", { patternProperties: { "^a": {} }, additionalProperties: row }, { a: {} }, { a: {} }],
  ["no value that is given", row, { size: null }, { size: null }],
])("defaults come from %s", async (_, it, given, filled) => {
  const args = argumentsOf({ properties: { it }, $defs: { row, alias: { $ref: "#/$defs/row" } } });
  const sent = { it: structuredClone(given) };
  expect([((await args.parse(sent)) as any).args, sent]).toEqual([{ it: filled }, { it: given }]);
});

test("a property's own default comes before that of its reference", async () => {
  const unit = { $ref: "#/$defs/unit" };
  const args = argumentsOf({
    properties: { a: unit, b: { ...unit, default: "mi" } },
    $defs: { unit: { default: "km" } },
  });
  expect(await args.parse({})).toMatchObject({ args: { a: "km", b: "mi" } });
});

test("a shape's validator is made at the first call, and kept", async () => {
  let reads = 0;
  const n = z.int();
  const args = argumentsOf(Object.defineProperty({}, "n", { enumerable: true, get: () => (reads++, n) }));
  const counts = [reads];
  for (const _ of [1, 2]) {
    expect(await args.parse({ n: 1 })).toMatchObject({ args: { n: 1 } });
    counts.push(reads);
  }
  expect([counts[1] > counts[0], counts[2]]).toEqual([true, counts[1]]);
});

test.each(["integer", "number"])("1e999 is no %s, although JSON.parse reads it", async (type) => {
  const args = createArguments({ properties: { n: { type } } }, { repair: true });
  expect((await args.parse(JSON.parse('{ "n": 1e999 }'))).problem).toMatch(/^- n: got Infinity/);
});

test.each([
  ["zod", { list: z.array(z.number()) }],
  ["JSON Schema", { type: "object", properties: { list: { type: "array", items: { type: "number" } } } }],
])("with %s, arguments with too many faults are refused without repair", async (_, schema) => {
  const parse = (length) => createArguments(schema, { repair: true }).parse({ list: Array(length).fill("1") });
  expect((await parse(10_000)).repairs).toHaveLength(10_000);
  expect((await parse(10_001)).problem).toMatch(/^- list\[0\]: got "1"[^]*thousands more\.$/);
});

test("refinements are enforced with their own messages, also across fields and when async", async () => {
  const range = z.object({ from: z.int(), to: z.int() }).refine(({ from, to }) => from < to, "from must be below to");
  expect((await argumentsOf(range).parse({ from: 2, to: 1 })).problem).toBe("- from must be below to.");
  const free = { user: z.string().refine(async (name) => name !== "root", "That name is taken") };
  expect((await argumentsOf(free).parse({ user: "root" })).problem).toBe(
    '- user: got "root". That name is taken. Allowed: a string.',
  );
});

test("a nested value is named by its path, and an enum lists its members", async () => {
  const args = argumentsOf({ stops: z.array(z.object({ by: z.enum(["bus", "train"]).nullable() })) });
  expect((await args.parse({ stops: [{ by: "bus" }, { by: "boat" }] })).problem).toBe(
    '- stops[1].by: got "boat". Allowed: "bus", "train" or null.',
  );
});

test("a schema that speaks of other keys itself is obeyed", async () => {
  const parse = (schema): any => argumentsOf(schema).parse({ a: 1, b: 2 });
  for (const open of [z.looseObject({ a: z.int() }), z.record(z.string(), z.int()), { type: "object" }]) {
    expect((await parse(open)).args).toEqual({ a: 1, b: 2 });
  }
  expect((await parse(z.strictObject({ a: z.int() }))).problem).toMatch(/^- b: got 2\. No such argument/);
  expect(
    (
      await parse({
        allOf: [{ properties: { a: {} } }, { $ref: "#/$defs/b" }],
        $defs: { b: { properties: { b: {} } } },
      })
    ).dropped,
  ).toEqual([]);
});

test("a near miss is refused only while the argument that it resembles is absent", async () => {
  const args = argumentsOf({ limit: z.int().optional(), a: z.int().optional() });
  expect((await args.parse({ limti: 1 })).problem).toMatch(/Did you mean "limit"/);
  expect(await args.parse({ limit: 1, limti: 1, b: 1 })).toMatchObject({ dropped: ["limti", "b"] });
});

test("a default that its own type forbids does not refuse the call", async () => {
  const args = argumentsOf({ type: "object", properties: { note: { type: "string", default: null } } });
  expect(await args.parse({})).toMatchObject({ args: { note: null } });
});

test.each<[any, string]>([
  [{ tags: z.set(z.string()) }, 'The field "tags" is a z.set(), which JSON cannot carry. Use z.array().'],
  [{ name: z.string }, 'The field "name" is not a zod 4 schema. Write it as a call'],
  [
    { name: zod3.string() },
    'The field "name" is not a zod 4 schema, but one from zod 3. Use the z that toolwright exports',
  ],
  [zod3.object({}), "This schema is from zod 3, and cannot describe itself as JSON Schema. Use the z that"],
  [z.object({ name: zod3.string() as any }), "it holds a schema from zod 3. Write every part with zod 4."],
  [{ name: v.string() }, 'The field "name" is not a zod 4 schema, but one from Valibot.'],
  [{ type: "object", properties: { name: z.string() } }, "at /properties/name is a schema from zod 4."],
  [{ name: "string" }, 'The field "name" is not a zod 4 schema.'],
  [{ name: { type: "string" } }, 'The field "name" is not a zod 4 schema.'],
  [v.object({}), "from Valibot, and cannot describe itself as JSON Schema. Wrap it in toStandardJsonSchema()"],
  [z.string(), "The arguments must be an object, not of type string."],
])("a schema that cannot work is refused with the fix: %#", (schema, message) => {
  expect(() => argumentsOf(schema)).toThrow(message);
});

test("text is read as what the schema takes", () => {
  const { json } = argumentsOf({
    id: z.string(),
    n: z.number().nullable(),
    on: z.boolean(),
    tags: z.array(z.string()),
    ns: z.array(z.int()),
  });
  const read = (key, text) => fromText(json, [key], text);
  expect([read("id", "007"), read("id", "null"), read("n", "1e3"), read("n", "null"), read("on", "false")]).toEqual([
    "007",
    "null",
    1000,
    null,
    false,
  ]);
  expect([read("tags", "5"), read("tags", '["a"]'), read("ns", "5"), read("n", "9007199254740993")]).toEqual([
    ["5"],
    ["a"],
    [5],
    toNumeral("9007199254740993"),
  ]);
});

test.each(["must be digits", "must match the invoice", "Too small a number", "Invalid type of account"])(
  "an author's message survives, however it starts: %s",
  async (message) => {
    const args = argumentsOf({ a: z.string().regex(/^\d+$/, message), b: z.string().refine(() => false, message) });
    const { problem } = await args.parse({ a: "x", b: "x" });
    expect(problem).toBe(
      `- a: got "x". ${message}. Allowed: a string (matching /^\\d+$/).\n- b: got "x". ${message}. Allowed: a string.`,
    );
  },
);

describe("undeclared keys in nested objects", () => {
  const filter = z.object({ status: z.string().optional(), olderThan: z.int().optional() });
  const parse = (schema, given): any => createArguments(schema, { repair: true }).parse(given);

  test("are respelled, refused or reported", async () => {
    const shape = { filter: filter.optional(), all: z.array(z.record(z.string(), filter.nullable())).optional() };
    expect((await parse(shape, { filter: { older_than: 3 } })).args).toEqual({ filter: { olderThan: 3 } });
    expect((await parse(shape, { filter: { staus: "a", older_than: 3 } })).problem).toBe(
      '- filter.staus: got "a". No such key. Did you mean "status"?',
    );
    const { dropped } = await parse(shape, { top: 1, filter: { colour: 1 }, all: [{ k: { size: 1 } }] });
    expect(dropped).toEqual(["top", "filter.colour", "all[0].k.size"]);
  });

  test("are found through recursion, and in additional arguments", async () => {
    const tree = z.object({ label: z.string().optional(), kids: z.lazy(() => z.array(tree)).optional() });
    expect((await parse(tree, { kids: [{ kids: [{ lable: "a" }] }] })).problem).toMatch(/^- kids.0..kids.0..lable/);
    expect(await argumentsOf({}, filter).parse({ any: { colour: 1 } })).toMatchObject({ dropped: ["any.colour"] });
  });

  test("are reported where only another member of a union declares them", async () => {
    const [byId, byName] = [z.object({ id: z.int() }), z.object({ name: z.string() })];
    const tagged = z.discriminatedUnion("by", [
      byId.extend({ by: z.literal("id") }),
      byName.extend({ by: z.literal("name") }),
    ]);
    const both = { id: 1, name: "a" };
    expect(await parse({ who: tagged }, { who: { by: "name", ...both } })).toMatchObject({ dropped: ["who.id"] });
    expect(await parse({ who: z.union([byId, byName]) }, { who: both })).toMatchObject({ dropped: ["who.name"] });
    expect(await parse(tagged, { by: "id", ...both })).toMatchObject({ dropped: ["name"] });
    const renamed = tagged.transform(({ by }) => ({ kind: by }));
    expect(await parse({ who: renamed }, { who: { by: "id", id: 1 } })).toMatchObject({ dropped: [] });
  });

  test("are not reported where the member that fits takes them, however the union is reached", async () => {
    const [short, long] = [z.object({ id: z.int() }), z.object({ id: z.int(), name: z.string() })];
    const both = { id: 1, name: "a" };
    expect(await parse({ who: z.union([long, short]) }, { who: both })).toMatchObject({ dropped: [] });
    const shape = { all: z.array(z.union([z.union([short, z.null()]), long])) };
    expect(await parse(shape, { all: [null, both] })).toMatchObject({ dropped: ["all[1].name"] });
  });

  test("of one call never show in the next, even if their search failed", async () => {
    const args = argumentsOf({ first: filter, second: filter });
    const failing = Object.defineProperty({}, "status", { enumerable: true, get: () => JSON.parse("{") });
    await expect(async () => args.parse({ first: { staus: 1 }, second: failing })).rejects.toThrow(SyntaxError);
    expect(await args.parse({ first: { colour: 1 }, second: {} })).toMatchObject({ dropped: ["first.colour"] });
  });

  const both = { status: "a", colour: "red" };
  const text = JSON.stringify(both);
  const parsed = z.string().transform((json) => JSON.parse(json));
  const long = z.object({ status: z.string(), colour: z.string().min(9) });
  const slow = (schema) => schema.refine(async () => true);
  const write = (schema, given): any => createArguments(schema, { repair: true, effect: "write" }).parse(given);

  test.each<[string, any, unknown, string?]>([
    ["text that a transform parses", parsed.pipe(filter), text],
    ["text that is preprocessed", z.preprocess((it) => (typeof it === "string" ? JSON.parse(it) : it), filter), text],
    ["a codec", z.codec(z.string(), filter, { decode: (json) => JSON.parse(json), encode: String }), text],
    ["a list in text", parsed.pipe(z.array(filter)), `[{},${text}]`, "it[1].colour"],
    [
      "an asynchronous transform",
      z
        .string()
        .transform(async (json) => JSON.parse(json))
        .pipe(filter),
      text,
    ],
    ["a record's pipe", z.record(z.string(), z.unknown()).pipe(filter), both],
    ["a loose object's pipe", z.looseObject({}).pipe(filter), both],
    ["an intersection in a pipe", parsed.pipe(filter.and(z.object({ n: z.int().optional() }))), text],
    ["a union behind a transform", z.union([long, filter]).transform(({ status }) => [status]), both],
    ["a member with a transform", z.union([long, filter.transform((kept) => ({ ...kept, n: 1 }))]), both],
    ["an asynchronous union", z.union([slow(long), slow(filter)]).transform(Object.keys), both],
    ["a member that does not wait", slow(z.union([slow(filter.loose()), filter])).transform(Object.keys), both],
    ["text that repeats a key", parsed.pipe(filter), '{"colour":1,"colour":2}'],
    ["a union in text", parsed.pipe(z.union([long, filter])), text],
  ])("are not lost without a word in %s", async (_, it, given, name = "it.colour") => {
    expect((await parse({ it }, { it: given })).dropped).toEqual([name]);
    expect((await write({ it }, { it: given })).problem).toMatch(/^- it.*colour/);
  });

  test.each<[string, any, unknown]>([
    [
      "a transform adds it",
      z
        .string()
        .transform((status) => ({ status, colour: "red" }))
        .pipe(filter),
      "colour",
    ],
    ["a transform renames it", parsed.transform(({ state }) => ({ status: state })).pipe(filter), '{"state":"a"}'],
    ["the pipe's start declares it", z.object({ status: z.string(), colour: z.string() }).pipe(filter as any), both],
    [
      "only a check lacks it",
      parsed.pipe(z.looseObject({}).check(z.property("a", z.union([filter])))),
      `{"a":${text}}`,
    ],
    ["an intersection keeps it", parsed.pipe(filter.and(z.record(z.string(), z.string()))), text],
    ["only a member that fails lacks it", parsed.pipe(z.union([filter.refine(() => false), filter.loose()])), text],
    ["only a later member lacks it", parsed.pipe(z.union([slow(filter.loose()), slow(filter)])), text],
  ])("are not reported if %s", async (_, it, given) => {
    expect(await write({ it }, { it: given })).toMatchObject({ dropped: [] });
  });

  test("are the only keys that the tool does not get, in any nesting of objects, lists and unions", async () => {
    const keys = fc.constantFrom("a", "b", "c");
    let objects = 0;
    const { schema, value } = fc.letrec<any>((tie) => ({
      fields: fc.dictionary(
        keys,
        tie("schema").map((field) => field.optional()),
        { minKeys: 1 },
      ),
      object: fc.oneof(tie("fields").map(z.object), tie("fields").map(z.looseObject)),
      schema: fc.oneof(
        { maxDepth: 2 },
        fc.constant(z.any()),
        tie("object"),
        tie("object").map(z.array),
        fc.tuple(tie("object"), tie("object")).map(([first, last]) => z.union([first.refine(({ a }) => !a), last])),
      ),
      value: fc
        .dictionary(keys, fc.oneof({ maxDepth: 2 }, fc.constant(1), tie("value"), fc.tuple(tie("value"))))
        .map((object) => ({ ...object, id: ++objects })),
    }));
    const lost = (given, kept, path) =>
      Object.entries(typeof given === "object" ? given : {}).flatMap(([key, part]) => {
        const name = Array.isArray(given) ? `${path}[${key}]` : `${path}.${key}`;
        return key in kept ? lost(part, kept[key], name) : [name];
      });
    const outermost = (names) =>
      names.filter((name) => !names.some((outer) => /^[.[]/.test(name.replace(outer, "")))).toSorted();
    let losses = 0;
    const property = fc.asyncProperty(schema, value, async (it: any, given) => {
      const { success, data } = it.safeParse(given);
      if (!success) return;
      const names = lost(given, data, "it");
      losses += names.length;
      const plain = await parse({ it }, { it: given });
      expect(plain.args).toEqual({ it: data });
      expect(outermost(plain.dropped)).toEqual(names.toSorted());
      const hidden = await parse({ it: it.transform((kept) => [[kept]]) }, { it: given });
      expect(hidden.dropped).toEqual(expect.arrayContaining(names));
      const inText = await parse({ it: parsed.pipe(it) }, { it: JSON.stringify(given) });
      expect(inText.dropped.toSorted()).toEqual(names.toSorted());
    });
    await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 200) });
    expect(losses).toBeGreaterThan(10);
  });

  test("in text are named, with what was probably meant", async () => {
    expect((await parse({ it: parsed.pipe(filter) }, { it: '{"staus":1,"older_thn":2}' })).problem).toBe(
      '- it: got "{\\"staus\\":1,\\"older_thn\\":2}". It has the key "staus". No such key. Did you mean "status"? Allowed: a string.',
    );
  });

  test("of calls that overlap are kept apart", async () => {
    const args = argumentsOf({ it: slow(parsed).pipe(filter) });
    const results: any[] = await Promise.all([text, "{}"].map(async (it) => args.parse({ it })));
    expect(results.map(({ dropped }) => dropped)).toEqual([["it.colour"], []]);
  });

  test("are looked for in a recursive union without checking a part again for each member", async () => {
    let checks = 0;
    const kid = z.lazy(() => node).optional();
    const member = (tag) => z.object({ kid, tag: z.string().refine((given) => ++checks > 0 && given === tag) });
    const node = z.union([member("a"), member("b")]);
    const given = Array.from({ length: 16 }).reduce((inner) => ({ kid: inner, tag: "b" }), { tag: "b" });
    expect(await parse({ it: node }, { it: given })).toMatchObject({ dropped: [] });
    expect(checks).toBeLessThan(200);
    const deep = JSON.stringify(given).replace('{"tag":"b"}', '{"tag":"b","colour":1}');
    expect((await parse({ it: parsed.pipe(node) }, { it: deep })).dropped).toEqual([`it${".kid".repeat(16)}.colour`]);
  });

  test("are left alone where they are taken or handed on", async () => {
    const listed = { type: "object", properties: { status: {} } };
    for (const [schema, inner] of [
      [{ filter: filter.loose() }, { staus: 1 }],
      [{ properties: { filter: { anyOf: [listed, { type: "object" }] } } }, { staus: 1 }],
      [{ properties: { filter: listed } }, { colour: 1 }],
    ]) {
      expect(await parse(schema, { filter: inner })).toEqual({ args: { filter: inner }, extra: {}, dropped: [] });
    }
  });
});

test.each([true, false])("z.coerce gets only what the repair policy can read, with repair: %s", async (repair) => {
  const shape = {
    at: z.coerce.date().optional(),
    n: z.coerce.number().optional(),
    on: z.coerce.boolean().optional(),
    rows: z.array(z.object({ n: z.coerce.number().nullable() })).optional(),
    price: z.preprocess((text) => String(text).slice(1), z.coerce.number()).optional(),
    plain: z.int().optional(),
  };
  const args = createArguments(shape, { repair });
  const parse = (given): any => args.parse(given);
  expect(JSON.stringify(args.json)).not.toContain("coerce");
  expect((await parse({ at: null, n: null, on: "false" })).args).toEqual({ on: false });
  expect((await parse({ n: "" })).args).toEqual({});
  expect((await parse({ at: "" })).args).toEqual(repair ? {} : undefined);
  expect((await parse({ n: "5", at: "2026-01-31", price: "$2", rows: [{ n: null }, { n: "1" }] })).args).toEqual({
    n: 5,
    at: new Date("2026-01-31"),
    price: 2,
    rows: [{ n: null }, { n: 1 }],
  });
  expect((await parse({ on: "no" })).problem).toBe('- on: got "no". Allowed: true or false.');
  for (const given of [{ n: [] }, { n: true }, { at: "1" }, { at: 0 }])
    expect((await parse(given)).args).toBeUndefined();
  expect((await parse({ n: "1", plain: "1" })).args).toEqual(repair ? { n: 1, plain: 1 } : undefined);
});

test("z.coerce.date() does not read a time with no zone in the server's own", async () => {
  const { problem } = await argumentsOf({ at: z.coerce.date() }).parse({ at: "2026-01-31T10:00:00" });
  expect(problem).toContain("with a time and zone");
});

test(".catch() does not replace a value of the wrong type", async () => {
  const shape = {
    dry_run: z.boolean().catch(false),
    size: z.int().max(5).catch(1),
    mode: z.enum(["trial", "real"]).catch("real"),
    any: z.unknown().catch(0).optional(),
    note: z.string().catch("").nullish(),
    price: z
      .preprocess((text) => Number(String(text).slice(1)), z.number())
      .catch(0)
      .optional(),
  };
  const args = createArguments(shape, { repair: true, effect: "destructive" });
  const parse = (given): any => args.parse(given);
  expect((await parse({ dry_run: "true", size: "2", mode: "Trial" })).args).toEqual({
    dry_run: true,
    size: 2,
    mode: "trial",
  });
  expect((await parse({ dry_run: "yes" })).problem).toBe('- dry_run: got "yes". Allowed: true or false.');
  expect((await parse({ price: "$2" })).args.price).toBe(2);
  expect((await parse({ mode: "dry" })).problem).toContain('Allowed: "trial", "real"');
  expect((await parse({ size: 9, any: [1], note: null })).args).toEqual({
    dry_run: false,
    size: 1,
    mode: "real",
    any: [1],
    note: null,
  });
});

test("an id that a JavaScript client has rounded is refused, and arrives as text", async () => {
  const args = argumentsOf({ id: z.int64() });
  for (const id of ["9007199254740993", "1234567890123456789"]) {
    const rounded = JSON.stringify(Number(id));
    expect((await args.parse({ id: toNumeral(rounded) })).problem).toContain("send it quoted");
    expect((await args.parse({ id: rounded })).args).toEqual({ id: BigInt(rounded) });
    expect((await args.parse({ id: toNumeral(id) })).args).toEqual({ id: BigInt(id) });
  }
});

test("the refusal of a bigint or a date names the bound that it breaks", async () => {
  const args = argumentsOf({ id: z.int64(), at: z.date().min(new Date("2026-01-01")) });
  const { problem } = await args.parse({ id: "9223372036854775808", at: "2025-01-01" });
  expect(problem).toContain("<=9223372036854775807");
  expect(problem).toMatch(/- at: .*Too small/);
});

test.each(["#/$defs/gone", "https://schemas.example/a.json"])("a $ref to %s is refused at load", ($ref) => {
  for (const side of ["input", "output"] as const) {
    expect(() => compile({ properties: { a: { $ref } } }, side, ajvValidator)).toThrow(
      `$ref "${$ref}" is not in the schema`,
    );
  }
});

test("text is no way around the limit on nesting", () => {
  const deep = `${"[".repeat(65)}${"]".repeat(65)}`;
  expect(fromText({}, ["any"], deep)).toBe(deep);
  expect(fromText({}, ["any"], "[[1]]")).toEqual([[1]]);
});
