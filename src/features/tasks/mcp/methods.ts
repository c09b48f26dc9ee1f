import { ToolError } from "../../../core/errors.ts";
import type { MaybePromise } from "../../../core/infer.ts";
import { codes } from "../../../core/protocol.ts";
import { adaptToolResult } from "../../../mcp/convert.ts";
import type { ExtensionMethod, Method, MethodContext } from "../../../mcp/extension.ts";
import { invalidParams, objectParam, RpcError, stringParam, type Params } from "../../../mcp/jsonrpc.ts";
import { unknownCursor } from "../../../mcp/methods.ts";
import type { CallRequest } from "../../../runtime/call/request.ts";
import { hasEnded, type Task } from "../queue/task.ts";
import { failureOf } from "../report.ts";
import type { TaskService } from "../service.ts";
import { cancelTask, relayAnswer } from "../task-admin.ts";
import { askedOf } from "../task-waiter.ts";
import { declaresTasks, describeTask, detailTask, relatedTask, tasksNeeded } from "./shapes.ts";

const PAGE_SIZE = 50;

type TaskHandler = (task: Task, params: Params, context: MethodContext) => MaybePromise<object>;

/** Returns the `tasks/*` methods. Protocol version 2025-11-25 has tasks itself, and 2026-07-28 has an extension for them. */
export function taskMethods(service: TaskService): Record<string, ExtensionMethod> {
  /** Makes a method that acts on the caller's task that `taskId` names. */
  const onTask =
    (handle: TaskHandler): Method =>
    async (params, context) => {
      const task = await findTask(service, stringParam(params, "taskId"), context);
      return Promise.resolve(handle(task, params, context)).catch(asInvalidParams);
    };

  const get = onTask((task, _, context) => detailTask(service, task, context));

  // This method is Toolwright's own. A client may send a model's words with it, so it cannot give consent.
  const resume = onTask(async (task, params, context) => {
    const key = params["key"] === undefined ? undefined : stringParam(params, "key");
    await relayAnswer(service.admin, task, key, { action: "accept", content: params["input"] }, context.request);
    return detailTask(service, await findTask(service, task.id, context), context);
  });

  const update = onTask(async (task, params, { request }) => {
    await service.answer(askedOf(request, task), objectParam(params, "inputResponses"), request);
    return {};
  });

  const cancel = onTask(async (task, _, context) => {
    const wasOpen = await cancelTask(service.admin, task, context.request);
    if (context.revision.modern) return {};
    const fields = describeTask(await findTask(service, task.id, context), context);
    if (wasOpen) return fields;
    throw invalidParams(`The task cannot be cancelled: it is ${String(fields["status"])} already.`);
  });

  const result = onTask((task, _, context) => awaitResult(service, task, context));
  const list: Method = (params, context) => listTasks(service, params["cursor"], context);

  return {
    "tasks/get": byRevision({ modern: get, legacy: get }),
    "tasks/cancel": byRevision({ modern: cancel, legacy: cancel }),
    "tasks/update": byRevision({ modern: update }),
    "tasks/result": byRevision({ legacy: result }),
    "tasks/list": byRevision({ legacy: list }),
    "tasks/resume": resume,
  };
}

/** Picks the method for the client's protocol version. With 2026-07-28, the client has to declare the tasks extension. */
function byRevision({ modern, legacy }: { modern?: Method; legacy?: Method }): ExtensionMethod {
  return (params, context, next) => {
    const method = context.revision.modern ? modern : legacy;
    if (!method) return next();
    if (context.revision.modern && !declaresTasks(context)) throw tasksNeeded("This method");
    return method(params, context);
  };
}

export function findTask(service: TaskService, id: string, { request }: MethodContext): Promise<Task> {
  return service.get(id, request.principal).catch(asInvalidParams);
}

function asInvalidParams(error: unknown): never {
  throw error instanceof ToolError ? invalidParams(error.message) : error;
}

async function listTasks(service: TaskService, cursor: unknown, context: MethodContext): Promise<object> {
  const [, time, id] = (typeof cursor === "string" && /^(\d{1,15})\.([\da-f-]{36})$/.exec(cursor)) || [];
  if (id === undefined && cursor !== undefined && cursor !== null) throw unknownCursor();
  const after = id === undefined ? undefined : { id, createdAt: Number(time) };
  const tasks = await service.list(context.request.principal, PAGE_SIZE + 1, after);
  const last = tasks.length > PAGE_SIZE ? tasks[PAGE_SIZE - 1] : undefined;
  return {
    tasks: tasks.slice(0, PAGE_SIZE).map((task) => describeTask(task, context)),
    nextCursor: last && `${last.createdAt}.${last.id}`,
  };
}

/** Serves `tasks/result`. It waits for the task to end, and meanwhile asks the client the task's questions. */
async function awaitResult(
  service: TaskService,
  found: Task,
  { request, revision, catalog }: MethodContext,
): Promise<object> {
  const meta = relatedTask(found);
  const related: CallRequest = { ...request, ask: (input, withdrawn) => request.ask({ ...input, meta }, withdrawn) };
  const options = { wait: Infinity, questions: "ask", waitsForOtherAnswers: true } as const;
  const task = hasEnded(found) ? found : (await service.wait(found, related, options)).task;

  if (!hasEnded(task))
    throw new RpcError(codes.internal, "The server stopped waiting, but the task goes on. Ask again.");
  if (task.status === "cancelled") throw invalidParams("The task was cancelled, so it has no result.");
  if (task.status === "failed") throw new RpcError(codes.internal, failureOf(task, request.principal)!);
  const listing = catalog.tools.get(task.tool)?.listing ?? {};
  const result = adaptToolResult(service.result(task, request.principal), listing, revision);
  return { ...result, _meta: { ...result._meta, ...meta } };
}
