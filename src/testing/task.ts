import type { Caller } from "../agent/caller.ts";
import { toResponse, type Answer } from "../agent/request.ts";
import { ToolError } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import type { LogEntry } from "../core/log.ts";
import { didYouMean } from "../core/spelling.ts";
import { toMilliseconds, type Duration } from "../core/units.ts";
import type { TasksExtension } from "../features/tasks/extension.ts";
import { hasEnded, type PendingInput, type Task, type TaskStatus } from "../features/tasks/queue/task.ts";
import type { TimelineEntry } from "../features/tasks/queue/timeline.ts";
import { statusMessage } from "../features/tasks/report.ts";
import { pickQuestion } from "../features/tasks/task-admin.ts";
import { toCallResult, type AskedQuestion, type CallResult, type ScriptedResponder } from "./script.ts";

/** The state of a task that has ended, or that is waiting for an answer or a sleep. */
export interface TaskSnapshot {
  /** The task's status, as MCP names it. */
  readonly status: TaskStatus;
  /** The status message that a client would see. */
  readonly statusMessage: string | undefined;
  /** The questions that the task is waiting for. */
  readonly questions: readonly AskedQuestion[];
  /** The task's timeline so far: each attempt at a step, each sleep and each question. */
  readonly steps: readonly TimelineEntry[];
  /** The result, or undefined if the task has not ended. */
  readonly result: CallResult | undefined;
}

/** A task under test. Each method waits until the task is idle, acts, and returns its state once it is idle again. */
export interface TestTask {
  /** The task's id. */
  readonly id: string;
  /** Waits until the task has ended or has to wait. */
  settled(): Promise<TaskSnapshot>;
  /** Answers a `ctx.input`. Rejects if the answer does not fit, or the task has no such question. */
  answer(key: string, answer: Answer): Promise<TaskSnapshot>;
  /** Answers a `ctx.consent`. */
  consent(key: string, yes?: boolean): Promise<TaskSnapshot>;
  /** Advances time for the task's sleeps and for its questions' time-outs. `Date.now()` is not changed. */
  skip(duration: Duration): Promise<TaskSnapshot>;
  /** Cancels the task. */
  cancel(): Promise<TaskSnapshot>;
}

/** Polling finds changes that another process makes. Its timer also keeps this process alive. */
const POLL_INTERVAL_MS = 200;

export function driveTask(
  tasks: TasksExtension,
  { id }: Task,
  caller: Caller,
  responder: ScriptedResponder,
  crashAfter?: string,
): TestTask {
  /** The time that has been skipped for each open wait. */
  const skipped = new Map<string, number>();
  let thrown: { error?: unknown } = {};
  let onChange: (() => void) | undefined;
  tasks.queue.watch(id, ({ progress, log, error }) => {
    const { at: _, ...update } = progress ?? {};
    if (progress) responder.progress(update);
    else if (log) responder.log(log as LogEntry);
    else if (error !== undefined) thrown = { error };
    else onChange?.();
  });
  return { id, settled, answer: (key, answer) => respond("input", key, toResponse(answer)), consent, skip, cancel };

  async function settled(): Promise<TaskSnapshot> {
    const task = await idle();
    const steps = await tasks.queue.timeline(task);
    checkCrashed(task, steps, crashAfter);
    const outcome = hasEnded(task) && {
      result: tasks.service.result(task, caller.principal),
      repairs: [],
      ...thrown,
    };
    return {
      status: task.status,
      statusMessage: statusMessage(task, caller.principal),
      questions: task.questions
        .filter((open) => "form" in open)
        .map(({ name, message, form }) => ({ key: name, message, form })),
      steps,
      result: outcome ? toCallResult(outcome, responder) : undefined,
    };
  }

  async function consent(key: string, yes = true): Promise<TaskSnapshot> {
    if (typeof yes !== "boolean") throw new TypeError(`consent() takes true or false, not ${preview(yes)}.`);
    return respond("consent", key, toResponse({ confirm: yes }));
  }

  async function skip(duration: Duration): Promise<TaskSnapshot> {
    let left = toMilliseconds("The time to skip", duration);
    for (;;) {
      const { sleeps, questions } = await idle();
      const waits = [
        ...sleeps.map(({ name, until }) => ({ kind: "sleep" as const, name, until })),
        ...questions.map(({ key, until }) => ({ kind: "question" as const, name: key, until })),
      ].map((wait) => {
        const key = `${wait.kind} ${wait.name}`;
        return { ...wait, key, due: wait.until - Date.now() - (skipped.get(key) ?? 0) };
      });
      const [next] = waits.toSorted((a, b) => a.due - b.due);
      const passed = Math.max(Math.min(next?.due ?? 0, left), 0);
      for (const { key } of waits) skipped.set(key, (skipped.get(key) ?? 0) + passed);
      if (!next || next.due > left) return settled();
      left -= passed;
      await tasks.queue.resolve(id, next, null);
    }
  }

  async function cancel(): Promise<TaskSnapshot> {
    await tasks.queue.cancel(id);
    return settled();
  }

  async function respond(kind: PendingInput["kind"], key: string, response: object): Promise<TaskSnapshot> {
    const task = await idle();
    const question = pickQuestion(task, task.questions.find(({ name }) => name === key)?.key ?? key);
    if (question.kind !== kind) throw new ToolError(`"${key}" asks for ${question.kind}, and not for ${kind}.`);
    await tasks.service.answer(task, { [question.key]: response }, caller);
    return settled();
  }

  async function idle(): Promise<Task> {
    for (;;) {
      let timer: NodeJS.Timeout | undefined;
      const changed = new Promise<void>((resolve) => {
        onChange = resolve;
        timer = setTimeout(resolve, POLL_INTERVAL_MS);
      });
      try {
        const task = await tasks.queue.get(id, { evenIfExpired: true });
        if (!task) throw new Error("The task has expired.");
        checkRuns(task);
        if (task.isIdle) return task;
        await changed;
      } finally {
        clearTimeout(timer);
      }
    }
  }
}

/** Throws if the task ended without the step that it should crash after, so that such a test cannot pass by mistake. */
export function checkCrashed(task: Task, timeline: readonly TimelineEntry[], crashAfter: string | undefined): void {
  const steps = timeline.filter(({ kind }) => kind === "step").map(({ name }) => name);
  if (crashAfter === undefined || !hasEnded(task) || steps.includes(crashAfter)) return;
  throw new Error(`The task ran no step "${crashAfter}" to crash after.${didYouMean(crashAfter, steps)}`);
}

/** Throws if the task keeps being deferred, as when `loadUser` always throws. */
export function checkRuns({ isStuck, obstacle }: Task): void {
  if (isStuck) throw new Error(`The task cannot run: ${obstacle}`);
}

/** Ends each of a task's sleeps as soon as the task is idle, until the returned function is called. */
export function skipSleeps({ service, queue }: TasksExtension, task: Task): () => void {
  return service.observe(task, ({ id, sleeps, isIdle }) => {
    const [next] = sleeps.toSorted((a, b) => a.until - b.until);
    if (next && isIdle) queue.resolve(id, { kind: "sleep", name: next.name }, null).catch(() => {});
  });
}
