/** How much of a limit is in use, by everyone and by the caller who wants more. */
export interface Usage {
  readonly total: number;
  /** The caller's own use. It is undefined if the server has no `authenticate`, or if the caller is local. */
  readonly own: number | undefined;
}

/**
 * Whether a caller may take `amount` more of a limit that all callers share.
 *
 * A caller who already holds some may never hold more than it leaves free. So one user gets half of the limit at most,
 * and there is always room for another. All anonymous callers count as one caller, since a new identity costs them nothing.
 */
export function fitsFairShare(limit: number, { total, own }: Usage, amount = 1): boolean {
  const free = limit - total - amount;
  if (free < 0) return false;
  return own === undefined || own === 0 || own + amount <= free;
}

/** The one share that all anonymous callers have between them. */
export const ANONYMOUS_SHARE = "anonymous";

/** The caller whose share of a limit something counts against. Undefined if the limit is not shared out. */
export type Share = string | undefined;

/** How much anonymous callers may hold of a limit that evicts, even if users have filled it. */
export function anonymousReserve(limit: number): number {
  return limit / 10;
}

/** Tracks the items that each caller holds under a limit, and picks those to evict when the limit is passed. */
export class Holdings<Item> {
  readonly #limit: number;
  /** Each caller's items with their weights, the oldest first. */
  readonly #items = new Map<Share, Map<Item, number>>();
  readonly #weights = new Map<Share, number>();
  #total = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get isOverLimit(): boolean {
    return this.#total > this.#limit;
  }

  weightOf(share: Share): number {
    return this.#weights.get(share) ?? 0;
  }

  /** Adds an item, or changes the weight of one that is there. */
  set(share: Share, item: Item, weight: number): void {
    const items = this.#items.get(share) ?? new Map<Item, number>();
    this.#addWeight(share, weight - (items.get(item) ?? 0));
    items.set(item, weight);
    this.#items.set(share, items);
  }

  delete(share: Share, item: Item): void {
    const items = this.#items.get(share);
    if (!items?.has(item)) return;
    this.#addWeight(share, -items.get(item)!);
    items.delete(item);
    if (items.size > 0) return;
    this.#items.delete(share);
    this.#weights.delete(share);
  }

  /**
   * Yields items to evict for as long as the limit is passed. Delete each one that can be evicted. They come from the
   * callers who hold more than an equal part, starting with the one who holds the most. If `requester` is anonymous,
   * they come only from anonymous callers.
   */
  *evictable(requester: Share): Generator<Item> {
    if (!this.isOverLimit) return;
    const isAnonymous = requester === ANONYMOUS_SHARE;
    const floor = isAnonymous ? anonymousReserve(this.#limit) : this.#limit / this.#weights.size;
    const shares = isAnonymous ? [requester] : this.#heaviestFirst(floor);
    for (const share of shares) {
      for (const item of this.#items.get(share)?.keys() ?? []) {
        if (!this.isOverLimit) return;
        if (this.weightOf(share) <= floor) break;
        yield item;
      }
    }
  }

  #heaviestFirst(floor: number): Share[] {
    const heavy = [...this.#weights].filter(([, weight]) => weight > floor);
    return heavy.toSorted(([, a], [, b]) => b - a).map(([share]) => share);
  }

  #addWeight(share: Share, change: number): void {
    this.#weights.set(share, this.weightOf(share) + change);
    this.#total += change;
  }
}

/** Up to this many callers are remembered while they hold nothing, so that a steady caller costs no allocation. */
const IDLE_SHARES = 1000;

interface Load {
  count: number;
  bytes: number;
}

/** Counts one kind of work in progress, and the bytes that it holds, by caller. Past a limit, more work is refused. */
export class Quota {
  readonly #limit: number;
  readonly #byteLimit: number;
  readonly #shares = new Map<string, Load>();
  /**
   * The load that counts against the limits. No caller counts for more than half of either limit, so that work which
   * cannot be refused, such as a call that resumes after a question, does not crowd out other callers.
   */
  readonly #total: Load = { count: 0, bytes: 0 };

  constructor(limit: number, byteLimit = Infinity) {
    this.#limit = limit;
    this.#byteLimit = byteLimit;
  }

  get isEmpty(): boolean {
    return this.#total.count === 0;
  }

  /** Returns how many pieces of work a caller has. Without a share, it returns how many there are in all. */
  countOf(share: Share): number {
    return (share === undefined ? this.#total : this.#shares.get(share))?.count ?? 0;
  }

  /** Whether there is room for one more. The first always has room, whatever its size. */
  hasRoom(share: Share, bytes = 0): boolean {
    if (this.isEmpty) return true;
    const own = share === undefined ? undefined : this.#shares.get(share);
    return (
      fitsFairShare(this.#limit, { total: this.#total.count, own: own?.count }) &&
      fitsFairShare(this.#byteLimit, { total: this.#total.bytes, own: own?.bytes }, bytes)
    );
  }

  /** Whether the caller holds more bytes than the whole limit. */
  isOverdrawn(share: Share): boolean {
    const load = share === undefined ? this.#total : this.#shares.get(share);
    return load !== undefined && load.bytes > this.#byteLimit;
  }

  add(share: Share, bytes = 0): void {
    this.#change(share, 1, bytes);
  }

  /** Adds bytes that belong to no single piece of work. Pass a negative number to release them. */
  adjust(share: Share, bytes: number): void {
    this.#change(share, 0, bytes);
  }

  remove(share: Share, bytes = 0): void {
    this.#change(share, -1, -bytes);
  }

  #change(share: Share, count: number, bytes: number): void {
    const total = this.#total;
    if (share === undefined) {
      total.count += count;
      total.bytes += bytes;
      return;
    }
    const own = this.#loadOf(share);
    total.count += upToHalf(own.count + count, this.#limit) - upToHalf(own.count, this.#limit);
    total.bytes += upToHalf(own.bytes + bytes, this.#byteLimit) - upToHalf(own.bytes, this.#byteLimit);
    own.count += count;
    own.bytes += bytes;
    if (own.count === 0 && own.bytes === 0 && this.#shares.size > IDLE_SHARES) this.#shares.delete(share);
  }

  #loadOf(share: string): Load {
    const known = this.#shares.get(share);
    if (known) return known;
    const load = { count: 0, bytes: 0 };
    this.#shares.set(share, load);
    return load;
  }
}

function upToHalf(amount: number, limit: number): number {
  return Math.min(amount, Math.ceil(limit / 2));
}

/**
 * The requests that are under way, each under a number that rises.
 *
 * A plain `Map` would keep ended requests alive until the next full garbage collection, because V8 leaves the values in
 * the tables that a map has outgrown. So each item is in a box, which is emptied when the item is deleted.
 */
export class InFlight<Item> {
  readonly #boxes = new Map<number, { item: Item | undefined }>();
  #lastId = 0;

  get size(): number {
    return this.#boxes.size;
  }

  /** Adds an item, and returns its id. */
  add(item: Item): number {
    this.#lastId++;
    this.#boxes.set(this.#lastId, { item });
    return this.#lastId;
  }

  get(id: number): Item | undefined {
    return this.#boxes.get(id)?.item;
  }

  delete(id: number): void {
    const box = this.#boxes.get(id);
    if (box) box.item = undefined;
    this.#boxes.delete(id);
  }

  /** Returns the ids, the oldest first. */
  ids(): IterableIterator<number> {
    return this.#boxes.keys();
  }

  /** Returns the items, the oldest first. */
  items(): Item[] {
    return Array.from(this.#boxes.values(), ({ item }) => item!);
  }
}
