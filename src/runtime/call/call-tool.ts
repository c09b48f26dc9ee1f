import { ConsentRequired, GATE } from "../../access/consent.ts";
import { RateLimited, refundRate } from "../../access/rate-limit.ts";
import type { ContentBlock } from "../../core/content.ts";
import type { ToolResult } from "../../core/result.ts";
import { droppedNotes } from "../../schema/arguments.ts";
import type { Repair } from "../../schema/repair/index.ts";
import type { Task } from "../../tasks/task.ts";
import type { RuntimeDeps } from "../deps.ts";
import { BadArguments, maskError } from "../errors.ts";
import { execute } from "../execute.ts";
import { failedResult } from "../failed-result.ts";
import { startTask, type TaskRequest } from "../tasks/start.ts";
import { WaitForTask } from "../tasks/tools.ts";
import { toolMembers } from "../tool-context.ts";
import type { ListedTool } from "../view.ts";
import { checkCallRate, consentFor, type RequireConsent } from "./consent.ts";
import type { Caller, Running } from "./request.ts";
import { Run } from "./run.ts";
import { toResult } from "./tool-result.ts";

export interface ToolOutcome {
  readonly result: ToolResult;
  /** What was thrown, if the call failed. It is for the process's own use, never for the wire. */
  readonly error?: unknown;
  /** What was changed to make the arguments fit. */
  readonly repairs: readonly Repair[];
  /** The task that the call has started or is about, as it was last seen. */
  readonly task?: Task;
  /** How long to wait for that task, if the call itself says so. */
  readonly wait?: number | undefined;
}

/**
 * The one path of a tool call, whoever makes it: rate limit → map back, validate and repair → consent →
 * inline or as a task → middleware → execute → check the output → cap the size. It never rejects.
 */
export function callTool(
  deps: RuntimeDeps,
  { entry, listing, restore }: ListedTool,
  given: Record<string, unknown>,
  caller: Caller,
  request: TaskRequest | undefined,
): Running<ToolOutcome> {
  const run = new Run(deps, caller, entry);
  const rendered: ContentBlock[] = [];
  const notes: ContentBlock[] = [];
  let repairs: readonly Repair[] = [];

  const work = async (): Promise<ToolOutcome> => {
    const { rules } = entry;
    const sent = restore(given) as Record<string, unknown>;
    if (rules.rateLimits.length > 0) await checkCallRate(run, entry, sent);

    const parsed = await entry.arguments.parse(sent);
    if (parsed.problem !== undefined) throw new BadArguments(listing.name, parsed.problem);
    for (const text of droppedNotes(parsed, "tool")) notes.push({ type: "text", text });
    if (parsed.repairs) logRepairs(run, (repairs = parsed.repairs));
    caller.accepted?.({ ...parsed.args, ...parsed.extra });

    let requireConsent: RequireConsent | undefined;
    const askConsent: RequireConsent = (key, question, scope) =>
      (requireConsent ??= consentFor(run, entry, sent, { ...parsed.args, ...parsed.extra }))(key, question, scope);
    if (rules.consent) {
      await askConsent(GATE).catch(async (error: unknown) => {
        if (error instanceof ConsentRequired) await refundRate(deps.store, entry.name, rules, caller);
        throw error;
      });
    }

    const members = toolMembers(run, {
      extra: parsed.extra,
      outputBuffer: () => rendered,
      consent: (key, question, _options, scope) => askConsent(key, question, scope),
    });
    if (entry.task) {
      const task = await startTask(run, entry, { sent, parsed, notes, members }, request);
      return { result: { content: [] }, repairs, task };
    }

    const returned = await execute(run, parsed.args, members, entry.definition);
    run.checkpoint();
    if (returned instanceof WaitForTask)
      return { result: { content: [] }, repairs, task: returned.task, wait: returned.wait };

    const result = await toResult(run, entry, rendered, returned);
    if (notes.length > 0) result.content = [...result.content, ...notes];
    return { result, repairs };
  };

  return run.start(work, (error) => {
    const result = failedResult(run, rendered, maskError(error, entry.subject, caller, deps.log), notes);
    if (error instanceof RateLimited) result._meta = { "toolwright/retryAfterMs": error.retryAfterMs };
    return { result, error, repairs };
  });
}

/** Without the values, which may be secrets. */
function logRepairs({ deps, entry }: Run, repairs: readonly Repair[]): void {
  const listed = repairs.slice(0, 20).map(({ path, kind }) => `${path.slice(0, 200)} (${kind})`);
  deps.log("info", `${entry.name}: repaired ${listed.join(", ")}${repairs.length > listed.length ? " and more" : ""}`);
}
