import { AsyncLocalStorage } from "node:async_hooks";

/** The waits that the running code has begun, if they are to be dropped when it ends. */
const begun = new AsyncLocalStorage<string[]>();

/** Returns a promise that never settles. Each call makes a new one, since a shared one would keep every waiter in memory. */
export const never = (): Promise<never> => new Promise(() => {});

/**
 * Decides when an execution stops. Every branch first runs as far as it can, so that its steps finish and all questions
 * are asked together. Each `reason` here is the error that has to be thrown to the engine.
 */
export class Suspension {
  readonly interrupted: Promise<never>;
  readonly #controller = new AbortController();
  readonly #beforeWaiting: () => Promise<unknown> | undefined;
  /** The reasons other than waits why the code cannot go on. */
  readonly #stops: { leave?: unknown; retry?: unknown } = {};
  /** The waits that the code has begun. A wait gets its end time once it is known that the run must be suspended for it. */
  readonly #waits = new Map<string, { until: number; reason: unknown } | undefined>();
  #interrupt!: (reason: unknown) => void;
  #busy = 0;
  #isOver = false;

  /** `beforeWaiting` is called when only waits are left. If it begins some work, it is called again after that. */
  constructor(beforeWaiting: () => Promise<unknown> | undefined) {
    this.#beforeWaiting = beforeWaiting;
    this.interrupted = new Promise((_, reject) => (this.#interrupt = reject));
    this.interrupted.catch(() => {});
  }

  /** Aborts if the execution is cut short, but not when it is suspended for a wait. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  /** Keeps the execution from being suspended while `work` is under way. */
  whileBusy<Result>(work: Promise<Result>): Promise<Result> {
    this.#busy++;
    const done = (): void => {
      this.#busy--;
      this.#suspendIfStuck();
    };
    work.then(done, done);
    return work;
  }

  /** Runs `work`. The waits that it leaves behind, such as a race's losers, do not hold up what comes after it. */
  async droppingWaits<Result>(work: () => Result): Promise<Result> {
    const keys: string[] = [];
    try {
      return await begun.run(keys, work);
    } finally {
      for (const key of keys) this.#waits.delete(key);
    }
  }

  beginWait(key: string): void {
    this.#waits.set(key, undefined);
    begun.getStore()?.push(key);
  }

  /** Blocks the calling branch, which can go no further until its wait ends. */
  suspendUntil(key: string, until: number, reason: unknown): Promise<never> {
    if (this.#waits.has(key)) this.#waits.set(key, { until, reason });
    this.#suspendIfStuck();
    return never();
  }

  /** Blocks the calling branch, which can go no further in this execution. */
  stop(kind: "retry" | "leave", reason: unknown): Promise<never> {
    this.#stops[kind] = reason;
    this.#suspendIfStuck();
    return never();
  }

  /** Ends the execution now. Running steps get `why` through their signal, and their results are dropped. */
  abort(reason: unknown, why: string): void {
    this.#end(reason);
    this.#controller.abort(new DOMException(`The task was stopped: ${why}.`, "AbortError"));
  }

  /** Marks the execution as over, once the code has returned or thrown. */
  finish(): void {
    if (this.#isOver) return;
    this.#isOver = true;
    if (this.#busy > 0) this.#controller.abort(new DOMException("The task has ended.", "AbortError"));
  }

  #suspendIfStuck(): void {
    const { leave, retry } = this.#stops;
    if (this.#busy === 0 && (leave ?? retry ?? this.#waits.size > 0)) setImmediate(() => this.#suspend());
  }

  #suspend(): void {
    if (this.#busy > 0 || this.#isOver) return;
    const stop = this.#stops.leave ?? this.#stops.retry;
    if (stop) return this.#end(stop);
    const [soonest] = [...this.#waits.values()].filter((wait) => wait !== undefined).sort((a, b) => a.until - b.until);
    if (!soonest) return;
    const work = this.#beforeWaiting();
    if (work) void this.whileBusy(work);
    else this.#end(soonest.reason);
  }

  #end(reason: unknown): void {
    if (!this.#isOver) this.#interrupt(reason);
    this.#isOver = true;
  }
}

/**
 * Resumes waiting branches one at a time, the lowest `order` first, each after the one before has run as far as it can.
 * A replay thus gets its results in the order of the first run, and a race has the same winner. Each branch takes a
 * turn of the event loop, so quick steps on SQLite do not starve the rest of the process.
 */
export function replayScheduler(): (order?: number) => Promise<void> {
  const waiting: { readonly order: number; readonly resume: () => void }[] = [];
  const next = (): void => {
    waiting.shift()!.resume();
    if (waiting.length > 0) setImmediate(next);
  };
  // A branch with no `order` comes after all those that have one.
  return (order = Infinity) =>
    new Promise((resume) => {
      if (waiting.length === 0) setImmediate(next);
      waiting.splice(waiting.findLastIndex((other) => other.order <= order) + 1, 0, { order, resume });
    });
}
