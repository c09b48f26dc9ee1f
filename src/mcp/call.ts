import { isRecord, member } from "../core/json.ts";
import type { ToolOutcome } from "../runtime/call-tool.ts";
import type { Running } from "../runtime/caller.ts";
import { ConsentRequired, MissingCapability } from "../runtime/failure.ts";
import { finished } from "../runtime/request.ts";
import { canBeAsked, isDismissal, WrongAnswer, type Waiting } from "../runtime/tasks/index.ts";
import type { ListedTool } from "../runtime/view.ts";
import { adaptToolResult, encodeResult } from "./encode.ts";
import { codes, invalidParams, objectParam, RpcError, stringParam, type Params } from "./jsonrpc.ts";
import { map, type Scope } from "./scope.ts";
import { findTask } from "./task/methods.ts";
import { declaresTasks, describeTask, tasksNeeded, toInputRequests } from "./task/shapes.ts";

/** Starts the request state of a call whose task has a question. The task is in the store, so nothing need be parked. */
const TASK_STATE = "task.";

export function taskOfState(requestState: unknown): string | undefined {
  return typeof requestState === "string" && requestState.startsWith(TASK_STATE)
    ? requestState.slice(TASK_STATE.length)
    : undefined;
}

/** `tools/call`. A task is the answer for a client that takes one; any other client waits for it. */
export function callTool(params: Params, scope: Scope): Running<string> {
  const { runtime, revision, caller } = scope;
  const tool = runtime.findTool(stringParam(params, "name"), caller);
  const continued = revision.modern ? taskOfState(params["requestState"]) : undefined;
  if (continued !== undefined) return continueTask(continued, params, tool, scope);

  const args = objectParam(params, "arguments");
  if (!takesTask(params, tool, scope)) {
    return map(runtime.callTool(tool, args, caller, waitingIn(scope)), (outcome) =>
      encodeOutcome(outcome, tool, scope),
    );
  }
  const ttl = revision.modern ? undefined : objectParam(params, "task")["ttl"];
  const options = { wait: 0, ttl: typeof ttl === "number" && ttl > 0 ? ttl : undefined, onTask: scope.onTask };
  return map(runtime.callTool(tool, args, caller, options), (outcome) => {
    if (outcome.task) {
      const task = describeTask(outcome.task, scope);
      return encodeResult(scope, revision.modern ? { resultType: "task", ...task } : { task });
    }
    const failed = encodeOutcome(outcome, tool, scope);
    if (revision.modern) return failed;
    // Such a client can read only a task or an error.
    throw invalidParams(outcome.result.content.map((block) => (block.type === "text" ? block.text : "")).join("\n"));
  });
}

/** Throws if the client and the tool disagree about that. */
function takesTask(params: Params, { entry, listing }: ListedTool, scope: Scope): boolean {
  const { revision, catalogue } = scope;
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
  if (catalogue.taskTools.length === 0) return false;
  throw new RpcError(codes.methodNotFound, `${listing.name} cannot be called as a task.`);
}

function waitingIn({ revision }: Scope): Partial<Waiting> {
  return { questions: revision.modern ? "return" : "ask" };
}

/** A retry that brings the answers to a task's questions. It may reach any process, at any time. */
function continueTask(id: string, params: Params, tool: ListedTool, scope: Scope): Running<string> {
  const { runtime, caller } = scope;
  const responses = objectParam(params, "inputResponses");
  let problem: string | undefined;
  const answered = findTask(id, scope).then(async (task): Promise<ToolOutcome> => {
    if (task.tool !== tool.entry.name && !tool.entry.isBuiltIn)
      throw invalidParams("The requestState belongs to another call.");
    const questions = task.questions.filter(
      (open) => canBeAsked(caller, open) && !isDismissal(member(responses, open.key)),
    );
    await runtime.tasks.answer({ ...task, questions }, responses, caller).catch((error: unknown) => {
      if (!(error instanceof WrongAnswer)) throw error;
      ({ problem } = error);
    });
    return { result: { content: [] }, repairs: [], task };
  });
  const waiting = { wait: runtime.limits.taskWait, questions: "return" } as const;
  return map(runtime.tasks.attend(finished(answered), tool, caller, waiting), (outcome) =>
    // After a dismissal the model is told of the question, and the client is not asked again.
    encodeOutcome(
      Object.values(responses).some(isDismissal) ? { ...outcome, task: undefined } : outcome,
      tool,
      scope,
      problem,
    ),
  );
}

function encodeOutcome({ result, error, task }: ToolOutcome, tool: ListedTool, scope: Scope, problem?: string): string {
  const { revision, caller } = scope;
  const questions = task && revision.modern ? task.questions.filter((open) => canBeAsked(caller, open)) : [];
  if (questions.length > 0) {
    const inputRequests = toInputRequests(questions, scope, problem);
    return encodeResult(scope, { resultType: "input_required", inputRequests, requestState: TASK_STATE + task!.id });
  }
  if (error !== undefined && !task) requireCapability(error, scope);
  // 2026-07-28 forbids this code, so there it stays a failed result.
  if (error instanceof ConsentRequired && !revision.modern) {
    throw new RpcError(codes.consentRequired, error.message, { data: { id: error.id, command: error.command } });
  }
  return encodeResult(scope, adaptToolResult(result, tool.listing, revision));
}

/**
 * 2026-07-28 has an error for a capability that the client lacks. A question for the user is the exception:
 * as a failed result it reaches the model, which can then ask the user itself.
 */
export function requireCapability(error: unknown, { revision }: Scope): void {
  if (!revision.modern || !(error instanceof MissingCapability) || error.capability === "elicitation") return;
  const data = { requiredCapabilities: { [error.capability]: {} } };
  throw new RpcError(codes.missingCapability, error.message, { data, status: 400 });
}
