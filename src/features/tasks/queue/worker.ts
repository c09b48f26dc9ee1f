import { setImmediate as nextTurn } from "node:timers/promises";
import { coalesce, withTimeout } from "../../../core/async.ts";
import { fitsFairShare } from "../../../core/capacity.ts";
import { messageOf } from "../../../core/errors.ts";
import { unobserved } from "../../../core/telemetry.ts";
import { inUnits } from "../../../core/units.ts";
import type { Engine, LeaseTerms, Upcoming } from "./engine/index.ts";
import { TaskRunner, type Slots, type WorkerContext } from "./task-runner.ts";

/** Polling finds changes whose events were lost. It is one read, however many tasks wait. */
const POLL_INTERVAL_MS = 1000;
const CLAIM_BATCH_SIZE = 10;
/** After the worker has seen a backlog, it claims for this long without checking the queue first. */
const BACKLOG_WINDOW_MS = 250;
/** The delay before another check, when a due run is being claimed by another worker. */
const RECHECK_DELAY_MS = 10;
/** How long interrupted runs get to be released when the worker closes. */
const RELEASE_TIMEOUT_MS = 1000;
/** The pause between two searches of the backlog that find only the tasks of callers who have their share of the worker. */
const SEARCH_INTERVAL_MS = 250;
const MAX_LEASE_MS = 86_400_000;
/** The clock has jumped if it is this far ahead of the time that the process has measured. */
const CLOCK_JUMP_MS = 1000;
/** The longest pause in claiming after the clock has jumped. */
const MAX_JUMP_PAUSE_MS = 5000;
/** How many tasks may wait in a worker's memory. Any more are suspended, and replayed when they go on. */
const MAX_WAITING_TASKS = 200;
/** How many of the steps that hold up a worker are named in the log. */
const STEPS_NAMED = 5;

/** Claims the tasks that are due, when there is room for them. It sleeps until the next one is, or until it is woken. */
export class Worker {
  readonly #engine: Engine;
  readonly #context: WorkerContext;
  readonly #only: () => readonly string[] | undefined;
  readonly #runners = new Map<TaskRunner, Promise<void>>();
  readonly #nextRound = coalesce(async () => {
    clearTimeout(this.#timer);
    const delay = await unobserved(() => this.#claimDue()).catch((error: unknown) => this.#report(error));
    if (!this.#isClosed) this.#timer = setTimeout(() => this.wake(), Math.min(delay, POLL_INTERVAL_MS)).unref();
  });
  #round: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #backlogUntil = 0;
  #nextSearchAt = 0;
  /** The tasks in memory whose wait has ended, and that need a slot to go on. */
  readonly #woken = new Map<TaskRunner, () => void>();
  #clockOffset = Date.now() - performance.now();
  #pausedUntil = 0;
  #stallReportedAt = -Infinity;
  #isFailing = false;
  #isClosed = false;

  /** `only` returns the ids of the tasks that this worker may run, or undefined if it may run all. */
  constructor(engine: Engine, context: Omit<WorkerContext, keyof Slots>, only: () => readonly string[] | undefined) {
    this.#engine = engine;
    this.#only = only;
    this.#context = {
      ...context,
      wants: (id) => only()?.includes(id) ?? true,
      hasRoomToWait: () => this.#runners.size - this.#running().length < MAX_WAITING_TASKS,
      onSlotFreed: () => this.wake(),
      takeSlot: (runner) =>
        new Promise((resolve) => {
          this.#woken.set(runner, resolve);
          this.#resumeWoken();
        }),
    };
  }

