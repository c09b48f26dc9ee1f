import { getOwn, isRecord } from "../../../core/json.ts";
import { codes } from "../../../core/protocol.ts";
import type { ExtensionMethod, MethodContext } from "../../../mcp/extension.ts";
import { invalidParams, objectParam, RpcError, stringParam, type Params } from "../../../mcp/jsonrpc.ts";
import { answerCall } from "../../../mcp/methods.ts";
import { textOf } from "../../../runtime/call/inner-call.ts";
import type { ListedTool } from "../../../runtime/catalog/visible-catalog.ts";
import type { Task } from "../queue/task.ts";
import type { TaskOutcome, TaskService } from "../service.ts";
import { hasTaskTools, taskOptionsOf } from "../stored-call.ts";
import { agreesToOpenLink, WrongAnswer } from "../task-admin.ts";
import { askedOf, canBeAsked, isDismissal } from "../task-waiter.ts";
import { findTask } from "./methods.ts";
import { declaresTasks, describeTask, streamTask, tasksNeeded, toInputRequests } from "./shapes.ts";

/** The prefix of the request state of a call whose task has a question. The task is stored, so no call is suspended. */
const TASK_STATE = "task.";

export function taskIdInState(requestState: unknown): string | undefined {
  const isOurs = typeof requestState === "string" && requestState.startsWith(TASK_STATE);
  return isOurs ? requestState.slice(TASK_STATE.length) : undefined;
}

/** Wraps `tools/call`. A client that takes tasks gets the task as its result, and any other client waits for it. */
export function callMethod(service: TaskService): ExtensionMethod {
  return async (params, context, next) => {
    const { runtime, revision, request } = context;
    const tool = runtime.visibleTo(request.principal).tool(stringParam(params, "name"));
    if (!tool) return next();
    const continued = revision.modern ? taskIdInState(params["requestState"]) : undefined;
    if (continued !== undefined) return continueTask(service, continued, params, tool, context);
    if (wantsTask(params, tool, context)) return returnTask(service, params, tool, context);
    if (!taskOptionsOf(tool.entry) && !tool.entry.accompanies) return next();

    const questions = revision.modern ? "return" : "ask";
    const outcome = await service.callTool(tool, objectParam(params, "arguments"), request, { questions });
    const inputRequired = revision.modern ? toInputRequired(outcome.task, context) : undefined;
    return inputRequired ?? toCallResult(outcome, tool, context);
  };
}

/** Whether the client wants the task itself as the result. Throws if the client and the tool disagree about that. */
function wantsTask(params: Params, { entry, listing }: ListedTool, context: MethodContext): boolean {
  const { revision, catalog } = context;
  const options = taskOptionsOf(entry);
  const isAsked = revision.modern
    ? options !== undefined && declaresTasks(context)
    : revision.tasks && isRecord(params["task"]);
  if (options?.required && !isAsked) {
    if (revision.modern) throw tasksNeeded(listing.name);
    const message = `${listing.name} can only be called as a task, by a client of MCP 2025-11-25 or later.`;
    throw new RpcError(codes.methodNotFound, message);
  }
  if (options || !isAsked) return isAsked;
  // A server that has not declared tasks has to ignore the parameter.
  if (!hasTaskTools(catalog)) return false;
  throw new RpcError(codes.methodNotFound, `${listing.name} cannot be called as a task.`);
}

async function returnTask(
  service: TaskService,
  params: Params,
  tool: ListedTool,
  context: MethodContext,
): Promise<object> {
  const { revision, request } = context;
  const ttl = revision.modern ? undefined : objectParam(params, "task")["ttl"];
  const outcome = await service.callTool(tool, objectParam(params, "arguments"), request, {
    wait: 0,
    ttl: typeof ttl === "number" && ttl > 0 ? ttl : undefined,
    onTask: (task) => streamTask(service, task, context),
  });
  if (outcome.task) {
    const task = describeTask(outcome.task, context);
    return revision.modern ? { resultType: "task", ...task } : { task };
  }
  const failed = toCallResult(outcome, tool, context);
  if (revision.modern) return failed;
  // A 2025-11-25 client that asked for a task can read only a task or an error.
  throw invalidParams(textOf(outcome.result));
}

/** Serves a retry that brings the answers to a task's questions. It may reach any process, at any time. */
async function continueTask(
  service: TaskService,
  id: string,
  params: Params,
  tool: ListedTool,
  context: MethodContext,
): Promise<object> {
  const { runtime, request } = context;
  const responses = objectParam(params, "inputResponses");
  const task = await findTask(service, id, context);
  if (task.tool !== tool.entry.name && !tool.entry.accompanies)
    throw invalidParams("The requestState belongs to another call.");

  let problem: string | undefined;
  const questions = askedOf(request, task).questions.filter(
    (open) => canBeAsked(request, open) && !isDismissal(getOwn(responses, open.key)),
  );
  try {
    await service.answer({ ...task, questions }, responses, request);
  } catch (error) {
    if (!(error instanceof WrongAnswer)) throw error;
    problem = error.problem;
  }
  const opened = questions.filter((open) => agreesToOpenLink(open, getOwn(responses, open.key))).map(({ key }) => key);
  const options = { wait: runtime.limits.taskWait, questions: "return", opened } as const;
  const outcome = await service.resultOrHandOff(task, request, options, { needsData: "outputSchema" in tool.listing });
  // After a dismissal the model is told of the question, and the client is not asked again.
  const isDismissed = Object.values(responses).some(isDismissal);
  const inputRequired = isDismissed ? undefined : toInputRequired(outcome.task, context, problem);
  return inputRequired ?? toCallResult(outcome, tool, context);
}

function toCallResult(
  { result, error, task }: Omit<TaskOutcome, "repairs">,
  tool: ListedTool,
  context: MethodContext,
): object {
  return answerCall({ result, error: task ? undefined : error }, tool, context);
}

/** Returns the `input_required` result with a task's questions, if there are any that the client can show. */
function toInputRequired(task: Task | undefined, context: MethodContext, problem?: string): object | undefined {
  const questions = (task && askedOf(context.request, task))?.questions.filter((open) =>
    canBeAsked(context.request, open),
  );
  if (!task || !questions?.length) return undefined;
  const inputRequests = toInputRequests(questions, context, problem);
  return { resultType: "input_required", inputRequests, requestState: TASK_STATE + task.id };
}
