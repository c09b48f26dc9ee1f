import { setTimeout as sleep } from "node:timers/promises";
import { asDelay, withTimeout } from "../../../core/async.ts";
import type { Progress } from "../../../core/context.ts";
import { messageOf } from "../../../core/errors.ts";
import type { ResolvedLimits } from "../../../core/limits.ts";
import type { Logger } from "../../../core/log.ts";
import { shorten } from "../../../core/text.ts";
import { inUnits } from "../../../core/units.ts";
import { Execution } from "./execution.ts";
import { readHealth, type Health } from "./health.ts";
import type { Attempt, Claim } from "./journal.ts";
import type { Interruption } from "./suspension.ts";
import { progressWriter, type ProgressWriter, type TaskEvent, type TaskEvents } from "./task-events.ts";
import type { TaskTable } from "./task-table.ts";
import { shortId, type TaskResult } from "./task.ts";

/** A task, as it is handed to the function that runs it. */
export interface Job {
  /** The input that the task was created with. */
  readonly input: unknown;
  /** Whether the task's code has run before. */
  readonly resumed: boolean;
  readonly execution: Execution;
  progress(update: Progress): void;
  emit(event: TaskEvent): void;
}

/** Runs a task's code. If it throws, the task cannot be run here and now, and is deferred. */
export type RunTask = (job: Job) => Promise<TaskResult>;

/** How a runner gets and gives up its slot among the tasks that a worker runs at a time. */
export interface Slots {
  wants(id: string): boolean;
  /** Whether one more task may wait in memory. */
  hasRoomToWait(): boolean;
  onSlotFreed(): void;
  /** Resolves once a task that has waited in memory has a slot again. */
  takeSlot(runner: TaskRunner): Promise<void>;
}

/** What the task runners of one worker share. */
export interface WorkerContext extends Slots {
  readonly table: TaskTable;
  readonly taskEvents: TaskEvents;
  readonly limits: ResolvedLimits;
  readonly log: Logger;
  readonly runTask: RunTask;
  /** The tasks that are to crash, each after the step with this name. */
  readonly crashes: Map<string, string>;
  /** The id of the task in this worker that may have crashed other workers. */
  suspect?: string | undefined;
}

/** This delay lets questions that are asked together be announced together, while another branch is still busy. */
const QUESTION_DEBOUNCE_MS = 50;
const MAX_DEFERRAL_REASON_LENGTH = 1000;
const SUSPECT_AFTER_CRASHES = 2;
/** A suspect waits this long, so that others which were claimed with it are released before it can crash the process. */
const QUARANTINE_MS = 250;
const MIN_DEFERRAL_MS = 1000;
const MAX_DEFERRAL_MS = 60_000;
const RENEWALS_PER_LEASE = 4;

/** What becomes of a run when a claim ends. */
type ClaimEnd =
  | { readonly kind: "finish"; readonly result: TaskResult }
  | Extract<Interruption, { kind: "wait" }>
  | { readonly kind: "release"; readonly delay: number; readonly keepsPlace?: boolean; readonly obstacle?: string };

/** Runs one claimed task until it ends or has to wait, and renews its lease meanwhile. */
export class TaskRunner {
  readonly id: string;
  /** The caller whose share of the worker it takes, if that is shared out. */
  readonly share: string | undefined;
  /** Whether it counts against `taskConcurrency`. It does not while it waits in memory. */
  hasSlot = true;
  /** When it got its slot or last finished a step, by `performance.now()`. */
  advancedAt = performance.now();
  readonly #input: { readonly share?: string; readonly tool?: string };
  readonly #claim: Claim;
  readonly #context: WorkerContext;
  readonly #progress: ProgressWriter;
  #execution: Execution | undefined;
  #announcement: NodeJS.Timeout | undefined;
  /** Heartbeats are counted instead of time, since a blocked event loop is no sign that the store cannot be reached. */
  #beatsSinceRenewal = 0;
  /** Whether a process has died with the task since it last finished a step. Waiting in memory would expose it to more. */
  #hasCrashed = false;
  #isStopped = false;
  #isLost = false;

  constructor(claim: Claim, context: WorkerContext) {
    this.id = claim.id;
    this.#claim = claim;
    this.#context = context;
    this.#input = JSON.parse(claim.input) as { share?: string; tool?: string };
    this.share = this.#input.share;
    this.#progress = progressWriter(claim.id, context.table, context.taskEvents);
  }

