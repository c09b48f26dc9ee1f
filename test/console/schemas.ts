import fc from "fast-check";

/** The names are few, so that an edit often gives an old name a new type. */
const name = fc.constantFrom("a", "b", "c", "constructor");
const NULL = { type: "null" };

const leaf = fc.constantFrom<any>(
  { type: "string" },
  { type: "string", default: "" },
  { type: "integer" },
  { type: "number", default: 1 },
  { type: "boolean" },
  { type: ["string", "null"] },
  { type: ["number", "string"] },
  { enum: ["x", "y"] },
  { enum: ["x", "", "null", null, 1, "1"] },
  { type: "array", items: { enum: ["x", "y"] }, default: ["x"] },
  { type: "array", items: { enum: ["y", "z"] } },
  { type: "object", additionalProperties: true },
  { $ref: "#" },
  {},
);

/** Makes schemas of every kind that a form has a control for. */
const { schema, object } = fc.letrec<any>((tie) => ({
  schema: fc.oneof(
    { maxDepth: 2, depthIdentifier: "schema" },
    { arbitrary: leaf, weight: 3 },
    tie("object"),
    tie("schema").map((items) => ({ type: "array", items })),
    tie("object").map((member) => ({ anyOf: [member, NULL] })),
    fc.tuple(leaf, tie("object")).map((anyOf) => ({ anyOf })),
    fc.tuple(tie("object"), tie("object")).map((variants) => ({
      oneOf: variants.map((variant, index) => ({
        ...variant,
        properties: { kind: { const: `k${index}` }, ...variant.properties },
      })),
    })),
  ),
  object: fc
    .tuple(fc.dictionary(name, tie("schema"), { minKeys: 1, noNullPrototype: true }), fc.uniqueArray(name))
    .map(([properties, required]) => ({
      type: "object",
      properties,
      required: required.filter((key) => Object.hasOwn(properties, key)),
    })),
}));

export const inputSchemas = object;

/** Makes functions that remove, rename, retype or add one property of a schema, at any depth. */
export const edits = fc.tuple(fc.nat(), fc.nat(), fc.nat(3), name, schema).map(([where, which, how, key, added]) => {
  return (original) => {
    const copy = JSON.parse(JSON.stringify(original));
    const objects: any[] = [];
    JSON.stringify(copy, (_, node) => (node?.properties && objects.push(node), node));
    const owner = objects[where % objects.length];
    const names = Object.keys(owner.properties).filter((other) => other !== "kind");
    const old = names[which % names.length];
    const moved = owner.properties[old];
    if (how <= 1 && names.length > 1) delete owner.properties[old];
    if (how > 0) owner.properties[how === 2 ? old : key] = how === 1 ? moved : added;
    owner.required = owner.required.filter((other) => Object.hasOwn(owner.properties, other));
    return copy;
  };
});

/** Makes arguments that use the schemas' names and constants, and that often do not fit. */
export const argumentValues = fc.letrec<any>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom<any>("x", "y", "", "null", "1", "a\r\nb", "k0", null, true, 1, 0.5, [], ["y", "x"]),
    fc.array(tie("value"), { maxLength: 2 }),
    tie("object"),
  ),
  object: fc.dictionary(fc.oneof(name, fc.constantFrom("kind", "other")), tie("value"), { noNullPrototype: true }),
})).object;
