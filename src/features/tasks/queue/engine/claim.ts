import { setTimeout as sleep } from "node:timers/promises";
import type {
  Backend,
  CreateStepAttemptParams,
  ExtendWorkflowRunLeaseParams,
  StepAttempt,
  WorkflowRun,
} from "openworkflow/internal";
import { getOwn } from "../../../../core/json.ts";
import { asOutage, StoreOutage } from "../../../../store/database.ts";
import type { Attempt, Claim, Done, Journal } from "../journal.ts";
import { toDate, type Driver } from "./driver.ts";
import type { LeaseKeeper } from "./lease-keeper.ts";
import { signalName } from "./tables.ts";

/** What a held run needs beside the engine's back end. */
interface Controls {
  /** When the claim was sent to the store, by this process's clock. */
  readonly askedAt: number;
  readonly keeper: LeaseKeeper;
  readonly signal: Journal["signal"];
  readonly signalTime: (attempt: string) => Promise<number>;
  readonly keepPlace: () => Promise<void>;
}

const RETRY_DELAY_MS = 200;
const HISTORY_PAGE_SIZE = 10_000;
/** The store's clock is taken to agree with this process's while they are no further apart than this. */
const CLOCK_TOLERANCE_MS = 1000;

/** A run that this worker has claimed. The engine's back end makes each write, and refuses it once the run is not held. */
export class HeldRun implements Claim {
  readonly id: string;
  readonly input: string;
  readonly count: number;
  readonly signal: Journal["signal"];
  readonly #backend: Backend;
  readonly #unsynced: Driver["unsynced"];
  readonly #createdAt: Date;
  readonly #lease: ExtendWorkflowRunLeaseParams;
  readonly #own: { readonly workflowRunId: string; readonly workerId: string };
  readonly #controls: Controls;
  /** How far the store's clock is ahead of this process's. */
  #clockOffset = 0;
  /** The position of the attempt that was completed last. */
  #order = 0;
  #lastCompletion: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(
    { backend, unsynced }: Driver,
    run: WorkflowRun,
    lease: ExtendWorkflowRunLeaseParams,
    controls: Controls,
  ) {
    this.id = run.id;
    this.input = run.input as string;
    this.count = run.attempts;
    this.signal = controls.signal;
    this.#backend = backend;
    this.#unsynced = unsynced;
    this.#createdAt = run.createdAt;
    this.#lease = lease;
    this.#own = { workflowRunId: run.id, workerId: lease.workerId };
    this.#controls = controls;
    this.#compareClocks(run, controls.askedAt);
  }

  now(): number {
    return Date.now() + this.#clockOffset;
  }

  async history(): Promise<Attempt[]> {
    const history = this.count === 1 ? [] : await this.#retry(() => readHistory(this.#backend, this.id));
    this.#order = history.reduce((last, { order = 0 }) => Math.max(last, order), 0);
    return history;
  }

  async renew(): Promise<boolean> {
    const askedAt = Date.now();
    try {
      this.#compareClocks(await this.#unsynced(() => this.#backend.extendWorkflowRunLease(this.#lease)), askedAt);
    } catch (error) {
      // The engine has no class of error for a refusal, so the run is read to tell one from a fault.
      const run = await this.#backend.getWorkflowRun(this.#own);
      if (run?.status === "running" && run.workerId === this.#own.workerId) throw error;
      return false;
    }
    if (!this.#isClosed) this.#controls.keeper.renewed();
    return true;
  }

  async begin(stepName: string, note: string, until?: number): Promise<string> {
    const step = { ...this.#own, stepName, config: { note }, kind: "function", context: null } as const;
    // A write that is repeated may be stored twice. A step then has one more attempt, but a wait must have only one.
    if (until === undefined) return (await this.#retry(() => this.#create(step))).id;
    const signal = signalName(this.id, stepName);
    const context = { kind: "signal-wait", signal, timeoutAt: toDate(until).toISOString() } as const;
    return (await this.#create({ ...step, kind: "signal-wait", context })).id;
  }

  complete(stepAttemptId: string, value: string | undefined): Promise<Done> {
    this.#order++;
    const output = { order: this.#order, ...(value !== undefined && { value }) };
    const written = this.#retry(() => this.#backend.completeStepAttempt({ ...this.#own, stepAttemptId, output }));
    const settled = Promise.allSettled([this.#lastCompletion, written]).then(() => written);
    this.#lastCompletion = settled;
    return settled.then(() => output);
  }

  async fail(stepAttemptId: string, message: string): Promise<void> {
    await this.#retry(() => this.#backend.failStepAttempt({ ...this.#own, stepAttemptId, error: { message } }));
  }

  signalOf(stepAttemptId: string): ReturnType<Journal["signalOf"]> {
    return this.#retry(async () => {
      const value = (await this.#backend.getSignalDelivery({ stepAttemptId })) as string | undefined;
      return value === undefined ? undefined : { value, sentAt: await this.#controls.signalTime(stepAttemptId) };
    });
  }

  async finish(output: string): Promise<void> {
    await this.#retry(() => this.#backend.completeWorkflowRun({ ...this.#own, output }));
  }

  async suspend(until: number): Promise<void> {
    await this.#retry(() => this.#backend.sleepWorkflowRun({ ...this.#own, availableAt: toDate(until) }));
  }

  async release(...[delay, { keepsPlace = false } = {}]: Parameters<Claim["release"]>): Promise<void> {
    // A sleep would not do, because the engine ends it early whenever the run has an unread answer.
    await this.#backend.rescheduleWorkflowRunAfterFailedStepAttempt({
      ...this.#own,
      error: { message: "Released" },
      availableAt: delay > 0 ? toDate(this.now() + delay) : this.#createdAt,
    });
    if (keepsPlace) await this.#controls.keepPlace();
  }

  close(): void {
    this.#isClosed = true;
    this.#controls.keeper.close();
  }

  #create(attempt: CreateStepAttemptParams): Promise<StepAttempt> {
    return this.#unsynced(() => this.#backend.createStepAttempt(attempt));
  }

  /** Retries during an outage, so that finished work is not lost while the database restarts. */
  async #retry<Result>(work: () => Promise<Result>): Promise<Result> {
    for (; ; await sleep(RETRY_DELAY_MS)) {
      try {
        return await work();
      } catch (error) {
        if (this.#isClosed || !(error instanceof StoreOutage || asOutage(error) instanceof StoreOutage)) throw error;
      }
    }
  }

  /** `run` was updated by the store's clock at some time between `askedAt` and now. */
  #compareClocks({ updatedAt }: WorkflowRun, askedAt: number): void {
    const storeTime = updatedAt.getTime();
    const agrees = storeTime > askedAt - CLOCK_TOLERANCE_MS && storeTime < Date.now() + CLOCK_TOLERANCE_MS;
    this.#clockOffset = agrees ? 0 : storeTime - Date.now();
  }
}

export async function readHistory(backend: Backend, workflowRunId: string): Promise<Attempt[]> {
  const history: Attempt[] = [];
  let after: string | undefined;
  do {
    const { data, pagination } = await backend.listStepAttempts({ workflowRunId, limit: HISTORY_PAGE_SIZE, after });
    history.push(...data.map(toAttempt));
    after = pagination.next ?? undefined;
  } while (after !== undefined);
  return history;
}

function toAttempt(attempt: StepAttempt): Attempt {
  const { id, status, output } = attempt;
  const until = getOwn(attempt.context, "timeoutAt");
  return {
    id,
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
