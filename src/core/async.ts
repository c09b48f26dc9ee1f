import type { MaybePromise } from "./infer.ts";

const POLL_INTERVAL_MS = 10;

/** The longest delay that a timer can have, about 25 days. A longer one fires at once. */
export const MAX_DELAY_MS: number = 2 ** 31 - 1;

export type Timer = ReturnType<typeof setTimeout>;

/** Clamps a time, which may be `Infinity` or already past, so that it can be a timer's delay. */
export function asDelay(milliseconds: number): number {
  return Math.max(0, Math.min(milliseconds, MAX_DELAY_MS));
}

/** Keeps a timer from holding the process open, on platforms where timers do that. */
export function unref(timer: Timer): Timer {
  timer.unref?.();
  return timer;
}

/** Resolves after `milliseconds`, or rejects with the signal's reason if that fires first. */
export function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal!.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, asDelay(milliseconds));
    signal?.addEventListener("abort", abort, { once: true });
  });
}

/**
 * Settles as `work` does, unless that takes longer than `milliseconds`. It then settles with what `otherwise` returns
 * or throws. The work itself goes on, and no timer is left behind.
 */
export function withTimeout<Result, Late = undefined>(
  milliseconds: number,
  work: Promise<Result>,
  otherwise?: () => Late,
): Promise<Result | Late> {
  let timer: Timer;
  const late = new Promise((resolve) => {
    timer = setTimeout(resolve, asDelay(milliseconds));
  });
  return Promise.race([work, late.then(() => otherwise?.() as Late)]).finally(() => clearTimeout(timer));
}

/** Resolves once `isDone` holds, or after `milliseconds`. It polls, so that busy code need not announce each change. */
export async function until(isDone: () => boolean, milliseconds = Infinity): Promise<void> {
  const deadline = performance.now() + milliseconds;
  while (!isDone() && performance.now() < deadline) await sleep(POLL_INTERVAL_MS);
}

/** How the delays between the checks of a poll grow, in milliseconds. */
export interface Backoff {
  readonly first: number;
  readonly growth: number;
  readonly most: number;
}

/** Calls `check` less and less often, and returns its first result. Returns undefined after `milliseconds`. */
export async function poll<Value>(
  check: () => MaybePromise<Value | undefined>,
  { first, growth, most }: Backoff,
  milliseconds: number,
  signal?: AbortSignal,
): Promise<Value | undefined> {
  const deadline = Date.now() + milliseconds;
  for (let delay = first; ; delay = Math.min(delay * growth, most)) {
    const found = await check();
    if (found !== undefined || Date.now() >= deadline) return found;
    await sleep(Math.min(delay, deadline - Date.now()), signal);
  }
}

/**
 * Returns a function that schedules `work`. Runs never overlap, and all calls during one run are served by a single
 * further run. A failure is ignored, so use this only for work that the next run makes up for.
 */
export function coalesce(work: () => Promise<unknown>): () => Promise<void> {
  let last: Promise<void> = Promise.resolve();
  let isQueued = false;
  const run = async (): Promise<void> => {
    isQueued = false;
    await work().catch(() => {});
  };
  return () => {
    if (!isQueued) last = last.then(run);
    isQueued = true;
    return last;
  };
}

/** Marks a promise as handled, so that its rejection is not reported if nothing awaits it any longer. */
export function markHandled<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => {});
  return promise;
}
