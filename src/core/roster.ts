/**
 * The things in progress, where many come and go. A `Set` would do, but each table that it outgrows keeps its entries and
 * the next table alive until a full collection. Every call would then end up in the old generation.
 */
export class Roster<Item extends object> {
  readonly #places: (Item | undefined)[] = [];
  readonly #free: number[] = [];

  /** Gives its place, by which to remove it. */
  add(item: Item): number {
    const place = this.#free.pop() ?? this.#places.length;
    this.#places[place] = item;
    return place;
  }

  /** False if `item` has gone already, and its place may be another's. */
  remove(item: Item, place: number): boolean {
    if (this.#places[place] !== item) return false;
    this.#places[place] = undefined;
    this.#free.push(place);
    return true;
  }

  /** A copy, so that its items can be removed along the way. */
  get items(): Item[] {
    return this.#places.filter((item) => item !== undefined);
  }
}
