import { setTimeout as sleep } from "node:timers/promises";
import type { Attempt } from "../journal.ts";

const REWRITE = 200;

/** The writes of one claim that may be repeated, so that work which is done is not lost while the database restarts. */
export class Writer {
  readonly #isWorthRepeating: (error: unknown) => boolean;
  #order = 0;
  #last: Promise<unknown> = Promise.resolve();

  constructor(isWorthRepeating: (error: unknown) => boolean) {
    this.#isWorthRepeating = isWorthRepeating;
  }

  /** Numbering goes on from where earlier claims left it. */
  follow(history: readonly Attempt[]): void {
    this.#order = Math.max(this.#order, ...history.map(({ order = 0 }) => order));
  }

  async retry<Result>(write: () => Promise<Result>): Promise<Result> {
    for (; ; await sleep(REWRITE)) {
      try {
        return await write();
      } catch (error) {
        if (!this.#isWorthRepeating(error)) throw error;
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
