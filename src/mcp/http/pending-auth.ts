import type { Share } from "../../core/capacity.ts";
import { asDelay, type Limits } from "../../core/limits.ts";
import { Roster } from "../../core/roster.ts";
import { overloaded, Quota } from "../admission-control.ts";
import { unavailable } from "../jsonrpc.ts";

interface Arrival {
  readonly deadline: number;
  giveUp(): void;
}

/** The HTTP messages that wait to be let in: for `authenticate`, or for their session to be read. */
export class PendingAuth {
  readonly #quota: Quota;
  readonly #timeout: number;
  readonly #waiting = new Roster<Arrival>();
  /** One for all. Without it, a backend that hangs would keep their places for ever. */
  #timer: NodeJS.Timeout | undefined;

  constructor({ openRequests, requestBytes, timeout }: Limits) {
    this.#quota = new Quota(openRequests, requestBytes);
    this.#timeout = timeout;
  }

  /** Settles as `work` does. It is a 503 if there is no room to start that, or if it takes too long. */
  wait<Result>(share: Share, work: () => Promise<Result>, bytes = 0): Promise<Result> {
    if (!this.#quota.hasRoom(share, bytes)) return Promise.reject(overloaded());
    return new Promise((resolve, reject) => {
      const running = work();
      const leave = (): void => {
        if (this.#waiting.remove(arrival, place)) this.#quota.remove(share, bytes);
      };
      const arrival: Arrival = {
        deadline: performance.now() + this.#timeout,
        giveUp() {
          leave();
          reject(unavailable("The server took too long to check the request. Try again."));
        },
      };
      const place = this.#waiting.add(arrival);
      this.#quota.add(share, bytes);
      if (!this.#timer) this.#timer = this.#sweepAfter(this.#timeout);
      running.then(leave, leave);
      running.then(resolve, reject);
    });
  }

  #sweepAfter(milliseconds: number): NodeJS.Timeout {
    const sweep = (): void => {
      const now = performance.now();
      for (const arrival of this.#waiting.items) if (arrival.deadline <= now) arrival.giveUp();
      const next = this.#waiting.items.reduce((least, { deadline }) => Math.min(least, deadline), Infinity);
      this.#timer = next === Infinity ? undefined : this.#sweepAfter(Math.ceil(next - now));
    };
    return setTimeout(sweep, asDelay(milliseconds)).unref();
  }
}
