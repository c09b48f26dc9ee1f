import { asDelay } from "./limits.ts";

interface Options<Value> {
  /** Milliseconds from an entry's last `set` until it goes. */
  ttl: number;
  /** The most that all entries may weigh. The oldest go to make room. */
  capacity: number;
  /** 1 unless given. */
  weigh?: (value: Value) => number;
  /** Called for an entry that expires, is crowded out or is cleared, but not for one that is deleted. */
  onEvict?: (value: Value) => void;
}

/** A map that is bounded in time and size, for whatever a client can make the server hold. It uses one timer. */
export class ExpiringMap<Key, Value> {
  readonly #entries = new Map<Key, { value: Value; weight: number; setAt: number }>();
  readonly #options: Options<Value>;
  #weight = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(options: Options<Value>) {
    this.#options = options;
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
  set(key: Key, value: Value): void {
    this.delete(key);
    const weight = this.#options.weigh?.(value) ?? 1;
    if (this.#weight + weight > this.#options.capacity) {
      this.#evictWhile(() => this.#weight + weight > this.#options.capacity);
    }
    this.#entries.set(key, { value, weight, setAt: performance.now() });
    this.#weight += weight;
    if (!this.#timer) this.#sweep();
  }

  delete(key: Key): void {
    this.#weight -= this.#entries.get(key)?.weight ?? 0;
    this.#entries.delete(key);
  }

  clear(): void {
    this.#evictWhile(() => true);
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  /** Entries are in order of expiry, since all live equally long. */
  #evictWhile(condition: (setAt: number) => boolean): void {
    for (const [key, { value, setAt }] of this.#entries) {
      if (!condition(setAt)) return;
      this.delete(key);
      this.#options.onEvict?.(value);
    }
  }

  #sweep(): void {
    const cutOff = performance.now() - this.#options.ttl;
    this.#evictWhile((setAt) => setAt <= cutOff);
    const [oldest] = this.#entries.values();
    this.#timer = oldest && setTimeout(() => this.#sweep(), asDelay(Math.ceil(oldest.setAt - cutOff))).unref();
  }
}
