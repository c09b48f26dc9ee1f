import { setTimeout as sleep } from "node:timers/promises";
import type { Backend, StepAttempt, Workflow, WorkflowRun } from "openworkflow/internal";
import { getOwn } from "../../../../core/json.ts";
import { keepContext, unobserved } from "../../../../core/telemetry.ts";
import type { Attempt, Claim, Done, Journal } from "../journal.ts";
import { shortId } from "../task.ts";
import { dateAfter, type Driver } from "./driver.ts";
import { executeWorkflow, WORKFLOW_STEP_LIMIT } from "./internals.ts";
import { signalName } from "./tables.ts";

type Steps = Parameters<Workflow<unknown, string, unknown>["fn"]>[0]["step"];

/** The terms on which a run is held. */
interface Lease {
  readonly workerId: string;
  readonly leaseDurationMs: number;
}

/** The operations on a run that bypass the engine's executor. */
interface Controls {
  readonly signal: Journal["signal"];
  readonly keepPlace: () => Promise<void>;
}

/**
 * A run that this worker has claimed, and that the engine's executor runs once. The executor always records a span, so
 * it is given neither the task's whole id nor the reason for a step's failure. This class restores both in each write.
 */
export class HeldRun implements Claim {
  readonly id: string;
  readonly input: string;
  readonly count: number;
  readonly #driver: Driver;
  readonly #run: WorkflowRun;
  readonly #lease: Lease;
  readonly #controls: Controls;
  /** The notes, by the name of their attempt. */
  readonly #notes = new Map<string, string>();
  /** The reasons why steps failed, by the message that the executor was given instead. */
  readonly #reasons = new Map<string, string>();
  #history: Attempt[] = [];
  #release: { readonly delay: number; readonly keepsPlace: boolean } | undefined;
  #fault: Error | undefined;

  constructor(driver: Driver, run: WorkflowRun, lease: Lease, controls: Controls) {
    this.id = run.id;
    this.input = run.input as string;
    this.count = run.attempts;
    this.#driver = driver;
    this.#run = run;
    this.#lease = lease;
    this.#controls = controls;
  }