  wake(): void {
    for (const runner of this.#runners.keys()) runner.leaveIfUnwanted();
    if (!this.#isClosed) this.#round = this.#nextRound();
  }

  /** Whether a task waits in this worker's memory, with nothing to do until a sleep or a question ends. */
  isWaiting(id: string): boolean {
    return [...this.#runners.keys()].some((runner) => runner.id === id && runner.isIdle);
  }

  /** Checks whether tasks that were changed elsewhere have been cancelled or answered, and looks for due ones. */
  check(ids: readonly string[]): void {
    for (const runner of this.#runners.keys()) if (ids.includes(runner.id)) runner.check();
    this.wake();
  }

  /** Gives the running steps `grace` milliseconds, and then releases every task. */
  async close(grace: number): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    for (const runner of this.#runners.keys()) runner.leaveIfUnwanted();
    await this.#settle(grace);
    for (const runner of this.#runners.keys()) runner.stop("the server is shutting down");
    await this.#settle(RELEASE_TIMEOUT_MS);
  }

  async #settle(limit: number): Promise<void> {
    await withTimeout(
      limit,
      Promise.resolve(this.#round).then(() => Promise.all(this.#runners.values())),
    );
  }

  /** Claims the due tasks that there is room for. Returns the milliseconds until it should check again. */
  async #claimDue(): Promise<number> {
    const { taskConcurrency } = this.#context.limits;
    for (;;) {
      // Waiting a turn lets one check cover everything that happened in this turn of the event loop.
      await nextTurn();
      if (this.#isClosed) return POLL_INTERVAL_MS;
      this.#resumeWoken();
      const pause = this.#pauseAfterClockJump();
      if (pause > 0) return pause;
      const total = this.#running().length;
      if (total >= taskConcurrency) {
        this.#reportStall(this.#running());
        return POLL_INTERVAL_MS;
      }
      const held = this.#heldByShare();
      const full = [...held.keys()].filter((share) => !fitsFairShare(taskConcurrency, { total, own: held.get(share) }));
      for (const share of full) this.#reportStall(this.#running().filter((runner) => runner.share === share));
      // The next tasks' owners are not known yet, so the worker claims no more at once than any one caller could have.
      const anyShare = Math.floor((taskConcurrency - total - Math.max(0, ...held.values())) / 2);
      const room = Math.min(Math.max(anyShare, 1), CLAIM_BATCH_SIZE);
      const next = await this.#next(room, full);
      this.#isFailing = false;
      const due = next.filter(({ wait }) => wait <= 0).slice(0, room);
      if (due.length === 0) return Math.min(...next.map(({ wait }) => wait)) + 1;
      const claims = await Promise.all(due.map(({ only }) => this.#claimOne(only)));
      if (claims.includes(false)) this.#backlogUntil = 0;
      if (!claims.includes(true)) return RECHECK_DELAY_MS;
    }
  }

  /** Returns the runners that take one of the worker's slots. */
  #running(): TaskRunner[] {
    return [...this.#runners.keys()].filter(({ hasSlot }) => hasSlot);
  }

  #resumeWoken(): void {
    for (const [runner, resume] of this.#woken) {
      const own = runner.share === undefined ? undefined : (this.#heldByShare().get(runner.share) ?? 0);
      if (!fitsFairShare(this.#context.limits.taskConcurrency, { total: this.#running().length, own })) continue;
      this.#woken.delete(runner);
      runner.hasSlot = true;
      resume();
    }
  }

  /**
   * Returns how long the worker must not claim. When the clock jumps ahead, as it does when a laptop wakes, every lease
   * seems to have run out. The pause gives each live process on the machine time to renew its own.
   */
  #pauseAfterClockJump(): number {
    const now = performance.now();
    const offset = Date.now() - now;
    if (offset - this.#clockOffset > CLOCK_JUMP_MS) {
      this.#pausedUntil = now + Math.min(this.#context.limits.taskLease / 3, MAX_JUMP_PAUSE_MS);
      for (const runner of this.#runners.keys()) runner.check();
    }
    this.#clockOffset = offset;
    return this.#pausedUntil - now;
  }

  /** Warns if `runners`, which leave no slot for another task, have all gone for a whole lease without finishing a step. */
  #reportStall(runners: readonly TaskRunner[]): void {
    const advancedAt = Math.max(...runners.map((runner) => runner.advancedAt));
    const stalledFor = performance.now() - advancedAt;
    if (stalledFor < this.#context.limits.taskLease || advancedAt < this.#stallReportedAt) return;
    this.#stallReportedAt = performance.now();
    const named = runners.slice(0, STEPS_NAMED).map((runner) => runner.describe());
    this.#context.log(
      "warn",
      `New tasks have to wait: no slot is free, and the ${runners.length} running have finished no step for ${inUnits(stalledFor)}, ` +
        `among them ${named.join("; ")}. Give steps that can hang a timeout, or raise the limit taskConcurrency.`,
    );
  }

  #heldByShare(): Map<string, number> {
    const held = new Map<string, number>();
    for (const { share } of this.#running()) if (share !== undefined) held.set(share, (held.get(share) ?? 0) + 1);
    return held;
  }

  /** Returns the runs that can be claimed next, each with the time until then. It skips those of the callers in `full`. */
  async #next(room: number, full: readonly string[]): Promise<{ wait: number; only?: string }[]> {
    const ids = this.#only();
    if (ids) {
      const look = async (only: string) => (await this.#upcoming(1, only)).map(({ wait }) => ({ wait, only }));
      return (await Promise.all(ids.map(look))).flat();
    }
    if (full.length > 0) {
      if (performance.now() >= this.#nextSearchAt) {
        const only = await this.#engine.nextExcept(full);
        if (only !== undefined) return [{ wait: (await this.#renewOwn([only])) ? RECHECK_DELAY_MS : 0, only }];
        this.#nextSearchAt = performance.now() + SEARCH_INTERVAL_MS;
      }
      return [{ wait: Math.max(this.#nextSearchAt - performance.now(), 1) }];
    }
    if (performance.now() < this.#backlogUntil) return Array.from({ length: room }, () => ({ wait: 0 }));
    const runs = await this.#upcoming(CLAIM_BATCH_SIZE);
    const due = runs.filter(({ wait }) => wait <= 0);
    if (new Set(due.map(({ rank }) => rank)).size > 1) await this.#engine.putBegunFirst();
    if (due.length >= CLAIM_BATCH_SIZE) this.#backlogUntil = performance.now() + BACKLOG_WINDOW_MS;
    return runs.map(({ wait }) => ({ wait }));
  }

  async #upcoming(count: number, only?: string): Promise<Upcoming[]> {
    const runs = await this.#engine.upcoming(count, only);
    const isRenewed = await this.#renewOwn(runs.filter(({ wait }) => wait <= 0).map(({ id }) => id));
    return isRenewed ? this.#engine.upcoming(count, only) : runs;
  }

  /** Renews all leases if one of the `due` runs is still running here, so that the worker does not take it from itself. */
  async #renewOwn(due: readonly string[]): Promise<boolean> {
    const runners = [...this.#runners.keys()].filter(({ isExecuting }) => isExecuting);
    if (!runners.some(({ id }) => due.includes(id))) return false;
    await Promise.all(runners.map((runner) => runner.renew()));
    return true;
  }

  async #claimOne(only: string | undefined): Promise<boolean> {
    const { limits, log } = this.#context;
    const terms: LeaseTerms = {
      duration: Math.min(limits.taskLease, MAX_LEASE_MS),
      longestBlock: limits.taskTimeout,
      log,
    };
    const claim = await this.#engine.claim(terms, only);
    if (!claim) return false;
    const runner = new TaskRunner(claim, this.#context);
    const over = runner.run().then(() => {
      this.#runners.delete(runner);
      this.#woken.delete(runner);
      this.wake();
    });
    this.#runners.set(runner, over);
    return true;
  }

  #report(error: unknown): number {
    if (!this.#isFailing && !this.#isClosed)
      this.#context.log("error", `Tasks are held up until the store answers again: ${messageOf(error)}`);
    this.#isFailing = true;
    return POLL_INTERVAL_MS;
  }
}
