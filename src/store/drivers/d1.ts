import { messageOf } from "../../core/errors.ts";
import { StoreOutage, type Database, type Query, type Value } from "../database.ts";

/** The part of a Cloudflare D1 binding that the store uses. */
export interface D1Binding {
  prepare(sql: string): { bind(...params: Value[]): D1Statement };
  batch(statements: D1Statement[]): Promise<unknown>;
}

interface D1Statement {
  all(): Promise<{ results: unknown[] }>;
}

export function isD1(value: unknown): value is D1Binding {
  const { prepare, batch } = Object(value) as Partial<D1Binding>;
  return typeof prepare === "function" && typeof batch === "function";
}

/** D1 cannot announce an event, so whoever waits for one has to poll. */
export function openD1(binding: D1Binding): Omit<Database, "watchEvents"> {
  const query: Query = async <Row>(sql: string, ...params: Value[]) => {
    try {
      const { results } = await binding
        .prepare(sql)
        .bind(...params)
        .all();
      return results as Row[];
    } catch (error) {
      throw new StoreOutage(messageOf(error), "The server's store is unavailable. Try again later.");
    }
  };

  return {
    dialect: "sqlite",
    query,
    hasTable: async (name) =>
      (await query("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", name)).length > 0,
    async batch(statements) {
      await binding.batch(statements.map((sql) => binding.prepare(sql).bind()));
    },
    async adopt() {},
    async appendEvent(app, origin, body, expiresAt) {
      const sql = "INSERT INTO toolwright_events (app, origin, body, expires_at) VALUES (?, ?, ?, ?)";
      await query(sql, app, origin, body, expiresAt);
    },
    async close() {},
  };
}
