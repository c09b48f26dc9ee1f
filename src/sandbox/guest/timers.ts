import type { GuestDeps } from "./host.ts";

type Start = (callback: unknown, delay?: unknown, ...args: unknown[]) => number;

interface Timers {
  setTimeout: Start;
  setInterval: Start;
  clearTimeout(id: unknown): void;
  clearInterval(id: unknown): void;
  tick(now: number): number | undefined;
}

/** Timers live in the script's own memory. The host only learns when to wake it next. */
export function timerLibrary({ host, fail }: GuestDeps): Timers {
  interface Timer {
    readonly id: number;
    readonly run: () => void;
    readonly delay: number;
    readonly repeats: boolean;
  }
  /** The next to be due is first. Cleared timers stay until then. */
  const queue: { due: number; timer: Timer }[] = [];
  const live = new Set<unknown>();
  let ids = 0;

  const enqueue = (timer: Timer): void => {
    const due = host("now") + timer.delay;
    queue.splice(queue.findLastIndex((other) => other.due <= due) + 1, 0, { due, timer });
  };

  const starter =
    (repeats: boolean): Start =>
    (callback, delay, ...args) => {
      if (typeof callback !== "function") throw new TypeError("A timer's callback must be a function.");
      const run = (): void => void callback(...args);
      const id = ++ids;
      live.add(id);
      enqueue({ id, run, delay: Math.min(Math.max(Number(delay) || 0, 1), 2 ** 31), repeats });
      return id;
    };

  const clear = (id: unknown): void => void live.delete(id);

  return {
    setTimeout: starter(false),
    setInterval: starter(true),
    clearTimeout: clear,
    clearInterval: clear,
    tick(now) {
      while (queue[0] && !live.has(queue[0].timer.id)) queue.shift();
      if (!queue[0] || queue[0].due > now) return queue[0]?.due;
      const { timer } = queue.shift()!;
      if (timer.repeats) enqueue(timer);
      else clear(timer.id);
      try {
        timer.run();
      } catch (error) {
        fail(error);
      }
      return -1;
    },
  };
}
