import { setTimeout as sleep } from "node:timers/promises";
import { withTimeout } from "../core/async.ts";
import { asDelay } from "../core/limits.ts";
import type { Dispatcher } from "../mcp/dispatcher.ts";
import type { Endpoint } from "../mcp/http/endpoint.ts";
import { closeOnSignal, surviveStrayErrors } from "./process.ts";

/** The order in which a server closes. */
export class Shutdown {
  /** Each ends a transport, once the last call has been answered. */
  readonly transports: (() => Promise<void>)[] = [];
  /** What has to be stored after the last call, and before the store closes. */
  readonly lastWrites: (() => Promise<void>)[] = [];
  readonly #dispatcher: Dispatcher;
  readonly #endpoint: Endpoint;
  readonly #isWorker: boolean;
  #processHooks: (() => void)[] | undefined;
  #done: Promise<void> | undefined;

  constructor(dispatcher: Dispatcher, endpoint: Endpoint, isWorker: boolean) {
    this.#dispatcher = dispatcher;
    this.#endpoint = endpoint;
    this.#isWorker = isWorker;
  }

  get hasBegun(): boolean {
    return this.#done !== undefined;
  }

  /** Only for a server that has the process to itself. A mounted one leaves signals and stray errors to its host. */
  ownProcess(): void {
    this.#processHooks ??= [surviveStrayErrors(this.#dispatcher.runtime.log), closeOnSignal(() => this.run())];
  }

  /** Closes the server. Calls in flight get `grace` milliseconds. Only the first call counts. */
  run(grace: number = this.#dispatcher.runtime.limits.shutdownGrace): Promise<void> {
    return (this.#done ??= this.#close(grace));
  }

  async #close(grace: number): Promise<void> {
    const { runtime } = this.#dispatcher;
    this.#endpoint.isLeaving = true;
    if (this.#isWorker) runtime.taskQueue.scope = "awaited";
    // One app is often run as a worker or on stdio too, where no balancer has to notice anything.
    const delay = this.#endpoint.isInUse ? runtime.limits.shutdownDelay : 0;
    if (delay > 0) await sleep(asDelay(delay));

    const graceEnds = performance.now() + grace;
    await this.#dispatcher.drain(grace);
    await runtime.taskQueue.close(graceEnds - performance.now());
    this.#endpoint.close();

    const stopped = Promise.allSettled(this.lastWrites.map((write) => write())).then(() => runtime.close());
    // Neither a client that does not read nor a shutdown that hangs may keep the process for ever.
    await withTimeout(runtime.limits.shutdownGrace, Promise.all([...this.transports.map((end) => end()), stopped]));
    for (const undo of this.#processHooks ?? []) undo();
  }
}
