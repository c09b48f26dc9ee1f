export type { JsonSchema } from "../core/json.ts";
export type { Target } from "../core/target.ts";
export { lint, type Finding, type LintOptions, type LintTarget, type Severity } from "./lint/index.ts";
export { lower, type Lowered, type LoweredTool, type Restore, type ToolDescription } from "./lower/index.ts";
export { repair, type Repair, type RepairKind, type RepairOptions, type RepairResult } from "./repair/index.ts";
