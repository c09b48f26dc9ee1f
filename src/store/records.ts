import { poll } from "../core/async.ts";
import { randomId } from "../core/crypto.ts";
import { StoreOutage, type Query, type Value } from "./database.ts";

/** A text that a feature keeps in the store until it expires. */
export interface StoredRecord {
  readonly key: string;
  /** Whose record it is, for listing and deleting. It is empty if the record is nobody's. */
  readonly owner: string;
  readonly value: string;
  /** In milliseconds since 1970. */
  readonly expiresAt: number;
}

export type NewRecord = Omit<StoredRecord, "owner"> & { readonly owner?: string | undefined };

export interface RecordFilter {
  readonly owner?: string | undefined;
  /** The start of the key. */
  readonly prefix?: string | undefined;
}

interface Queryable {
  readonly query: Query;
}

const COLUMNS = 'key, owner, value, expires_at AS "expiresAt"';
const OF_KIND = "app = :app AND kind = ?";
const INSERT = `INSERT INTO toolwright_records AS record (app, kind, key, owner, value, expires_at)
  VALUES (:app, ?, ?, ?, ?, ?) ON CONFLICT (app, kind, key)
  DO UPDATE SET owner = excluded.owner, value = excluded.value, expires_at = excluded.expires_at`;
/** Both databases order keys by their bytes, and no character sorts after this one. */
const LAST_CHARACTER = "\u{10ffff}";

/** An app's records of one kind. Each method is one statement, and so is atomic across processes. None returns an expired record. */
export class Records {
  readonly #store: Queryable;
  readonly #kind: string;

  constructor(store: Queryable, kind: string) {
    this.#store = store;
    this.#kind = kind;
  }

