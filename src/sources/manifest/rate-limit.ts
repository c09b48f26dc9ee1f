import { fitsFairShare, type Share } from "../../core/capacity.ts";
import { SetupError, ToolError } from "../../core/errors.ts";

const MINUTE_MS = 60_000;

/** A sliding window over all of a manifest's tool calls, of which each caller gets a fair share. */
export class RateLimit {
  readonly #perMinute: number;
  /** The calls of the last minute, the oldest first. */
  readonly #calls: { readonly time: number; readonly share: Share }[] = [];
  readonly #counts = new Map<Share, number>();

  constructor(perMinute = 60) {
    if (!Number.isInteger(perMinute) || perMinute < 0)
      throw new SetupError("The rate limit must be a whole number of calls a minute, or 0 for none.");
    this.#perMinute = perMinute;
  }

  /** Throws for a call that is over the limit. Such a call is not counted. */
  count(share: Share, now = performance.now()): void {
    if (this.#perMinute === 0) return;
    this.#expire(now);
    const own = this.#counts.get(share) ?? 0;
    if (!this.#fits(share, this.#calls.length, own)) throw this.#refusal(share, own, now);
    this.#calls.push({ time: now, share });
    this.#counts.set(share, own + 1);
  }

  #fits(share: Share, total: number, own: number): boolean {
    return fitsFairShare(this.#perMinute, { total, own: share === undefined ? undefined : own });
  }

  #expire(now: number): void {
    while (this.#calls.length > 0 && now - this.#calls[0]!.time >= MINUTE_MS) {
      const { share } = this.#calls.shift()!;
      const left = this.#counts.get(share)! - 1;
      if (left > 0) this.#counts.set(share, left);
      else this.#counts.delete(share);
    }
  }

  #refusal(share: Share, own: number, now: number): ToolError {
    const isShareUsed = this.#calls.length < this.#perMinute;
    const limit = `${isShareUsed ? "your share of " : ""}${this.#perMinute} tool calls a minute`;
    const wait = Math.ceil((this.#nextRoom(share, own) - now) / 1000);
    return new ToolError(`Rate limit exceeded: ${limit}. Retry in ${wait} s.`);
  }

  /** Returns the time at which enough calls will have left the window. */
  #nextRoom(share: Share, own: number): number {
    let expired = 0;
    while (!this.#fits(share, this.#calls.length - expired, own)) {
      if (this.#calls[expired]!.share === share) own--;
      expired++;
    }
    return this.#calls[expired - 1]!.time + MINUTE_MS;
  }
}
