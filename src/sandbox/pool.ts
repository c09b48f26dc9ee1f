import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { messageOf } from "../core/errors.ts";
import { MiB } from "./limits.ts";
import type {
  CommandResult,
  ParkedCall,
  SandboxSetup,
  Turn,
  TurnResult,
  WorkerCommand,
  WorkerMessage,
} from "./protocol.ts";

export interface PooledCall {
  /** Returns the work for the call's next turn, which a thread then runs at once. */
  takeTurn(): Turn;
  onMessage(message: WorkerMessage): void;
  onTurnEnd(result: TurnResult): void;
  /** Fails the call, because its thread was lost or could not start. */
  fail(error: Error): void;
}

/** A worker thread, and what it is doing. It never keeps the process alive. */
interface Thread {
  readonly worker: Worker;
  state: "starting" | "idle" | "running" | "parking";
  since: number;
  call: PooledCall | undefined;
  bytes: number;
}

// The path leads through the package's root, so that it also works when this file runs from src/.
const entry = new URL("../../dist/sandbox/worker/main.js", import.meta.url);

const POOL_SIZE = Math.min(4, Math.max(2, availableParallelism()));
/** A turn that takes longer than this may be a runaway script. */
const LONG_TURN_MS = 100;
/** An instance of this size is slow to move, and its memory should not wait for a garbage collection. */
const LARGE_INSTANCE_BYTES = 32 * MiB;

/**
 * Shares a few threads among many calls, so that a thread holds one instance at a time. A call that is waiting is
 * parked, as a snapshot, when another needs its thread, and goes on in any that is free. So a runaway script holds up
 * nobody else, and stopping its thread loses nothing else. While it runs, a new thread takes its place in the pool.
 */
export class Pool {
  readonly #setup: SandboxSetup;
  readonly #threads = new Set<Thread>();
  readonly #ready = new Set<PooledCall>();
  readonly #parked = new Map<PooledCall, ParkedCall>();
  #review: NodeJS.Timeout | undefined;

  constructor(setup: SandboxSetup) {
    this.#setup = setup;
  }

  /** Queues `call` for one turn. Turns are given in the order in which they were requested. */
  schedule(call: PooledCall): void {
    this.#ready.add(call);
    this.#dispatch();
  }

  /** Drops the instance of `call`, also in the middle of a turn. */
  release(call: PooledCall): void {
    this.#ready.delete(call);
    this.#parked.delete(call);
    const thread = this.#threadOf(call);
    if (!thread) return;
    thread.call = undefined;
    const isSpare = thread.state === "idle" && this.#shared().length > POOL_SIZE;
    if (thread.state === "running" || thread.bytes > LARGE_INSTANCE_BYTES || isSpare) void this.#close(thread);
    this.#dispatch();
  }

  /** Stops the threads. Every call must have been released first. */
  async close(): Promise<void> {
    clearTimeout(this.#review);
    await Promise.all([...this.#threads].map((thread) => this.#close(thread)));
  }

  #dispatch(): void {
    let unplaced = 0;
    for (const call of this.#ready) {
      const own = this.#threadOf(call);
      const thread = own ?? [...this.#threads].find((other) => other.state === "idle" && !other.call);
      if (thread?.state === "idle") this.#run(thread, call);
      else if (!own) this.#freeThreads(++unplaced);
    }
    if (unplaced === 0 || this.#review) return;
    // No event marks a turn becoming long, so the pool polls.
    this.#review = setTimeout(() => {
      this.#review = undefined;
      this.#dispatch();
    }, LONG_TURN_MS / 2).unref();
  }

  /** Starts threads or parks calls, until `wanted` threads are about to be free or no more can be. */
  #freeThreads(wanted: number): void {
    const shared = this.#shared();
    const count = (state: Thread["state"]): number => shared.filter((thread) => thread.state === state).length;
    if (count("starting") < wanted && shared.length < POOL_SIZE) this.#open();
    const idle = count("parking") < wanted && shared.find((thread) => thread.state === "idle");
    if (!idle) return;
    idle.state = "parking";
    idle.worker.postMessage({ kind: "park" } satisfies WorkerCommand);
  }

  #run(thread: Thread, call: PooledCall): void {
    const parked = this.#parked.get(call);
    this.#ready.delete(call);
    this.#parked.delete(call);
    thread.state = "running";
    thread.since = performance.now();
    thread.call = call;
    const transfer = parked ? [parked.snapshot.memory.buffer as ArrayBuffer] : [];
    thread.worker.postMessage({ ...call.takeTurn(), parked } satisfies WorkerCommand, transfer);
  }

  #open(): void {
    // The worker needs neither the process's environment nor its loaders.
    const worker = new Worker(entry, { workerData: this.#setup, env: {}, execArgv: [] });
    const thread: Thread = { worker, state: "starting", since: 0, call: undefined, bytes: 0 };
    this.#threads.add(thread);
    worker
      .on("message", (message: WorkerMessage | CommandResult) => {
        if (!this.#threads.has(thread)) return;
        if (message.kind === "outcome") this.#settle(thread, message);
        else thread.call?.onMessage(message);
      })
      .on("error", (error) => this.#lose(thread, error))
      .on("messageerror", (error) => this.#lose(thread, error))
      .on("exit", (code) => this.#lose(thread, `it exited with code ${code}`))
      .unref();
  }

  /** Fails the calls that depend on a thread, unless the pool has stopped that thread itself. */
  #lose(thread: Thread, cause: unknown): void {
    if (!this.#threads.has(thread)) return;
    void this.#close(thread);
    // If a thread cannot start, the next one would not either.
    const failed = thread.state === "starting" ? [...this.#ready].filter((it) => !this.#threadOf(it)) : [thread.call];
    for (const call of failed) call?.fail(new Error(`The sandbox's thread failed: ${messageOf(cause)}`, { cause }));
    this.#dispatch();
  }

  /** A worker sends a result once when it is ready, and then once for each command. */
  #settle(thread: Thread, { value, bytes }: CommandResult): void {
    const { state, call } = thread;
    thread.state = "idle";
    thread.bytes = bytes;
    if (state === "parking") {
      if (call) this.#parked.set(call, value as ParkedCall);
      thread.call = undefined;
    } else {
      call?.onTurnEnd(value as TurnResult);
    }
    this.#dispatch();
  }

  #close(thread: Thread): Promise<unknown> {
    this.#threads.delete(thread);
    return thread.worker.terminate();
  }

  /** Returns the threads that other calls can expect soon. The rest each have a call, which bounds their number. */
  #shared(): Thread[] {
    const now = performance.now();
    return [...this.#threads].filter(
      ({ state, since, bytes }) =>
        bytes <= LARGE_INSTANCE_BYTES && !(state === "running" && now - since > LONG_TURN_MS),
    );
  }

  #threadOf(call: PooledCall): Thread | undefined {
    return [...this.#threads].find((thread) => thread.call === call);
  }
}
