/**
 * Lets those who wait go on one at a time, the lowest `order` first, and each only once the one before has got as far
 * as it can. A replay thus meets its results in the order of the first run, and a race has the same winner.
 * Each takes a turn of the event loop, so quick steps on SQLite do not starve the rest of the process either.
 */
export class ReplayScheduler {
  readonly #waiting: { readonly order: number; readonly goOn: () => void }[] = [];

  /** With no `order`, it comes after all that have one. */
  take(order = Infinity): Promise<void> {
    return new Promise((goOn) => {
      const waiting = this.#waiting;
      if (waiting.length === 0) setImmediate(() => this.#next());
      waiting.splice(waiting.findLastIndex((other) => other.order <= order) + 1, 0, { order, goOn });
    });
  }

  #next(): void {
    this.#waiting.shift()!.goOn();
    if (this.#waiting.length > 0) setImmediate(() => this.#next());
  }
}
