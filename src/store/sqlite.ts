import { closeSync, openSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../core/errors.ts";
import type { Database, Query, SqliteConnection, Value } from "./database.ts";

/** The part of `node:sqlite` that is used here. The add-on has the same interface. */
interface Driver {
  DatabaseSync: new (path: string) => {
    exec(sql: string): void;
    prepare(sql: string): { all(...params: Value[]): unknown[] };
    close(): void;
  };
}

const BUSY_TIMEOUT = 10_000;
const POLL = 40;
/** Checking a file reads all of it, so a larger one is trusted until SQLite itself finds a fault. */
const CHECKED_BYTES = 64 * 1024 * 1024;

/** SQLite before 3.51.3 can lose a commit when several connections write and checkpoint, as ours do. */
function loadDriver(): Driver {
  const require = createRequire(import.meta.url);
  const builtIn = process.versions["sqlite"] ?? "0";
  const isSafe = builtIn.localeCompare("3.51.3", "en", { numeric: true }) >= 0;
  try {
    return require(isSafe ? "node:sqlite" : "@photostructure/sqlite") as Driver;
  } catch (cause) {
    throw new Error("there is no SQLite driver. Use Node 24, or install toolwright's optional dependencies", { cause });
  }
}

export function openSqlite(path: string): Database {
  const { DatabaseSync } = loadDriver();
  const isFile = path !== ":memory:";
  if (isFile) createPrivately(path);
  const connection = new DatabaseSync(path);
  const statements = new Map<string, ReturnType<typeof connection.prepare>>();
  let isAdopted = false;
  let poll: NodeJS.Timeout | undefined;

  const prepare: SqliteConnection["prepare"] = (sql) => {
    let statement = statements.get(sql);
    if (!statement) statements.set(sql, (statement = connection.prepare(sql)));
    return statement;
  };
  const query: Query = async <Row>(sql: string, ...params: Value[]) => prepare(sql).all(...params) as Row[];
  const rollBack = (error: unknown): never => {
    try {
      connection.exec("ROLLBACK");
    } catch {
      // After some faults, such as a full disk, SQLite has rolled back by itself.
    }
    throw error;
  };
  const unsynced: SqliteConnection["unsynced"] = (work) => {
    connection.exec("PRAGMA synchronous = NORMAL");
    try {
      return work();
    } finally {
      connection.exec("PRAGMA synchronous = FULL");
    }
  };
  connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT}`);

  return {
    dialect: "sqlite",
    query,
    sqlite: {
      prepare,
      unsynced,
      exec: (sql) => connection.exec(sql),
      atomically(work) {
        connection.exec("BEGIN IMMEDIATE");
        try {
          const result = work();
          connection.exec("COMMIT");
          return result;
        } catch (error) {
          return rollBack(error);
        }
      },
    },
    hasTable: async (name) => (await query("SELECT 1 FROM sqlite_master WHERE name = ?", name)).length > 0,

    async exclusively(work) {
      connection.exec("BEGIN IMMEDIATE");
      try {
        await work(query);
        connection.exec("COMMIT");
      } catch (error) {
        rollBack(error);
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

    async appendEvent(origin, body, expiresAt) {
      const sql = "INSERT INTO toolwright_events (origin, body, expires_at) VALUES (?, ?, ?)";
      await unsynced(() => query(sql, origin, body, expiresAt));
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

/** It holds the arguments of calls that wait for approval. An existing file is not opened: closing it would drop this process's locks. */
function createPrivately(path: string): void {
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}
