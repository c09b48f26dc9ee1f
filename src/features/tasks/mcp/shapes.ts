import type { Requester } from "../../../access/audit.ts";
import type { Principal } from "../../../access/principal.ts";
import { getOwn } from "../../../core/json.ts";
import { codes } from "../../../core/protocol.ts";
import { shorten } from "../../../core/text.ts";
import { toClientRequest } from "../../../mcp/convert.ts";
import type { MethodContext, Subscription } from "../../../mcp/extension.ts";
import { RpcError, type Params } from "../../../mcp/jsonrpc.ts";
import { stringsIn } from "../../../mcp/modern/listen.ts";
import { checkSubscriptions, Reporter } from "../../../mcp/notifications.ts";
import type { Revision } from "../../../mcp/revisions.ts";
import { hasEnded, type PendingInput, type Task } from "../queue/task.ts";
import { failureOf, statusMessage } from "../report.ts";
import type { TaskService } from "../service.ts";
import { isOutOfReach } from "../task-admin.ts";
import { askedOf, canBeAsked, fitsForm, toInputRequest } from "../task-waiter.ts";

export const TASKS_EXTENSION = "io.modelcontextprotocol/tasks";

/** Returns the `_meta` that ties a message of protocol version 2025-11-25 to a task. */
export function relatedTask({ id }: Task): Record<string, unknown> {
  return { "io.modelcontextprotocol/related-task": { taskId: id } };
}

/** How long a client is told to wait between two polls. */
const POLL_INTERVAL_MS = 500;

/** Whether a request of protocol version 2026-07-28 has declared the tasks extension. */
export function declaresTasks({ request }: MethodContext): boolean {
  return getOwn(request.client.capabilities["extensions"], TASKS_EXTENSION) !== undefined;
}

export function tasksNeeded(what: string): RpcError {
  const data = { requiredCapabilities: { extensions: { [TASKS_EXTENSION]: {} } } };
  const message = `${what} needs a client that declares the extension ${TASKS_EXTENSION}.`;
  return new RpcError(codes.missingCapability, message, { data, status: 400 });
}

/** Returns a task's own fields, in the form that the revision has for them. */
export function describeTask(
  task: Task,
  { revision, request }: { revision: Revision; request: Requester },
): Record<string, unknown> {
  const { id, status, createdAt, updatedAt, expiresAt, ending } = task;
  const common = {
    taskId: id,
    status,
    statusMessage: statusMessage(task, request.principal),
    createdAt: new Date(createdAt).toISOString(),
    lastUpdatedAt: new Date(updatedAt).toISOString(),
  };
  const ttl = Math.ceil(expiresAt - createdAt);
  if (revision.modern) return { ...common, ttlMs: ttl, pollIntervalMs: POLL_INTERVAL_MS };
  // With 2025-11-25 a failed result is a failed task. The official client does not fetch its result, so the reason goes
  // here.
  const lastText = ending?.result?.isError ? ending.result.content.findLast(({ type }) => type === "text") : undefined;
  const reason = lastText ? String(getOwn(lastText, "text")) : failureOf(task, request.principal);
  const failed = reason === undefined ? undefined : { status: "failed", statusMessage: shorten(reason, 1000) };
  return { ...common, ...failed, ttl, pollInterval: POLL_INTERVAL_MS };
}

/** Returns a task as `tasks/get` sends it. With the extension, that includes its questions, its result or its error. */
export function detailTask(service: TaskService, task: Task, context: MethodContext): Record<string, unknown> {
  const fields = describeTask(task, context);
  if (!context.revision.modern) return fields;
  switch (task.status) {
    case "input_required": {
      const shown = askedOf(context.request, task).questions.filter((open) =>
        open.kind === "link"
          ? canBeAsked(context.request, open)
          : fitsForm(open) && !isOutOfReach(open, context.request.principal),
      );
      return { ...fields, inputRequests: toInputRequests(shown, context) };
    }
    case "completed":
      return { ...fields, result: { resultType: "complete", ...service.result(task, context.request.principal) } };
    case "failed":
      return { ...fields, error: { code: codes.internal, message: fields["statusMessage"] } };
    default:
      return fields;
  }
}

export function toInputRequests(
  questions: readonly PendingInput[],
  { revision }: MethodContext,
  problem?: string,
): object {
  return Object.fromEntries(
    questions.map((open) => [open.key, toClientRequest(toInputRequest(open, problem), revision)]),
  );
}

/** Adds the tasks that a `subscriptions/listen` names to its stream. */
export function subscribeToTasks(
  service: TaskService,
  filter: Params,
  context: MethodContext,
): Promise<Subscription> | undefined {
  const ids = stringsIn(filter, "taskIds", "ids");
  if (!ids) return undefined;
  if (!declaresTasks(context)) throw tasksNeeded('"taskIds"');
  const lookups = checkSubscriptions(ids).map((id) =>
    service.get(id, context.request.principal).catch(() => undefined),
  );
  return Promise.all(lookups).then((found): Subscription => {
    const tasks = found.filter((task) => task !== undefined);
    return {
      accepted: { taskIds: tasks.map(({ id }) => id) },
      start(notify) {
        const send = (task: Task): void => notify("notifications/tasks", detailTask(service, task, context));
        const stops = tasks.map((task) => observeTask(service, task, context.request.principal, send));
        return () => stops.forEach((stop) => stop());
      },
    };
  });
}

/** Tells a session of protocol version 2025-11-25, on its own stream, how a task that it has started is doing. */
export function streamTask(
  service: TaskService,
  task: Task,
  { sessionStream, revision, request }: MethodContext,
): void {
  if (!sessionStream || sessionStream.closed.reason) return;
  // The request itself is not kept, since its arguments need not be held for as long as the task waits.
  const { principal, meta } = request;
  // The request's progress token stays valid while the task runs.
  const notify = (method: string, params?: object): void =>
    sessionStream.notify(method, { ...params, _meta: relatedTask(task) });
  const reporter = new Reporter({ notify }, meta, { severity: Infinity });
  let last = task;
  const stop = observeTask(service, task, principal, (now) => {
    if (now.progress.at !== last.progress.at && !hasEnded(now)) reporter.progress(now.progress);
    if (now.status !== last.status)
      sessionStream.notify("notifications/tasks/status", describeTask(now, { revision, request: { principal } }));
    if (hasEnded(now)) removeListener();
    last = now;
  });
  const removeListener = sessionStream.closed.onCancel(stop);
}

/** Calls `send` with the task each time that it changes in a way that a client can see. */
function observeTask(service: TaskService, task: Task, reader: Principal, send: (task: Task) => void): () => void {
  let last = "";
  return service.observe(task, (now) => {
    const keys = now.questions.map(({ key }) => key);
    const state = JSON.stringify([now.status, statusMessage(now, reader), now.progress.percent, keys]);
    if (state !== last) send(now);
    last = state;
  });
}
