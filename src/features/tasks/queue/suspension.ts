import { AsyncLocalStorage } from "node:async_hooks";

/** The waits that the running code has begun, if they are to be dropped when it ends. */
const begun = new AsyncLocalStorage<string[]>();

/** Returns a promise that never settles. Each call makes a new one, since a shared one would keep every waiter in memory. */
export const never = (): Promise<never> => new Promise(() => {});

/** What a branch of the code waits for: the end of a sleep or of a question, or the time to retry a step. */
export interface Wait {
  readonly until: number;
  readonly isRetry: boolean;
}

/** Why an execution ended before its code did, which says what becomes of its run. */
export type Interruption =
  | ({ readonly kind: "wait" } & Wait)
  /** `fault` is the store's error, if that is the reason. */
  | { readonly kind: "release"; readonly fault?: unknown }
  | { readonly kind: "fail"; readonly message: string };

/**
 * Decides when an execution stops. Every branch first runs as far as it can, so that its steps finish and all questions
 * are asked together.
 */
export class Suspension {
  /** Resolves if the execution ends before its code does. */
  readonly interrupted: Promise<Interruption>;
  readonly #controller = new AbortController();
  readonly #onStuck: (wait: Wait) => void;
  /** What the branches of the code are waiting for. A wait that is still being stored has no time yet. */
  readonly #waits = new Map<string, Wait | undefined>();
  #interrupt!: (interruption: Interruption) => void;
  #busy = 0;
  #isLeaving = false;
  #isCheckDue = false;
  #isOver = false;

  /** `onStuck` is called whenever only waits are left. It gets the soonest time, and whether any wait is a retry. */
  constructor(onStuck: (wait: Wait) => void) {
    this.#onStuck = onStuck;
    this.interrupted = new Promise((resolve) => (this.#interrupt = resolve));
  }

  /** Aborts if the execution is cut short, but not when it is suspended for a wait. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  get isBusy(): boolean {
    return this.#busy > 0;
  }

  /** Keeps the execution from being suspended while `work` is under way. */
  whileBusy<Result>(work: Promise<Result>): Promise<Result> {
    this.#busy++;
    const done = (): void => {
      this.#busy--;
      this.#checkSoon();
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

  /** Notes that the code has begun a sleep or a question. */
  beginWait(key: string): void {
    this.#waits.set(key, undefined);
    begun.getStore()?.push(key);
  }

  /** Blocks the calling branch until `ended` resolves. The execution may be suspended meanwhile. */
  async waitFor<Result>(key: string, wait: Wait, ended: Promise<Result>): Promise<Result> {
    if (wait.isRetry || this.#waits.has(key)) this.#waits.set(key, wait);
    this.#checkSoon();
    const result = await ended;
    this.#waits.delete(key);
    return result;
  }

  /** Blocks the calling branch for ever. The run is released once the other branches can get no further. */
  leave(): Promise<never> {
    this.#isLeaving = true;
    this.#checkSoon();
    return never();
  }

  /** Ends the execution without firing its signal. */
  end(interruption: Interruption): void {
    if (!this.#isOver) this.#interrupt(interruption);
    this.#isOver = true;
  }

  /** Ends the execution now. Running steps get `why` through their signal, and their results are dropped. */
  abort(interruption: Interruption, why: string): void {
    if (this.#isOver) return;
    this.end(interruption);
    this.#controller.abort(new DOMException(`The task was stopped: ${why}.`, "AbortError"));
  }

  /** Marks the execution as over, once the code has returned or thrown. */
  finish({ stopsSteps }: { stopsSteps: boolean }): void {
    if (this.#isOver) return;
    this.#isOver = true;
    if (stopsSteps) this.#controller.abort(new DOMException("The task has ended.", "AbortError"));
  }

  #checkSoon(): void {
    if (this.#busy > 0 || this.#isCheckDue || (!this.#isLeaving && this.#waits.size === 0)) return;
    this.#isCheckDue = true;
    setImmediate(() => this.#check());
  }

  #check(): void {
    this.#isCheckDue = false;
    if (this.#busy > 0 || this.#isOver) return;
    if (this.#isLeaving) return this.end({ kind: "release" });
    const waits = [...this.#waits.values()].filter((wait) => wait !== undefined);
    if (waits.length === 0) return;
    const until = waits.reduce((soonest, wait) => Math.min(soonest, wait.until), Infinity);
    this.#onStuck({ until, isRetry: waits.some(({ isRetry }) => isRetry) });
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
