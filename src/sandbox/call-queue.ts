import { fitsFairShare, type Share } from "../core/capacity.ts";
import type { ActionLimits } from "./limits.ts";

interface QueuedCall {
  begin(): void;
}

/** Starts calls as there is room for them. A caller gets a fair share of the running calls, and of the waiting ones. */
export class CallQueue<Call extends QueuedCall> {
  readonly #limits: ActionLimits;
  readonly #running = new CallsByShare<Call>();
  readonly #waiting = new CallsByShare<Call>();

  constructor(limits: ActionLimits) {
    this.#limits = limits;
  }

  get calls(): Call[] {
    return [this.#waiting, this.#running].flatMap(({ groups }) => [...groups.values()].flatMap((calls) => [...calls]));
  }

  /** Throws if a call of this caller could neither start nor wait. */
  checkCapacity(share: Share): void {
    const { maxConcurrent, maxQueued } = this.#limits;
    if (this.#running.hasRoom(share, maxConcurrent) || this.#waiting.hasRoom(share, maxQueued)) return;
    const load = `${this.#running.size} calls are running and ${this.#waiting.size} are waiting`;
    const yours = this.#waiting.size < maxQueued ? ", and you have used your share" : "";
    throw new Error(`The sandbox is busy: ${load}${yours}. The action was not run; try again later.`);
  }

  add(call: Call, share: Share): void {
    this.#waiting.add(call, share);
    this.#startCalls();
  }

  remove(call: Call, share: Share): void {
    this.#waiting.delete(call, share);
    this.#running.delete(call, share);
    this.#startCalls();
  }

  /** Callers take turns: one whose call starts moves to the end, where this loop comes to it again. */
  #startCalls(): void {
    const { groups } = this.#waiting;
    for (const [share, calls] of groups) {
      if (!this.#running.hasRoom(share, this.#limits.maxConcurrent)) continue;
      const call = calls.values().next().value!;
      this.#waiting.delete(call, share);
      groups.delete(share);
      if (calls.size > 0) groups.set(share, calls);
      this.#running.add(call, share);
      call.begin();
    }
  }
}

class CallsByShare<Call> {
  /** No group is empty. */
  readonly groups = new Map<Share, Set<Call>>();
  size = 0;

  hasRoom(share: Share, limit: number): boolean {
    const own = share === undefined ? undefined : (this.groups.get(share)?.size ?? 0);
    return fitsFairShare(limit, { total: this.size, own });
  }

  add(call: Call, share: Share): void {
    const calls = this.groups.get(share) ?? new Set();
    this.groups.set(share, calls.add(call));
    this.size++;
  }

  delete(call: Call, share: Share): void {
    const calls = this.groups.get(share);
    if (!calls?.has(call)) return;
    calls.delete(call);
    if (calls.size === 0) this.groups.delete(share);
    this.size--;
  }
}
