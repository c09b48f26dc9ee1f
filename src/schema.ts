// The entry `toolwright/schema`. The code in schema/ is portable, and this file binds it to Ajv.
import type { JsonSchema } from "./core/json.ts";
import { repairWith, type RepairOptions, type RepairResult } from "./schema/repair/index.ts";
import { ajvValidator } from "./server/ajv.ts";

/**
 * Makes `value` fit `schema` where the schema leaves only one reading of it. A valid value comes back as it is, and
 * the input is never changed. A JSON Schema that cannot be compiled refuses every value; only what is no JSON Schema
 * at all, such as a zod schema, throws.
 */
export function repair(schema: JsonSchema, value: unknown, options?: RepairOptions): RepairResult {
  return repairWith(ajvValidator, schema, value, options);
}
