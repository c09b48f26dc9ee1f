import type { Cancellation } from "../../core/cancellation.ts";
import { Quota, type Share } from "../../core/capacity.ts";
import { ExpiringMap } from "../../core/expiring-map.ts";
import type { ResolvedLimits } from "../../core/limits.ts";

interface Suspendable {
  readonly share: Share;
  /** The size of its request in bytes. */
  readonly size: number;
  readonly cancellation: Cancellation;
}

/** The calls that wait for a retry with an answer, by their request state. They hold their requests meanwhile. */
export class SuspendedCalls<Call extends Suspendable> {
  readonly #calls: ExpiringMap<{ call: Call; since: number }>;
  readonly #quota: Quota;

  constructor({ questionTtl, openQuestions, requestBytes }: ResolvedLimits) {
    this.#quota = new Quota(Infinity, requestBytes);
    this.#calls = new ExpiringMap({
      ttl: questionTtl,
      capacity: openQuestions,
      onEvict: ({ call }) => {
        this.#quota.remove(call.share, call.size);
        call.cancellation.cancel("unanswered");
      },
    });
  }

  /** The milliseconds since the newest call was suspended, or `Infinity` if there is none. */
  get youngestAge(): number {
    const [newest] = this.#calls.values();
    return newest ? performance.now() - newest.since : Infinity;
  }

  hasRoomFor({ share, size }: Call): boolean {
    return this.#quota.hasRoom(share, size);
  }

  has(state: string): boolean {
    return this.#calls.get(state) !== undefined;
  }

  add(state: string, call: Call): void {
    this.#quota.add(call.share, call.size);
    this.#calls.set(state, { call, since: performance.now() }, call.share);
  }

  take(state: string): Call | undefined {
    const call = this.#calls.get(state)?.call;
    if (!call) return undefined;
    this.#calls.delete(state);
    this.#quota.remove(call.share, call.size);
    return call;
  }

  clear(): void {
    this.#calls.clear();
  }
}
