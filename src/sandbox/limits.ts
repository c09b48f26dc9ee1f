import { SetupError } from "../core/errors.ts";
import type { SandboxLimits } from "../core/location.ts";

export const MiB = 1024 * 1024;

const ranges: Readonly<Record<keyof SandboxLimits, { usual: number; least: number; most?: number; what: string }>> = {
  memoryLimit: { usual: 128 * MiB, least: 8 * MiB, most: 1024 * MiB, what: "The memory limit, in bytes," },
  cpuLimit: { usual: 30_000, least: 1, what: "The CPU limit, in milliseconds," },
  timeout: { usual: 60_000, least: 1, what: "The timeout, in milliseconds," },
  maxConcurrent: { usual: 32, least: 1, what: "The number of concurrent calls" },
  maxQueued: { usual: 256, least: 0, what: "The number of queued calls" },
  maxResponse: { usual: 10 * MiB, least: 1, most: 256 * MiB, what: "The largest response, in bytes," },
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

export function resolveSandboxLimits(given: Partial<SandboxLimits>): SandboxLimits {
  const entries = Object.entries(ranges).map(([name, { usual, least, most = Infinity, what }]) => {
    const value = given[name as keyof SandboxLimits] ?? usual;
    if (value >= least && value <= most) return [name, Math.floor(value)];
    throw new SetupError(
      `${what} must be a number ${most === Infinity ? `of at least ${least}` : `from ${least} to ${most}`}.`,
    );
  });
  return Object.fromEntries(entries) as SandboxLimits;
}

/** What a call is told when it runs into a limit. */
export const exceeded = {
  memory: ({ memoryLimit }: SandboxLimits): string =>
    `The action ran out of memory: its limit is ${Math.round(memoryLimit / MiB)} MiB`,
  sent: ({ memoryLimit }: SandboxLimits): string =>
    `The action's requests add up to more than its memory limit of ${Math.round(memoryLimit / MiB)} MiB`,
  cpu: ({ cpuLimit }: SandboxLimits): string => `The action timed out: it used its ${cpuLimit / 1000} s of CPU time`,
  time: ({ timeout }: SandboxLimits): string => `The action timed out after ${timeout / 1000} s`,
};
