import type { ToolContext } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import { toJsonData, type JsonSchema } from "../../core/json.ts";
import { toNumeral } from "../../core/numerals.ts";
import type { Item } from "../../core/source.ts";
import { tool, type Tool } from "../../core/tool.ts";
import { runOf } from "../../runtime/call/context.ts";
import { BadArguments } from "../../runtime/errors.ts";
import { Handover } from "../../runtime/extension.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { SearchRequest } from "./results.ts";

export const TOOL_NAMES = ["search_tools", "describe_tool", "call_read_tool", "call_tool"] as const;
/** The tools that hand their request on to the tool that they name. */
export const FORWARDING_TOOLS: readonly string[] = ["call_read_tool", "call_tool"];

const toolName = { type: "string", description: "The tool's name" };

const searchSchema: JsonSchema = {
  type: "object",
  properties: {
    query: {
      type: "string",
      description: 'Keywords for what you want to do, exact names, or a pattern such as "issues_*". Empty to browse',
    },
    limit: { type: "integer", minimum: 1, description: "How many tools to return; 5 by default" },
    offset: { type: "integer", minimum: 0, description: "How many to skip, for more results" },
  },
};

const describeSchema: JsonSchema = {
  type: "object",
  properties: {
    name: toolName,
    path: { type: "string", description: 'One part of a large signature to open, such as "args.spec" or "result"' },
  },
  required: ["name"],
};

const callSchema: JsonSchema = {
  type: "object",
  properties: {
    name: toolName,
    arguments: { type: "object", additionalProperties: true, description: "The tool's arguments" },
  },
  required: ["name"],
  // An argument that stands beside `arguments` by mistake would otherwise be ignored.
  additionalProperties: false,
};

/** Returns the four tools of search. What they need to answer is loaded at their first call. */
export function searchTools(runtime: Runtime): Item[] {
  /**
   * Hands the client's own request on to the tool that it names. The client thus gets that tool's consent, questions,
   * progress, task and whole result as from a direct call.
   */
  function forward(given: Record<string, unknown>, ctx: ToolContext, mustBeRead: boolean): Handover {
    const { name, arguments: args = {} } = given as { name: string; arguments?: Record<string, unknown> };
    const { request } = runOf(ctx);
    const inner = runtime.findInnerTool(name, request);
    if (mustBeRead && inner.entry.arguments.effect !== "read") {
      throw new ToolError(`${name} is not marked read-only, so it was not called. Use call_tool.`);
    }
    const sent = toJsonData(args, "The call has", toNumeral);
    return new Handover({
      audit: { outcome: "forwarded" },
      async finish() {
        const outcome = await runtime.callTool(inner, sent, request);
        if (!(outcome.error instanceof BadArguments)) return outcome;
        const { argumentsHint } = await import("./results.ts");
        const content = [...outcome.result.content, argumentsHint(inner.entry)];
        return { ...outcome, result: { ...outcome.result, content } };
      },
    });
  }

  const tools: Record<(typeof TOOL_NAMES)[number], Tool> = {
    search_tools: tool({
      description:
        "Find tools by keywords. This server has more tools than are listed, so search before you decide that something cannot be done. Call what you find with call_read_tool or call_tool.",
      inputSchema: searchSchema,
      readOnly: true,
      openWorld: false,
      async execute(args, ctx) {
        const { search } = await import("./results.ts");
        return search(runtime.visibleTo(runOf(ctx).request.principal), args as SearchRequest);
      },
    }),

    describe_tool: tool({
      description: "Get a tool's whole description, and its arguments and result as a TypeScript signature.",
      inputSchema: describeSchema,
      readOnly: true,
      openWorld: false,
      async execute(args, ctx) {
        const { name, path } = args as { name: string; path?: string };
        const { describe } = await import("./results.ts");
        return describe(runtime, runOf(ctx).request, name, path);
      },
    }),

    call_read_tool: tool({
      description: "Call a read-only tool that search_tools found. It refuses any other tool.",
      inputSchema: callSchema,
      readOnly: true,
      execute: (args, ctx) => forward(args as Record<string, unknown>, ctx, true),
    }),

    call_tool: tool({
      description:
        "Call a tool that search_tools found and that may change something. For a read-only one, use call_read_tool.",
      inputSchema: callSchema,
      readOnly: false,
      execute: (args, ctx) => forward(args as Record<string, unknown>, ctx, false),
    }),
  };
  // They count as relayed because the inner tool applies its own defaults, and must get each number as it was written.
  return TOOL_NAMES.map((name) => ({
    name,
    definition: tools[name],
    origin: "Toolwright's tools for search",
    relayed: FORWARDING_TOOLS.includes(name),
  }));
}
