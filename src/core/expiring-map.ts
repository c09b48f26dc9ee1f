import { Holdings, type Share } from "./capacity.ts";
import { asDelay } from "./limits.ts";

interface Options<Value> {
  /** Milliseconds from an entry's last `set` until it goes. */
  ttl: number;
  /** The most that all entries may weigh. To make room, the oldest entries of the caller who holds the most go. */
  capacity: number;
  /** 1 unless given. */
  weigh?: (value: Value) => number;
  /** Called for an entry that expires, is crowded out or is cleared, but not for one that is deleted. */
  onEvict?: (value: Value) => void;
}

/** A map that is bounded in time and size, for whatever a client can make the server hold. It uses one timer. */
export class ExpiringMap<Key, Value> {
  readonly #entries = new Map<Key, { value: Value; share: Share; setAt: number }>();
  readonly #options: Options<Value>;
  readonly #holdings: Holdings<Key>;
  #timer: NodeJS.Timeout | undefined;

  constructor(options: Options<Value>) {
    this.#options = options;
    this.#holdings = new Holdings(options.capacity);
  }

  get(key: Key): Value | undefined {
    return this.#entries.get(key)?.value;
  }

  /** Milliseconds since the newest entry was set; `Infinity` if there is none. */
  get youngestAge(): number {
    const newest = [...this.#entries.values()].at(-1);
    return newest ? performance.now() - newest.setAt : Infinity;
  }

  /** Adds or renews an entry, which becomes the newest. */
  set(key: Key, value: Value, share?: Share): void {
    this.delete(key);
    this.#entries.set(key, { value, share, setAt: performance.now() });
    this.#holdings.set(share, key, this.#options.weigh?.(value) ?? 1);
    for (const other of this.#holdings.evictable(share)) if (other !== key) this.#evict(other);
    if (!this.#timer) this.#sweep();
  }

  delete(key: Key): void {
    this.#holdings.delete(this.#entries.get(key)?.share, key);
    this.#entries.delete(key);
  }

  clear(): void {
    this.#evictWhile(() => true);
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  /** Entries are in order of expiry, since all live equally long. */
  #evictWhile(condition: (setAt: number) => boolean): void {
    for (const [key, { setAt }] of this.#entries) {
      if (!condition(setAt)) return;
      this.#evict(key);
    }
  }

  #evict(key: Key): void {
    const { value } = this.#entries.get(key)!;
    this.delete(key);
    this.#options.onEvict?.(value);
  }

  #sweep(): void {
    const cutOff = performance.now() - this.#options.ttl;
    this.#evictWhile((setAt) => setAt <= cutOff);
    const [oldest] = this.#entries.values();
    this.#timer = oldest && setTimeout(() => this.#sweep(), asDelay(Math.ceil(oldest.setAt - cutOff))).unref();
  }
}
