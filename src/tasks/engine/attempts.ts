import type { StepAttempt } from "openworkflow/internal";
import { getOwn } from "../../core/json.ts";
import type { Attempt } from "../journal.ts";

/** The `Done` that is stored for an attempt's `output`: a step's result, a wait's `{ data }`, or null if a wait's time is up. */
export function toDone(order: number, output: unknown): { order: number; value?: string } {
  const value = typeof output === "string" ? output : (getOwn(output, "data") as string | undefined);
  return { order, ...(value !== undefined && { value }) };
}

export function toAttempt(attempt: StepAttempt): Attempt {
  const { status, output } = attempt;
  const until = getOwn(attempt.context, "timeoutAt");
  return {
    name: attempt.stepName,
    note: getOwn(attempt.config, "note") as string,
    isWait: attempt.kind === "signal-wait",
    state: status === "running" || status === "failed" ? status : "done",
    value: (status === "failed" ? getOwn(attempt.error, "message") : getOwn(output, "value")) as string | undefined,
    order: getOwn(output, "order") as number | undefined,
    startedAt: attempt.createdAt.getTime(),
    endedAt: attempt.finishedAt?.getTime(),
    until: typeof until === "string" ? Date.parse(until) : undefined,
  };
}
