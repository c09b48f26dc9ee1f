import { getOwn } from "../../core/json.ts";
import { byteLength } from "../../core/text.ts";
import { sizeOf } from "../size.ts";

/**
 * Roughly what a tool adds to every request: its name, description and input schema, at four bytes of compact JSON
 * to a token. A schema that is too large to read counts as nothing.
 */
export function estimateTokens(tool: unknown): number {
  const [name, description, schema] = ["name", "description", "inputSchema"].map((field) => {
    const value = getOwn(tool, field);
    return sizeOf(value) === Infinity ? undefined : value;
  });
  return Math.ceil(byteLength(JSON.stringify({ name, description, input_schema: schema })) / 4);
}
