import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { repair } from "../../src/schema.ts";
import { propose } from "../../src/schema/repair/index.ts";
import { ajvValidator } from "../../src/server/ajv.ts";
import { json, runs, tools } from "./support/arbitraries.ts";
import { boolean, hostile, integer, list, nest, nothing, number, object, string, tree } from "./support/fixtures.ts";
import { compileJsonSchema } from "./support/validator.ts";

const one = (schema, x) => repair(object({ "x!": schema }), { x });
const shapes = {
  oneOf: [
    object({ "kind!": { const: "circle" }, "radius!": number }),
    object({ "kind!": { const: "tag" }, "radius!": string }),
  ],
};

describe("one value", () => {
  test.each<[unknown, unknown, unknown, string]>([
    [number, "-2.50", -2.5, "text-to-number"],
    [integer, "1e3", 1000, "text-to-number"],
    [integer, "9007199254740991", 9007199254740991, "text-to-number"],
    [{ enum: [1, 2] }, "2", 2, "text-to-number"],
    [{ anyOf: [integer, nothing] }, "4", 4, "text-to-number"],
    [{ anyOf: [integer, list(integer)] }, "4", 4, "text-to-number"],
    [{ allOf: [number, { minimum: 1 }] }, "4", 4, "text-to-number"],
    [{ type: "float" }, "0.1", 0.1, "text-to-number"],
    [boolean, "false", false, "text-to-boolean"],
    [boolean, "True", true, "text-to-boolean"],
    [string, 42, "42", "integer-to-text"],
    [{ enum: ["1", "2"] }, 2, "2", "integer-to-text"],
    [{ enum: ["Open", "done"] }, "OPEN", "Open", "enum-case"],
    [{ oneOf: [{ const: "up" }, { const: "down" }] }, "Down", "down", "enum-case"],
    [list(string), ' ["a"]', ["a"], "text-to-json"],
    [list(object({ n: integer })), '[{"n":"1"}]', [{ n: 1 }], "text-to-json"],
    [list(object({ n: integer })), '{"n":1}', [{ n: 1 }], "wrapped-in-array"],
    [list(object({ n: integer })), { n: 1 }, [{ n: 1 }], "wrapped-in-array"],
    [list(integer), "3", [3], "wrapped-in-array"],
    [list(string), "[draft] notes", ["[draft] notes"], "wrapped-in-array"],
    [{ type: "array", items: [integer, string] }, ["1", 2], [1, "2"], "text-to-number"],
    [{ type: "object", additionalProperties: integer }, { k: "1" }, { k: 1 }, "text-to-number"],
    [
      { type: "object", patternProperties: { "^n": integer } },
      { n1: "1", s: "1" },
      { n1: 1, s: "1" },
      "text-to-number",
    ],
    [shapes, { kind: "circle", radius: "2" }, { kind: "circle", radius: 2 }, "text-to-number"],
    [shapes, { kind: "TAG", radius: 2 }, { kind: "tag", radius: "2" }, "enum-case"],
  ])("%j repairs %j", (schema, given, x, kind) => {
    const result: any = one(schema, given);
    expect(result.value).toEqual({ x });
    expect([result.outcome, result.changes[0].kind]).toEqual(["repaired", kind]);
  });

  test.each<[unknown, unknown[]]>([
    [
      number,
      ["", " ", " 5", "5 ", "+5", "007", "0x10", "5px", "1,000", ".5", "NaN", "1e999", "1e-999", null, true, [5]],
    ],
    [number, ["9007199254740993", "0.1000000000000000000001"]],
    [integer, ["1.5", 1.5]],
    [boolean, ["yes", "1", "", 0, 1, null]],
    [string, [1.5, 2 ** 53, true, null, {}, ["a"]]],
    [{ enum: ["Open", "OPEN"] }, ["open"]],
    [{ enum: ["in_progress"] }, ["in-progress"]],
    [list(string), ['["a", "b"', "['a']", "[a, b]", "[", "", null]],
    [list(list(integer)), [5]],
    [list(integer), ["[9007199254740993]", "a"]],
    [{ type: "object" }, ["[1]", "{", "null", `${'{"a":'.repeat(100)}1${"}".repeat(100)}`]],
    [{ anyOf: [{ ...string, maxLength: 1 }, list(string)] }, ["ab"]],
    [{ anyOf: [object({ "a!": integer }), object({ "a!": list(string) })] }, [{ a: "1" }]],
  ])("%j refuses what is not clear", (schema, values) => {
    for (const x of values) expect(one(schema, x), JSON.stringify(x)).toMatchObject({ outcome: "refused", path: "/x" });
  });

  test("a value that fits one member of a union stays", () => {
    expect(one({ anyOf: [integer, string] }, "5").outcome).toBe("unchanged");
  });
});

