import { SetupError } from "../core/errors.ts";
import type { SandboxLimits } from "../core/location.ts";
import { readDuration, readSize } from "../core/units.ts";

export const MiB = 1024 * 1024;

/** The limits of one sandbox, with every default filled in. Sizes are in bytes, and times in milliseconds. */
export type ActionLimits = Readonly<Record<keyof SandboxLimits, number>>;

interface Range {
  readonly usual: number;
  readonly least: number;
  readonly most?: number;
  readonly read?: (value: unknown) => number | undefined;
  readonly rule: string;
}

const ranges: Readonly<Record<keyof SandboxLimits, Range>> = {
  memoryLimit: {
    usual: 128 * MiB,
    least: 8 * MiB,
    most: 1024 * MiB,
    read: readSize,
    rule: "The memory limit must be from 8MB to 1GB",
  },
  cpuLimit: { usual: 30_000, least: 1, read: readDuration, rule: "The CPU limit must be at least 1ms" },
  timeout: { usual: 60_000, least: 1, read: readDuration, rule: "The timeout must be at least 1ms" },
  maxConcurrent: { usual: 32, least: 1, rule: "The number of concurrent calls must be at least 1" },
  maxQueued: { usual: 256, least: 0, rule: "The number of queued calls must be at least 0" },
  maxResponse: {
    usual: 10 * MiB,
    least: 1,
    most: 256 * MiB,
    read: readSize,
    rule: "The largest response must be from 1B to 256MB",
  },
};

/** What one call may ask of the host. The time that it takes is charged to the call as well. */
export const allowance = {
  fetches: 1000,
  /** Those that are under way, or whose reply the script has yet to take. The rest wait. */
  openFetches: 8,
  secretReads: 1000,
  logs: 1000,
  /** This and the rest are in characters. */
  logText: MiB,
  /** One message in the log, or one error. It is cut after it is masked, so that no half of a secret is left. */
  noteText: 8192,
  /** A result or a request. */
  message: 16 * MiB,
  /** What `URL` or `Intl` is given, which can take many times its size on the host. */
  bridged: 2 * MiB,
} as const;

export function resolveSandboxLimits(given: Partial<SandboxLimits>): ActionLimits {
  const entries = Object.entries(ranges).map(([name, { usual, least, most = Infinity, read = Number, rule }]) => {
    const value = read(given[name as keyof SandboxLimits] ?? usual);
    if (value !== undefined && value >= least && value <= most) return [name, Math.floor(value)];
    throw new SetupError(`${rule}.`);
  });
  return Object.fromEntries(entries) as ActionLimits;
}

/** What a call is told when it runs into a limit. */
export const exceeded = {
  memory: ({ memoryLimit }: ActionLimits): string =>
    `The action ran out of memory: its limit is ${Math.round(memoryLimit / MiB)} MiB`,
  sent: ({ memoryLimit }: ActionLimits): string =>
    `The action's requests add up to more than its memory limit of ${Math.round(memoryLimit / MiB)} MiB`,
  cpu: ({ cpuLimit }: ActionLimits): string => `The action timed out: it used its ${cpuLimit / 1000} s of CPU time`,
  time: ({ timeout }: ActionLimits): string => `The action timed out after ${timeout / 1000} s`,
};