  renew(): Promise<boolean> {
    const { backend, unsynced } = this.#driver;
    return unsynced(() => backend.extendWorkflowRunLease({ workflowRunId: this.id, ...this.#lease })).then(
      () => true,
      (error: unknown) => (isRefusal(error) ? false : Promise.reject(error)),
    );
  }

  async run(...[work, { isHeld, retryDelay }]: Parameters<Claim["run"]>): Promise<void> {
    const writer = new RetryingWriter((error) => !isRefusal(error) && isHeld());
    await executeWorkflow({
      backend: this.#backend(writer, retryDelay) as Backend,
      workflowRun: { ...this.#run, id: shortId(this.id) },
      workerId: this.#lease.workerId,
      workflowFn: ({ step }) => work(this.#journal(step, retryDelay)),
    });
    if (this.#fault) throw this.#fault;
  }

  /** Returns the back end for the executor, with only the methods that it calls. */
  #backend(writer: RetryingWriter, retryDelay: number): Partial<Backend> {
    const { backend, unsynced } = this.#driver;
    const own = { workflowRunId: this.id, workerId: this.#lease.workerId };
    return {
      listStepAttempts: async (params) => {
        if (this.count === 1) return { data: [], pagination: { next: null, prev: null } };
        const page = await backend.listStepAttempts({ ...params, ...own });
        this.#history = page.data.map(toAttempt);
        writer.follow(this.#history);
        return page;
      },
      createStepAttempt: (params) =>
        unsynced(() =>
          backend.createStepAttempt({ ...params, ...own, config: { note: this.#notes.get(params.stepName)! } }),
        ),
      failStepAttempt: ({ error: { message }, ...params }) =>
        backend.failStepAttempt({ ...params, ...own, error: { message: this.#reasons.get(message) ?? message } }),
      // The executor returns the output that was stored, and so passes the `Done` on to the journal.
      completeStepAttempt: ({ output, ...params }) =>
        writer.inOrder((order) => backend.completeStepAttempt({ ...params, ...own, output: toDone(order, output) })),
      completeWorkflowRun: (params) => writer.retry(() => backend.completeWorkflowRun({ ...params, ...own })),
      sleepWorkflowRun: (params) => writer.retry(() => backend.sleepWorkflowRun({ ...params, ...own })),
      rescheduleWorkflowRunAfterFailedStepAttempt: (params) =>
        backend.rescheduleWorkflowRunAfterFailedStepAttempt({ ...params, ...own }),
      getWorkflowRun: () => backend.getWorkflowRun(own),
      getSignalDelivery: (params) => backend.getSignalDelivery(params),
      // A task's own failure is stored as its output. A failure here is not the task's fault, so the run is
      // rescheduled.
      failWorkflowRun: async ({ error }) => {
        if (error.name !== "Released") this.#fault = new Error(error.message);
        const { delay, keepsPlace } = this.#release ?? { delay: retryDelay, keepsPlace: false };
        // A sleep would not do, because the engine ends it early whenever the run has an unread answer.
        const run = await backend.rescheduleWorkflowRunAfterFailedStepAttempt({
          ...own,
          error: { message: "Released" },
          availableAt: delay > 0 ? new Date(Date.now() + delay) : this.#run.createdAt,
        });
        if (keepsPlace) await this.#controls.keepPlace();
        return run;
      },
    };
  }

  #journal(steps: Steps, retryDelay: number): Journal {
    const retryPolicy = {
      initialInterval: `${retryDelay}ms`,
      maximumInterval: `${retryDelay * 100}ms`,
      maximumAttempts: 0,
    } as const;
    return {
      history: this.#history,
      capacity: WORKFLOW_STEP_LIMIT,
      step: (name, note, attempt) => {
        this.#notes.set(name, note);
        const within = keepContext();
        const hidden = (reason: unknown): never => {
          this.#reasons.set(`The ${name} failed.`, String(reason));
          throw new Error(`The ${name} failed.`);
        };
        const tried = (): Promise<unknown> => within(attempt).catch(hidden);
        return unobserved(() => steps.run({ name, retryPolicy }, tried)) as Promise<Done>;
      },
      wait: (name, note, milliseconds) => {
        this.#notes.set(name, note);
        const options = { name, signal: signalName(this.id, name), timeout: dateAfter(milliseconds) };
        const done: Promise<unknown> = steps.waitForSignal(options);
        return done.catch((error: unknown) => Promise.reject(withoutIds(error))) as Promise<Done>;
      },
      signal: this.#controls.signal,
      release: (delay, { keepsPlace = false } = {}) => {
        this.#release = { delay, keepsPlace };
        return Object.assign(new Error("The run is left for later."), { name: "Released" });
      },
      explain(error) {
        const name = getOwn(error, "name");
        if (name === "SleepSignalError") return { kind: "wait", until: Number(getOwn(error, "resumeAt")) };
        return name === "StepError" ? { kind: "retry" } : undefined;
      },
    };
  }
}

/** Removes the ids of the run and its signal from a suspension's error. The engine uses them only for its span. */
function withoutIds(error: unknown): unknown {
  const attempt = getOwn(error, "attempt") as StepAttempt | undefined;
  return attempt
    ? Object.assign(error as Error, { attempt: { stepName: attempt.stepName, kind: attempt.kind } })
    : error;
}

/** Whether the engine has refused a write, because this worker no longer holds the run. */
function isRefusal(error: unknown): boolean {
  return error instanceof Error && error.constructor === Error && error.message.startsWith("Failed to ");
}

const RETRY_DELAY_MS = 200;

/** Retries the writes of one claim, so that finished work is not lost while the database restarts. */
class RetryingWriter {
  readonly #isRetryable: (error: unknown) => boolean;
  #order = 0;
  #last: Promise<unknown> = Promise.resolve();

  constructor(isRetryable: (error: unknown) => boolean) {
    this.#isRetryable = isRetryable;
  }

  /** Continues the numbering from where earlier claims left it. */
  follow(history: readonly Attempt[]): void {
    this.#order = Math.max(this.#order, ...history.map(({ order = 0 }) => order));
  }

  async retry<Result>(write: () => Promise<Result>): Promise<Result> {
    for (; ; await sleep(RETRY_DELAY_MS)) {
      try {
        return await write();
      } catch (error) {
        if (!this.#isRetryable(error)) throw error;
      }
    }
  }

  /** Gives `write` the next number. Such writes may overlap, but they settle in the order of their numbers. */
  inOrder<Result>(write: (order: number) => Promise<Result>): Promise<Result> {
    const order = ++this.#order;
    const written = this.retry(() => write(order));
    const settled = Promise.allSettled([this.#last, written]).then(() => written);
    this.#last = settled;
    return settled;
  }
}

/** Converts an attempt's `output` to a `Done`. The output is a step's result, a wait's `{ data }`, or null after a time-out. */
function toDone(order: number, output: unknown): { order: number; value?: string } {
  const value = typeof output === "string" ? output : (getOwn(output, "data") as string | undefined);
  return { order, ...(value !== undefined && { value }) };
}

export function toAttempt(attempt: StepAttempt): Attempt {
  const { status, output } = attempt;
  const until = getOwn(attempt.context, "timeoutAt");
  return {
    name: attempt.stepName,
    note: getOwn(attempt.config, "note") as string,
    isWait: attempt.kind === "signal-wait",
    state: status === "running" || status === "failed" ? status : "done",
    value: (status === "failed" ? getOwn(attempt.error, "message") : getOwn(output, "value")) as string | undefined,
    order: getOwn(output, "order") as number | undefined,
    startedAt: attempt.createdAt.getTime(),
    endedAt: attempt.finishedAt?.getTime(),
    until: typeof until === "string" ? Date.parse(until) : undefined,
  };
}
