import { closeSync, openSync } from "node:fs";
import { createRequire } from "node:module";
import { messageOf } from "../core/errors.ts";
import type { SqliteConnection, SqliteStatement } from "./database.ts";
import { asOutage } from "./outage.ts";

/** The part of `node:sqlite` that is used here. The add-on has the same interface. */
interface Driver {
  DatabaseSync: new (path: string) => {
    exec(sql: string): void;
    prepare(sql: string): SqliteStatement;
    close(): void;
  };
}

/** Opens a file, or `:memory:`, with whichever driver is safe. Every write either is stored or throws. */
export function connectSqlite(path: string): SqliteConnection & { close(): void } {
  const { DatabaseSync } = loadDriver();
  if (path !== ":memory:") createPrivately(path);
  const connection = new DatabaseSync(path);
  const statements = new Map<string, SqliteStatement>();

  const exec = (sql: string): void => {
    try {
      connection.exec(sql);
    } catch (error) {
      // After some faults, such as a full disk, SQLite has rolled back by itself. That fault is the one to report.
      if (sql !== "ROLLBACK" || !messageOf(error).includes("no transaction is active")) throw asOutage(error);
    }
  };

  return {
    exec,
    close: () => connection.close(),

    prepare(sql) {
      let statement = statements.get(sql);
      if (!statement) statements.set(sql, (statement = guarded(attempt(() => connection.prepare(sql)))));
      return statement;
    },

    atomically(work) {
      exec("BEGIN IMMEDIATE");
      try {
        const result = work();
        exec("COMMIT");
        return result;
      } catch (error) {
        exec("ROLLBACK");
        throw error;
      }
    },

    unsynced(work) {
      exec("PRAGMA synchronous = NORMAL");
      try {
        return work();
      } finally {
        exec("PRAGMA synchronous = FULL");
      }
    },
  };
}

function attempt<Result>(run: () => Result): Result {
  try {
    return run();
  } catch (error) {
    throw asOutage(error);
  }
}

function guarded(statement: SqliteStatement): SqliteStatement {
  return {
    all: (...params) => attempt(() => statement.all(...params)),
    run: (...params) => attempt(() => statement.run(...params)),
    // The driver's own `get` gives the row of a write with RETURNING before the commit, and says nothing if that fails.
    get: (...params) => attempt(() => statement.all(...params)[0]),
  };
}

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

/** It holds the arguments of calls that wait for approval. An existing file is not opened: closing it would drop this process's locks. */
function createPrivately(path: string): void {
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}
