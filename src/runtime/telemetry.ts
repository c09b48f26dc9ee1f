// Describes the operations that are traced. The names follow OpenTelemetry's semantic conventions for MCP where
// possible.
import { observed, type Attributes, type Operation } from "../core/telemetry.ts";
import type { ToolOutcome } from "./call/request.ts";

export const TOOL_ERROR: Attributes = { "error.type": "tool_error" };

/** Describes a request. `target` must be a tool or prompt that exists, so that callers cannot make up labels for metrics. */
export function requestOperation(method: string, target: string | undefined): Operation {
  const isCall = method === "tools/call";
  return {
    name: target === undefined ? method : `${method} ${target}`,
    kind: "server",
    metric: "mcp.server.operation.duration",
    attributes: {
      "mcp.method.name": method,
      "gen_ai.operation.name": isCall ? "execute_tool" : undefined,
      [isCall ? "gen_ai.tool.name" : "gen_ai.prompt.name"]: target,
    },
  };
}

/** Describes one attempt at a step. The step's name can hold an item's id, so it is only an attribute of the span. */
export function stepOperation(tool: string, step: string, attempt: number): Operation {
  return {
    name: `step ${tool}`,
    kind: "internal",
    metric: "toolwright.step.duration",
    attributes: { "gen_ai.tool.name": tool },
    details: { "toolwright.step.name": step, "toolwright.step.attempt": attempt },
  };
}

/** Traces a call that comes by no transport, such as the command line's. */
export async function tracedCall<Outcome extends ToolOutcome>(
  tool: string,
  call: () => Promise<Outcome>,
): Promise<Outcome> {
  return observed(
    () => requestOperation("tools/call", tool),
    call,
    ({ result }) => (result.isError ? TOOL_ERROR : {}),
  );
}
