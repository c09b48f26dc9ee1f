import { LRUCache } from "lru-cache";
import { networkOf } from "../../access/addresses.ts";

const WINDOW_MS = 60_000;
const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 1000;
const TURN_MS = 1000;
const LONGEST_WAIT_FOR_TURN_MS = 2000;
const MAX_ENTRIES = 10_000;

interface Failures {
  count: number;
  since: number;
  /** The fingerprint of the last wrong credentials. */
  last?: string | undefined;
  /** When the next password from this address may be checked. */
  nextTurn: number;
}

/**
 * Counts the wrong credentials that come from each address. No account or address is ever locked, since a stranger may
 * have the same address as a real user, or know that user's name.
 */
export class FailedSignIns {
  readonly #allowed: number;
  #byNetwork: LRUCache<string, Failures> | undefined;
  /** A password counts as known only at its own address. Otherwise a quick answer would confirm a guess from anywhere. */
  #accepted: LRUCache<string, true> | undefined;

  constructor(allowed: number) {
    this.#allowed = allowed;
  }

  /** Notes a failure, and returns the milliseconds for which its refusal is to be held back. */
  add(address: string | undefined, fingerprint: string | undefined): number {
    const failures = this.#recent(address) ?? { count: 0, since: Date.now(), nextTurn: 0 };
    // A client that repeats one expired token is not guessing.
    if (fingerprint === undefined || failures.last !== fingerprint) failures.count++;
    failures.last = fingerprint;
    (this.#byNetwork ??= createCache()).set(networkOf(address), failures);
    const excess = failures.count - this.#allowed;
    return excess > 0 ? Math.min(FIRST_DELAY_MS * 2 ** (excess - 1), LONGEST_DELAY_MS) : 0;
  }

  /**
   * Returns the milliseconds for which a password has to wait before it is checked, or undefined if too many wait
   * already. Holding back only refusals would not slow a guesser who sends many at once, and waits for none.
   */
  takeTurn(address: string | undefined, fingerprint: string): number | undefined {
    const failures = this.#recent(address);
    if (!failures || failures.count <= this.#allowed) return 0;
    if (this.#accepted?.has(networkOf(address) + fingerprint)) return 0;
    const now = Date.now();
    // The count does not start anew while the guessing goes on.
    failures.since = now;
    const wait = Math.max(0, failures.nextTurn - now);
    if (wait > LONGEST_WAIT_FOR_TURN_MS) return undefined;
    failures.nextTurn = now + wait + TURN_MS;
    return wait;
  }

  /** Notes a right password, which from then on takes no turn at that address. */
  accept(address: string | undefined, fingerprint: string): void {
    (this.#accepted ??= createCache()).set(networkOf(address) + fingerprint, true);
  }

  #recent(address: string | undefined): Failures | undefined {
    const known = this.#byNetwork?.get(networkOf(address));
    return known && known.since > Date.now() - WINDOW_MS ? known : undefined;
  }
}

function createCache<Value extends {}>(): LRUCache<string, Value> {
  return new LRUCache({ maxSize: MAX_ENTRIES, sizeCalculation: () => 1 });
}
