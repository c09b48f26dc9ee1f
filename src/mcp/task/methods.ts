import { ToolError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { Caller, Running } from "../../runtime/call/request.ts";
import { finished } from "../../runtime/request.ts";
import { failureOf, hasEnded, type Task } from "../../runtime/tasks/index.ts";
import { codes, invalidParams, objectParam, RpcError, stringParam, type Params } from "../jsonrpc.ts";
import { adaptToolResult, encodeResult } from "../results.ts";
import { metaKeys } from "../revisions.ts";
import type { Method, Scope } from "../scope.ts";
import { declaresTasks, describeTask, detailTask, tasksNeeded } from "./shapes.ts";

const PAGE = 50;

/** A method on the caller's task that `taskId` names. */
function onTask(handle: (task: Task, params: Params, scope: Scope) => object | Promise<object>): Method {
  return (params, scope) => {
    const result = findTask(stringParam(params, "taskId"), scope).then((task) => handle(task, params, scope));
    return finished(result.then((fields) => encodeResult(scope, fields), asInvalid));
  };
}

export function findTask(id: string, { runtime, caller }: Scope): Promise<Task> {
  return runtime.tasks.get(id, caller).catch(asInvalid);
}

function asInvalid(error: unknown): never {
  throw error instanceof ToolError ? invalidParams(error.message) : error;
}

function ofExtension(method: Method): Method {
  return (params, scope) => {
    if (!declaresTasks(scope)) throw tasksNeeded("This method");
    return method(params, scope);
  };
}

const get = onTask((task, _, scope) => detailTask(task, scope));

/** In neither dialect. Any client may send it, a model's words included, so it cannot give consent. */
const resume = onTask(async (task, params, scope) => {
  const key = params["key"] === undefined ? undefined : stringParam(params, "key");
  await scope.runtime.tasks.relay(task, key, { action: "accept", content: params["input"] }, scope.caller);
  return detailTask(await findTask(task.id, scope), scope);
});

/** The extension of 2026-07-28. */
export const modernTaskMethods: Readonly<Record<string, Method>> = {
  "tasks/get": ofExtension(get),
  "tasks/resume": resume,
  "tasks/update": ofExtension(
    onTask((task, params, { runtime, caller }) =>
      runtime.tasks.answer(task, objectParam(params, "inputResponses"), caller).then(() => ({})),
    ),
  ),
  "tasks/cancel": ofExtension(
    onTask((task, _, { runtime, caller }) => runtime.tasks.cancel(task, caller).then(() => ({}))),
  ),
};

/** Those of 2025-11-25. */
export const legacyTaskMethods: Readonly<Record<string, Method>> = {
  "tasks/get": get,
  "tasks/resume": resume,
  "tasks/result": awaitResult,

  "tasks/cancel": onTask(async (task, _, scope) => {
    const wasOpen = await scope.runtime.tasks.cancel(task, scope.caller);
    const fields = describeTask(await findTask(task.id, scope), scope);
    if (wasOpen) return fields;
    throw invalidParams(`The task cannot be cancelled: it is ${String(fields["status"])} already.`);
  }),

  "tasks/list"({ cursor }, scope) {
    const [, time, id] = (typeof cursor === "string" && /^(\d{1,15})\.([\da-f-]{36})$/.exec(cursor)) || [];
    if (id === undefined && cursor !== undefined && cursor !== null)
      throw invalidParams("The cursor is not one that this list gave out. List again from the start.");
    const listed = scope.runtime.tasks.list(
      scope.caller,
      PAGE + 1,
      id === undefined ? undefined : { id, createdAt: Number(time) },
    );
    return finished(
      listed.then((tasks) => {
        const last = tasks.length > PAGE ? tasks[PAGE - 1] : undefined;
        const page = tasks.slice(0, PAGE).map((task) => describeTask(task, scope));
        return encodeResult(scope, { tasks: page, nextCursor: last && `${last.createdAt}.${last.id}` });
      }),
    );
  },
};

/** Waits for the task's end, and meanwhile puts its questions to the client. */
function awaitResult(params: Params, scope: Scope): Running<string> {
  const { runtime, revision, catalog } = scope;
  const taskId = stringParam(params, "taskId");
  const caller: Caller = {
    ...scope.caller,
    ask: (question, withdrawn) => scope.caller.ask({ ...question, taskId }, withdrawn),
  };
  let follower: Running<{ task: Task }> | undefined;
  let isCancelled = false;

  const result = findTask(taskId, scope).then(async (found) => {
    if (!hasEnded(found) && !isCancelled)
      follower = runtime.tasks.follow(found, caller, { wait: Infinity, questions: "ask", isPatient: true });
    const task = (await follower?.result)?.task ?? found;
    if (!hasEnded(task))
      throw new RpcError(codes.internal, "The server stopped waiting, but the task goes on. Ask again.");
    if (task.status === "cancelled") throw invalidParams("The task was cancelled, so it has no result.");
    if (task.status === "failed") throw new RpcError(codes.internal, failureOf(task, caller)!);
    const listing = catalog.tools.get(task.tool)?.listing ?? {};
    const adapted = adaptToolResult(runtime.tasks.result(task, caller), listing, revision);
    return encodeResult(scope, {
      ...adapted,
      _meta: { ...(getOwn(adapted, "_meta") as object), [metaKeys.relatedTask]: { taskId } },
    });
  });
  return {
    result,
    cancel(why) {
      isCancelled = true;
      follower?.cancel(why);
    },
  };
}
