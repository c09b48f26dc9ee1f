import { brand } from "../../core/brand.ts";
import type { Share } from "../../core/capacity.ts";
import { wholeResult, type ToolResult } from "../../core/content.ts";
import { callerShareOf, type Context } from "../../core/context.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { omitUndefined } from "../../core/json.ts";
import type { Tool } from "../../core/tool.ts";
import { ScriptError } from "../../sandbox/errors.ts";
import type { SandboxEvent } from "../../sandbox/events.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { fromAnnotations } from "../listed.ts";
import type { ManifestAudit } from "./audit.ts";
import { toFileOrUrl } from "./place.ts";
import { checkResult } from "./result.ts";
import type { ManifestTool } from "./schema.ts";
import type { ScriptLoader } from "./scripts.ts";

/** What the tools of one manifest share. */
interface ToolDeps {
  readonly manifestName: string;
  readonly folder: string | undefined;
  readonly scripts: ScriptLoader;
  readonly sandbox: Sandbox;
  readonly audit: ManifestAudit | undefined;
  /** Throws for a call that is over the rate limit. */
  countCall(share: Share): void;
}

/** The sandbox has cut the text already, by the rules that scripts are written for. */
const uncut = { limits: { textLines: Infinity, textBytes: Infinity } };

export function toTool(declared: ManifestTool, deps: ToolDeps): Tool {
  const { name, description, annotations, actionHash: hash } = declared;
  const { audit } = deps;
  const target = toFileOrUrl(declared.action, deps.folder);
  const file = (target instanceof URL ? target.pathname : target).split(/[/\\]/).at(-1) || `${name}.js`;

  const run = async (args: unknown, ctx: Context): Promise<ToolResult> => {
    const source = await deps.scripts.get({ target, hash });
    const onEvent = (event: SandboxEvent): void => {
      audit?.record(event);
      if (event.event !== "action-log") return;
      // A script's log is never filtered, and ours hides `debug`.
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
    // The download and the sandbox have clocks of their own.
    timeout: Infinity,
    async execute(args, ctx) {
      deps.countCall(callerShareOf(ctx));
      const began = performance.now();
      let status: "success" | "error" = "error";
      audit?.record({ event: "action-start", actionName: name });
      try {
        const result = await run(args, ctx);
        if (!result.isError) status = "success";
        return wholeResult(result, uncut);
      } catch (cause) {
        const error = messageOf(cause);
        audit?.record({ event: "error", details: { message: "The action failed", toolName: name, error } });
        throw new ToolError(`${cause instanceof ScriptError ? "Execution error" : "Error"}: ${error}`, { cause });
      } finally {
        const duration_ms = Math.round(performance.now() - began);
        audit?.record({ event: "action-end", actionName: name, status, duration_ms });
      }
    },
    [brand]: "tool",
  };
}
