/** An object schema. Keys that end in `!` are required. */
export function object(fields: Record<string, unknown>, rest: Record<string, unknown> = {}): any {
  const required = Object.keys(fields).flatMap((key) => (key.endsWith("!") ? [key.slice(0, -1)] : []));
  const properties = Object.fromEntries(Object.entries(fields).map(([key, value]) => [key.replace(/!$/, ""), value]));
  return { type: "object", properties, ...(required.length > 0 && { required }), ...rest };
}

export const string = { type: "string" };
export const integer = { type: "integer" };
export const number = { type: "number" };
export const boolean = { type: "boolean" };
export const nothing = { type: "null" };
export const list = (items: unknown) => ({ type: "array", items });

export function nest(levels: number, wrap: (inner: any) => unknown, leaf: unknown = string): any {
  for (let i = 0; i < levels; i++) leaf = wrap(leaf);
  return leaf;
}

/** A property `a` that starts a chain of definitions, each made from a reference to the next. */
export function chain(length: number, link: (next: object) => unknown): any {
  const $defs = Object.fromEntries(
    Array.from({ length: length + 1 }, (_, i) => [`d${i}`, i < length ? link({ $ref: `#/$defs/d${i + 1}` }) : integer]),
  );
  return object({ a: { $ref: "#/$defs/d0" } }, { $defs });
}

export const tree = object({ "label!": { ...string, description: "What it is called" }, kids: list({ $ref: "#" }) });

const containsItself = object({});
containsItself.properties.a = containsItself;

/** Schemas that no function may hang or overflow on. */
export const hostile = {
  "1,000 deep": nest(1000, (a) => object({ a })),
  "containing itself": containsItself,
  "sharing parts exponentially": nest(60, (a) => object({ a, b: a })),
  "doubling through properties": chain(40, (next) => object({ a: next, b: next })),
  "doubling through allOf": chain(40, (next) => ({ allOf: [next, next] })),
  "doubling through anyOf": chain(40, (next) => ({ anyOf: [next, next] })),
  "a chain of 1,000 references": chain(1000, (next) => next),
  "a loop of references": object({ a: { $ref: "#/$defs/a" } }, { $defs: { a: { $ref: "#/$defs/a" } } }),
  "a root that is itself": { $ref: "#" },
};
