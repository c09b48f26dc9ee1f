// The library keeps its state in Workers KV. This is that interface on the store's records, with a bound on each kind.
import { sleep } from "../../core/async.ts";
import { Records, type NewRecord } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";

/**
 * How long a process believes that a token still exists without asking the store. Whatever deletes a token waits this
 * long before it reports success, so from then on no replica accepts the token.
 */
export const TOKEN_LEASE_MS = 250;

/** The kinds of record. The first three are prefixes of the library's keys, and `pending` has its short-lived others. */
type Kind = "grant" | "token" | "client" | "unused-client" | "pending" | "used-token" | "new-tokens" | "browser";

export function recordsOf(store: Store, kind: Kind): Records {
  return new Records(store, `sign-in ${kind}`);
}

/** Stores a record, and keeps its kind, or its owner's part of that, to `limit`. A tenth more goes, so this is rare. */
export async function putBounded(
  records: Records,
  record: NewRecord,
  limit: number,
  scope: "in all" | "per owner",
): Promise<void> {
  const filter = scope === "per owner" ? { owner: record.owner } : {};
  if ((await records.count(filter)) >= limit) await records.trim(Math.floor(limit * 0.9), filter);
  await records.put(record);
}

interface PutOptions {
  /** In seconds since 1970. */
  readonly expiration?: number;
  readonly expirationTtl?: number;
}

/** The library's storage for one request. Its keys are `grant:USER:ID`, `token:USER:GRANT:HASH`, `client:ID` and others. */
export class Storage {
  readonly #store: Store;
  readonly #limit: number;
  readonly #sender: string;

  /** What strangers can make the server store belongs to its `sender`, so that a flood evicts only its own records. */
  constructor(store: Store, limit: number, sender = "") {
    this.#store = store;
    this.#limit = limit;
    this.#sender = sender;
  }

  async get(key: string, options?: { type: "json" }): Promise<unknown> {
    const records = this.#recordsFor(key);
    // The library reads a transaction and then deletes it, which two requests could both do.
    let record = await (key.startsWith("transaction:") ? records.take(key) : records.get(key));
    // The second look at the used clients finds one that was moved there between the other two.
    if (key.startsWith("client:")) record ??= (await this.#unusedClients.get(key)) ?? (await records.get(key));
    if (!record) return null;
    return options?.type === "json" ? JSON.parse(record.value) : record.value;
  }

  async put(key: string, value: string, { expiration, expirationTtl = Infinity }: PutOptions = {}): Promise<void> {
    const expiresAt = expiration === undefined ? Date.now() + expirationTtl * 1000 : expiration * 1000;
    const records = this.#recordsFor(key);
    const [prefix, userKey] = key.split(":");
    if (prefix === "grant" || prefix === "token")
      return putBounded(records, { key, value, expiresAt, owner: userKey }, this.#limit, "per owner");
    const used = prefix === "client" ? await records.get(key) : undefined;
    if (used) return records.put({ ...used, value, expiresAt });
    const ofStrangers = prefix === "client" ? this.#unusedClients : records;
    await putBounded(ofStrangers, { key, value, expiresAt, owner: this.#sender }, this.#limit, "in all");
  }

  async delete(key: string): Promise<void> {
    await this.#recordsFor(key).delete(key);
    if (key.startsWith("token:")) await sleep(TOKEN_LEASE_MS);
  }

  async list({ prefix, cursor }: { prefix: string; cursor?: string }): Promise<object> {
    const page = await this.#recordsFor(prefix).list({ prefix, after: cursor });
    return { keys: page.map(({ key }) => ({ name: key })), list_complete: page.length === 0, cursor: page.at(-1)?.key };
  }

  /** Marks a registration as one that a user has signed in with, so that no number of others can evict it. */
  async keepClient(clientId: string, userKey: string): Promise<void> {
    const record = await this.#unusedClients.get(`client:${clientId}`);
    if (!record) return;
    await putBounded(recordsOf(this.#store, "client"), { ...record, owner: userKey }, this.#limit, "per owner");
    await this.#unusedClients.delete(record.key);
  }

  get #unusedClients(): Records {
    return recordsOf(this.#store, "unused-client");
  }

  #recordsFor(key: string): Records {
    const prefix = key.slice(0, key.indexOf(":"));
    return recordsOf(this.#store, prefix === "grant" || prefix === "token" || prefix === "client" ? prefix : "pending");
  }
}
