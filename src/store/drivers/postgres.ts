import postgres from "postgres";
import { asOutage, type Database, type Query, type Value } from "../database.ts";
import { readPostgresSettings } from "./postgres-settings.ts";
import { PostgresSocket } from "./postgres-socket.ts";

/** Advisory locks are numbered across the whole database, and Toolwright uses these two. */
const MIGRATION_LOCK = 6_277_000_001;
const EVENT_LOCK = 6_277_000_002;
const CHANNEL = "toolwright_events";
/** Polling makes up for notifications that are lost while a connection is down. */
const POLL_INTERVAL_MS = 1000;
/** The delay before a connection that has closed is opened again. */
const RECONNECT_DELAY_SECONDS = 0.25;

function createPool(url: string, transform?: postgres.Options<{}>["transform"]): postgres.Sql {
  const settings = readPostgresSettings(url);
  const { servers, others } = settings;
  let attempts = 0;
  const socket = (): PostgresSocket => {
    // The driver connects again if a server is of the wrong kind, so each attempt starts with the next server.
    const first = others.has("target_session_attrs") ? attempts % servers.length : 0;
    attempts++;
    return new PostgresSocket(settings, [...servers.slice(first), ...servers.slice(0, first)]);
  };
  const options = {
    socket,
    // The socket has TLS already, and the driver only names the host and port in its errors.
    ssl: false,
    host: servers[0]!.host,
    port: servers[0]!.port,
    user: settings.user,
    password: settings.password,
    database: settings.database,
    connect_timeout: settings.connectTimeout * servers.length,
    backoff: () => RECONNECT_DELAY_SECONDS,
    idle_timeout: 60,
    max: 10,
    onnotice() {},
  };
  return postgres(`postgres://localhost?${others.toString()}`, transform ? { ...options, transform } : options);
}

/** Returns a pool for a library that expects its columns in camel case. */
export function camelCasePool(url: string): postgres.Sql {
  return createPool(url, { column: { from: postgres.toCamel } });
}

function queryOn(connection: Pick<postgres.Sql, "unsafe">): Query {
  return async <Row>(sql: string, ...params: Value[]) => {
    let count = 0;
    const numbered = sql.replaceAll("?", () => `$${++count}`);
    try {
      return [...(await connection.unsafe(numbered, params, { prepare: true }))] as Row[];
    } catch (error) {
      throw asOutage(error);
    }
  };
}

export function openPostgres(url: string): Database {
  const pool = createPool(url);
  let poll: NodeJS.Timeout | undefined;
  const query = queryOn(pool);

  return {
    dialect: "postgres",
    query,
    hasTable: async (name) => (await query("SELECT 1 WHERE to_regclass(?) IS NOT NULL", name)).length > 0,

    async exclusively(work) {
      await pool.begin(async (transaction) => {
        await queryOn(transaction)(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
        await work(queryOn(transaction));
      });
    },

    async adopt() {},

    async appendEvent(app, origin, body, expiresAt) {
      // The lock is held from before the id is drawn until the commit, so a reader never passes over a lower id.
      const sql = `WITH added AS (
          INSERT INTO toolwright_events (app, origin, body, expires_at)
          SELECT ?, ?, ?, ? FROM (SELECT pg_advisory_xact_lock(${EVENT_LOCK})) AS locked RETURNING id
        ) SELECT pg_notify('${CHANNEL}', '') FROM added`;
      await query(sql, app, origin, body, expiresAt);
    },

    async watchEvents(wake) {
      await pool.listen(CHANNEL, wake, wake);
      poll = setInterval(wake, POLL_INTERVAL_MS).unref();
    },

    async close() {
      clearInterval(poll);
      await pool.end({ timeout: 2 });
    },
  };
}
