import { closeSync, existsSync, openSync, renameSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { randomId } from "../../core/crypto.ts";
import { messageOf } from "../../core/errors.ts";
import type { Logger } from "../../core/log.ts";
import {
  asOutage,
  type Database,
  type Query,
  type SqliteConnection,
  type SqliteStatement,
  type Value,
} from "../database.ts";

const BUSY_TIMEOUT_MS = 10_000;
const POLL_INTERVAL_MS = 40;
/** Checking a file reads all of it, so a larger one is trusted until SQLite itself finds a fault. */
const CHECKED_BYTES = 64 * 1024 * 1024;

export function openSqlite(path: string): Database {
  const connection = connectSqlite(path);
  const isFile = path !== ":memory:";
  const query: Query = async <Row>(sql: string, ...params: Value[]) => connection.prepare(sql).all(...params) as Row[];
  let isAdopted = false;
  let poll: NodeJS.Timeout | undefined;
  connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);

  return {
    dialect: "sqlite",
    query,
    sqlite: connection,
    hasTable: async (name) => (await query("SELECT 1 FROM sqlite_master WHERE name = ?", name)).length > 0,

    async batch(statements) {
      connection.atomically(() => statements.forEach(connection.exec));
    },

    async adopt() {
      if (!isFile) return;
      if (statSync(path).size <= CHECKED_BYTES) {
        const [verdict] = await query<{ quick_check: string }>("PRAGMA quick_check(1)");
        if (verdict?.quick_check !== "ok") throw new Error("database disk image is malformed");
      }
      // Changing the journal mode does not wait for a lock by itself.
      for (const deadline = Date.now() + BUSY_TIMEOUT_MS; ; await sleep(20)) {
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
      if (isFile) poll = setInterval(wake, POLL_INTERVAL_MS).unref();
    },

    async close() {
      clearInterval(poll);
      // The add-on really closes only once its statements are collected, so the file alone would lack the last commits.
      if (isAdopted) await query("PRAGMA wal_checkpoint(PASSIVE)").catch(() => {});
      connection.close();
    },
  };
}

/** The part of `node:sqlite` that is used here. The add-on has the same interface. */
interface Driver {
  DatabaseSync: new (
    path: string,
    options?: { readOnly: true },
  ) => {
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
      const statement = statements.get(sql) ?? guarded(withOutageErrors(() => connection.prepare(sql)));
      statements.set(sql, statement);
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

/**
 * Opens another program's file for reading, without locking it or making any file beside it. SQLite then takes the file
 * to be unchanging, so the caller has to check afterwards that it was.
 */
export function openUnlocked(path: string): InstanceType<Driver["DatabaseSync"]> {
  const { DatabaseSync } = loadDriver();
  // SQLite refuses a URL with a host, so a Windows network path goes into the URL's path.
  const { host, pathname } = pathToFileURL(path);
  return new DatabaseSync(`file://${host && `//${host}`}${pathname}?immutable=1`, { readOnly: true });
}

function withOutageErrors<Result>(run: () => Result): Result {
  try {
    return run();
  } catch (error) {
    throw asOutage(error);
  }
}

function guarded(statement: SqliteStatement): SqliteStatement {
  return {
    all: (...params) => withOutageErrors(() => statement.all(...params)),
    run: (...params) => withOutageErrors(() => statement.run(...params)),
    // The driver's own `get` gives the row of a write with RETURNING before the commit, and says nothing if that fails.
    get: (...params) => withOutageErrors(() => statement.all(...params)[0]),
  };
}

/** Picks a driver. SQLite before 3.51.3 can lose a commit when several connections write and checkpoint, as ours do. */
function loadDriver(): Driver {
  const require = createRequire(import.meta.url);
  const builtIn = process.versions["sqlite"] ?? "0";
  const isSafe = builtIn.localeCompare("3.51.3", "en", { numeric: true }) >= 0;
  try {
    return require(isSafe ? "node:sqlite" : "#sqlite") as Driver;
  } catch (cause) {
    throw new Error("the SQLite driver for this Node cannot be loaded here. Use the latest Node 24, or a later one", {
      cause,
    });
  }
}

/**
 * Creates a file that only its owner can read, since it will hold the arguments of calls. An existing file is not
 * opened, because closing it would drop this process's locks.
 */
function createPrivately(path: string): void {
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}

/** How long to wait for another process to finish the same move, or to close the store. */
const MOVE_TIMEOUT_MS = 5000;

/**
 * Moves a SQLite store to a place that has none yet. It refuses while another process has the store open, because that
 * process and this one would each run every waiting task.
 */
export async function moveStore(from: string, to: string, log: Logger): Promise<void> {
  if (existsSync(to)) {
    log("warn", `${from} is not used, because ${to} exists. To finish its tasks, name it with --store.`);
    return;
  }
  const deadline = performance.now() + MOVE_TIMEOUT_MS;
  while (!existsSync(to) && !copyIfUnused(from, to)) {
    if (performance.now() > deadline)
      throw new Error(`it has to be moved from ${from}, which a server has open. Stop that server`);
    // The delay is random, so that two processes do not keep colliding.
    await sleep(20 + Math.random() * 80);
  }
  for (const suffix of ["", "-wal", "-shm"]) rmSync(from + suffix, { force: true });
}

function copyIfUnused(from: string, to: string): boolean {
  const copy = `${to}.${randomId(4)}`;
  const connection = connectSqlite(from);
  try {
    // In this mode the lock is kept until the connection closes, and is granted only if no other is open.
    connection.exec("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; BEGIN EXCLUSIVE; COMMIT");
    if (existsSync(to)) return true;
    // Opening it first makes the file private.
    connectSqlite(copy).close();
    connection.exec(`VACUUM INTO '${copy.replaceAll("'", "''")}'`);
    renameSync(copy, to);
    return true;
  } catch (error) {
    if (/locked|busy/i.test(messageOf(error))) return false;
    throw error;
  } finally {
    connection.close();
    rmSync(copy, { force: true });
  }
}
