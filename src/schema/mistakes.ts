import { kindOf } from "../core/brand.ts";
import { SetupError } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import { assertOnlyJsonSchema, libraryOf } from "./libraries.ts";

/** Refuses what is easily passed in place of a JSON Schema. Read as one, it would have no keywords and take anything. */
export function assertJsonSchema(value: unknown): void {
  if (isLibrarySchema(value) || (isRecord(value) && Object.values(value).some(isLibrarySchema))) {
    throw new SetupError(
      'Expected JSON Schema, not a zod or Standard Schema. Convert it first, as with z.toJSONSchema(schema, { io: "input" }).',
    );
  }
  if (!isRecord(value)) return;
  assertOnlyJsonSchema(value);
  if (kindOf(value) !== undefined) {
    throw new SetupError("Expected JSON Schema, not a definition. Pass the inputSchema that tools/list gives for it.");
  }
  if ("inputSchema" in value) {
    throw new SetupError("Expected JSON Schema, not a tool. Pass tool.inputSchema; lower() also takes [tool].");
  }
  if (Array.isArray(value["tools"]) || "jsonrpc" in value) {
    throw new SetupError("Expected JSON Schema, not a tools/list result. lower() takes the array in it, result.tools.");
  }
}

/** TypeBox's schemas are JSON Schema. */
function isLibrarySchema(value: unknown): boolean {
  const library = libraryOf(value);
  return library !== undefined && library !== "TypeBox";
}
