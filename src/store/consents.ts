import type { Query } from "./database.ts";

/** What a yes is tied to. */
export interface Binding {
  /** Whose call it is. */
  readonly owner: string;
  readonly tool: string;
  /** Of the arguments and the question. */
  readonly digest: string;
}

/**
 * `asked`: a client is showing it. `pending`: it waits for `toolwright consent approve`. `approved`: it waits for the
 * same call to come again. A request is deleted by its one use.
 */
export type RequestState = "asked" | "pending" | "approved";

export interface RequestRow extends Binding {
  readonly id: string;
  readonly state: RequestState;
  /** JSON, for showing the call to a person. */
  readonly details: string;
  readonly expires_at: number;
}

export interface GrantRow {
  readonly holder: string;
  readonly tool: string;
  /** Which of the tool's questions it answers; `*` for all. */
  readonly question: string;
  readonly expires_at: number;
}

const REQUESTS = "toolwright_consent_requests";
const GRANTS = "toolwright_grants";
// The tables' unique keys have the tool and not the app, so a tool's name is stored with its app's id in front.
const TOOL = "substr(tool, length(app) + 1) AS tool";
const OF_TOOL = "app = :app AND tool = :app || ?";
const REQUEST_COLUMNS = `id, state, owner, ${TOOL}, digest, details, expires_at`;
const GRANT_COLUMNS = `holder, ${TOOL}, question, expires_at`;
const BOUND = `owner = ? AND ${OF_TOOL} AND digest = ? AND expires_at > ?`;

/** Requests for consent, and grants. Nothing here is cached, so a revocation holds from the next call on. */
export class ConsentTable {
  readonly #query: Query;

  constructor(query: Query) {
    this.#query = query;
  }

