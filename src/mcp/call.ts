import type { ToolOutcome } from "../runtime/call/call-tool.ts";
import type { Running } from "../runtime/call/request.ts";
import { ConsentRequired, MissingCapability } from "../runtime/errors.ts";
import type { ListedTool } from "../runtime/view.ts";
import { codes, objectParam, RpcError, stringParam, type Params } from "./jsonrpc.ts";
import { adaptToolResult, encodeResult } from "./results.ts";
import { map, type Scope } from "./scope.ts";
import { callWithTask, concernsTask } from "./task/call.ts";

/** `tools/call`. */
export function callTool(params: Params, scope: Scope): Running<string> {
  const { runtime, caller } = scope;
  const tool = runtime.findTool(stringParam(params, "name"), caller);
  const encode = (outcome: ToolOutcome): string => encodeOutcome(outcome, tool, scope);
  if (concernsTask(params, tool)) return callWithTask(params, tool, scope, encode);
  return map(runtime.callTool(tool, objectParam(params, "arguments"), caller), encode);
}

function encodeOutcome({ result, error, task }: ToolOutcome, tool: ListedTool, scope: Scope): string {
  const { revision } = scope;
  if (error !== undefined && !task) requireCapability(error, scope);
  // 2026-07-28 forbids this code, so there it stays a failed result.
  if (error instanceof ConsentRequired && !revision.modern) {
    throw new RpcError(codes.consentRequired, error.message, { data: { id: error.id, command: error.command } });
  }
  return encodeResult(scope, adaptToolResult(result, tool.listing, revision));
}

/**
 * 2026-07-28 has an error for a capability that the client lacks. A question for the user is the exception:
 * as a failed result it reaches the model, which can then ask the user itself.
 */
export function requireCapability(error: unknown, { revision }: Scope): void {
  if (!revision.modern || !(error instanceof MissingCapability) || error.capability === "elicitation") return;
  const data = { requiredCapabilities: { [error.capability]: {} } };
  throw new RpcError(codes.missingCapability, error.message, { data, status: 400 });
}
