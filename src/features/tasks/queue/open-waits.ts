import { asDelay, coalesce } from "../../../core/async.ts";
import type { Done, Journal } from "./journal.ts";

interface PendingWait {
  readonly until: number;
  /** The attempt that stores the wait. The delay before a retry has none. */
  readonly attempt: string | undefined;
  readonly end: (done?: Promise<Done>) => void;
}

/**
 * Ends the waits of a live execution when their time comes or their signal is found, even while a step runs. Those that
 * are found together end in the order in which that happened, so a race has the winner that it has in a plain call.
 */
export class OpenWaits {
  readonly #journal: Journal;
  readonly #useStore: (work: () => Promise<unknown>) => Promise<unknown>;
  readonly #open = new Set<PendingWait>();
  readonly #endReady = coalesce(() => this.#useStore(() => this.#findAndEnd()));
  #timer: NodeJS.Timeout | undefined;
  #wakesAt = Infinity;
  #isClosed = false;

  /** `useStore` runs work that has to end before the execution is suspended, and deals with its failure. */
  constructor(journal: Journal, useStore: (work: () => Promise<unknown>) => Promise<unknown>) {
    this.#journal = journal;
    this.#useStore = useStore;
  }

  /** Resolves with a stored wait's signal, or with no value after its time, once that is stored too. */
  add(attempt: string, until: number): Promise<Done> {
    return new Promise((resolve) => this.#add({ until, attempt, end: (done) => void done!.then(resolve, () => {}) }));
  }

  /** Resolves at a time. */
  at(until: number): Promise<void> {
    return new Promise((resolve) => this.#add({ until, attempt: undefined, end: () => resolve() }));
  }

  /** Ends the waits that have a signal, or whose time has come. */
  check(): void {
    if (this.#open.size > 0) void this.#useStore(this.#endReady);
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  #add(wait: PendingWait): void {
    this.#open.add(wait);
    if (wait.until < this.#wakesAt) this.#wakeAt(wait.until);
  }

  #wakeAt(time: number): void {
    clearTimeout(this.#timer);
    this.#wakesAt = time;
    if (this.#isClosed || time === Infinity) return;
    this.#timer = setTimeout(() => this.check(), asDelay(Math.ceil(time - this.#journal.now()))).unref();
  }

  async #findAndEnd(): Promise<void> {
    const journal = this.#journal;
    const now = journal.now();
    const found = await Promise.all(
      [...this.#open].map(async (wait) => {
        const signal = wait.attempt === undefined ? undefined : await journal.signalOf(wait.attempt);
        return { wait, value: signal?.value, at: signal?.sentAt ?? wait.until };
      }),
    );
    if (this.#isClosed) return;
    const ready = found.filter(({ value, at }) => value !== undefined || at <= now).sort((a, b) => a.at - b.at);
    const writes = ready.map(({ wait, value }) => {
      const done = wait.attempt === undefined ? undefined : journal.complete(wait.attempt, value);
      this.#open.delete(wait);
      wait.end(done);
      return Promise.resolve(done);
    });
    this.#wakeAt([...this.#open].reduce((soonest, { until }) => Math.min(soonest, until), Infinity));
    await Promise.all(writes);
  }
}
