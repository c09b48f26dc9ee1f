import { brand } from "../../core/brand.ts";
import { wholeResult, type ToolResult } from "../../core/content.ts";
import { callerShareOf, type Context } from "../../core/context.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { getOwn, omitUndefined } from "../../core/json.ts";
import type { Tool } from "../../core/tool.ts";
import { ScriptError, type SandboxEvent } from "../../sandbox/protocol.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { parseToolResult } from "../../schema/result.ts";
import { fromAnnotations } from "../listed.ts";
import type { ManifestAudit } from "./audit.ts";
import { toFileOrUrl } from "./file-or-url.ts";
import type { RateLimit } from "./rate-limit.ts";
import type { ManifestTool } from "./schema.ts";
import type { ScriptLoader } from "./scripts.ts";

interface ToolDeps {
  readonly manifestName: string;
  readonly folder: string | undefined;
  readonly scripts: ScriptLoader;
  readonly sandbox: Sandbox;
  readonly audit: ManifestAudit | undefined;
  readonly rateLimit: RateLimit;
}

/** Results are not cut again, because the sandbox has already cut them by git-doc-mcp's rules. */
const uncut = { limits: { textLines: Infinity, textBytes: Infinity } };

export function toTool(declared: ManifestTool, deps: ToolDeps): Tool {
  const { name, description, annotations, actionHash: hash } = declared;
  const { audit } = deps;
  const target = toFileOrUrl(declared.action, deps.folder);
  const file = (target instanceof URL ? target.pathname : target).split(/[/\\]/).at(-1) || `${name}.js`;

  const run = async (args: unknown, ctx: Context): Promise<ToolResult> => {
    const source = await deps.scripts.get({ target, hash });
    const onEvent = (event: SandboxEvent): void => {
      audit?.(event);
      if (event.event !== "action-log") return;
      // A script's log must never be filtered, so `debug`, which our log hides, becomes `info`.
      const level = event.status === "warn" || event.status === "error" ? event.status : "info";
      ctx.log[level](`[${deps.manifestName}] ${event.details.message}`);
    };
    return checkResult(await deps.sandbox.run({ hash, source, file }, args, ctx.signal, onEvent, callerShareOf(ctx)));
  };

  return {
    name,
    description,
    inputSchema: omitUndefined(declared.inputSchema),
    ...fromAnnotations(declared.title, annotations),
    // The download and the sandbox have their own timeouts.
    timeout: Infinity,
    async execute(args, ctx) {
      deps.rateLimit.count(callerShareOf(ctx));
      const began = performance.now();
      let status: "success" | "error" = "error";
      audit?.({ event: "action-start", actionName: name });
      try {
        const result = await run(args, ctx);
        if (!result.isError) status = "success";
        return wholeResult(result, uncut);
      } catch (cause) {
        const error = messageOf(cause);
        audit?.({ event: "error", details: { message: "The action failed", toolName: name, error } });
        throw new ToolError(`${cause instanceof ScriptError ? "Execution error" : "Error"}: ${error}`, { cause });
      } finally {
        const duration_ms = Math.round(performance.now() - began);
        audit?.({ event: "action-end", actionName: name, status, duration_ms });
      }
    },
    [brand]: "tool",
  };
}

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
