import { isRecord, member, type JsonSchema } from "../core/json.ts";
import { resolverFor } from "./references.ts";

/**
 * Makes a function that copies a value, with the defaults that a JSON Schema gives for absent properties. They are
 * filled in after the check, because generators often declare a default, such as null, that the type forbids.
 */
export function defaultsFiller(root: JsonSchema): (value: unknown) => unknown {
  const resolve = resolverFor(root);

  function read(schema: unknown, keyword: string): unknown {
    const own = member(schema, keyword);
    const ref = own === undefined ? member(schema, "$ref") : undefined;
    return typeof ref === "string" ? member(resolve(ref), keyword) : own;
  }

  function fill(schema: unknown, value: unknown): unknown {
    if (Array.isArray(value)) {
      const items = read(schema, "items");
      return value.map((item) => fill(items, item));
    }
    const properties = isRecord(value) ? read(schema, "properties") : undefined;
    if (!isRecord(properties)) return value;
    const filled = { ...(value as Record<string, unknown>) };
    for (const key in properties) {
      const isGiven = Object.hasOwn(filled, key);
      const part = isGiven ? filled[key] : read(properties[key], "default");
      if (isGiven && typeof part === "object") filled[key] = fill(properties[key], part);
      if (isGiven || part === undefined) continue;
      const fallback = typeof part === "object" ? structuredClone(part) : part;
      // Assigning would set the prototype for the key `__proto__`.
      Object.defineProperty(filled, key, { value: fallback, enumerable: true, writable: true, configurable: true });
    }
    return filled;
  }

  return (value) => fill(root, value);
}
