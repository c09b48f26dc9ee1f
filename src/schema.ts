// The entry `toolwright/schema`. The code in schema/ is portable, and this file binds it to Ajv.
import type { JsonSchema } from "./core/json.ts";
import { repairWith, type RepairOptions, type RepairResult } from "./schema/repair/index.ts";
import { ajvValidator } from "./server/ajv.ts";

export type { JsonSchema } from "./core/json.ts";
export type { Target } from "./core/target.ts";
export { lint, type Finding, type LintOptions, type LintTarget, type Severity } from "./schema/lint/index.ts";
export { lower, type Lowered, type LoweredTool, type Restore, type ToolDescription } from "./schema/lower/index.ts";
export type { Repair, RepairKind, RepairOptions, RepairResult } from "./schema/repair/index.ts";

/**
 * Repairs a value that nearly fits a JSON Schema, such as `"5"` for a number, wherever the schema allows only one
 * reading of it. A valid value is returned as it is, and the input is never changed.
 *
 * A JSON Schema that cannot be compiled refuses every value. Only something that is not JSON Schema at all, such as a
 * zod schema, makes this throw.
 *
 * @example
 * const schema = { type: "object", properties: { limit: { type: "integer" } } };
 * const result = repair(schema, { limit: "5" });
 * if (result.outcome === "refused") console.error(result.message);
 * else console.log(result.value); // { limit: 5 }
 */
export function repair(schema: JsonSchema, value: unknown, options?: RepairOptions): RepairResult {
  return repairWith(ajvValidator, schema, value, options);
}
