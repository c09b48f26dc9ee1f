import { digest, randomId } from "../core/crypto.ts";
import type { Query } from "./database.ts";

/** The call that a consent is tied to. */
export interface Binding {
  /** The key of the caller. */
  readonly owner: string;
  readonly tool: string;
  /** A digest of the arguments and the question. */
  readonly digest: string;
}

/**
 * A request is `asked` while a client shows it, `pending` while it waits for a person elsewhere, and `approved` or
 * `denied` while it waits for the same call to come again. It is deleted when it is used. A `held` one becomes
 * `approved` when the person has finished on another page, such as that of an upload.
 */
type RequestState = "asked" | "pending" | "held" | Verdict;

export type Verdict = "approved" | "denied";

export interface RequestRow extends Binding {
  readonly id: string;
  readonly state: RequestState;
  /** The JSON from which the call is shown to a person. */
  readonly details: string;
  readonly expires_at: number;
}

interface GrantRow {
  readonly holder: string;
  readonly tool: string;
  /** The topic that the grant answers, or `*` for all of the tool's questions. */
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
const VERDICTS = "('approved', 'denied')";
const BOUND = `owner = ? AND ${OF_TOOL} AND digest = ? AND expires_at > ?`;

/** Returns the end of a held request's id, which says what it waits for. */
function heldSuffix(actionId: string): string {
  return `.${digest(actionId).slice(0, 22)}`;
}

/** Stores consent requests and grants. Nothing is cached, so a revocation holds from the next call on. */
export class ConsentTable {
  readonly #query: Query;

  constructor(query: Query) {
    this.#query = query;
  }

