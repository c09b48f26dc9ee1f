import { getOwn } from "../../core/json.ts";
import { shorten } from "../../core/text.ts";
import { fitsForm, statusMessage, toInputRequest, type PendingInput, type Task } from "../../runtime/tasks/index.ts";
import { toClientRequest } from "../client.ts";
import { codes, RpcError } from "../jsonrpc.ts";
import { metaKeys } from "../revisions.ts";
import type { Scope } from "../scope.ts";

/** What a client is told to leave between two looks. */
const POLL_INTERVAL = 500;

/** Whether a 2026-07-28 request has declared the extension. */
export function declaresTasks({ caller }: Pick<Scope, "caller">): boolean {
  return getOwn(caller.client.capabilities["extensions"], metaKeys.tasks) !== undefined;
}

export function tasksNeeded(what: string): RpcError {
  const data = { requiredCapabilities: { extensions: { [metaKeys.tasks]: {} } } };
  return new RpcError(
    codes.missingCapability,
    `${what} needs a client that declares the extension ${metaKeys.tasks}.`,
    {
      data,
      status: 400,
    },
  );
}

/** A task's own fields, in the revision's dialect. */
export function describeTask(task: Task, { revision, caller }: Scope): Record<string, unknown> {
  const { id, status, createdAt, updatedAt, expiresAt, ending } = task;
  const common = {
    taskId: id,
    status,
    statusMessage: statusMessage(task, caller),
    createdAt: new Date(createdAt).toISOString(),
    lastUpdatedAt: new Date(updatedAt).toISOString(),
  };
  const ttl = Math.ceil(expiresAt - createdAt);
  if (revision.modern) return { ...common, ttlMs: ttl, pollIntervalMs: POLL_INTERVAL };
  // There a failed result is a failed task, and the official client then does not fetch the result.
  const reason = ending?.result?.isError ? ending.result.content.findLast(({ type }) => type === "text") : undefined;
  const failed = reason && {
    status: "failed",
    statusMessage: shorten(String(getOwn(reason, "text")), 1000),
  };
  return { ...common, ...failed, ttl, pollInterval: POLL_INTERVAL };
}

/** As `tasks/get` gives it. The extension adds the task's questions, its result or its error. */
export function detailTask(task: Task, scope: Scope): Record<string, unknown> {
  const fields = describeTask(task, scope);
  if (!scope.revision.modern) return fields;
  switch (task.status) {
    case "input_required":
      return { ...fields, inputRequests: toInputRequests(task.questions.filter(fitsForm), scope) };
    case "completed":
      return { ...fields, result: { resultType: "complete", ...scope.runtime.tasks.result(task, scope.caller) } };
    case "failed":
      return { ...fields, error: { code: codes.internal, message: fields["statusMessage"] } };
    default:
      return fields;
  }
}

export function toInputRequests(questions: readonly PendingInput[], { revision }: Scope, problem?: string): object {
  return Object.fromEntries(
    questions.map((open) => [open.key, toClientRequest(toInputRequest(open, problem), revision)]),
  );
}

/** Gives `send` the task each time that a client would see a difference in it. */
export function observeTask(task: Task, scope: Scope, send: (task: Task) => void): () => void {
  let last = "";
  return scope.runtime.tasks.observe(task, (now) => {
    const state = JSON.stringify([
      now.status,
      statusMessage(now, scope.caller),
      now.progress.percent,
      now.questions.map(({ key }) => key),
    ]);
    if (state !== last) send(now);
    last = state;
  });
}
