import { LRUCache } from "lru-cache";
import { networkOf } from "../../access/addresses.ts";

const WINDOW_MS = 60_000;
const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 1000;
const MAX_NETWORKS = 10_000;

interface Failures {
  readonly count: number;
  readonly since: number;
  /** The fingerprint of the last wrong credentials. */
  readonly last: string | undefined;
}

/**
 * Counts the wrong credentials that come from each address. Only the refusal of such credentials is ever delayed, and
 * nothing is locked, since a stranger may have the same address as a real user, or know that user's name.
 */
export class FailedSignIns {
  readonly #allowed: number;
  #byNetwork: LRUCache<string, Failures> | undefined;

  constructor(allowed: number) {
    this.#allowed = allowed;
  }

  /** Notes a failure, and returns the milliseconds for which its refusal is to be held back. */
  add(address: string | undefined, fingerprint: string | undefined): number {
    const network = networkOf(address);
    this.#byNetwork ??= new LRUCache({ maxSize: MAX_NETWORKS, sizeCalculation: () => 1 });
    const known = this.#byNetwork.get(network);
    const recent = known && known.since > Date.now() - WINDOW_MS ? known : undefined;
    // A client that repeats one expired token is not guessing.
    const isRepeat = fingerprint !== undefined && recent?.last === fingerprint;
    const count = (recent?.count ?? 0) + (isRepeat ? 0 : 1);
    this.#byNetwork.set(network, { count, since: recent?.since ?? Date.now(), last: fingerprint });
    const excess = count - this.#allowed;
    return excess > 0 ? Math.min(FIRST_DELAY_MS * 2 ** (excess - 1), LONGEST_DELAY_MS) : 0;
  }
}