describe("objects", () => {
  test("a forbidden null or blank goes from an optional key, and an allowed one stays", () => {
    const schema = object({
      a: integer,
      b: { ...string, format: "date" },
      c: string,
      d: { ...string, nullable: true },
    });
    expect(repair(schema, { a: null, b: "", c: "", d: null })).toEqual({
      outcome: "repaired",
      value: { c: "", d: null },
      changes: [
        { path: "/a", kind: "dropped-null" },
        { path: "/b", kind: "dropped-empty" },
      ],
    });
  });

  test("a key is respelled only when the match is unique and absent", () => {
    const schema = object({ "pageSize!": integer });
    expect(repair(schema, { "Page-Size": "3" })).toMatchObject({ value: { pageSize: 3 } });
    expect(repair(schema, { page_size: 3, "page-size": 4 })).toMatchObject({ outcome: "refused", path: "/pageSize" });
    expect(repair(schema, { limit: 3 })).toMatchObject({ outcome: "refused", path: "/pageSize" });
    expect(repair(schema, { pageSize: "1", page_size: 2 })).toMatchObject({ value: { pageSize: 1, page_size: 2 } });
    expect(repair(object({ "a_b!": integer, aB: integer }), { AB: 1 }).outcome).toBe("refused");
  });

  test("conditions are followed, also when a repair changes which one holds", () => {
    const condition = JSON.parse(
      '{"if":{"properties":{"on":{"const":true}}},"then":{"properties":{"n":{"type":"integer"}}}}',
    );
    expect(repair(object({ "on!": boolean }, condition), { on: "true", n: "2" })).toMatchObject({
      value: { on: true, n: 2 },
    });
  });

  test("recursion is followed, and untouched parts are shared", () => {
    const value = { label: "a", kids: [{ label: "b" }, { label: "c", kids: '[{"label":7}]' }] };
    const result: any = repair(tree, value);
    expect(result.value.kids[1].kids).toEqual([{ label: "7" }]);
    expect(result.value.kids[0]).toBe(value.kids[0]);
  });

  test("__proto__ and constructor are ordinary keys", () => {
    const schema = JSON.parse(
      '{"properties":{"__proto__":{"type":"object"},"constructor":{"type":"integer"}},"additionalProperties":false}',
    );
    const result: any = repair(schema, JSON.parse('{"__proto__":"{\\"admin\\":true}","constructor":"1"}'));
    expect(JSON.stringify(result.value)).toBe('{"__proto__":{"admin":true},"constructor":1}');
    expect(result.value.admin).toBeUndefined();
    expect(repair(schema, {}).outcome).toBe("unchanged");
  });
});

test.each<[unknown, unknown, string]>([
  [{ enum: ["a", "b"] }, "c", '/x must be "a" or "b"; got "c".'],
  [{ anyOf: [{ ...integer, minimum: 1 }, nothing] }, 0, "/x must be >= 1; got 0."],
  [shapes, { kind: "star" }, '/x/kind must be "circle" or "tag"; got "star".'],
  [shapes, { kind: "circle", radius: "wide" }, '/x/radius must be a number; got "wide".'],
  [object({ "a/b!": boolean }), {}, "/x/a~1b is required, and must be a boolean."],
  [
    object({ colour: string }, { additionalProperties: false }),
    { colur: "" },
    '/x/colur is not allowed; the keys are colour. Did you mean "colour"?',
  ],
  [
    string,
    2 ** 60,
    "/x must be a string; got 1152921504606847000. A number above 2^53 may already have lost digits: send it quoted, as a string.",
  ],
])("a refusal names the place and what is allowed: %#", (schema, x, message) => {
  expect(one(schema, x)).toEqual({ outcome: "refused", path: message.split(" ")[0], message });
});

describe("propose", () => {
  test("respells keys in a valid value, which repair leaves alone", () => {
    const schema = object({ maxRows: integer, page: object({ sortBy: string }) });
    const value = { max_rows: 4, page: { sort_by: "a" }, other: 1 };
    expect(propose(ajvValidator, schema, value).value).toEqual({ maxRows: 4, page: { sortBy: "a" }, other: 1 });
    expect(repair(schema, value).outcome).toBe("unchanged");
  });

  test("leaves a near miss where other keys are welcome", () => {
    const value = { max_rows: 4 };
    expect(propose(ajvValidator, object({ maxRows: integer }, { additionalProperties: true }), value).value).toBe(
      value,
    );
  });

  test("keeps the clear repairs beside a hint for what it declined", () => {
    expect(propose(ajvValidator, object({ n: integer, ids: list(string) }), { n: "1", ids: [2 ** 60] })).toEqual({
      value: { n: 1, ids: [2 ** 60] },
      changes: [{ path: "/n", kind: "text-to-number" }],
      hints: [{ path: ["ids", 0], message: expect.stringContaining("send it quoted") }],
    });
  });

  test("proposes nothing for a schema that cannot be compiled", () => {
    expect(propose(ajvValidator, { type: "money" }, "1")).toEqual({ value: "1", changes: [], hints: [] });
  });
});