  get isExecuting(): boolean {
    return this.#execution?.suspension.isOver === false;
  }

  get isIdle(): boolean {
    return this.#execution?.pauses.isIdle ?? false;
  }

  /** Says for the log which task this is, and what it is doing. */
  describe(): string {
    const [step] = this.#execution?.runningSteps ?? [];
    return `${this.#input.tool} ${shortId(this.id)}${step === undefined ? "" : ` in the step "${step}"`}`;
  }

  /** Runs the task. The promise never rejects. */
  async run(): Promise<void> {
    const { limits, taskEvents } = this.#context;
    const heartbeat = setInterval(() => this.#beat(), asDelay(limits.taskLease / RENEWALS_PER_LEASE));
    try {
      await this.#runClaim();
    } catch (error) {
      await this.#reportFault(error);
      // If this fails too, the lease runs out instead.
      await this.#claim.release(limits.taskRetryDelay).catch(() => {});
    } finally {
      clearInterval(heartbeat);
      clearTimeout(this.#announcement);
      this.#claim.close();
      this.#clearSuspicion();
      taskEvents.changed(this.id);
    }
  }

  /** Finds out whether the task has been cancelled, taken over or answered. */
  check(): void {
    this.#execution?.checkWaits();
    void this.renew();
  }

  /** Renews the lease, and stops the task if it has been cancelled or taken over. */
  async renew(): Promise<void> {
    const limit = this.#context.limits.taskLease / RENEWALS_PER_LEASE;
    const renewed = this.#claim.renew().then((isHeld) => {
      if (isHeld) this.#beatsSinceRenewal = 0;
      else this.#lose("it was cancelled, or another worker took it over");
    });
    // A renewal that fails is made up for by the next, until the lease has run out.
    await withTimeout(limit, renewed).catch(() => {});
  }

  stop(why: string): void {
    this.#isStopped = true;
    this.#execution?.suspension.abort({ kind: "release" }, why);
  }

  /** Releases a task that waits in memory, if the worker is no longer to run it. */
  leaveIfUnwanted(): void {
    if (!this.hasSlot && !this.#context.wants(this.id)) this.#execution?.suspension.end({ kind: "release" });
  }

  #beat(): void {
    this.#beatsSinceRenewal++;
    if (this.#beatsSinceRenewal > RENEWALS_PER_LEASE) this.#lose("the store cannot be reached");
    else this.check();
  }

  #lose(why: string): void {
    this.#isLost = true;
    this.#claim.close();
    this.stop(why);
  }

  /** Logs a write that failed, unless it was refused because the task is no longer this worker's. */
  async #reportFault(error: unknown): Promise<void> {
    await this.renew();
    if (this.#isLost) return;
    this.#context.log("warn", `Task ${shortId(this.id)} will go on from its last stored step: ${messageOf(error)}`);
  }

