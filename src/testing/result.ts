import type { Progress } from "../core/context.ts";
import { mapNumerals, toNative } from "../core/numerals.ts";
import type { ToolResult } from "../core/result.ts";
import type { ToolOutcome } from "../runtime/call/call-tool.ts";
import type { LogEntry } from "../runtime/call/request.ts";
import type { Repair } from "../schema/repair/index.ts";
import type { AskedQuestion, ScriptedCaller } from "./script.ts";

/** A tool's result as a client receives it, with all that happened on the way. */
export interface CallResult extends ToolResult {
  isError: boolean;
  /** The text of the content, a block to a line. */
  text: string;
  /** What was thrown, if the call failed. */
  error?: unknown;
  /** What was changed to make the arguments fit. */
  repairs: readonly Repair[];
  progress: Progress[];
  logs: LogEntry[];
  questions: AskedQuestion[];
}

export function toCallResult(outcome: ToolOutcome, seen: ScriptedCaller["seen"]): CallResult {
  const result = overTheWire(outcome.result);
  return {
    ...result,
    isError: result.isError ?? false,
    text: result.content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n"),
    ...("error" in outcome && { error: outcome.error }),
    repairs: outcome.repairs,
    ...seen,
  };
}

/** What the server sends, as a client reads it. An integer above 2^53 that is sent as a numeral becomes a bigint. */
export function overTheWire<Value>(value: Value): Value {
  return mapNumerals(JSON.parse(JSON.stringify(value)), toNative) as Value;
}
