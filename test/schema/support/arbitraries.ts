import fc from "fast-check";
import { sameJson } from "../../../src/schema/values.ts";

/** More runs and other seeds: `RUNS=20 SEED=7 npx vitest run test/schema`. */
export function runs(base: number) {
  return { seed: Number(process.env.SEED ?? 1), numRuns: base * Number(process.env.RUNS ?? 1), endOnFailure: true };
}

/** A schema, and values that were made for it. `oneOf` and joins can still refuse them, so tests ask a validator. */
export interface Sample {
  schema: any;
  values: fc.Arbitrary<unknown>;
}

const texts = fc.constantFrom("", "a", "Ab", "007", "5", "-1.5", "true", "null", '"a"', "[1]", '{"a":1}', "[x", "é");
const scalars = fc.oneof(texts, fc.integer({ min: -3, max: 9 }), fc.constantFrom(0.5, true, false, null));
const names = ["a", "b", "max_rows", "maxRows", "omit", "x[y]", "x_y", "1st", "é", "type", "additional_properties"];
const strayKeys = fc.constantFrom("s1", "s2", "s 3");

export const json: fc.Arbitrary<unknown> = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    scalars,
    fc.array(tie("value"), { maxLength: 2 }),
    fc.dictionary(strayKeys, tie("value"), { maxKeys: 2, noNullPrototype: true }),
  ),
})).value;

const fixed = (schema: unknown, values: fc.Arbitrary<unknown>) => fc.constant<Sample>({ schema, values });
const integers = fc.integer({ min: -3, max: 9 });

const leaf: fc.Arbitrary<Sample> = fc.oneof(
  fixed({ type: "string" }, texts),
  fixed({ type: "string", minLength: 1, maxLength: 4, pattern: "^(?!x)" }, fc.constantFrom("a", "5", "null")),
  fixed({ type: "string", format: "uri" }, fc.constant("https://example.com/a")),
  fixed({ type: "integer", exclusiveMinimum: 0, maximum: Number.MAX_SAFE_INTEGER }, fc.constantFrom(1, 7)),
  fixed({ type: "integer", format: "uint32", minimum: 0, default: 1 }, fc.nat(9)),
  fixed({ type: "float", minimum: 0, exclusiveMinimum: true }, fc.constantFrom(0.5, 2)),
  fixed({ type: "boolean" }, fc.boolean()),
  fixed({ type: "null" }, fc.constant(null)),
  fixed({ type: ["string", "integer", "null"], minimum: 1, maxLength: 3 }, fc.constantFrom("", "5", 5, null)),
  fixed({ not: { type: ["string", "array"] } }, fc.constantFrom(1, null, { s1: "a" })),
  fixed({}, json),
  fixed(true, json),
  fixed({ type: "array" }, fc.array(json, { maxLength: 2 })),
  fixed({ type: "object" }, fc.dictionary(strayKeys, json, { noNullPrototype: true })),
  fixed({ $ref: "#/$defs/Tree" }, fc.constantFrom({ kids: [] }, { label: "5", kids: [{ kids: [{ kids: [] }] }] })),
  json.map((value) => ({ schema: { const: value }, values: fc.constant(value) })),
  fc.array(fc.oneof(scalars, scalars, json), { minLength: 1, maxLength: 3 }).map((values) => ({
    schema: { enum: values },
    values: fc.constantFrom(...values),
  })),
);

const $defs = {
  Tree: {
    type: "object",
    properties: { label: { type: "string" }, kids: { type: "array", items: { $ref: "#/$defs/Tree" } } },
    required: ["kids"],
  },
};

function object(inner: fc.Arbitrary<Sample>, keys = names): fc.Arbitrary<Sample> {
  const fields = fc.uniqueArray(fc.tuple(fc.constantFrom(...keys), inner, fc.boolean()), {
    selector: ([key]) => key,
    minLength: 1,
    maxLength: 3,
  });
  const others = fc.oneof(fc.constantFrom(undefined, false, false, true, "pattern"), inner);
  return fc.tuple(fields, others).map(([list, extra]) => {
    const required = list.filter(([, , needed]) => needed).map(([key]) => key);
    const schema: any = {
      type: "object",
      properties: Object.fromEntries(list.map(([key, s]) => [key, s.schema])),
      required,
    };
    const model = Object.fromEntries(list.map(([key, sample]) => [key, sample.values]));
    if (extra === "pattern")
      Object.assign(schema, { patternProperties: { "^s": { type: "integer" } }, additionalProperties: false });
    else if (extra !== undefined) schema.additionalProperties = typeof extra === "object" ? extra.schema : extra;
    if (extra) model.s1 = typeof extra === "object" ? extra.values : integers;
    return { schema, values: fc.record(model, { requiredKeys: required, noNullPrototype: true }) };
  });
}