  /** Does nothing if the same call is pending already. */
  async addRequest({ id, state, owner, tool, digest, details, expires_at }: RequestRow): Promise<void> {
    // One that has expired, but has not been swept yet, must not count as the one that is pending.
    await this.#query(`DELETE FROM ${REQUESTS} WHERE digest = ? AND expires_at <= ?`, digest, Date.now());
    await this.#query(
      `INSERT INTO ${REQUESTS} (app, id, state, owner, tool, digest, details, expires_at)
        VALUES (:app, ?, ?, ?, :app || ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
      id,
      state,
      owner,
      tool,
      digest,
      details,
      expires_at,
    );
  }

  async findPending({ owner, tool, digest }: Binding): Promise<string | undefined> {
    const sql = `SELECT id FROM ${REQUESTS} WHERE state = 'pending' AND ${BOUND}`;
    return (await this.#query<{ id: string }>(sql, owner, tool, digest, Date.now()))[0]?.id;
  }

  /** How many requests are pending: of `owner`, of `person` and the sessions under it, and of everyone. */
  async countPending(owner: string, person = owner): Promise<{ own: number; person: number; all: number }> {
    const sql = `SELECT COUNT(CASE WHEN owner = ? THEN 1 END) AS own,
        COUNT(CASE WHEN substr(owner || ?, 1, length(?)) = ? THEN 1 END) AS person, COUNT(*) AS total
      FROM ${REQUESTS} WHERE app = :app AND state = 'pending' AND expires_at > ?`;
    const prefix = `${person}\n`;
    const [row] = await this.#query<Record<string, unknown>>(sql, owner, "\n", prefix, prefix, Date.now());
    return { own: Number(row?.["own"]), person: Number(row?.["person"]), all: Number(row?.["total"]) };
  }

  /** Uses up the request that a client was shown. Of any number of tries, from any processes, one gets true. */
  async takeAsked(id: string, { owner, tool, digest }: Binding): Promise<boolean> {
    const sql = `DELETE FROM ${REQUESTS} WHERE id = ? AND state = 'asked' AND ${BOUND} RETURNING id`;
    return (await this.#query(sql, id, owner, tool, digest, Date.now())).length > 0;
  }

  /** Uses up an approval from the command line, likewise. */
  async takeApproved({ owner, tool, digest }: Binding): Promise<boolean> {
    const one = `SELECT id FROM ${REQUESTS} WHERE state = 'approved' AND ${BOUND} LIMIT 1`;
    const sql = `DELETE FROM ${REQUESTS} WHERE id = (${one}) RETURNING id`;
    return (await this.#query(sql, owner, tool, digest, Date.now())).length > 0;
  }

  /** False unless it was pending. */
  async approve(id: string, expiresAt: number): Promise<boolean> {
    const sql = `UPDATE ${REQUESTS} SET state = 'approved', expires_at = ?
      WHERE app = :app AND id = ? AND state = 'pending' AND expires_at > ? RETURNING id`;
    return (await this.#query(sql, expiresAt, id, Date.now())).length > 0;
  }

  /** Those that are pending or approved; with `id`, just that one. */
  requests(id?: string): Promise<RequestRow[]> {
    const sql = `SELECT ${REQUEST_COLUMNS} FROM ${REQUESTS}
      WHERE app = :app AND state <> 'asked' AND expires_at > ? AND id = COALESCE(?, id) ORDER BY expires_at`;
    return this.#query(sql, Date.now(), id ?? null);
  }

  /** One owner's requests for a tool that are pending or approved. */
  requestsOf(owner: string, tool: string): Promise<RequestRow[]> {
    const sql = `SELECT ${REQUEST_COLUMNS} FROM ${REQUESTS}
      WHERE state <> 'asked' AND owner = ? AND ${OF_TOOL} AND expires_at > ? ORDER BY expires_at`;
    return this.#query(sql, owner, tool, Date.now());
  }

  /** With the approvals that came with it, whose ids are its own and a suffix. */
  async removeRequest(id: string): Promise<void> {
    await this.#query(`DELETE FROM ${REQUESTS} WHERE app = :app AND (id = ? OR id LIKE ?)`, id, `${id}-%`);
  }

  async addGrant({ holder, tool, question, expires_at }: GrantRow): Promise<void> {
    const sql = `INSERT INTO ${GRANTS} (app, holder, tool, question, expires_at) VALUES (:app, ?, :app || ?, ?, ?)
      ON CONFLICT (holder, tool, question) DO UPDATE SET expires_at = excluded.expires_at`;
    await this.#query(sql, holder, tool, question, expires_at);
  }

  /** The questions of `tool` that any of `holders` has a grant for. */
  async granted(holders: readonly string[], tool: string): Promise<string[]> {
    if (holders.length === 0) return [];
    const sql = `SELECT question FROM ${GRANTS}
      WHERE holder IN (${holders.map(() => "?").join(", ")}) AND ${OF_TOOL} AND expires_at > ?`;
    return (await this.#query<GrantRow>(sql, ...holders, tool, Date.now())).map(({ question }) => question);
  }

  grants(): Promise<GrantRow[]> {
    const sql = `SELECT ${GRANT_COLUMNS} FROM ${GRANTS} WHERE app = :app AND expires_at > ? ORDER BY tool, holder`;
    return this.#query(sql, Date.now());
  }

  grantsFor(tool: string): Promise<GrantRow[]> {
    return this.#query(`SELECT ${GRANT_COLUMNS} FROM ${GRANTS} WHERE ${OF_TOOL} AND expires_at > ?`, tool, Date.now());
  }

  /**
   * Removes a tool's grants and unused approvals: everyone's, or those of `holder` and of the sessions under it,
   * whose holders begin with its own and a newline. Gives how many there were.
   */
  async revoke(tool: string, holder?: string): Promise<number> {
    const prefix = holder === undefined ? "" : `${holder}\n`;
    const remove = (table: string, column: string, more = ""): Promise<unknown[]> =>
      this.#query(
        `DELETE FROM ${table} WHERE ${OF_TOOL} AND substr(${column} || ?, 1, length(?)) = ? AND expires_at > ? ${more} RETURNING tool`,
        tool,
        "\n",
        prefix,
        prefix,
        Date.now(),
      );
    const grants = await remove(GRANTS, "holder");
    const approvals = await remove(REQUESTS, "owner", "AND state = 'approved'");
    return grants.length + approvals.length;
  }

  /** A session or connection has ended, and what it was granted ends with it. */
  async release(holder: string): Promise<void> {
    await this.#query(`DELETE FROM ${GRANTS} WHERE app = :app AND holder = ?`, holder);
  }
}
