import { sleep, withTimeout } from "../core/async.ts";
import type { Logger } from "../core/log.ts";
import type { Dispatcher } from "../mcp/dispatcher.ts";
import type { Endpoint } from "../mcp/http/endpoint.ts";

/** Shuts a server down gracefully, one stage after another. */
export function createShutdown(dispatcher: Dispatcher, endpoint: Endpoint) {
  const { runtime } = dispatcher;
  /** The functions that close the transports. They run after the last call has been answered. */
  const transports: (() => Promise<void>)[] = [];
  /** The writes that run after the last call, and before the store closes. */
  const lastWrites: (() => Promise<void>)[] = [];
  let processHooks: (() => void)[] | undefined;
  let done: Promise<void> | undefined;
  return { transports, lastWrites, ownProcess, run };

  /** Handles signals and stray errors for the process. A mounted server does not call this, and leaves both to its host. */
  function ownProcess(): void {
    processHooks ??= [surviveStrayErrors(runtime.log), closeOnSignal(() => run())];
  }

  /** Closes the server. Calls in flight get `grace` milliseconds. Only the first call counts. */
  function run(grace: number = runtime.limits.shutdownGrace): Promise<void> {
    done ??= close(grace);
    return done;
  }

  async function close(grace: number): Promise<void> {
    endpoint.isClosing = true;
    for (const extension of runtime.extensions) extension.drain?.();
    // The delay is for a load balancer, so it does not apply when the same app runs as a worker or on stdio.
    const delay = endpoint.isInUse ? runtime.limits.shutdownDelay : 0;
    if (delay > 0) await sleep(delay);

    const graceEnds = performance.now() + grace;
    await dispatcher.drain(grace);
    await runtime.closeExtensions(graceEnds - performance.now());
    endpoint.close();

    const stopped = Promise.allSettled(lastWrites.map((write) => write())).then(() => runtime.close());
    // Neither a client that does not read nor a shutdown that hangs may keep the process for ever.
    await withTimeout(runtime.limits.shutdownGrace, Promise.all([...transports.map((end) => end()), stopped]));
    for (const undo of processHooks ?? []) undo();
  }
}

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
    void close().finally(() => {
      if (isAlone) process.exit();
    });
  };
  for (const signal of signals) process.on(signal, onSignal);
  return stop;
}
