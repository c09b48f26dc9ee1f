import type { Logger } from "../core/log.ts";

const signals = ["SIGTERM", "SIGINT"] as const;

let surviving = false;

/** Keeps one tool's stray error from ending every other call. Returns a function that undoes it. */
export function surviveStrayErrors(log: Logger): () => void {
  if (surviving) return () => {};
  surviving = true;
  const onRejection = (reason: unknown): void => log("error", "A promise was rejected and nothing handled it", reason);
  const onException = (error: Error): void => log("error", "An exception was thrown outside any call", error);
  // A log line that cannot be written must not raise the next exception.
  const ignore = (): void => {};
  process.on("unhandledRejection", onRejection).on("uncaughtException", onException).stderr.on("error", ignore);
  return () => {
    surviving = false;
    process.off("unhandledRejection", onRejection).off("uncaughtException", onException).stderr.off("error", ignore);
  };
}

/**
 * On SIGTERM or SIGINT, runs `close` and then exits, unless the program listens for that signal too.
 * A second signal ends the process at once. Returns a function that undoes it.
 */
export function closeOnSignal(close: () => Promise<void>): () => void {
  const stop = (): void => signals.forEach((signal) => process.off(signal, onSignal));
  const onSignal = (signal: NodeJS.Signals): void => {
    stop();
    const isAlone = process.listenerCount(signal) === 0;
    void close().finally(() => isAlone && process.exit());
  };
  for (const signal of signals) process.on(signal, onSignal);
  return stop;
}
