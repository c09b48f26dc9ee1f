import type { Database, Query } from "./database.ts";

/** The column types that differ between the databases. Times are milliseconds since 1970, which both return as numbers. */
interface Types {
  readonly serial: string;
  readonly time: string;
  /** Text that is ordered by its bytes, so that an index can find the keys with a prefix. */
  readonly key: string;
}

const types: Readonly<Record<Database["dialect"], Types>> = {
  sqlite: { serial: "INTEGER PRIMARY KEY AUTOINCREMENT", time: "REAL", key: "TEXT" },
  postgres: {
    serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    time: "DOUBLE PRECISION",
    key: 'TEXT COLLATE "C"',
  },
};

/**
 * The migrations, numbered from 1. A store's format is the number of its last migration. Old and new processes share a
 * store during a deploy, so only append migrations, only add to the schema, and name the columns in each insert. Each
 * format has a fixture, which test/store/fixtures/make.js makes.
 */
const migrations: readonly ((types: Types) => readonly string[])[] = [
  ({ serial, time }) => [
    `CREATE TABLE toolwright_sessions (
      id TEXT PRIMARY KEY, owner TEXT NOT NULL, handshake TEXT NOT NULL, severity INTEGER NOT NULL,
      subscriptions TEXT NOT NULL, expires_at ${time} NOT NULL)`,
    "CREATE INDEX toolwright_sessions_expiry ON toolwright_sessions (expires_at)",
    `CREATE TABLE toolwright_consent_requests (
      id TEXT PRIMARY KEY, state TEXT NOT NULL, owner TEXT NOT NULL, tool TEXT NOT NULL, digest TEXT NOT NULL,
      details TEXT NOT NULL, expires_at ${time} NOT NULL)`,
    "CREATE INDEX toolwright_consent_requests_digest ON toolwright_consent_requests (digest)",
    `CREATE UNIQUE INDEX toolwright_consent_requests_pending ON toolwright_consent_requests (owner, tool, digest)
      WHERE state = 'pending'`,
    `CREATE TABLE toolwright_grants (
      holder TEXT NOT NULL, tool TEXT NOT NULL, question TEXT NOT NULL, expires_at ${time} NOT NULL,
      PRIMARY KEY (holder, tool, question))`,
    `CREATE TABLE toolwright_rates (bucket TEXT PRIMARY KEY, calls INTEGER NOT NULL, expires_at ${time} NOT NULL)`,
    `CREATE TABLE toolwright_events (id ${serial}, origin TEXT NOT NULL, body TEXT NOT NULL, expires_at ${time} NOT NULL)`,
    // A task expires `ttl` after it has ended, so `kept_until` is only the earliest that it can.
    `CREATE TABLE toolwright_tasks (
      id TEXT PRIMARY KEY, owner TEXT NOT NULL, tool TEXT NOT NULL, ttl ${time} NOT NULL, progress TEXT NOT NULL,
      health TEXT NOT NULL, created_at ${time} NOT NULL, kept_until ${time} NOT NULL)`,
    "CREATE INDEX toolwright_tasks_owner ON toolwright_tasks (owner, created_at, id)",
    "CREATE INDEX toolwright_tasks_age ON toolwright_tasks (created_at, id)",
    "CREATE INDEX toolwright_tasks_expiry ON toolwright_tasks (kept_until)",
  ],
  ({ time }) => [
    "CREATE TABLE toolwright_apps (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, is_provisional INTEGER NOT NULL)",
    // The rows that exist, and those that a process of format 1 goes on adding, are this app's. It has no name yet.
    "INSERT INTO toolwright_apps (id, name, is_provisional) VALUES ('', '', 0)",
    ...["sessions", "consent_requests", "grants", "events", "tasks"].map(
      (table) => `ALTER TABLE toolwright_${table} ADD COLUMN app TEXT NOT NULL DEFAULT ''`,
    ),
    "ALTER TABLE toolwright_tasks ADD COLUMN share TEXT",
    "CREATE TABLE toolwright_keys (name TEXT PRIMARY KEY, secret TEXT NOT NULL)",
    `CREATE TABLE toolwright_overflow (
      app TEXT NOT NULL, id TEXT NOT NULL, part INTEGER NOT NULL, owner TEXT NOT NULL, person TEXT NOT NULL,
      size BIGINT NOT NULL, expires_at ${time} NOT NULL, body TEXT NOT NULL, PRIMARY KEY (id, part))`,
  ],
  ({ time, key }) => [
    `CREATE TABLE toolwright_records (
      app TEXT NOT NULL, kind TEXT NOT NULL, key ${key} NOT NULL, owner TEXT NOT NULL, value TEXT NOT NULL,
      expires_at ${time} NOT NULL, PRIMARY KEY (app, kind, key))`,
    "CREATE INDEX toolwright_records_owner ON toolwright_records (app, kind, owner)",
    "CREATE INDEX toolwright_records_expiry ON toolwright_records (expires_at)",
    // A size has the type of a time, because PostgreSQL would return a BIGINT as text.
    `CREATE TABLE toolwright_files (
      app TEXT NOT NULL, id TEXT PRIMARY KEY, owner TEXT NOT NULL, state TEXT NOT NULL, name TEXT NOT NULL,
      mime_type TEXT NOT NULL, size ${time} NOT NULL, task TEXT, slot TEXT, expires_at ${time} NOT NULL)`,
    "CREATE UNIQUE INDEX toolwright_files_slot ON toolwright_files (app, slot)",
    `CREATE TABLE toolwright_file_parts (
      file TEXT NOT NULL REFERENCES toolwright_files (id) ON DELETE CASCADE, part INTEGER NOT NULL, body TEXT NOT NULL,
      PRIMARY KEY (file, part))`,
  ],
];

