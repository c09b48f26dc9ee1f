import { SetupError } from "../core/errors.ts";
import type { SandboxLimits } from "../core/location.ts";
import { readDuration, readSize } from "../core/units.ts";

export const MiB = 1024 * 1024;

/** The limits of one sandbox, with every default filled in. Sizes are in bytes, and times in milliseconds. */
export type ActionLimits = Readonly<Record<keyof SandboxLimits, number>>;

interface Range {
  readonly byDefault: number;
  readonly min: number;
  readonly max?: number;
  readonly read?: (value: unknown) => number | undefined;
  readonly rule: string;
}

const ranges: Readonly<Record<keyof SandboxLimits, Range>> = {
  memoryLimit: {
    byDefault: 128 * MiB,
    min: 8 * MiB,
    max: 1024 * MiB,
    read: readSize,
    rule: "The memory limit must be from 8MB to 1GB",
  },
  cpuLimit: { byDefault: 30_000, min: 1, read: readDuration, rule: "The CPU limit must be at least 1ms" },
  timeout: { byDefault: 60_000, min: 1, read: readDuration, rule: "The timeout must be at least 1ms" },
  maxConcurrent: { byDefault: 32, min: 1, rule: "The number of concurrent calls must be at least 1" },
  maxQueued: { byDefault: 256, min: 0, rule: "The number of queued calls must be at least 0" },
  maxResponse: {
    byDefault: 10 * MiB,
    min: 1,
    max: 256 * MiB,
    read: readSize,
    rule: "The largest response must be from 1B to 256MB",
  },
};

/** What one call may ask of the host. The time that it takes is charged to the call as well. */
export const callLimits = {
  fetches: 1000,
  /** A fetch is open until the script has taken its reply. Further fetches wait. */
  openFetches: 8,
  secretReads: 1000,
  logs: 1000,
  /** The total length of a call's log. This limit and the following ones are in characters. */
  logText: MiB,
  /** One message in the log, or one error. It is cut after it is masked, so that no half of a secret is left. */
  messageText: 8192,
  /** The length of a result or a request. */
  message: 16 * MiB,
  /** The length of an argument for `URL` or `Intl`, which can take many times its size on the host. */
  bridged: 2 * MiB,
} as const;

export function resolveSandboxLimits(given: Partial<SandboxLimits>): ActionLimits {
  const entries = Object.entries(ranges).map(([name, { byDefault, min, max = Infinity, read = Number, rule }]) => {
    const value = read(given[name as keyof SandboxLimits] ?? byDefault);
    if (value !== undefined && value >= min && value <= max) return [name, Math.floor(value)];
    throw new SetupError(`${rule}.`);
  });
  return Object.fromEntries(entries) as ActionLimits;
}

export const limitMessages = {
  memory: ({ memoryLimit }: ActionLimits): string =>
    `The action ran out of memory: its limit is ${Math.round(memoryLimit / MiB)} MiB`,
  sent: ({ memoryLimit }: ActionLimits): string =>
    `The action's requests add up to more than its memory limit of ${Math.round(memoryLimit / MiB)} MiB`,
  cpu: ({ cpuLimit }: ActionLimits): string => `The action timed out: it used its ${cpuLimit / 1000} s of CPU time`,
  time: ({ timeout }: ActionLimits): string => `The action timed out after ${timeout / 1000} s`,
};

/** Some systems count CPU time in ticks of up to this many milliseconds, and so miss most of a short turn. */
const TICK_MS = 16;

/**
 * Counts down the CPU time of a turn. Node 20 cannot measure one thread, so the smaller of two upper bounds is used: the
 * time that has passed, and the CPU time of the whole process. Time that goes to other programs is thus not counted.
 */
export class CpuBudget {
  readonly #milliseconds: number;
  readonly #began = performance.now();
  readonly #usedBefore = process.cpuUsage();
  /** The budget cannot be spent before this time. */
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

  /** Whether the budget is used up. This is cheap enough to check on each call to the host. */
  get isSpent(): boolean {
    if (performance.now() < this.#earliestEnd) return false;
    const { left } = this;
    this.#earliestEnd = performance.now() + left;
    return left <= 0;
  }
}
