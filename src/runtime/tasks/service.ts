import { ANONYMOUS, isUserKey, ownerOf, personOf, type Identity } from "../../access/principal.ts";
import { coalesce } from "../../core/coalesce.ts";
import { ToolError } from "../../core/errors.ts";
import { preview } from "../../core/json.ts";
import type { ToolResult } from "../../core/result.ts";
import { hasEnded, type Task } from "../../tasks/task.ts";
import type { ToolOutcome } from "../call/call-tool.ts";
import type { Caller, Running } from "../call/request.ts";
import type { RuntimeDeps } from "../deps.ts";
import type { ListedTool } from "../view.ts";
import { handOff, resultOf } from "./report.ts";
import { answerAll, cancelTask, relayAnswer } from "./task-admin.ts";
import { fitsForm, TaskWaiter, type WaitResult, type WaitOptions } from "./task-waiter.ts";

const LEAST_WAIT = 1000;

/** What callers can do with tasks. Each method that refuses throws a `ToolError`. */
export class TaskService {
  readonly #deps: RuntimeDeps;

  constructor(deps: RuntimeDeps) {
    this.#deps = deps;
  }

  /** A user's task is that user's alone. The key to any other is its id. Somebody else's looks as if it did not exist. */
  async get(id: string, caller: Identity): Promise<Task> {
    const task = await this.#deps.tasks.get(id);
    if (task && (!isUserKey(task.owner) || task.owner === personOf(caller))) return task;
    throw new ToolError(`There is no task ${preview(id)}. It may have expired.`);
  }

  /** The caller's own, newest first. Anonymous callers without a session cannot be told apart, so they have none. */
  async list(caller: Identity, count: number, after?: Pick<Task, "id" | "createdAt">): Promise<Task[]> {
    const owner = ownerOf(caller);
    const tasks: Task[] = [];
    if (owner !== ANONYMOUS)
      for await (const task of this.#deps.tasks.list(owner, after)) if (tasks.push(task) >= count) break;
    return tasks;
  }

  /** False if it had ended already. */
  cancel(task: Task, caller: Identity): Promise<boolean> {
    return cancelTask(this.#deps, task, caller);
  }

  /** Answers from the client itself, by key. One that is wrong refuses all; one for no open question is ignored. */
  answer(task: Task, responses: Readonly<Record<string, unknown>>, caller: Identity): Promise<void> {
    const answered = task.questions.filter((open) => fitsForm(open) && Object.hasOwn(responses, open.key));
    return answerAll(
      this.#deps,
      task,
      answered.map((open) => [open, responses[open.key]]),
      caller,
    );
  }

  /** An answer that a model may have relayed. */
  relay(task: Task, key: string | undefined, response: unknown, caller: Identity): Promise<void> {
    return relayAnswer(this.#deps, task, key, response, caller);
  }

  /** For a task that has ended. */
  result(task: Task, caller: Identity): ToolResult {
    return resultOf(this.#deps, task, caller);
  }

  follow(task: Task, caller: Caller, waiting: WaitOptions): Running<WaitResult> {
    return new TaskWaiter(this.#deps, task, caller, waiting);
  }

  /** Carries on a call that has ended on a task, until it has the task's result or has to give its id instead. */
  waitFor(
    call: Running<ToolOutcome>,
    { listing }: ListedTool,
    caller: Caller,
    waiting: WaitOptions,
  ): Running<ToolOutcome> {
    let current: Pick<Running<unknown>, "cancel"> = call;
    let cancelled: string | undefined;
    const calledAt = performance.now();
    const result = call.result.then(async (outcome): Promise<ToolOutcome> => {
      if (!outcome.task) return outcome;
      const allowed = Math.min(waiting.wait, outcome.wait ?? Infinity);
      // A client's time-out has been running during any question before the task, unless that ended its request.
      const spent = waiting.questions === "ask" ? performance.now() - calledAt : 0;
      const wait = Math.max(allowed - spent, Math.min(allowed, LEAST_WAIT));
      let followed: WaitResult = { task: outcome.task };
      if (wait > 0 && !hasEnded(outcome.task)) {
        const follower = (current = this.follow(outcome.task, caller, { ...waiting, wait }));
        if (cancelled !== undefined) follower.cancel(cancelled);
        followed = await follower.result;
      }
      const { task } = followed;
      const reply = hasEnded(task)
        ? this.result(task, caller)
        : handOff(this.#deps.store, task, caller, "outputSchema" in listing);
      return { ...outcome, ...followed, result: reply };
    });
    return { result, cancel: (why) => current.cancel((cancelled = why)) };
  }

  /** Tells `listener` of the task now and after each change, until it has ended or the returned function is called. */
  observe({ id }: Task, listener: (task: Task) => void): () => void {
    const { tasks } = this.#deps;
    let isOver = false;
    const look = coalesce(async () => {
      const task = await tasks.get(id, { evenIfExpired: true });
      if (task && !isOver) listener(task);
      if (!task || hasEnded(task)) stop();
    });
    const unwatch = tasks.watch(id, (event) => Object.keys(event).length === 0 && void look());
    const stop = (): void => {
      isOver = true;
      unwatch();
    };
    void look();
    return stop;
  }
}
