import { LRUCache } from "lru-cache";
import { MAX_DELAY_MS } from "./async.ts";
import { Holdings, type Share } from "./capacity.ts";

interface Options<Value> {
  /** Milliseconds from an entry's last `set` until it expires. */
  ttl: number;
  /** The most that all entries may weigh. To make room, the oldest entries of the caller who holds the most are evicted. */
  capacity: number;
  /** Returns an entry's weight, which is 1 by default. */
  weigh?: (value: Value) => number;
  /** Is called for an entry that expires, is evicted or is cleared, but not for one that is deleted. */
  onEvict?: (value: Value) => void;
}

/** A map that is bounded in time and size, and shared fairly among callers. It holds what clients make the server keep. */
export class ExpiringMap<Value> {
  readonly #entries: LRUCache<string, { value: Value; share: Share }>;
  readonly #options: Options<Value>;
  readonly #holdings: Holdings<string>;

  constructor(options: Options<Value>) {
    this.#options = options;
    this.#holdings = new Holdings(options.capacity);
    this.#entries = new LRUCache({
      ttl: Math.min(options.ttl, MAX_DELAY_MS - 1),
      ttlAutopurge: true,
      dispose: ({ share }, key) => this.#holdings.delete(share, key),
      disposeAfter: ({ value }, _key, reason) => {
        if (reason === "expire") options.onEvict?.(value);
      },
    });
  }

  get(key: string): Value | undefined {
    return this.#entries.peek(key)?.value;
  }

  /** Returns the values, the newest first. */
  *values(): Generator<Value> {
    for (const { value } of this.#entries.values()) yield value;
  }

  /** Adds or renews an entry, which becomes the newest. */
  set(key: string, value: Value, share?: Share): void {
    this.#entries.set(key, { value, share });
    this.#holdings.set(share, key, this.#options.weigh?.(value) ?? 1);
    for (const other of this.#holdings.evictable(share)) if (other !== key) this.#evict(other);
  }

  delete(key: string): void {
    this.#entries.delete(key);
  }

  clear(): void {
    for (const key of Array.from(this.#entries.keys())) this.#evict(key);
  }

  #evict(key: string): void {
    const entry = this.#entries.peek(key, { allowStale: true });
    this.#entries.delete(key);
    if (entry) this.#options.onEvict?.(entry.value);
  }
}
