import type { ToolResult } from "../../core/content.ts";
import { messageOf } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { ScriptError } from "../../sandbox/errors.ts";
import { parseToolResult } from "../../schema/result.ts";

/** Throws a `ScriptError` for a malformed result. Scripts are plain JavaScript, so any truthy `isError` counts. */
export function checkResult(returned: unknown): ToolResult {
  const isError = getOwn(returned, "isError");
  const result = isError === undefined ? returned : { ...(returned as object), isError: Boolean(isError) };
  try {
    return parseToolResult(result, "The action's result");
  } catch (error) {
    throw new ScriptError(messageOf(error));
  }
}
