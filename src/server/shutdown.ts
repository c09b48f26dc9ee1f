import { sleep, withTimeout } from "../core/async.ts";
import type { Logger } from "../core/log.ts";
import type { Dispatcher } from "../mcp/dispatcher.ts";
import type { Endpoint } from "../mcp/http/endpoint.ts";

/** Shuts a server down gracefully, one stage after another. */
export class Shutdown {
  /** The functions that close the transports. They run after the last call has been answered. */
  readonly transports: (() => Promise<void>)[] = [];
  /** The writes that run after the last call, and before the store closes. */
  readonly lastWrites: (() => Promise<void>)[] = [];
  readonly #dispatcher: Dispatcher;
  readonly #endpoint: Endpoint;

  #processHooks: (() => void)[] | undefined;
  #done: Promise<void> | undefined;

  constructor(dispatcher: Dispatcher, endpoint: Endpoint) {
    this.#dispatcher = dispatcher;
    this.#endpoint = endpoint;
  }

  get hasBegun(): boolean {
    return this.#done !== undefined;
  }

  /** Handles signals and stray errors for the process. A mounted server does not call this, and leaves both to its host. */
  ownProcess(): void {
    this.#processHooks ??= [surviveStrayErrors(this.#dispatcher.runtime.log), closeOnSignal(() => this.run())];
  }

  /** Closes the server. Calls in flight get `grace` milliseconds. Only the first call counts. */
  run(grace: number = this.#dispatcher.runtime.limits.shutdownGrace): Promise<void> {
    this.#done ??= this.#close(grace);
    return this.#done;
  }

  async #close(grace: number): Promise<void> {
    const { runtime } = this.#dispatcher;
    this.#endpoint.isClosing = true;
    for (const extension of runtime.extensions) extension.drain?.();
    // The delay is for a load balancer, so it does not apply when the same app runs as a worker or on stdio.
    const delay = this.#endpoint.isInUse ? runtime.limits.shutdownDelay : 0;
    if (delay > 0) await sleep(delay);

    const graceEnds = performance.now() + grace;
    await this.#dispatcher.drain(grace);
    await runtime.closeExtensions(graceEnds - performance.now());
    this.#endpoint.close();

    const stopped = Promise.allSettled(this.lastWrites.map((write) => write())).then(() => runtime.close());
    // Neither a client that does not read nor a shutdown that hangs may keep the process for ever.
    await withTimeout(runtime.limits.shutdownGrace, Promise.all([...this.transports.map((end) => end()), stopped]));
    for (const undo of this.#processHooks ?? []) undo();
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
