import { asDelay } from "./limits.ts";

const POLL = 10;

/**
 * Settles as `work` does, unless that takes longer than `milliseconds`: then with what `otherwise` returns or throws.
 * The work itself goes on, and no timer is left behind.
 */
export function withTimeout<Result, Late = undefined>(
  milliseconds: number,
  work: Promise<Result>,
  otherwise?: () => Late,
): Promise<Result | Late> {
  let timer: NodeJS.Timeout;
  const late = new Promise((resolve) => (timer = setTimeout(resolve, asDelay(milliseconds))));
  return Promise.race([work, late.then(() => otherwise?.() as Late)]).finally(() => clearTimeout(timer));
}

/** Resolves once `isDone` holds, or after `milliseconds`. It polls, so that busy code need not announce each change. */
export async function until(isDone: () => boolean, milliseconds = Infinity): Promise<void> {
  const deadline = performance.now() + milliseconds;
  while (!isDone() && performance.now() < deadline) await new Promise((resolve) => setTimeout(resolve, POLL));
}
