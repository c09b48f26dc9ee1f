/** Some systems count CPU time in ticks of up to this many milliseconds, and so miss most of a short turn. */
const TICK_MS = 16;

/**
 * The milliseconds that a turn may compute, from now. Node 20 cannot tell one thread's CPU time, so this goes by two
 * things that it never exceeds: the time that has passed, and the CPU time of the whole process. So what the machine
 * gives to other programs does not count.
 */
export class CpuBudget {
  readonly #milliseconds: number;
  readonly #began = performance.now();
  readonly #usedBefore = process.cpuUsage();
  /** It cannot be spent before then. */
  #earliestEnd: number;

  constructor(milliseconds: number) {
    this.#milliseconds = milliseconds;
    this.#earliestEnd = this.#began + milliseconds;
  }

  get left(): number {
    const passed = performance.now() - this.#began;
    if (passed <= TICK_MS) return this.#milliseconds - passed;
    const { user, system } = process.cpuUsage(this.#usedBefore);
    return this.#milliseconds - Math.min(passed, (user + system) / 1000 + TICK_MS);
  }

  /** Cheap enough to ask on each call to the host. */
  get isSpent(): boolean {
    if (performance.now() < this.#earliestEnd) return false;
    const { left } = this;
    this.#earliestEnd = performance.now() + left;
    return left <= 0;
  }
}
