import type { Query, Value } from "../../../store/database.ts";

/** What is kept of a task beside the engine's run, which has the same id. The text fields hold JSON. */
export interface TaskRow {
  readonly id: string;
  readonly owner: string;
  readonly tool: string;
  /** How long it is kept once it has ended. */
  readonly ttl: number;
  readonly progress: string;
  /** What the workers know of its past runs. */
  readonly health: string;
  readonly created_at: number;
}

export interface NewTaskRow extends Omit<TaskRow, "progress" | "health"> {
  /** The caller whose share of the limits it counts against, if those are shared out. */
  readonly share?: string | undefined;
}

export const TASKS = "toolwright_tasks";

/** The columns are always named, so that a later release can add one while this release still runs. */
const COLUMNS = "id, owner, tool, ttl, progress, health, created_at";

export class TaskTable {
  readonly #query: Query;

  constructor(query: Query) {
    this.#query = query;
  }

  /** Returns the statement that adds a task of the app with this id, for the transaction that creates its run. */
  insertion(app: string, { id, owner, tool, ttl, created_at, share }: NewTaskRow): [string, ...Value[]] {
    const sql = `INSERT INTO ${TASKS} (${COLUMNS}, kept_until, app, share) VALUES (?, ?, ?, ?, '{}', '{}', ?, ?, ?, ?)`;
    return [sql, id, owner, tool, ttl, created_at, created_at + ttl, app, share ?? null];
  }

  async get(id: string): Promise<TaskRow | undefined> {
    return (await this.#query<TaskRow>(`SELECT ${COLUMNS} FROM ${TASKS} WHERE app = :app AND id = ?`, id))[0];
  }

  /** Returns at most two of the tasks whose ids start with `start`, which must hold no wildcard. */
  startingWith(start: string): Promise<TaskRow[]> {
    return this.#query(`SELECT ${COLUMNS} FROM ${TASKS} WHERE app = :app AND id LIKE ? LIMIT 2`, `${start}%`);
  }

  /** Returns a page of the tasks of `owner`, or of everyone, newest first. It starts after `last`. */
  page(
    owner: string | undefined,
    last: Pick<TaskRow, "id" | "created_at"> | undefined,
    size: number,
  ): Promise<TaskRow[]> {
    const sql = `SELECT ${COLUMNS} FROM ${TASKS} WHERE app = :app AND ${owner === undefined ? "" : "owner = ? AND"} (created_at, id) < (?, ?)
      ORDER BY created_at DESC, id DESC LIMIT ${size}`;
    const { created_at = Number.MAX_SAFE_INTEGER, id = "" } = last ?? {};
    return this.#query(sql, ...(owner === undefined ? [] : [owner]), created_at, id);
  }

  async set(id: string, field: "progress" | "health", json: string): Promise<void> {
    await this.#query(`UPDATE ${TASKS} SET ${field} = ? WHERE app = :app AND id = ?`, json, id);
  }
}
