import { z } from "zod";
import { isRecord } from "../../core/json.ts";

/** The packages that tool files for MendCode and opencode import. We supply them, installed or not. */
export const pluginPackages: readonly string[] = ["@mendcode/plugin", "@opencode-ai/plugin"].flatMap((name) => [
  name,
  `${name}/tool`,
]);

export interface PluginTool {
  readonly description?: string;
  readonly args?: Record<string, unknown>;
  execute(args: Record<string, unknown>, context: PluginContext): unknown;
}

export interface PluginContext {
  readonly sessionID: string;
  readonly messageID: string;
  readonly agent: string;
  readonly directory: string;
  readonly worktree: string;
  readonly abort: AbortSignal;
  readonly metadata: (update: unknown) => void;
  readonly ask: (request: unknown) => PromiseLike<void>;
}

/** The names that other libraries use for `args`. */
const OTHER_NAMES = ["parameters", "params", "arguments", "input", "inputSchema", "schema"];
const declared = new WeakSet<object>();

function tool(definition: PluginTool): PluginTool {
  if (!isRecord(definition as unknown) || typeof definition.execute !== "function") {
    throw new TypeError('tool() takes an object with "description", "args" and an "execute" function.');
  }
  const misnamed = definition.args ? undefined : OTHER_NAMES.find((key) => key in definition);
  if (misnamed) throw new TypeError(`tool() takes its arguments as "args", and not as "${misnamed}".`);
  declared.add(definition);
  return definition;
}

/** The agents pass arguments on unparsed, so files write `object({})` for any object, which parsing would empty. */
function object(shape: z.ZodRawShape = {}, params?: string | z.core.$ZodObjectParams): z.ZodType {
  return Object.keys(shape).length === 0 ? z.looseObject(shape, params) : z.object(shape, params);
}

export const pluginModule: object = { tool: Object.assign(tool, { schema: { ...z, object } }) };

/** Whether `value` went through the packages' `tool()`. */
export function isDeclared(value: unknown): value is PluginTool {
  return isRecord(value) && declared.has(value);
}

export function looksLikeTool(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && "description" in value && typeof value["execute"] === "function";
}

/** Whether `value` is a tool without `tool()`. Many files omit that call, as it only returns its argument. */
export function hasToolShape(value: unknown): value is PluginTool {
  return looksLikeTool(value) && "args" in value;
}
