import { ExpiringMap } from "../../core/expiring-map.ts";
import type { Limits } from "../../core/limits.ts";
import { unavailable } from "../jsonrpc.ts";
import { overloaded, Tally } from "../ledger.ts";

/** The HTTP messages that wait to be let in: for `authenticate`, or for their session to be read. */
export class Arrivals {
  readonly #tally: Tally;
  /** For each, a function that gives it up. Without that, a backend that hangs would keep their places for ever. */
  readonly #waiting: ExpiringMap<object, () => void>;

  constructor({ openRequests, requestBytes, timeout }: Limits) {
    this.#tally = new Tally(openRequests, requestBytes);
    this.#waiting = new ExpiringMap({ ttl: timeout, capacity: Infinity, onEvict: (giveUp) => giveUp() });
  }

  /** Settles as `work` does. It is a 503 if there is no room to start that, or if it takes too long. */
  wait<Result>(work: () => Promise<Result>, bytes = 0): Promise<Result> {
    if (!this.#tally.hasRoom(bytes)) return Promise.reject(overloaded());
    return new Promise((resolve, reject) => {
      const running = work();
      const giveUp = (): void => {
        this.#tally.remove(bytes);
        reject(unavailable("The server took too long to check the request. Try again."));
      };
      const leave = (): void => {
        if (this.#waiting.delete(giveUp)) this.#tally.remove(bytes);
      };
      this.#tally.add(bytes);
      this.#waiting.set(giveUp, giveUp);
      running.then(leave, leave);
      running.then(resolve, reject);
    });
  }
}
