import { availableParallelism } from "node:os";
import { MiB } from "./limits.ts";
import type { Note, Outcome, Parked, Progress, Setup, Turn } from "./protocol.ts";
import { Thread } from "./thread.ts";

/** A call, as the pool sees it. */
export interface Tenant {
  /** It has a thread. What it gives is run at once. */
  takeTurn(): Turn;
  onNote(note: Note): void;
  onProgress(progress: Progress): void;
  /** Its instance is gone. */
  onLoss(error: Error): void;
}

interface Room {
  readonly thread: Thread;
  state: "starting" | "idle" | "running" | "parking";
  /** When its turn began. */
  since: number;
  tenant: Tenant | undefined;
  bytes: number;
}

const SIZE = Math.min(4, Math.max(2, availableParallelism()));
/** Milliseconds after which a turn may be a runaway. */
const LONG_TURN = 100;
/** An instance of this size is slow to move, and its memory should not wait for a garbage collection. */
const LARGE = 32 * MiB;

/**
 * Shares a few threads among many calls, so that a thread holds one instance at a time. A call that is waiting is
 * parked, as a snapshot, when another needs its thread, and goes on wherever there is room. So a runaway holds up
 * nobody else, and stopping its thread loses nothing else. While it runs, a new thread stands in for that one.
 */
export class Pool {
  readonly #setup: Setup;
  readonly #rooms = new Set<Room>();
  readonly #ready = new Set<Tenant>();
  readonly #parked = new Map<Tenant, Parked>();
  #review: NodeJS.Timeout | undefined;

  constructor(setup: Setup) {
    this.#setup = setup;
  }

  /** Gives `tenant` one turn, in order of asking. */
  schedule(tenant: Tenant): void {
    this.#ready.add(tenant);
    this.#dispatch();
  }

  /** Drops the instance of `tenant`, also in the middle of a turn. */
  release(tenant: Tenant): void {
    this.#ready.delete(tenant);
    this.#parked.delete(tenant);
    const room = this.#roomOf(tenant);
    if (!room) return;
    room.tenant = undefined;
    const isSpare = room.state === "idle" && this.#shared().length > SIZE;
    if (room.state === "running" || room.bytes > LARGE || isSpare) void this.#close(room);
    this.#dispatch();
  }

  /** Every tenant has to be released first. */
  async close(): Promise<void> {
    clearTimeout(this.#review);
    await Promise.all([...this.#rooms].map((room) => this.#close(room)));
  }

  #dispatch(): void {
    let homeless = 0;
    for (const tenant of this.#ready) {
      const own = this.#roomOf(tenant);
      const room = own ?? this.#find((other) => other.state === "idle" && !other.tenant);
      if (room?.state === "idle") this.#run(room, tenant);
      else if (!own) this.#makeRoom(++homeless);
    }
    if (homeless === 0 || this.#review) return;
    // No event says that a turn has become long.
    this.#review = setTimeout(() => {
      this.#review = undefined;
      this.#dispatch();
    }, LONG_TURN / 2).unref();
  }

  /** Sees to it that `wanted` threads are on their way to being free, as far as that can be. */
  #makeRoom(wanted: number): void {
    const shared = this.#shared();
    const count = (state: Room["state"]): number => shared.filter((room) => room.state === state).length;
    if (count("starting") < wanted && shared.length < SIZE) this.#open();
    const sleeper = count("parking") < wanted && shared.find((room) => room.state === "idle");
    if (!sleeper) return;
    sleeper.state = "parking";
    sleeper.thread.send({ kind: "park" });
  }

  #run(room: Room, tenant: Tenant): void {
    const parked = this.#parked.get(tenant);
    this.#ready.delete(tenant);
    this.#parked.delete(tenant);
    [room.state, room.since, room.tenant] = ["running", performance.now(), tenant];
    room.thread.send({ ...tenant.takeTurn(), parked });
  }

  #open(): void {
    const thread = new Thread(this.#setup, {
      onNote: (note) => room.tenant?.onNote(note),
      onOutcome: (outcome) => this.#settle(room, outcome),
      onLoss: (error) => {
        this.#rooms.delete(room);
        // If a thread cannot start, the next one would not either.
        const losers = room.state === "starting" ? [...this.#ready].filter((it) => !this.#roomOf(it)) : [room.tenant];
        for (const tenant of losers) tenant?.onLoss(error);
        this.#dispatch();
      },
    });
    const room: Room = { thread, state: "starting", since: 0, tenant: undefined, bytes: 0 };
    this.#rooms.add(room);
  }

  #settle(room: Room, { value, bytes }: Outcome): void {
    const { state, tenant } = room;
    [room.state, room.bytes] = ["idle", bytes];
    if (state === "parking") {
      if (tenant) this.#parked.set(tenant, value as Parked);
      room.tenant = undefined;
    } else {
      tenant?.onProgress(value as Progress);
    }
    this.#dispatch();
  }

  #close(room: Room): Promise<void> {
    this.#rooms.delete(room);
    return room.thread.stop();
  }

  /** The threads that others can expect to get soon. Each of the rest has a call, so their number is bounded too. */
  #shared(): Room[] {
    const now = performance.now();
    return [...this.#rooms].filter(
      ({ state, since, bytes }) => bytes <= LARGE && !(state === "running" && now - since > LONG_TURN),
    );
  }

  #roomOf(tenant: Tenant): Room | undefined {
    return this.#find((room) => room.tenant === tenant);
  }

  #find(test: (room: Room) => boolean): Room | undefined {
    for (const room of this.#rooms) if (test(room)) return room;
    return undefined;
  }
}