export const latestVersion: number = migrations.length;

/** The tables in which each row has an `expires_at`. */
export const expiring: readonly string[] = [
  "sessions",
  "consent_requests",
  "grants",
  "rates",
  "events",
  "overflow",
  "records",
].map((name) => `toolwright_${name}`);

/** The condition for a file that has not expired, or whose task is still kept. Its parameter is the time now. */
export const IS_LIVE_FILE =
  "(expires_at > ? OR EXISTS (SELECT 1 FROM toolwright_tasks AS kept WHERE kept.id = toolwright_files.task))";

/** Returns the store's format, or 0 if it is empty, without writing anything. Throws if the store must not be used. */
export async function inspect(database: Database): Promise<number> {
  const version = (await database.hasTable("toolwright_migrations")) ? await versionOf(database.query) : 0;
  if (version === 0) return version;
  for (const table of tablesOf(version))
    if (!(await database.hasTable(table))) throw new Error(`it is damaged: the table ${table} is missing`);
  return version;
}

/** Returns the tables that a store of that format has. */
function tablesOf(version: number): string[] {
  const statements = migrations.slice(0, version).flatMap((migration) => migration(types.sqlite));
  return statements.map((sql) => /^CREATE TABLE (\w+)/.exec(sql)?.[1]).filter((table) => table !== undefined);
}

/** Brings the store up to date in one transaction, and returns the format that it had before. */
export async function migrate(database: Database): Promise<number> {
  let found = await inspect(database);
  await database.adopt();
  while (found < latestVersion) {
    try {
      await database.batch(statementsAfter(found, database.dialect));
      break;
    } catch (error) {
      // The batch fails as a whole if another process has migrated the store meanwhile.
      const current = await inspect(database);
      if (current === found) throw error;
      found = current;
    }
  }
  return found;
}

/** Returns the statements that take a store of that format to the latest. Each migration first records its number. */
function statementsAfter(format: number, dialect: Database["dialect"]): string[] {
  const now = new Date().toISOString();
  return [
    "CREATE TABLE IF NOT EXISTS toolwright_migrations (version INTEGER PRIMARY KEY, applied_at TEXT NOT NULL)",
    ...migrations
      .slice(format)
      .flatMap((migration, index) => [
        `INSERT INTO toolwright_migrations (version, applied_at) VALUES (${format + index + 1}, '${now}')`,
        ...migration(types[dialect]),
      ]),
  ];
}

async function versionOf(query: Query): Promise<number> {
  const [row] = await query<{ version: number | null }>("SELECT MAX(version) AS version FROM toolwright_migrations");
  const version = row?.version ?? 0;
  if (version <= latestVersion) return version;
  throw new Error(
    `a newer Toolwright made it (format ${version}; this one knows up to ${latestVersion}). Upgrade Toolwright`,
  );
}
