import { Holdings, type Share } from "../../core/capacity.ts";

export const MAX_WATCHED = 200;

/** Subscribes to a resource, and returns the function that unsubscribes, or undefined if it cannot subscribe. */
type Subscribe = (uri: string) => (() => void) | undefined;

/** The subscriptions of one connection. */
export class Subscriptions {
  readonly #subscribe: Subscribe;
  readonly #byUri = new Map<string, () => void>();

  constructor(subscribe: Subscribe) {
    this.#subscribe = subscribe;
  }

  add(uri: string): void {
    if (this.#byUri.has(uri)) return;
    const unsubscribe = this.#subscribe(uri);
    if (unsubscribe) this.#byUri.set(uri, unsubscribe);
  }

  delete(uri: string): void {
    this.#byUri.get(uri)?.();
    this.#byUri.delete(uri);
  }
}

/**
 * The resources that callers watch on one server, under a limit that they share. Each URI counts against the first of its
 * watchers, and is dropped only when its last watcher is evicted.
 */
export class WatchedResources {
  readonly #watchers = new Map<string, Set<Share>>();
  readonly #holdings = new Holdings<string>(MAX_WATCHED);

  get uris(): string[] {
    return [...this.#watchers.keys()];
  }

  /** Adds a watcher, and returns the URIs that are no longer watched because of the limit. */
  add(uri: string, share: Share): string[] {
    const watchers = this.#watchers.get(uri) ?? new Set<Share>();
    this.#watchers.set(uri, watchers.add(share));
    // The URI is deleted and set again, which makes it the newest that its holder has.
    const [holder] = watchers;
    this.#holdings.delete(holder, uri);
    this.#holdings.set(holder, uri, 1);

    const dropped: string[] = [];
    for (;;) {
      const [evicted] = this.#holdings.evictable(share);
      if (evicted === undefined) return dropped;
      this.#evictHolder(evicted);
      if (!this.#watchers.has(evicted)) dropped.push(evicted);
    }
  }

  #evictHolder(uri: string): void {
    const watchers = this.#watchers.get(uri)!;
    const [holder, next] = watchers;
    watchers.delete(holder);
    this.#holdings.delete(holder, uri);
    if (watchers.size > 0) this.#holdings.set(next, uri, 1);
    else this.#watchers.delete(uri);
  }
}
