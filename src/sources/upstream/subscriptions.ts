import type { Client } from "@modelcontextprotocol/client";

interface Subscription {
  close(): Promise<unknown>;
}

/** The resources that one connection follows. Nobody waits for a subscription, so one that is refused is let be. */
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
