import { setTimeout as sleep } from "node:timers/promises";
import { asDelay, withTimeout } from "../../../core/async.ts";
import type { Progress } from "../../../core/context.ts";
import { messageOf } from "../../../core/errors.ts";
import type { ResolvedLimits } from "../../../core/limits.ts";
import type { Logger } from "../../../core/log.ts";
import { shorten } from "../../../core/text.ts";
import { inUnits } from "../../../core/units.ts";
import { Execution } from "./execution.ts";
import { readHealth } from "./health.ts";
import type { Claim, Journal } from "./journal.ts";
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

/** What the task runners of one worker share. */
export interface WorkerContext {
  readonly table: TaskTable;
  readonly taskEvents: TaskEvents;
  readonly limits: ResolvedLimits;
  readonly log: Logger;
  readonly runTask: RunTask;
  /** The tasks that are to crash, each after the step with this name. */
  readonly crashes: Map<string, string>;
  /** The id of the task in this worker that may have crashed other workers. */
  suspect?: string | undefined;
  wants(id: string): boolean;
}

/** This delay lets questions that are asked together be announced together, while another branch is still busy. */
const QUESTION_DEBOUNCE_MS = 50;
const MAX_DEFERRAL_REASON_LENGTH = 1000;
const SUSPECT_AFTER_CRASHES = 2;
/** A suspect waits this long, so that others which were claimed with it are released before it can crash the process. */
const QUARANTINE_MS = 250;
const MIN_DEFERRAL_MS = 1000;
const MAX_DEFERRAL_MS = 60_000;

/** Runs one claimed task until it ends or has to wait, and renews its lease meanwhile. */
export class TaskRunner {
  readonly id: string;
  /** The caller whose share of the worker it takes, if that is shared out. */
  readonly share: string | undefined;
  readonly #input: { readonly share?: string };
  readonly #claim: Claim;
  readonly #context: WorkerContext;
  readonly #progress: ProgressWriter;
  #execution: Execution | undefined;
  #isStopped = false;
  #renewedAt = performance.now();
  #isLost = false;

  constructor(claim: Claim, context: WorkerContext) {
    this.id = claim.id;
    this.#claim = claim;
    this.#context = context;
    this.#input = JSON.parse(claim.input) as { share?: string };
    this.share = this.#input.share;
    this.#progress = progressWriter(claim.id, context.table, context.taskEvents);
  }

  /** Runs the task. The promise never rejects. */
  async run(): Promise<void> {
    const { limits, log, taskEvents } = this.#context;
    const heartbeat = setInterval(() => void this.renew(), asDelay(limits.taskLease / 4));
    try {
      const options = { isHeld: () => !this.#isLost && !this.#isOverdue, retryDelay: limits.taskRetryDelay };
      await this.#claim.run((journal) => this.#runClaim(journal), options);
    } catch (error) {
      if (!this.#isLost)
        log("warn", `Task ${shortId(this.id)} will go on from its last stored step: ${messageOf(error)}`);
    } finally {
      clearInterval(heartbeat);
      this.#clearSuspicion();
      taskEvents.changed(this.id);
    }
  }

  /** Renews the lease, and stops the task if it has been cancelled or taken over. */
  async renew(): Promise<void> {
    const askedAt = performance.now();
    const isHeld = await withTimeout(this.#context.limits.taskLease / 4, this.#claim.renew()).catch(() => undefined);
    if (isHeld) this.#renewedAt = Math.max(this.#renewedAt, askedAt);
    else if (isHeld === false || this.#isOverdue) {
      this.#isLost = true;
      this.stop(isHeld === false ? "it was cancelled, or another worker took it over" : "the store cannot be reached");
    }
  }

  stop(why: string): void {
    this.#isStopped = true;
    this.#execution?.abort(why);
  }

  get #isOverdue(): boolean {
    return performance.now() - this.#renewedAt > this.#context.limits.taskLease;
  }

  async #runClaim(journal: Journal): Promise<string> {
    const context = this.#context;
    const health = await readHealth(context.table, this.#claim, journal.history);
    if (health.crashes >= context.limits.taskCrashes) {
      return this.#fail(`The process that ran it died ${health.crashes} times in a row, so it is not run again.`);
    }
    let obstacle: string | undefined;
    try {
      if (!(await this.#mayBegin(health.crashes))) throw journal.release(MIN_DEFERRAL_MS, { keepsPlace: true });
      if (this.#isStopped || !context.wants(this.id)) throw journal.release(0);
      const result = await this.#execute(journal, health.hasRun);
      if (!(result instanceof Error)) return JSON.stringify(result);
      const waited = health.deferredForMs();
      if (waited >= context.limits.taskTimeout)
        return this.#fail(`No worker could run it for ${inUnits(waited)}.`, result);
      if (waited === 0) context.log("warn", `Task ${shortId(this.id)} is deferred: ${result.message}`);
      obstacle = shorten(result.message, MAX_DEFERRAL_REASON_LENGTH);
      throw journal.release(Math.min(Math.max(waited / 10, MIN_DEFERRAL_MS), MAX_DEFERRAL_MS));
    } catch (interruption) {
      await this.#progress.close(!this.#isLost);
      if (!this.#isLost) await health.recordCleanEnd(obstacle, this.#execution !== undefined && obstacle === undefined);
      throw interruption;
    } finally {
      await this.#progress.close(false);
    }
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

  /** Returns the task's result, or an error if it cannot be run here. Throws if the execution is interrupted. */
  async #execute(journal: Journal, resumed: boolean): Promise<TaskResult | Error> {
    const { id } = this;
    const context = this.#context;
    const execution = new Execution(id, journal, {
      resultBytes: context.limits.dataBytes,
      shouldLeave: () => !context.wants(id),
      shouldCrash(step) {
        const isDue = context.crashes.get(id) === step;
        if (isDue) context.crashes.delete(id);
        return isDue;
      },
      onStep: () => this.#clearSuspicion(),
      onRetry: (step, attempt, error) =>
        context.log(
          "warn",
          `Task ${shortId(id)}: try ${attempt} of the step "${step}" failed, and it will be retried`,
          error,
        ),
      onWait: () => void setTimeout(() => context.taskEvents.changed(id), QUESTION_DEBOUNCE_MS).unref(),
    });
    this.#execution = execution;
    const ended = context.runTask({
      input: this.#input,
      resumed,
      execution,
      progress: (update) => this.#progress.report(update, execution.isReplaying),
      emit: (event) => context.taskEvents.emit(id, event),
    });
    try {
      return await Promise.race([execution.interrupted, ended.catch((error: unknown) => new Error(messageOf(error)))]);
    } finally {
      execution.suspension.finish();
    }
  }

  #fail(why: string, cause?: Error): string {
    const masked = `The task failed. ${why}`;
    const message = cause ? `${masked} ${cause.message}` : masked;
    this.#context.log("error", `Task ${shortId(this.id)}: ${message}`);
    return JSON.stringify({ failure: { message, masked } } satisfies TaskResult);
  }
}
