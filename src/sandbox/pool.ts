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
  onMessage(note: WorkerMessage): void;
  onTurnEnd(progress: TurnResult): void;
  /** Fails the call, because its thread was lost or could not start. */
  fail(error: Error): void;
}

interface Slot {
  readonly thread: Thread;
  state: "starting" | "idle" | "running" | "parking";
  since: number;
  call: PooledCall | undefined;
  bytes: number;
}

const POOL_SIZE = Math.min(4, Math.max(2, availableParallelism()));
/** A turn that takes longer than this may be a runaway script. */
const LONG_TURN_MS = 100;
/** An instance of this size is slow to move, and its memory should not wait for a garbage collection. */
const LARGE_INSTANCE_BYTES = 32 * MiB;

/**
 * Shares a few threads among many calls, so that a thread holds one instance at a time. A call that is waiting is
 * parked, as a snapshot, when another needs its thread, and goes on in any that is free. So a runaway holds up
 * nobody else, and stopping its thread loses nothing else. While it runs, a new thread stands in for that one.
 */
export class Pool {
  readonly #setup: SandboxSetup;
  readonly #slots = new Set<Slot>();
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
    const slot = this.#slotOf(call);
    if (!slot) return;
    slot.call = undefined;
    const isSpare = slot.state === "idle" && this.#shared().length > POOL_SIZE;
    if (slot.state === "running" || slot.bytes > LARGE_INSTANCE_BYTES || isSpare) void this.#close(slot);
    this.#dispatch();
  }

  /** Stops the threads. Every call must have been released first. */
  async close(): Promise<void> {
    clearTimeout(this.#review);
    await Promise.all([...this.#slots].map((slot) => this.#close(slot)));
  }

  #dispatch(): void {
    let unplaced = 0;
    for (const call of this.#ready) {
      const own = this.#slotOf(call);
      const slot = own ?? this.#find((other) => other.state === "idle" && !other.call);
      if (slot?.state === "idle") this.#run(slot, call);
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
    const count = (state: Slot["state"]): number => shared.filter((slot) => slot.state === state).length;
    if (count("starting") < wanted && shared.length < POOL_SIZE) this.#open();
    const idle = count("parking") < wanted && shared.find((slot) => slot.state === "idle");
    if (!idle) return;
    idle.state = "parking";
    idle.thread.send({ kind: "park" });
  }

  #run(slot: Slot, call: PooledCall): void {
    const parked = this.#parked.get(call);
    this.#ready.delete(call);
    this.#parked.delete(call);
    slot.state = "running";
    slot.since = performance.now();
    slot.call = call;
    slot.thread.send({ ...call.takeTurn(), parked });
  }

  #open(): void {
    const thread = new Thread(this.#setup, {
      onMessage: (note) => slot.call?.onMessage(note),
      onResult: (outcome) => this.#settle(slot, outcome),
      onFailure: (error) => {
        this.#slots.delete(slot);
        // If a thread cannot start, the next one would not either.
        const failed = slot.state === "starting" ? [...this.#ready].filter((it) => !this.#slotOf(it)) : [slot.call];
        for (const call of failed) call?.fail(error);
        this.#dispatch();
      },
    });
    const slot: Slot = { thread, state: "starting", since: 0, call: undefined, bytes: 0 };
    this.#slots.add(slot);
  }

  #settle(slot: Slot, { value, bytes }: CommandResult): void {
    const { state, call } = slot;
    slot.state = "idle";
    slot.bytes = bytes;
    if (state === "parking") {
      if (call) this.#parked.set(call, value as ParkedCall);
      slot.call = undefined;
    } else {
      call?.onTurnEnd(value as TurnResult);
    }
    this.#dispatch();
  }

  #close(slot: Slot): Promise<void> {
    this.#slots.delete(slot);
    return slot.thread.stop();
  }

  /** Returns the threads that other calls can expect soon. The rest each have a call, which bounds their number. */
  #shared(): Slot[] {
    const now = performance.now();
    return [...this.#slots].filter(
      ({ state, since, bytes }) =>
        bytes <= LARGE_INSTANCE_BYTES && !(state === "running" && now - since > LONG_TURN_MS),
    );
  }

  #slotOf(call: PooledCall): Slot | undefined {
    return this.#find((slot) => slot.call === call);
  }

  #find(test: (slot: Slot) => boolean): Slot | undefined {
    for (const slot of this.#slots) if (test(slot)) return slot;
    return undefined;
  }
}

// The path leads through the package's root, so that it also works when this file runs from src/.
const entry = new URL("../../dist/sandbox/worker/main.js", import.meta.url);

interface ThreadEvents {
  onMessage(note: WorkerMessage): void;
  /** Is called once when the worker is ready, and then once for each command. */
  onResult(outcome: CommandResult): void;
  /** Is called if the worker ends without having been stopped. */
  onFailure(error: Error): void;
}

/** A worker thread. It never keeps the process alive, and emits no events once it is stopped. */
class Thread {
  readonly #worker: Worker;
  #isStopped = false;

  constructor(setup: SandboxSetup, events: ThreadEvents) {
    // The worker needs neither the process's environment nor its loaders.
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