describe("validation", () => {
  test.each<[string, any, unknown, unknown]>([
    ["list-form items", { items: [integer], additionalItems: false }, [1], [1, 2]],
    ["a pointer into list-form items", { items: [integer, { $ref: "#/items/0" }] }, [1, 2], [1, "a"]],
    ["boolean exclusiveMinimum", { id: "old", minimum: 0, exclusiveMinimum: true }, 1, 0],
    ["boolean exclusiveMaximum", { maximum: 3, exclusiveMaximum: false }, 3, 4],
    ["float", { type: ["float", "NULL"] }, 0.5, "a"],
    ["nullable beside an enum", { type: "string", enum: ["a"], nullable: true }, null, "b"],
    [
      "nullable beside a reference",
      { $ref: "#/components/schemas/A", nullable: true, components: { schemas: { A: { type: "int" } } } },
      null,
      0.5,
    ],
    ["required on the property", { properties: { a: { required: true } } }, { a: 1 }, {}],
    ["dependencies", { dependencies: { a: ["b"] } }, { a: 1, b: 1 }, { a: 1 }],
    ["unsigned formats", { type: "integer", format: "uint8" }, 255, -1],
    ["decimal multiples", { multipleOf: 0.01 }, 0.07, 0.075],
    [
      "2019-09",
      {
        $schema: "https://json-schema.org/draft/2019-09/schema",
        $recursiveAnchor: true,
        type: "object",
        properties: { a: { $recursiveRef: "#" } },
        unevaluatedProperties: false,
      },
      { a: {} },
      { a: { b: 1 } },
    ],
    ["anchors", { $ref: "#n", $defs: { n: { $anchor: "n", ...integer } } }, 1, "a"],
    [
      "embedded resources",
      {
        $ref: "https://example.com/n",
        $defs: { n: { $id: "https://example.com/n", $ref: "#/$defs/m", $defs: { m: integer } } },
      },
      1,
      "a",
    ],
  ])("enforces %s", (_, schema, good, bad) => {
    const issues = compileJsonSchema(schema);
    expect(issues(good)).toEqual([]);
    expect(issues(bad)).not.toEqual([]);
  });

  test("lists every issue", () => {
    const issues = compileJsonSchema(object({ "a!": integer, b: list(integer) }))({ b: ["x"] });
    expect(issues.map(({ path }) => path)).toEqual([["a"], ["b", 0]]);
  });

  test("refuses a constraint that it cannot understand, rather than skip it", () => {
    expect(() => compileJsonSchema({ maximum: "ten" })).toThrow('"maximum" must be a number');
  });

  test("judges a deep value of a recursive union, valid or not", () => {
    const member = (op) => object({ "op!": { const: op }, of: { $ref: "#" } });
    const issues = compileJsonSchema({ anyOf: [member("and"), member("or")] });
    expect(issues(nest(60, (of) => ({ op: "or", of }), { op: "or" }))).toEqual([]);
    expect(issues(nest(60, (of) => ({ op: "or", of }), { op: "no" }))).not.toEqual([]);
  });

  test("follows as many references as a large value needs", () => {
    const kids = Array.from({ length: 150_000 }, () => ({ label: "" }));
    expect(repair(tree, { label: "", kids }).outcome).toBe("unchanged");
  });

  test.each(Object.entries(hostile))("answers for a schema %s", (_, schema) => {
    expect(repair(schema, { a: "x" })).toMatchObject({
      outcome: "refused",
      message: expect.stringMatching(/must|schema/),
    });
  });

  test("never fetches a reference", () => {
    const fetch = vi.spyOn(globalThis, "fetch").mockRejectedValue(new Error("offline"));
    expect(one({ $ref: "https://example.invalid/a.json" }, 1)).toMatchObject({
      message: expect.stringContaining("never fetched"),
    });
    expect(fetch).not.toHaveBeenCalled();
    fetch.mockRestore();
  });
});

/** Spells some of a value's parts as text, as models do. */
function garble(value: unknown, dice: Iterator<number>): unknown {
  if (typeof value !== "string" && dice.next().value === 0) return JSON.stringify(value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => garble(item, dice));
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, garble(part, dice)]));
}

test("a valid value is never changed, a repaired one is valid, and no input is touched", () => {
  const outcomes = new Set<string>();
  fc.assert(
    fc.property(tools, json, fc.infiniteStream(fc.nat(3)), ({ schema, values }, junk, dice) => {
      const issues = compileJsonSchema(schema);
      for (const value of [junk, ...values, ...values.map((valid) => garble(valid, dice))]) {
        const before = JSON.stringify(value);
        const result = repair(schema, value);
        outcomes.add(result.outcome);
        expect(result.outcome === "unchanged").toBe(issues(value).length === 0);
        if (result.outcome === "unchanged") expect(result.value).toBe(value);
        if (result.outcome === "repaired")
          expect([issues(result.value), result.changes.length > 0]).toEqual([[], true]);
        const proposal = propose(ajvValidator, schema, value);
        expect(proposal.value === value).toBe(proposal.changes.length === 0);
        expect(JSON.stringify(value)).toBe(before);
      }
    }),
    runs(30),
  );
  expect(outcomes.size).toBe(3);
});
