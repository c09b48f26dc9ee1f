import { ANONYMOUS_SHARE, anonymousReserve } from "../core/capacity.ts";
import type { Query } from "./database.ts";

/** An HTTP session of a client before protocol version 2026-07-28. `src/mcp/legacy` defines what its text fields hold. */
export interface SessionRow {
  readonly owner: string;
  readonly handshake: string;
  readonly severity: number;
  readonly subscriptions: string;
  readonly expires_at: number;
}

type Rows = Map<string, SessionRow>;

const MAX_BATCH_SIZE = 32;
const MAX_CACHED_ROWS = 1000;
/** The result of this query changes after any write to the file, by this connection or by another. */
const STAMP = "SELECT data_version || ' ' || total_changes() AS stamp FROM pragma_data_version";

export class SessionTable {
  readonly #query: Query;
  readonly #isRemote: boolean;
  #batch: { ids: Set<string>; read: Promise<Rows> } | undefined;
  #cache: { readonly stamp: string; readonly rows: Rows } | undefined;

  constructor(query: Query, isRemote: boolean) {
    this.#query = query;
    this.#isRemote = isRemote;
  }

  async add(id: string, { owner, handshake, severity, subscriptions, expires_at }: SessionRow): Promise<void> {
    const sql = `INSERT INTO toolwright_sessions (app, id, owner, handshake, severity, subscriptions, expires_at)
      VALUES (:app, ?, ?, ?, ?, ?, ?)`;
    await this.#query(sql, id, owner, handshake, severity, subscriptions, expires_at);
  }

  /**
   * Returns a session, with every change that any process made before the call. The sessions that are requested in one
   * round of microtasks are read with one query.
   */
  async get(id: string): Promise<SessionRow | undefined> {
    if (!this.#batch || this.#batch.ids.size >= MAX_BATCH_SIZE) {
      const ids = new Set<string>();
      const read = Promise.resolve().then(() => {
        if (this.#batch?.ids === ids) this.#batch = undefined;
        return this.#read([...ids]);
      });
      this.#batch = { ids, read };
    }
    this.#batch.ids.add(id);
    const row = (await this.#batch.read).get(id);
    return row && row.expires_at > Date.now() ? row : undefined;
  }

  async #read(ids: readonly string[]): Promise<Rows> {
    const rows: Rows = this.#isRemote ? new Map() : await this.#unchangedRows();
    const missing = ids.filter((id) => !rows.has(id));
    if (missing.length === 0) return rows;
    const sql = `SELECT id, owner, handshake, severity, subscriptions, expires_at FROM toolwright_sessions
      WHERE app = :app AND id IN (${missing.map(() => "?").join()})`;
    for (const row of await this.#query<SessionRow & { id: string }>(sql, ...missing)) rows.set(row.id, row);
    return rows;
  }

  /** Returns the cached rows, or none if the file has been written since. That check costs less than reading one row. */
  async #unchangedRows(): Promise<Rows> {
    const [{ stamp }] = (await this.#query(STAMP)) as [{ stamp: string }];
    if (this.#cache?.stamp !== stamp || this.#cache.rows.size > MAX_CACHED_ROWS)
      this.#cache = { stamp, rows: new Map() };
    return this.#cache.rows;
  }

  async set(id: string, field: "severity" | "expires_at", value: number): Promise<void> {
    await this.#query(`UPDATE toolwright_sessions SET ${field} = ? WHERE app = :app AND id = ?`, value, id);
  }

  /** Edits a session's subscriptions. It retries if another request wrote first, so that no subscription is lost. */
  async editSubscriptions(id: string, edit: (subscriptions: string) => string): Promise<void> {
    const sql = "UPDATE toolwright_sessions SET subscriptions = ? WHERE id = ? AND subscriptions = ? RETURNING id";
    for (let row = await this.get(id); row; row = await this.get(id)) {
      if ((await this.#query(sql, edit(row.subscriptions), id, row.subscriptions)).length > 0) return;
    }
  }

  async remove(id: string): Promise<void> {
    await this.#query("DELETE FROM toolwright_sessions WHERE app = :app AND id = ?", id);
  }

  /**
   * Keeps only `count` of the sessions that expire by `latest`. The owner who has the most loses the least recently
   * used ones. For an anonymous `requester`, only anonymous sessions are removed, and only down to their reserve.
   */
  async trim(count: number, latest: number, requester?: string): Promise<void> {
    const idle = "FROM toolwright_sessions WHERE app = :app AND expires_at <= ?";
    const ranked = `SELECT id, owner, expires_at,
      ROW_NUMBER() OVER (PARTITION BY owner ORDER BY expires_at DESC) AS place ${idle}`;
    const isAnonymous = requester === ANONYMOUS_SHARE;
    const filter = isAnonymous ? "WHERE owner = ? AND place > ?" : "";
    const filterValues = isAnonymous ? [requester, Math.ceil(anonymousReserve(count))] : [];
    // The excess is counted in the same statement, so that overlapping trims do not each remove that many.
    const excess = `SELECT CASE WHEN COUNT(*) > ? THEN COUNT(*) - ? ELSE 0 END ${idle}`;
    const sql = `DELETE FROM toolwright_sessions WHERE id IN (
      SELECT id FROM (${ranked}) AS ranked ${filter} ORDER BY place DESC, expires_at LIMIT (${excess}))`;
    await this.#query(sql, latest, ...filterValues, count, count, latest);
  }
}
