import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../core/errors.ts";
import type { Database, Query, Value } from "./database.ts";
import { connectSqlite } from "./sqlite-connection.ts";

const BUSY_TIMEOUT = 10_000;
const POLL = 40;
/** Checking a file reads all of it, so a larger one is trusted until SQLite itself finds a fault. */
const CHECKED_BYTES = 64 * 1024 * 1024;

export function openSqlite(path: string): Database {
  const connection = connectSqlite(path);
  const isFile = path !== ":memory:";
  const query: Query = async <Row>(sql: string, ...params: Value[]) => connection.prepare(sql).all(...params) as Row[];
  let isAdopted = false;
  let poll: NodeJS.Timeout | undefined;
  connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT}`);

  return {
    dialect: "sqlite",
    query,
    sqlite: connection,
    hasTable: async (name) => (await query("SELECT 1 FROM sqlite_master WHERE name = ?", name)).length > 0,

    async exclusively(work) {
      connection.exec("BEGIN IMMEDIATE");
      try {
        await work(query);
        connection.exec("COMMIT");
      } catch (error) {
        connection.exec("ROLLBACK");
        throw error;
      }
    },

    async adopt() {
      if (!isFile) return;
      if (statSync(path).size <= CHECKED_BYTES) {
        const [verdict] = await query<{ quick_check: string }>("PRAGMA quick_check(1)");
        if (verdict?.quick_check !== "ok") throw new Error("database disk image is malformed");
      }
      // Changing the journal mode does not wait for a lock by itself.
      for (const deadline = Date.now() + BUSY_TIMEOUT; ; await sleep(20)) {
        try {
          connection.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
          isAdopted = true;
          return;
        } catch (error) {
          if (!/locked|busy/i.test(messageOf(error)) || Date.now() > deadline) throw error;
        }
      }
    },

    async appendEvent(app, origin, body, expiresAt) {
      const sql = "INSERT INTO toolwright_events (app, origin, body, expires_at) VALUES (?, ?, ?, ?)";
      await connection.unsynced(() => query(sql, app, origin, body, expiresAt));
    },

    async watchEvents(wake) {
      if (isFile) poll = setInterval(wake, POLL).unref();
    },

    async close() {
      clearInterval(poll);
      // The add-on really closes only once its statements are collected, so the file alone would lack the last commits.
      if (isAdopted) await query("PRAGMA wal_checkpoint(PASSIVE)").catch(() => {});
      connection.close();
    },
  };
}
