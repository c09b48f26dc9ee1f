import { existsSync, renameSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../core/errors.ts";
import type { Logger } from "../core/log.ts";
import { randomId } from "../core/random.ts";
import { connectSqlite } from "./sqlite-connection.ts";

/** How long to wait for another process to finish the same move, or to close the store. */
const PATIENCE = 5000;

/**
 * Moves a SQLite store to a place that has none yet. It refuses while another process has the store open, because that
 * process and this one would each run every waiting task.
 */
export async function moveStore(from: string, to: string, log: Logger): Promise<void> {
  if (existsSync(to)) {
    log("warn", `${from} is not used, because ${to} exists. To finish its tasks, name it with --store.`);
    return;
  }
  const deadline = performance.now() + PATIENCE;
  while (!existsSync(to) && !copyIfUnused(from, to)) {
    if (performance.now() > deadline)
      throw new Error(`it has to be moved from ${from}, which a server has open. Stop that server`);
    // At random, so that two processes do not keep meeting.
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
