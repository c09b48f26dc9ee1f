import type { Share } from "../../core/capacity.ts";
import { ExpiringMap } from "../../core/expiring-map.ts";
import type { Limits } from "../../core/limits.ts";
import { Quota } from "../admission-control.ts";

interface Parked {
  /** Of its request, in bytes. */
  readonly size: number;
  readonly share: Share;
  cancel(why: string): void;
}

/** The calls that wait for a retry with an answer, by their request state. They hold their requests meanwhile. */
export class SuspendedCalls<Call extends Parked> {
  readonly #calls: ExpiringMap<string, Call>;
  readonly #quota: Quota;

  constructor({ questionTtl, openQuestions, requestBytes }: Limits) {
    this.#quota = new Quota(Infinity, requestBytes);
    this.#calls = new ExpiringMap({
      ttl: questionTtl,
      capacity: openQuestions,
      onEvict: (call) => {
        this.#quota.remove(call.share, call.size);
        call.cancel("its question was not answered");
      },
    });
  }

  /** Milliseconds since the newest was parked; `Infinity` if there is none. */
  get youngestAge(): number {
    return this.#calls.youngestAge;
  }

  hasRoomFor({ share, size }: Call): boolean {
    return this.#quota.hasRoom(share, size);
  }

  holds(state: string): boolean {
    return this.#calls.get(state) !== undefined;
  }

  park(state: string, call: Call): void {
    this.#quota.add(call.share, call.size);
    this.#calls.set(state, call, call.share);
  }

  take(state: string): Call | undefined {
    const call = this.#calls.get(state);
    if (!call) return undefined;
    this.#calls.delete(state);
    this.#quota.remove(call.share, call.size);
    return call;
  }

  clear(): void {
    this.#calls.clear();
  }
}
