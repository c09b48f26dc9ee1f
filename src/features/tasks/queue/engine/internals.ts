// Holds all that Toolwright uses of OpenWorkflow beyond its exports, which is why its version is pinned. The engine's
// own way to open a store needs `node:sqlite`, takes no lock to migrate, and knows none of the store's TLS settings.
// The build compiles these two imports in.
import { setTimeout as sleep } from "node:timers/promises";
import type { Backend } from "openworkflow/internal";
import { BackendSqlite } from "openworkflow/sqlite";
import { migrations as postgresMigrations } from "../../../../../node_modules/openworkflow/dist/postgres/postgres.js";
import { migrations as sqliteMigrations } from "../../../../../node_modules/openworkflow/dist/sqlite/sqlite.js";
import { StoreOutage, type Database, type Query, type SqliteConnection } from "../../../../store/database.ts";
import { ourIndexes, SCHEMA } from "./tables.ts";

const LOCK_TIMEOUT_MS = 10_000;
const LOCK_RETRY_MS = 20;

/** Opens the engine's back end on one of our connections, which waits for locks, caches statements and works on Node 20. */
export function sqliteBackend(connection: SqliteConnection, namespaceId: string): Backend {
  return Reflect.construct(BackendSqlite, [connection, namespaceId]) as Backend;
}

/** Runs the engine's migrations as they are, and adds our indexes. Any number of processes may do so at once. */
export async function migrateEngine(database: Database): Promise<void> {
  const { sqlite } = database;
  const schema = sqlite ? "" : `${SCHEMA}.`;
  const migrations = sqlite ? sqliteMigrations() : postgresMigrations(SCHEMA);
  const hasTable = await database.hasTable(`${schema}openworkflow_migrations`);
  const applied = hasTable ? await countApplied(database.query, schema) : 0;
  if (applied > migrations.length) throw new Error("a newer Toolwright made its tasks. Upgrade Toolwright");
  if (applied === migrations.length && (await database.hasTable(`${schema}toolwright_runs_next`))) return;
  if (sqlite) await migrateSqlite(sqlite, migrations.slice(applied));
  else await migratePostgres(database, migrations);
}

async function countApplied(query: Query, schema: string): Promise<number> {
  const sql = `SELECT COALESCE(MAX(version), -1) + 1 AS applied FROM ${schema}openworkflow_migrations`;
  return Number((await query<{ applied: unknown }>(sql))[0]!.applied);
}

/** Each migration is a transaction that may be repeated. It fails at once if another process writes, and is tried again. */
async function migrateSqlite(connection: SqliteConnection, migrations: readonly string[]): Promise<void> {
  for (const deadline = performance.now() + LOCK_TIMEOUT_MS; ; await sleep(LOCK_RETRY_MS)) {
    try {
      for (const migration of migrations) connection.exec(migration);
      return connection.atomically(() => connection.exec(ourIndexes("")));
    } catch (error) {
      connection.exec("ROLLBACK");
      const isBusy = error instanceof StoreOutage && error.summary.includes("too busy");
      if (!isBusy || performance.now() > deadline) throw error;
    }
  }
}

async function migratePostgres(database: Database, migrations: readonly string[]): Promise<void> {
  const schema = `${SCHEMA}.`;
  const exclusively = database.exclusively!;
  // This stands in for the first migration, whose CREATE SCHEMA is refused to a role that only owns a ready-made one.
  await exclusively(async (query) => {
    const found = await query("SELECT 1 FROM pg_namespace WHERE nspname = ?", SCHEMA);
    if (found.length === 0) await query(`CREATE SCHEMA ${SCHEMA}`);
    await query(`CREATE TABLE IF NOT EXISTS ${schema}openworkflow_migrations (version BIGINT NOT NULL PRIMARY KEY)`);
    await query(`INSERT INTO ${schema}openworkflow_migrations (version) VALUES (0) ON CONFLICT DO NOTHING`);
  });
  // A migration's own COMMIT releases the lock, so it is taken again for each one.
  for (const [index, migration] of migrations.entries()) {
    await exclusively(async (query) => {
      if ((await countApplied(query, schema)) === index) await query(migration);
    });
  }
  await database.batch([ourIndexes(schema)]);
}