  async #runClaim(): Promise<void> {
    const claim = this.#claim;
    const history = await claim.history();
    const health = await readHealth(this.#context.table, claim, history);
    const end = await this.#advance(history, health);
    await this.#progress.close(end.kind !== "finish" && !this.#isLost);
    if (end.kind === "finish") return claim.finish(JSON.stringify(end.result));
    if (this.#isLost) return claim.release(0);
    const obstacle = end.kind === "release" ? end.obstacle : undefined;
    const ran = this.#execution !== undefined && obstacle === undefined;
    await health.recordCleanEnd({ obstacle, ran, isRetrying: end.kind === "wait" && end.isRetry });
    return end.kind === "wait" ? claim.suspend(end.until) : claim.release(end.delay, end);
  }

  /** Takes the task as far as it can go here. */
  async #advance(history: readonly Attempt[], health: Health): Promise<ClaimEnd> {
    const context = this.#context;
    if (health.crashes >= context.limits.taskCrashes) {
      return this.#fail(`The process that ran it died ${health.crashes} times in a row, so it is not run again.`);
    }
    if (!(await this.#mayBegin(health.crashes))) return { kind: "release", delay: MIN_DEFERRAL_MS, keepsPlace: true };
    if (this.#isStopped || !context.wants(this.id)) return { kind: "release", delay: 0 };
    this.#hasCrashed = health.crashes > 0;
    const outcome = await this.#execute(history, health.hasRun);
    if (outcome instanceof Error) return this.#defer(outcome, health.deferredForMs());
    if (outcome.kind === "fail") return this.#fail(outcome.message);
    if (outcome.kind !== "release") return outcome;
    if (outcome.fault === undefined) return { kind: "release", delay: 0 };
    await this.#reportFault(outcome.fault);
    return { kind: "release", delay: context.limits.taskRetryDelay };
  }

  /** Leaves a task that cannot be run here for another worker, or for later. */
  #defer(reason: Error, waited: number): ClaimEnd {
    const { limits, log } = this.#context;
    if (waited >= limits.taskTimeout) return this.#fail(`No worker could run it for ${inUnits(waited)}.`, reason);
    if (waited === 0) log("warn", `Task ${shortId(this.id)} is deferred: ${reason.message}`);
    const delay = Math.min(Math.max(waited / 10, MIN_DEFERRAL_MS), MAX_DEFERRAL_MS);
    return { kind: "release", delay, obstacle: shorten(reason.message, MAX_DEFERRAL_REASON_LENGTH) };
  }

  /** Tasks that crashed together are run one at a time, so that only the one at fault fails. */
  async #mayBegin(crashes: number): Promise<boolean> {
    if (crashes < SUSPECT_AFTER_CRASHES) return true;
    this.#context.suspect ??= this.id;
    return this.#context.suspect === this.id && sleep(QUARANTINE_MS, true);
  }

  #clearSuspicion(): void {
    if (this.#context.suspect === this.id) this.#context.suspect = undefined;
  }

  /** Returns the task's result, why it was interrupted, or an error if it cannot be run here. */
  async #execute(
    history: readonly Attempt[],
    resumed: boolean,
  ): Promise<Extract<ClaimEnd, { kind: "finish" }> | Interruption | Error> {
    const { id } = this;
    const context = this.#context;
    const execution = new Execution(id, this.#claim, history, {
      limits: context.limits,
      shouldLeave: () => !context.wants(id),
      shouldCrash(step) {
        const isDue = context.crashes.get(id) === step;
        if (isDue) context.crashes.delete(id);
        return isDue;
      },
      onStep: () => {
        this.advancedAt = performance.now();
        this.#hasCrashed = false;
        this.#clearSuspicion();
      },
      giveUpSlot: () => this.#giveUpSlot(),
      takeSlot: async () => {
        await context.takeSlot(this);
        this.advancedAt = performance.now();
      },
      onIdle: () => context.taskEvents.emit(id, {}),
      onRetry: (step, attempt, error) =>
        context.log(
          "warn",
          `Task ${shortId(id)}: try ${attempt} of the step "${step}" failed, and it will be retried`,
          error,
        ),
      onWait: () => this.#announceWait(),
    });
    this.#execution = execution;
    const ended = context.runTask({
      input: this.#input,
      resumed,
      execution,
      progress: (update) => this.#progress.report(update, execution.isReplaying),
      emit: (event) => context.taskEvents.emit(id, event),
    });
    const outcome = ended.then(
      (result) => execution.stepLimit.overrun ?? ({ kind: "finish", result } as const),
      (error: unknown) => new Error(messageOf(error)),
    );
    try {
      return await Promise.race([execution.interrupted, outcome]);
    } finally {
      execution.finish();
    }
  }

  #giveUpSlot(): boolean {
    const context = this.#context;
    if (this.#hasCrashed || !context.wants(this.id) || !context.hasRoomToWait()) return false;
    this.hasSlot = false;
    context.onSlotFreed();
    return true;
  }

  #announceWait(): void {
    if (this.#announcement) return;
    this.#announcement = setTimeout(() => {
      this.#announcement = undefined;
      this.#context.taskEvents.changed(this.id);
    }, QUESTION_DEBOUNCE_MS).unref();
  }

  #fail(why: string, cause?: Error): ClaimEnd {
    const masked = `The task failed. ${why}`;
    const message = cause ? `${masked} ${cause.message}` : masked;
    this.#context.log("error", `Task ${shortId(this.id)}: ${message}`);
    return { kind: "finish", result: { failure: { message, masked } } };
  }
}
