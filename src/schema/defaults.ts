import { isRecord, type JsonSchema } from "../core/json.ts";
import { besideNull, childOf, propertiesOf, resolverFor } from "./tree.ts";

/**
 * Makes a function that gives a value with the defaults that a JSON Schema has for absent properties, and never changes
 * the value. They are filled in after the check, because generators often declare a default, such as null, that the type
 * forbids. Those of a union's members or of a condition are not, unless the union's only other member is null.
 */
export function defaultsFiller(root: JsonSchema): (value: unknown) => unknown {
  const resolve = resolverFor(root);
  const known = new Map<unknown, readonly JsonSchema[]>();

  /** `schema`, and the schemas that are sure to apply with it to an object or a list. The nearest comes first. */
  function sureOf(schema: unknown): readonly JsonSchema[] {
    if (!known.has(schema)) {
      const found = new Set([schema].filter(isRecord));
      for (const { $ref, allOf, anyOf, oneOf } of found) {
        const next = [
          typeof $ref === "string" ? resolve($ref) : undefined,
          allOf,
          besideNull(anyOf),
          besideNull(oneOf),
        ];
        for (const part of next.flat()) if (isRecord(part)) found.add(part);
      }
      known.set(schema, [...found]);
    }
    return known.get(schema)!;
  }

  function fillPart(schemas: readonly JsonSchema[], step: string | number, part: unknown): unknown {
    if (typeof part !== "object" || part === null) return part;
    const own = new Set(schemas.flatMap((schema) => (isPatterned(schema, step) ? [] : sureOf(childOf(schema, step)))));
    return own.size === 0 ? part : fill([...own], part);
  }

  function fill(schemas: readonly JsonSchema[], value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item, index) => fillPart(schemas, index, item));
    if (!isRecord(value)) return value;
    const filled = { ...value };
    for (const key in filled) if (typeof filled[key] === "object") filled[key] = fillPart(schemas, key, filled[key]);
    for (const schema of schemas) {
      const properties = propertiesOf(schema);
      for (const key in properties) {
        if (Object.hasOwn(filled, key)) continue;
        const given = sureOf(properties[key]).find((part) => part["default"] !== undefined)?.["default"];
        if (given === undefined) continue;
        const fallback = typeof given === "object" ? structuredClone(given) : given;
        // Assigning would set the prototype for the key `__proto__`.
        Object.defineProperty(filled, key, { value: fallback, enumerable: true, writable: true, configurable: true });
      }
    }
    return filled;
  }

  return (value) => fill(sureOf(root), value);
}

/** Whether a key may be one of `patternProperties`, to which `additionalProperties` does not apply. */
function isPatterned(schema: JsonSchema, step: string | number): boolean {
  return typeof step === "string" && "patternProperties" in schema && !Object.hasOwn(propertiesOf(schema), step);
}
