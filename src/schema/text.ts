import type { JsonSchema } from "../core/json.ts";
import type { Path } from "./path.ts";
import { constantsOf, schemasAt, typesOf } from "./tree.ts";
import { parseJson } from "./values.ts";

/**
 * Reads a value that could only be given as text, as on a command line or in a prompt's arguments.
 * It stays text where the schema takes text, and otherwise is read as JSON if it can be, or as one item of a list.
 */
export function fromText(schema: JsonSchema, path: Path, text: string): unknown {
  const schemas = schemasAt(schema, path);
  const takesText = (part: JsonSchema): boolean =>
    constantsOf(part)?.includes(text) ?? typesOf(part).includes("string");
  if (schemas.some(takesText)) return text;
  const parsed = parseJson(text);
  const value = parsed === undefined ? text : parsed;
  // The length check ends the descent into a list whose items are that same list.
  const takesList = path.length < 8 && schemas.some((part) => typesOf(part).includes("array"));
  return takesList && !Array.isArray(value) && value !== null ? [fromText(schema, [...path, 0], text)] : value;
}
