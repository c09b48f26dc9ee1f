import { setImmediate as nextTurn } from "node:timers/promises";
import { coalesce, withTimeout } from "../../../core/async.ts";
import { fitsFairShare } from "../../../core/capacity.ts";
import { messageOf } from "../../../core/errors.ts";
import { unobserved } from "../../../core/telemetry.ts";
import type { Engine } from "./engine/index.ts";
import { TaskRunner, type WorkerContext } from "./task-runner.ts";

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
  #isFailing = false;
  #isClosed = false;

  /** `only` returns the ids of the tasks that this worker may run, or undefined if it may run all. */
  constructor(engine: Engine, context: Omit<WorkerContext, "wants">, only: () => readonly string[] | undefined) {
    this.#engine = engine;
    this.#only = only;
    this.#context = { ...context, wants: (id) => only()?.includes(id) ?? true };
  }

  wake(): void {
    if (!this.#isClosed) this.#round = this.#nextRound();
  }

  /** Checks whether tasks that were changed elsewhere have been cancelled, and looks for due ones. */
  check(ids: readonly string[]): void {
    for (const runner of this.#runners.keys()) if (ids.includes(runner.id)) void runner.renew();
    this.wake();
  }

  /** Gives the running steps `grace` milliseconds, and then releases every task. */
  async close(grace: number): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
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
    const { taskConcurrency, taskLease } = this.#context.limits;
    for (;;) {
      // Waiting a turn lets one check cover everything that happened in this turn of the event loop.
      await nextTurn();
      const total = this.#runners.size;
      if (total >= taskConcurrency || this.#isClosed) return POLL_INTERVAL_MS;
      const held = this.#heldByShare();
      const full = [...held.keys()].filter((share) => !fitsFairShare(taskConcurrency, { total, own: held.get(share) }));
      // The next tasks' owners are not known yet, so the worker claims no more at once than any one caller could have.
      const anyShare = Math.floor((taskConcurrency - total - Math.max(0, ...held.values())) / 2);
      const room = Math.min(Math.max(anyShare, 1), CLAIM_BATCH_SIZE);
      const next = await this.#next(room, full);
      this.#isFailing = false;
      const due = next.filter(({ wait }) => wait <= 0).slice(0, room);
      if (due.length === 0) return Math.min(...next.map(({ wait }) => wait)) + 1;
      const claims = await Promise.all(due.map(({ only }) => this.#claimOne(Math.min(taskLease, MAX_LEASE_MS), only)));
      if (claims.includes(false)) this.#backlogUntil = 0;
      if (!claims.includes(true)) return RECHECK_DELAY_MS;
    }
  }

  #heldByShare(): Map<string, number> {
    const held = new Map<string, number>();
    for (const { share } of this.#runners.keys()) if (share !== undefined) held.set(share, (held.get(share) ?? 0) + 1);
    return held;
  }

  /** Returns the runs that can be claimed next, each with the time until then. It skips those of the callers in `full`. */
  async #next(room: number, full: readonly string[]): Promise<{ wait: number; only?: string }[]> {
    const ids = this.#only();
    if (ids) {
      const look = async (only: string) => (await this.#engine.upcoming(1, only)).map((wait) => ({ wait, only }));
      return (await Promise.all(ids.map(look))).flat();
    }
    if (full.length > 0) {
      if (performance.now() >= this.#nextSearchAt) {
        const only = await this.#engine.nextExcept(full);
        if (only !== undefined) return [{ wait: 0, only }];
        this.#nextSearchAt = performance.now() + SEARCH_INTERVAL_MS;
      }
      return [{ wait: Math.max(this.#nextSearchAt - performance.now(), 1) }];
    }
    if (performance.now() < this.#backlogUntil) return Array.from({ length: room }, () => ({ wait: 0 }));
    const waits = await this.#engine.upcoming(CLAIM_BATCH_SIZE);
    if ((waits[CLAIM_BATCH_SIZE - 1] ?? Infinity) <= 0) this.#backlogUntil = performance.now() + BACKLOG_WINDOW_MS;
    return waits.map((wait) => ({ wait }));
  }

  async #claimOne(lease: number, only: string | undefined): Promise<boolean> {
    const claim = await this.#engine.claim(lease, only);
    if (!claim) return false;
    const runner = new TaskRunner(claim, this.#context);
    const over = runner.run().then(() => {
      this.#runners.delete(runner);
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