  async get(key: string): Promise<StoredRecord | undefined> {
    const sql = `SELECT ${COLUMNS} FROM toolwright_records WHERE ${OF_KIND} AND key = ? AND expires_at > ?`;
    return (await this.#find(sql, key, Date.now()))[0];
  }

  async put(record: NewRecord): Promise<void> {
    await this.#store.query(INSERT, this.#kind, ...valuesOf(record));
  }

  /** Stores a record unless its key has one already. Returns whether it did. */
  async add(record: NewRecord): Promise<boolean> {
    const sql = `${INSERT} WHERE record.expires_at <= ? RETURNING key`;
    return (await this.#store.query(sql, this.#kind, ...valuesOf(record), Date.now())).length > 0;
  }

  /** Stores a record only if its key still has the value `previous`. Returns whether it did. */
  async replace(record: NewRecord, previous: string): Promise<boolean> {
    const [key, ...changes] = valuesOf(record);
    const sql = `UPDATE toolwright_records SET owner = ?, value = ?, expires_at = ?
      WHERE ${OF_KIND} AND key = ? AND value = ? AND expires_at > ? RETURNING key`;
    return (await this.#store.query(sql, ...changes, this.#kind, key, previous, Date.now())).length > 0;
  }

  /** Deletes a record and returns it. Of several callers, only one gets it. */
  async take(key: string): Promise<StoredRecord | undefined> {
    const sql = `DELETE FROM toolwright_records WHERE ${OF_KIND} AND key = ? AND expires_at > ? RETURNING ${COLUMNS}`;
    return (await this.#find(sql, key, Date.now()))[0];
  }

  /** Deletes a record. With `value`, it does so only if the record still has that value. */
  async delete(key: string, value?: string): Promise<void> {
    const sql = `DELETE FROM toolwright_records WHERE ${OF_KIND} AND key = ?`;
    await (value === undefined ? this.#find(sql, key) : this.#find(`${sql} AND value = ?`, key, value));
  }

  /** Lists records in the order of their keys. To get the next page, pass the last key as `after`. */
  list(options: RecordFilter & { after?: string | undefined; limit?: number } = {}): Promise<StoredRecord[]> {
    const { after = "", limit = 1000 } = options;
    const [where, ...params] = conditionsOf(options);
    const sql = `SELECT ${COLUMNS} FROM toolwright_records WHERE ${where} AND key > ? ORDER BY key LIMIT ?`;
    return this.#find(sql, ...params, after, limit);
  }

  async count(filter: RecordFilter = {}): Promise<number> {
    const [where, ...params] = conditionsOf(filter);
    const sql = `SELECT COUNT(*) AS count FROM toolwright_records WHERE ${where}`;
    return Number((await this.#find<{ count: unknown }>(sql, ...params))[0]?.count ?? 0);
  }

  async deleteAll(filter: RecordFilter): Promise<void> {
    const [where, ...params] = conditionsOf(filter);
    await this.#find(`DELETE FROM toolwright_records WHERE ${where}`, ...params);
  }

  /** Keeps at most `count` of the matching records. The owner who has the most loses those that expire first. */
  async trim(count: number, filter: RecordFilter = {}): Promise<void> {
    if (!Number.isFinite(count) || (await this.count(filter)) <= count) return;
    const [where, ...params] = conditionsOf(filter);
    const ranked = `SELECT key, expires_at, ROW_NUMBER() OVER (PARTITION BY owner ORDER BY expires_at DESC) AS place
      FROM toolwright_records WHERE ${where}`;
    const ordered = `SELECT key, ROW_NUMBER() OVER (ORDER BY place, expires_at DESC) AS overall FROM (${ranked}) AS ranked`;
    const sql = `DELETE FROM toolwright_records WHERE ${OF_KIND}
      AND key IN (SELECT key FROM (${ordered}) AS ordered WHERE overall > ?)`;
    await this.#find(sql, this.#kind, ...params, count);
  }

  /** A key may come from a URL. PostgreSQL refuses a text with a NUL, so no record can match one. */
  async #find<Row = StoredRecord>(sql: string, ...params: Value[]): Promise<Row[]> {
    if (params.some((param) => typeof param === "string" && param.includes("\0"))) return [];
    return this.#store.query<Row>(sql, this.#kind, ...params);
  }
}

function valuesOf({ key, owner = "", value, expiresAt }: NewRecord): [string, string, string, number] {
  return [key, owner, value, Math.min(expiresAt, Number.MAX_SAFE_INTEGER)];
}

/** Returns a condition whose first parameter is the kind, and then its other parameters. */
function conditionsOf({ owner, prefix }: RecordFilter): [string, ...Value[]] {
  let where = `${OF_KIND} AND expires_at > ?`;
  const params: Value[] = [Date.now()];
  if (owner !== undefined) {
    where += " AND owner = ?";
    params.push(owner);
  }
  if (prefix) {
    where += " AND key >= ? AND key < ?";
    params.push(prefix, prefix + LAST_CHARACTER);
  }
  return [where, ...params];
}

/** A lock is free again after this long if its process has died. The work that it guards has to take less. */
const LOCK_LEASE_MS = 30_000;
const LOCK_POLL_MS = { first: 10, growth: 1.5, most: 500 };

/** Runs `work` while no other caller, in any of the app's processes, holds the lock of that name. */
export async function withLock<Result>(store: Queryable, name: string, work: () => Promise<Result>): Promise<Result> {
  const locks = new Records(store, "lock");
  const holder = randomId();
  const acquire = async (): Promise<true | undefined> =>
    (await locks.add({ key: name, value: holder, expiresAt: Date.now() + LOCK_LEASE_MS })) || undefined;
  const isAcquired = await poll(acquire, LOCK_POLL_MS, LOCK_LEASE_MS + 2 * LOCK_POLL_MS.most);
  if (!isAcquired) throw new StoreOutage("A lock in the store stayed taken.", "The server is busy. Try again.");
  try {
    return await work();
  } finally {
    // If this fails, the lease runs out. The result of the work must not be lost to that.
    await locks.delete(name, holder).catch(() => {});
  }
}