function union(members: fc.Arbitrary<Sample>): fc.Arbitrary<Sample> {
  return fc
    .tuple(fc.constantFrom("anyOf", "oneOf"), fc.array(members, { minLength: 1, maxLength: 3 }))
    .map(([keyword, list]) => ({
      schema: { [keyword]: list.map(({ schema }) => schema) },
      values: fc.oneof(...list.map(({ values }) => values)),
    }));
}

function tagged(inner: fc.Arbitrary<Sample>): fc.Arbitrary<Sample> {
  const member = fc.tuple(object(inner), fc.constantFrom("x", "y", 1)).map(([{ schema, values }, kind]) => ({
    schema: {
      ...schema,
      properties: { kind: { const: kind }, ...schema.properties },
      required: ["kind", ...schema.required],
    },
    values: values.map((value) => ({ kind, ...(value as object) })),
  }));
  return union(member);
}

/** Two objects joined by `allOf`, or by a condition. */
function joined(inner: fc.Arbitrary<Sample>): fc.Arbitrary<Sample> {
  return fc.tuple(object(inner, ["a", "b"]), object(inner, ["b", "c"]), fc.nat(3)).map(([one, two, form]) => ({
    schema: [
      { allOf: [one.schema, two.schema] },
      { ...one.schema, anyOf: [two.schema, { required: ["a"] }] },
      // oxlint-disable-next-line unicorn/no-thenable -- a JSON Schema keyword
      { ...one.schema, if: { required: ["a"] }, then: two.schema, else: two.schema },
      { allOf: [one.schema, two.schema], unevaluatedProperties: false },
    ][form],
    values: fc
      .tuple(one.values, two.values)
      .map(([a, b]) => ({ ...(a as object), ...(form === 1 && "a" in (a as object) ? {} : (b as object)) })),
  }));
}

function sample(depth: number): fc.Arbitrary<Sample> {
  if (depth === 0) return leaf;
  const inner = sample(depth - 1);
  const wrap = (change: (schema: any) => unknown, values = (own: fc.Arbitrary<unknown>) => own) =>
    inner.map((s) => ({ schema: change(s.schema), values: values(s.values) }));
  return fc.oneof(
    { weight: 3, arbitrary: leaf },
    object(inner),
    union(inner),
    tagged(inner),
    joined(inner),
    wrap(
      (items) => ({ type: "array", items, maxItems: 3, uniqueItems: true }),
      (own) => fc.uniqueArray(own, { maxLength: 2, comparator: sameJson }),
    ),
    wrap(
      (schema) => ({ allOf: [schema], nullable: true }),
      (own) => fc.option(own),
    ),
    fc
      .tuple(inner, fc.nat(999))
      .map(([s, n]) => ({ ...s, schema: { allOf: [s.schema], description: `Says "${n}".` } })),
    fc.tuple(inner, inner, fc.nat(3)).map(([a, b, form]) => ({
      schema: [
        { type: "array", prefixItems: [a.schema, b.schema], items: false },
        { type: "array", items: [a.schema, b.schema] },
        { type: "array", prefixItems: [a.schema], items: b.schema },
        { type: "array", items: [a.schema], additionalItems: b.schema },
      ][form],
      values: fc.tuple(a.values, b.values),
    })),
  );
}

/** Input schemas of many kinds, each with some arguments. */
export const tools = fc
  .oneof({ weight: 4, arbitrary: object(sample(2)) }, tagged(sample(1)), joined(sample(1)))
  .chain(({ schema, values }) =>
    fc.record({ schema: fc.constant({ ...schema, $defs }), values: fc.array(values, { minLength: 4, maxLength: 4 }) }),
  );
