import { ExpiringMap } from "../../core/expiring-map.ts";
import type { Share } from "../../core/fair-share.ts";
import type { Limits } from "../../core/limits.ts";
import { Tally } from "../ledger.ts";

interface Parked {
  /** Of its request, in bytes. */
  readonly size: number;
  readonly share: Share;
  cancel(why: string): void;
}

/** The calls that wait for a retry with an answer, by their request state. They hold their requests meanwhile. */
export class Parking<Call extends Parked> {
  readonly #calls: ExpiringMap<string, Call>;
  readonly #tally: Tally;

  constructor({ questionTtl, openQuestions, requestBytes }: Limits) {
    this.#tally = new Tally(Infinity, requestBytes);
    this.#calls = new ExpiringMap({
      ttl: questionTtl,
      capacity: openQuestions,
      onEvict: (call) => {
        this.#tally.remove(call.share, call.size);
        call.cancel("its question was not answered");
      },
    });
  }

  /** Milliseconds since the newest was parked; `Infinity` if there is none. */
  get youngestAge(): number {
    return this.#calls.youngestAge;
  }

  hasRoomFor({ share, size }: Call): boolean {
    return this.#tally.hasRoom(share, size);
  }

  holds(state: string): boolean {
    return this.#calls.get(state) !== undefined;
  }

  park(state: string, call: Call): void {
    this.#tally.add(call.share, call.size);
    this.#calls.set(state, call, call.share);
  }

  take(state: string): Call | undefined {
    const call = this.#calls.get(state);
    if (!call) return undefined;
    this.#calls.delete(state);
    this.#tally.remove(call.share, call.size);
    return call;
  }

  clear(): void {
    this.#calls.clear();
  }
}
