import type { Requester } from "../../access/audit.ts";
import { ANONYMOUS, isUserKey, ownerOf, personOf, type Principal } from "../../access/principal.ts";
import { coalesce } from "../../core/async.ts";
import type { Cancellation } from "../../core/cancellation.ts";
import type { ToolResult } from "../../core/content.ts";
import { ToolError } from "../../core/errors.ts";
import { preview } from "../../core/json.ts";
import type { ResolvedLimits } from "../../core/limits.ts";
import type { CallRequest, ToolOutcome } from "../../runtime/call/request.ts";
import type { Run } from "../../runtime/call/run.ts";
import type { ToolEntry, ToolListing } from "../../runtime/catalog/entries.ts";
import type { ListedTool } from "../../runtime/catalog/visible-catalog.ts";
import { Handover, type AcceptedCall } from "../../runtime/extension.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { hasEnded, shortId, type Task } from "./queue/task.ts";
import { handOff, resultOf } from "./report.ts";
import { storeCall, type NewTaskOptions } from "./stored-call.ts";
import { answer, type TaskAdmin } from "./task-admin.ts";
import { fitsForm, waitForTask, type WaitOptions, type WaitResult } from "./task-waiter.ts";

/** A call waits at least this long for its task, even if questions before the task have used up its time. */
const MIN_WAIT_MS = 1000;

export interface TaskCallOptions extends NewTaskOptions, Partial<WaitOptions> {}

/** The outcome of a call that started a task, or waited for one. */
export interface TaskOutcome extends ToolOutcome {
  /** The task, as it was last seen. */
  readonly task?: Task;
}

/** What callers can do with tasks. Each method that refuses throws a `ToolError`. */
export class TaskService {
  readonly admin: TaskAdmin;
  readonly #runtime: Runtime;
  /** The options are keyed by a request's cancellation token, which stays the same when an observer wraps the request. */
  readonly #options = new WeakMap<Cancellation, TaskCallOptions>();

  constructor(runtime: Runtime, admin: TaskAdmin) {
    this.#runtime = runtime;
    this.admin = admin;
  }

  /** Calls a tool. `options` count only if the call starts a task, or waits for one. */
  callTool(
    tool: ListedTool,
    args: Record<string, unknown>,
    request: CallRequest,
    options: TaskCallOptions,
  ): Promise<TaskOutcome> {
    this.#options.set(request.cancellation, options);
    return this.#runtime.callTool(tool, args, request);
  }

  /** Stores an accepted call as a task. The call then waits for the task. */
  async start(call: AcceptedCall): Promise<Handover> {
    const { run, listing } = call;
    const task = await storeCall(this.admin.tasks, call, this.#options.get(run.request.cancellation) ?? {});
    return new Handover({
      audit: { outcome: "started", task: shortId(task.id) },
      finish: () => this.#finishCall(run, task, listing, { cancelsTask: true }),
    });
  }

  /** Makes a built-in tool's call wait for a task, as the call that started the task did. `wait` can only shorten that. */
  waitInCall(run: Run<ToolEntry>, task: Task, wait?: number): Handover {
    return new Handover({
      audit: { outcome: "ok", task: shortId(task.id) },
      finish: () => this.#finishCall(run, task, run.entry.listing, { wait }),
    });
  }

  /** Waits for a task. Returns its result, or else the text that tells a model how to go on. */
  async resultOrHandOff(
    started: Task,
    request: CallRequest,
    options: WaitOptions,
    { needsData, limits }: { readonly needsData: boolean; readonly limits?: ResolvedLimits },
  ): Promise<Omit<TaskOutcome, "repairs">> {
    const mustWait = options.wait > 0 && !hasEnded(started);
    const waited = mustWait ? await this.wait(started, request, options) : { task: started };
    const { task } = waited;
    const result = hasEnded(task)
      ? this.result(task, request.principal, limits)
      : handOff(this.admin.store, task, request.principal, needsData);
    return { ...waited, result };
  }

  /** Waits until the task ends, needs an answer that the caller cannot give, or the time is up. */
  wait(task: Task, request: CallRequest, options: WaitOptions): Promise<WaitResult> {
    return this.#runtime.track(waitForTask(this.admin, task, request, options), request.cancellation);
  }

  /** Returns a task that the caller may see. A user's task is visible to that user alone, and any other to whoever has its id. */
  async get(id: string, principal: Principal): Promise<Task> {
    const task = await this.admin.tasks.get(id);
    if (task && (!isUserKey(task.owner) || task.owner === personOf(principal))) return task;
    throw new ToolError(`There is no task ${preview(id)}. It may have expired.`);
  }

  /** Lists the caller's own tasks, newest first. Anonymous callers without a session cannot be told apart, and have none. */
  async list(principal: Principal, count: number, after?: Pick<Task, "id" | "createdAt">): Promise<Task[]> {
    const owner = ownerOf(principal);
    const tasks: Task[] = [];
    if (owner === ANONYMOUS) return tasks;
    for await (const task of this.admin.tasks.list(owner, after)) {
      tasks.push(task);
      if (tasks.length >= count) break;
    }
    return tasks;
  }

  /** Delivers the client's own answers, by key. If one is wrong, all are refused. One for no open question is ignored. */
  answer(task: Task, responses: Readonly<Record<string, unknown>>, requester: Requester): Promise<boolean> {
    const answered = task.questions.filter((open) => fitsForm(open) && Object.hasOwn(responses, open.key));
    const pairs = answered.map((open) => [open, responses[open.key]] as const);
    return answer(this.admin, task, pairs, requester);
  }

  /** Returns the result of a task that has ended, with its text capped for this reader. */
  result(task: Task, reader: Principal, limits: ResolvedLimits = this.admin.limits): ToolResult {
    return resultOf({ ...this.#runtime.deps, limits }, task, reader);
  }

  /** Tells `listener` of the task now and after each change, until it has ended or the returned function is called. */
  observe({ id }: Task, listener: (task: Task) => void): () => void {
    const { tasks } = this.admin;
    let isOver = false;
    const read = coalesce(async () => {
      const task = await tasks.get(id, { evenIfExpired: true });
      if (task && !isOver) listener(task);
      if (!task || hasEnded(task)) stop();
    });
    const unwatch = tasks.watch(id, (event) => {
      if (Object.keys(event).length === 0) void read();
    });
    const stop = (): void => {
      isOver = true;
      unwatch();
    };
    void read();
    return stop;
  }

  #finishCall(
    run: Run,
    task: Task,
    listing: ToolListing,
    own: Partial<WaitOptions>,
  ): Promise<Omit<TaskOutcome, "repairs">> {
    const { request, deps } = run;
    // The code behind a `ctx.call` needs the task's result, and cannot come back for it.
    const isInner = request.depth !== undefined;
    const asked = this.#options.get(request.cancellation);
    const { wait = isInner ? Infinity : deps.limits.taskWait, questions = "ask" } = asked ?? {};
    const allowed = Math.min(wait, own.wait ?? Infinity);
    // A client's time-out has been running during any question before the task, unless that ended its request.
    const spent = questions === "ask" ? performance.now() - run.startedAt : 0;
    const left = Math.max(allowed - spent, Math.min(allowed, MIN_WAIT_MS));
    const needsData = isInner || "outputSchema" in listing;
    return this.resultOrHandOff(task, request, { ...own, wait: left, questions }, { needsData, limits: deps.limits });
  }
}
