import type { Audit, AuditEvent, Requester } from "../../access/audit.ts";
import { ConsentRequired } from "../../access/consent.ts";
import { RateLimited } from "../../access/rate-limit.ts";
import { ScopeRequired } from "../../access/scopes.ts";
import { ToolError } from "../../core/errors.ts";
import { BadArguments, CallStopped, RequestError } from "../errors.ts";

/** How a call ended, in the audit log's terms. */
export type Verdict = Pick<AuditEvent, "event" | "outcome" | "task">;

type Subject = Pick<AuditEvent, "kind" | "name" | "task">;

/** Starts timing a call. Returns the function that records how it ended. */
export function beginAudit(audit: Audit, subject: Subject, requester: Requester): (verdict: Verdict) => void {
  const startedAt = performance.now();
  return ({ event, ...verdict }) =>
    audit({ event, ...subject, ...verdict, durationMs: Math.round(performance.now() - startedAt) }, requester);
}

/** Runs the work for a prompt or resource, and records how it ended before the caller hears of that. */
export async function audited<Result>(
  audit: Audit | undefined,
  subject: Subject,
  requester: Requester,
  work: () => Promise<Result>,
): Promise<Result> {
  const record = audit && beginAudit(audit, subject, requester);
  try {
    const result = await work();
    record?.({ event: "call", outcome: "ok" });
    return result;
  } catch (error) {
    record?.(classifyFailure(error instanceof RequestError ? (error.cause ?? error) : error));
    throw error;
  }
}

export function classifyFailure(error: unknown): Verdict {
  if (error instanceof RequestError) return { event: "refusal", outcome: "not-found" };
  if (error instanceof RateLimited) return { event: "refusal", outcome: "rate-limited" };
  if (error instanceof ScopeRequired) return { event: "refusal", outcome: "insufficient-scope" };
  if (error instanceof BadArguments) return { event: "refusal", outcome: "bad-arguments" };
  if (error instanceof ConsentRequired) return { event: "refusal", outcome: "consent-required" };
  if (error instanceof CallStopped) return { event: "call", outcome: error.timedOut ? "timed-out" : "cancelled" };
  if (!(error instanceof ToolError)) return { event: "call", outcome: "crashed" };
  return error.reason === "declined" ? { event: "refusal", outcome: "declined" } : { event: "call", outcome: "failed" };
}
