import { isRecord, getOwn } from "../../core/json.ts";
import type { ToolOutcome } from "../../runtime/call/call-tool.ts";
import type { Running } from "../../runtime/call/request.ts";
import { finished } from "../../runtime/request.ts";
import { canBeAsked, isDismissal, WrongAnswer, type Task } from "../../runtime/tasks/index.ts";
import type { ListedTool } from "../../runtime/view.ts";
import { codes, invalidParams, objectParam, RpcError, type Params } from "../jsonrpc.ts";
import { encodeResult } from "../results.ts";
import { map, type Scope } from "../scope.ts";
import { findTask } from "./methods.ts";
import { declaresTasks, describeTask, tasksNeeded, toInputRequests } from "./shapes.ts";

/** Encodes an outcome as any call's is. */
type Encode = (outcome: ToolOutcome) => string;

/** Starts the request state of a call whose task has a question. The task is in the store, so nothing need be parked. */
const TASK_STATE = "task.";

export function taskOfState(requestState: unknown): string | undefined {
  return typeof requestState === "string" && requestState.startsWith(TASK_STATE)
    ? requestState.slice(TASK_STATE.length)
    : undefined;
}

/** Whether the tool or the request has to do with tasks. */
export function concernsTask(params: Params, { entry }: ListedTool): boolean {
  const isAsked = params["task"] !== undefined || taskOfState(params["requestState"]) !== undefined;
  return isAsked || entry.task !== undefined || entry.isBuiltIn;
}

/** Such a `tools/call`. The task is the answer for a client that takes one; any other client waits for it. */
export function callWithTask(params: Params, tool: ListedTool, scope: Scope, encode: Encode): Running<string> {
  const { runtime, revision, caller } = scope;
  const continued = revision.modern ? taskOfState(params["requestState"]) : undefined;
  if (continued !== undefined) return continueTask(continued, params, tool, scope, encode);
  if (takesTask(params, tool, scope)) return startTask(params, tool, scope, encode);
  const args = objectParam(params, "arguments");
  if (!revision.modern) return map(runtime.callTool(tool, args, caller), encode);
  const call = runtime.callTool(tool, args, caller, { questions: "return" });
  return map(call, (outcome) => encodeQuestions(outcome.task, scope) ?? encode(outcome));
}

/** Throws if the client and the tool disagree about that. */
function takesTask(params: Params, { entry, listing }: ListedTool, scope: Scope): boolean {
  const { revision, catalog } = scope;
  const isAsked = revision.modern
    ? Boolean(entry.task) && declaresTasks(scope)
    : revision.tasks && isRecord(params["task"]);
  if (entry.task?.required && !isAsked) {
    if (revision.modern) throw tasksNeeded(listing.name);
    throw new RpcError(
      codes.methodNotFound,
      `${listing.name} can only be called as a task, by a client of MCP 2025-11-25 or later.`,
    );
  }
  if (entry.task || !isAsked) return isAsked;
  // A server that has not declared tasks has to ignore the parameter.
  if (catalog.taskTools.length === 0) return false;
  throw new RpcError(codes.methodNotFound, `${listing.name} cannot be called as a task.`);
}

function startTask(params: Params, tool: ListedTool, scope: Scope, encode: Encode): Running<string> {
  const { runtime, revision, caller, onTask } = scope;
  const ttl = revision.modern ? undefined : objectParam(params, "task")["ttl"];
  const options = { wait: 0, ttl: typeof ttl === "number" && ttl > 0 ? ttl : undefined, onTask };
  return map(runtime.callTool(tool, objectParam(params, "arguments"), caller, options), (outcome) => {
    if (outcome.task) {
      const task = describeTask(outcome.task, scope);
      return encodeResult(scope, revision.modern ? { resultType: "task", ...task } : { task });
    }
    // It throws for a failure that has an error code of its own.
    const failed = encode(outcome);
    if (revision.modern) return failed;
    // Such a client can read only a task or an error.
    throw invalidParams(outcome.result.content.map((block) => (block.type === "text" ? block.text : "")).join("\n"));
  });
}

/** A retry that brings the answers to a task's questions. It may reach any process, at any time. */
function continueTask(id: string, params: Params, tool: ListedTool, scope: Scope, encode: Encode): Running<string> {
  const { runtime, caller } = scope;
  const responses = objectParam(params, "inputResponses");
  let problem: string | undefined;
  const answered = findTask(id, scope).then(async (task): Promise<ToolOutcome> => {
    if (task.tool !== tool.entry.name && !tool.entry.isBuiltIn)
      throw invalidParams("The requestState belongs to another call.");
    const questions = task.questions.filter(
      (open) => canBeAsked(caller, open) && !isDismissal(getOwn(responses, open.key)),
    );
    await runtime.tasks.answer({ ...task, questions }, responses, caller).catch((error: unknown) => {
      if (!(error instanceof WrongAnswer)) throw error;
      ({ problem } = error);
    });
    return { result: { content: [] }, repairs: [], task };
  });
  const waiting = { wait: runtime.limits.taskWait, questions: "return" } as const;
  const call = runtime.tasks.waitFor(finished(answered), tool, caller, waiting);
  // After a dismissal the model is told of the question, and the client is not asked again.
  if (Object.values(responses).some(isDismissal)) return map(call, encode);
  return map(call, (outcome) => encodeQuestions(outcome.task, scope, problem) ?? encode(outcome));
}

/** The result that puts a task's questions to a 2026-07-28 client, if there are any that it can show. */
function encodeQuestions(task: Task | undefined, scope: Scope, problem?: string): string | undefined {
  const questions = task?.questions.filter((open) => canBeAsked(scope.caller, open));
  if (!task || !questions?.length) return undefined;
  const inputRequests = toInputRequests(questions, scope, problem);
  return encodeResult(scope, { resultType: "input_required", inputRequests, requestState: TASK_STATE + task.id });
}