  /** Adds a request, unless the same call is already pending. It replaces a held one, since the latest answer counts. */
  async addRequest({ id, state, owner, tool, digest, details, expires_at }: RequestRow): Promise<void> {
    // An expired request that has not been swept yet must not block the new one.
    const isReplaced = `expires_at <= ? OR (state = 'held' AND owner = ? AND ${OF_TOOL})`;
    await this.#query(`DELETE FROM ${REQUESTS} WHERE digest = ? AND (${isReplaced})`, digest, Date.now(), owner, tool);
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

  /** Adds a request that is held until the person has finished the action in a browser that has this id. */
  hold(request: Omit<RequestRow, "id" | "state">, actionId: string): Promise<void> {
    return this.addRequest({ ...request, id: randomId(6) + heldSuffix(actionId), state: "held" });
  }

  /** Approves the requests that are held for an action. */
  async approveHeld(actionId: string, expiresAt: number): Promise<void> {
    const sql = `UPDATE ${REQUESTS} SET state = 'approved', expires_at = ?
      WHERE app = :app AND state = 'held' AND id LIKE ? AND expires_at > ?`;
    await this.#query(sql, expiresAt, `%${heldSuffix(actionId)}`, Date.now());
  }

  async findPending({ owner, tool, digest }: Binding): Promise<string | undefined> {
    const sql = `SELECT id FROM ${REQUESTS} WHERE state = 'pending' AND ${BOUND}`;
    return (await this.#query<{ id: string }>(sql, owner, tool, digest, Date.now()))[0]?.id;
  }

  /** Counts the pending requests of `owner`, of `person` with all their sessions, and of everyone. */
  async countPending(owner: string, person = owner): Promise<{ own: number; person: number; all: number }> {
    const sql = `SELECT COUNT(CASE WHEN owner = ? THEN 1 END) AS own,
        COUNT(CASE WHEN substr(owner || ?, 1, length(?)) = ? THEN 1 END) AS person, COUNT(*) AS total
      FROM ${REQUESTS} WHERE app = :app AND state = 'pending' AND expires_at > ?`;
    const prefix = `${person}\n`;
    const [row] = await this.#query<Record<string, unknown>>(sql, owner, "\n", prefix, prefix, Date.now());
    return { own: Number(row?.["own"]), person: Number(row?.["person"]), all: Number(row?.["total"]) };
  }

  /** Uses up the request that a client was shown. Only one attempt returns true, across all processes. */
  async takeAsked(id: string, { owner, tool, digest }: Binding): Promise<boolean> {
    const sql = `DELETE FROM ${REQUESTS} WHERE id = ? AND state = 'asked' AND ${BOUND} RETURNING id`;
    return (await this.#query(sql, id, owner, tool, digest, Date.now())).length > 0;
  }

  /** Returns the requests that are being shown to `owner`. */
  asked(owner: string): Promise<RequestRow[]> {
    const sql = `SELECT ${REQUEST_COLUMNS} FROM ${REQUESTS}
      WHERE app = :app AND owner = ? AND state = 'asked' AND expires_at > ?`;
    return this.#query(sql, owner, Date.now());
  }

  /** Uses up a verdict on the call, and a denial first. Only one attempt gets each, across all processes. */
  async takeVerdict({ owner, tool, digest }: Binding): Promise<Verdict | undefined> {
    const one = `SELECT id FROM ${REQUESTS} WHERE state IN ${VERDICTS} AND ${BOUND} ORDER BY state DESC LIMIT 1`;
    const sql = `DELETE FROM ${REQUESTS} WHERE id = (${one}) RETURNING state`;
    return (await this.#query<{ state: Verdict }>(sql, owner, tool, digest, Date.now()))[0]?.state;
  }

  /** Approves a request. Returns false if it was not pending. */
  async approve(id: string, expiresAt: number): Promise<boolean> {
    const sql = `UPDATE ${REQUESTS} SET state = 'approved', expires_at = ?
      WHERE app = :app AND id = ? AND state = 'pending' AND expires_at > ? RETURNING id`;
    return (await this.#query(sql, expiresAt, id, Date.now())).length > 0;
  }

  /** Returns the pending and approved requests, or only the one with `id`. */
  requests(id?: string): Promise<RequestRow[]> {
    const sql = `SELECT ${REQUEST_COLUMNS} FROM ${REQUESTS}
      WHERE app = :app AND state IN ('pending', 'approved') AND expires_at > ? AND id = COALESCE(?, id) ORDER BY expires_at`;
    return this.#query(sql, Date.now(), id ?? null);
  }

  /** Returns one owner's requests for a tool that are pending or have a verdict. */
  requestsOf(owner: string, tool: string): Promise<RequestRow[]> {
    const sql = `SELECT ${REQUEST_COLUMNS} FROM ${REQUESTS}
      WHERE state NOT IN ('asked', 'held') AND owner = ? AND ${OF_TOOL} AND expires_at > ? ORDER BY expires_at`;
    return this.#query(sql, owner, tool, Date.now());
  }

  /**
   * Denies a request, and removes the approvals that came with it, whose ids start with its own. Returns false if it is
   * no longer in `state`.
   */
  async deny({ id, state }: Pick<RequestRow, "id" | "state">, expiresAt: number): Promise<boolean> {
    const sql = `UPDATE ${REQUESTS} SET state = 'denied', expires_at = ?
      WHERE app = :app AND id = ? AND state = ? AND expires_at > ? RETURNING id`;
    if ((await this.#query(sql, expiresAt, id, state, Date.now())).length === 0) return false;
    await this.#query(`DELETE FROM ${REQUESTS} WHERE app = :app AND id LIKE ?`, `${id}-%`);
    return true;
  }

  async addGrant({ holder, tool, question, expires_at }: GrantRow): Promise<void> {
    const sql = `INSERT INTO ${GRANTS} (app, holder, tool, question, expires_at) VALUES (:app, ?, :app || ?, ?, ?)
      ON CONFLICT (holder, tool, question) DO UPDATE SET expires_at = excluded.expires_at`;
    await this.#query(sql, holder, tool, question, expires_at);
  }

  /** Returns the topics of `tool` that any of `holders` has a grant for. */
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
   * Removes a tool's grants and unused approvals, and returns their number. With a `holder`, it removes only those of
   * that holder and its sessions, whose keys begin with the holder's key and a newline.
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
    const approvals = await remove(REQUESTS, "owner", "AND state IN ('approved', 'held')");
    return grants.length + approvals.length;
  }

  /** Removes the grants of a session or connection that has ended. */
  async release(holder: string): Promise<void> {
    await this.#query(`DELETE FROM ${GRANTS} WHERE app = :app AND holder = ?`, holder);
  }
}
