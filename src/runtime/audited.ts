import type { Audit, AuditEvent } from "../access/audit.ts";
import { ConsentRequired } from "../access/consent.ts";
import { RateLimited } from "../access/rate-limit.ts";
import { ToolError } from "../core/errors.ts";
import { getOwn } from "../core/json.ts";
import { shortId, type Task } from "../tasks/task.ts";
import type { Caller, Running } from "./call/request.ts";
import { BadArguments, RequestError, Stopped } from "./errors.ts";

type Verdict = Pick<AuditEvent, "event" | "outcome" | "task">;

/** Records how a call ends, before its caller hears of it. */
export function audited<Result>(
  audit: Audit | undefined,
  what: Pick<AuditEvent, "kind" | "name" | "task">,
  caller: Caller,
  running: Running<Result>,
): Running<Result> {
  if (!audit) return running;
  const start = performance.now();
  const record = ({ event, ...verdict }: Verdict): void =>
    audit({ event, ...what, ...verdict, durationMs: Math.round(performance.now() - start) }, caller);
  const result = running.result.then(
    (value) => {
      const error =
        getOwn(value, "error") ?? (getOwn(getOwn(value, "result"), "isError") ? new ToolError("") : undefined);
      const task = getOwn(value, "task") as Task | undefined;
      if (error !== undefined) record(judge(error));
      else
        record({
          event: "call",
          outcome: task && task.tool === what.name ? "started" : "ok",
          task: task ? shortId(task.id) : what.task,
        });
      return value;
    },
    (error: unknown) => {
      record(judge(error instanceof RequestError ? (error.cause ?? error) : error));
      throw error;
    },
  );
  return { result, cancel: (why) => running.cancel(why) };
}

export function judge(error: unknown): Verdict {
  if (error instanceof RequestError) return { event: "refusal", outcome: "not-found" };
  if (error instanceof RateLimited) return { event: "refusal", outcome: "rate-limited" };
  if (error instanceof BadArguments) return { event: "refusal", outcome: "bad-arguments" };
  if (error instanceof ConsentRequired) return { event: "refusal", outcome: "consent-required" };
  if (error instanceof Stopped) return { event: "call", outcome: error.timedOut ? "timed-out" : "cancelled" };
  if (!(error instanceof ToolError)) return { event: "call", outcome: "crashed" };
  return error.reason === "declined" ? { event: "refusal", outcome: "declined" } : { event: "call", outcome: "failed" };
}
