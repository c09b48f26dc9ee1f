import { Worker } from "node:worker_threads";
import { messageOf } from "../core/errors.ts";
import type { Note, Order, Outcome, Setup } from "./protocol.ts";

// By way of the package's root, so that it is found from the sources too.
const entry = new URL("../../dist/sandbox/worker/main.js", import.meta.url);

export interface ThreadEvents {
  onNote(note: Note): void;
  /** Once when the worker is ready, and then once for each order. */
  onOutcome(outcome: Outcome): void;
  /** The worker has ended without being told to. */
  onLoss(error: Error): void;
}

/** A worker thread. It never keeps the process alive, and says nothing more once it is stopped. */
export class Thread {
  readonly #worker: Worker;
  #isStopped = false;

  constructor(setup: Setup, events: ThreadEvents) {
    // It needs neither the process's environment nor its loaders.
    this.#worker = new Worker(entry, { workerData: setup, env: {}, execArgv: [] });
    const lose = (cause: unknown): void => {
      if (this.#isStopped) return;
      void this.stop();
      events.onLoss(new Error(`The sandbox's thread failed: ${messageOf(cause)}`, { cause }));
    };
    this.#worker
      .on("message", (message: Note | Outcome) => {
        if (this.#isStopped) return;
        if (message.kind === "outcome") events.onOutcome(message);
        else events.onNote(message);
      })
      .on("error", lose)
      .on("messageerror", lose)
      .on("exit", (code) => lose(`it exited with code ${code}`))
      .unref();
  }

  send(order: Order): void {
    const memory = order.kind === "park" ? undefined : order.parked?.snapshot.memory;
    this.#worker.postMessage(order, memory ? [memory.buffer as ArrayBuffer] : []);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#worker.terminate();
  }
}
