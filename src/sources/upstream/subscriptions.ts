import type { Client } from "@modelcontextprotocol/client";
import { Holdings, type Share } from "../../core/capacity.ts";

export const MAX_WATCHED = 200;

interface Subscription {
  close(): Promise<unknown>;
}

/** The subscriptions of one connection. Nothing waits for a subscription, so a refusal is ignored. */
export class Subscriptions {
  readonly #client: Client;
  readonly #byUri = new Map<string, Promise<Subscription | undefined>>();

  constructor(client: Client) {
    this.#client = client;
  }

  add(uri: string): void {
    if (!this.#client.getServerCapabilities()?.resources?.subscribe || this.#byUri.has(uri)) return;
    const subscription = this.#subscribe(uri).catch(() => undefined);
    this.#byUri.set(uri, subscription);
  }

  delete(uri: string): void {
    const subscription = this.#byUri.get(uri);
    this.#byUri.delete(uri);
    subscription?.then((opened) => opened?.close()).catch(() => {});
  }

  async #subscribe(uri: string): Promise<Subscription> {
    const client = this.#client;
    if (client.getProtocolEra() === "modern") return client.listen({ resourceSubscriptions: [uri] });
    await client.subscribeResource({ uri });
    // Before 2026-07-28 a URI has one subscription, which may have been wanted again meanwhile.
    return { close: async () => this.#byUri.has(uri) || client.unsubscribeResource({ uri }) };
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
