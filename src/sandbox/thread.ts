import { Worker } from "node:worker_threads";
import { messageOf } from "../core/errors.ts";
import type { WorkerMessage, WorkerCommand, CommandResult, SandboxSetup } from "./protocol.ts";

// By way of the package's root, so that it is found from the sources too.
const entry = new URL("../../dist/sandbox/worker/main.js", import.meta.url);

export interface ThreadEvents {
  onMessage(note: WorkerMessage): void;
  /** Once when the worker is ready, and then once for each order. */
  onResult(outcome: CommandResult): void;
  /** The worker has ended without being told to. */
  onFailure(error: Error): void;
}

/** A worker thread. It never keeps the process alive, and says nothing more once it is stopped. */
export class Thread {
  readonly #worker: Worker;
  #isStopped = false;

  constructor(setup: SandboxSetup, events: ThreadEvents) {
    // It needs neither the process's environment nor its loaders.
    this.#worker = new Worker(entry, { workerData: setup, env: {}, execArgv: [] });
    const lose = (cause: unknown): void => {
      if (this.#isStopped) return;
      void this.stop();
      events.onFailure(new Error(`The sandbox's thread failed: ${messageOf(cause)}`, { cause }));
    };
    this.#worker
      .on("message", (message: WorkerMessage | CommandResult) => {
        if (this.#isStopped) return;
        if (message.kind === "outcome") events.onResult(message);
        else events.onMessage(message);
      })
      .on("error", lose)
      .on("messageerror", lose)
      .on("exit", (code) => lose(`it exited with code ${code}`))
      .unref();
  }

  send(order: WorkerCommand): void {
    const memory = order.kind === "park" ? undefined : order.parked?.snapshot.memory;
    this.#worker.postMessage(order, memory ? [memory.buffer as ArrayBuffer] : []);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#worker.terminate();
  }
}
