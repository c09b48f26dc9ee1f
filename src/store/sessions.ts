import { setImmediate as nextTurn } from "node:timers/promises";
import type { Query } from "./database.ts";

/** A 2025-era HTTP session. What its text fields hold is the wire's business. */
export interface SessionRow {
  readonly owner: string;
  readonly handshake: string;
  readonly severity: number;
  readonly subscriptions: string;
  readonly expires_at: number;
}

const BATCH = 32;

export class SessionTable {
  readonly #query: Query;
  #batch: { ids: Set<string>; read: Promise<(SessionRow & { id: string })[]> } | undefined;

  constructor(query: Query) {
    this.#query = query;
  }

  async add(id: string, { owner, handshake, severity, subscriptions, expires_at }: SessionRow): Promise<void> {
    await this.#query(
      "INSERT INTO toolwright_sessions VALUES (?, ?, ?, ?, ?, ?)",
      id,
      owner,
      handshake,
      severity,
      subscriptions,
      expires_at,
    );
  }

  /**
   * The sessions that are asked for in one turn of the event loop are read together, at its end. Nothing is cached,
   * so a request still sees every change that was made before it came.
   */
  get(id: string): Promise<SessionRow | undefined> {
    if (!this.#batch || this.#batch.ids.size >= BATCH) {
      const ids = new Set<string>();
      const read = nextTurn().then(() => {
        if (this.#batch?.ids === ids) this.#batch = undefined;
        return this.#read([...ids]);
      });
      this.#batch = { ids, read };
    }
    this.#batch.ids.add(id);
    return this.#batch.read.then((rows) => rows.find((row) => row.id === id));
  }

  #read(ids: readonly string[]): Promise<(SessionRow & { id: string })[]> {
    const sql = `SELECT id, owner, handshake, severity, subscriptions, expires_at FROM toolwright_sessions
      WHERE id IN (${ids.map(() => "?").join()}) AND expires_at > ?`;
    return this.#query(sql, ...ids, Date.now());
  }

  async set(id: string, field: "severity" | "expires_at", value: number): Promise<void> {
    await this.#query(`UPDATE toolwright_sessions SET ${field} = ? WHERE id = ?`, value, id);
  }

  /** Tries again if another request got in between, so that no subscription is lost. */
  async editSubscriptions(id: string, edit: (subscriptions: string) => string): Promise<void> {
    const sql = "UPDATE toolwright_sessions SET subscriptions = ? WHERE id = ? AND subscriptions = ? RETURNING id";
    for (let row = await this.get(id); row; row = await this.get(id)) {
      if ((await this.#query(sql, edit(row.subscriptions), id, row.subscriptions)).length > 0) return;
    }
  }

  async remove(id: string): Promise<void> {
    await this.#query("DELETE FROM toolwright_sessions WHERE id = ?", id);
  }

  /** Keeps the `count` sessions that expire last. */
  async trim(count: number): Promise<void> {
    const cutOff = "SELECT expires_at FROM toolwright_sessions ORDER BY expires_at DESC LIMIT 1 OFFSET ?";
    await this.#query(`DELETE FROM toolwright_sessions WHERE expires_at < (${cutOff})`, count - 1);
  }
}
