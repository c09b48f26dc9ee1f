/** How much of a limit is in use, by everyone and by the caller who wants more. */
export interface Usage {
  readonly total: number;
  /** Undefined if the server cannot tell its callers apart, because it has no `authenticate` or the caller is local. */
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

/** The items that callers hold under a limit that evicts, with the weight of each. */
export class Holdings<Item> {
  readonly #limit: number;
  /** Each caller's items, the oldest first. */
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
   * Offers items for eviction for as long as the limit is passed. Delete each one that can go.
   *
   * They come from the callers who hold more than an equal part, starting with the one who holds the most. If `requester`
   * is anonymous, they come only from anonymous callers.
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
