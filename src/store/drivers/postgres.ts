import postgres from "postgres";
import type { Logger } from "../../core/log.ts";
import { asOutage, type Database, type Query, type Value } from "../database.ts";
import { Pool } from "./postgres-pool.ts";

/** Advisory locks are numbered across the whole database, and Toolwright uses these two. */
const MIGRATION_LOCK = 6_277_000_001;
const EVENT_LOCK = 6_277_000_002;
const CHANNEL = "toolwright_events";
/** Polling makes up for notifications that are lost while a connection is down. */
const POLL_INTERVAL_MS = 1000;
/** Behind a pooler, `LISTEN` hears nothing, and there is only polling. */
const POOLED_POLL_INTERVAL_MS = 100;
/** Listening is renewed this often, which also shows whether its connection has gone silent. */
const LISTEN_RENEWAL_MS = 5000;

/** Returns a pool for a library that expects its columns in camel case. It logs nothing, and leaves that to whoever gets its errors. */
export function camelCasePool(url: string): postgres.Sql {
  return new Pool(url, () => {}, { transform: { column: { from: postgres.toCamel } } }).sql;
}

/** Calls `wake` for each notification, and at intervals, until `closed` fires. That may happen before this resolves. */
function watch(pool: Pool, wake: () => void, closed: AbortSignal): Promise<void> {
  let poll: NodeJS.Timeout | undefined;
  let renewal: NodeJS.Timeout | undefined;
  let listener: postgres.ListenMeta | undefined;

  async function renew(): Promise<void> {
    // These fail during an outage, and the next renewal tries again.
    await listener?.unlisten().catch(() => {});
    const isDirect = await pool.isDirect();
    listener = isDirect ? await pool.sql.listen(CHANNEL, wake, wake).catch(() => undefined) : undefined;
    if (closed.aborted) return;
    clearInterval(poll);
    poll = setInterval(wake, listener ? POLL_INTERVAL_MS : POOLED_POLL_INTERVAL_MS).unref();
    renewal = setTimeout(() => void renew(), LISTEN_RENEWAL_MS).unref();
  }

  closed.addEventListener("abort", () => {
    clearInterval(poll);
    clearTimeout(renewal);
  });
  return renew();
}

/** Replaces each `?` with the numbered parameter that PostgreSQL expects. */
export function numbered(sql: string): string {
  let count = 0;
  return sql.replaceAll("?", () => `$${++count}`);
}

function queryOn(connection: Pick<postgres.Sql, "unsafe">): Query {
  return async <Row>(sql: string, ...params: Value[]) => {
    try {
      return [...(await connection.unsafe(numbered(sql), params, { prepare: true }))] as Row[];
    } catch (error) {
      throw asOutage(error);
    }
  };
}

export function openPostgres(url: string, log: Logger): Database {
  const pool = new Pool(url, log);
  const query = queryOn(pool.sql);
  const closed = new AbortController();

  async function exclusively(work: (query: Query) => Promise<void>): Promise<void> {
    await pool.sql.begin(async (transaction) => {
      await queryOn(transaction)(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
      await work(queryOn(transaction));
    });
  }

  return {
    dialect: "postgres",
    query,
    exclusively,
    hasTable: async (name) => (await query("SELECT 1 WHERE to_regclass(?) IS NOT NULL", name)).length > 0,

    batch: (statements) =>
      exclusively(async (inTransaction) => {
        for (const statement of statements) await inTransaction(statement);
      }),

    async adopt() {},

    async appendEvent(app, origin, body, expiresAt) {
      // The lock is held from before the id is drawn until the commit, so a reader never passes over a lower id.
      const sql = `WITH added AS (
          INSERT INTO toolwright_events (app, origin, body, expires_at)
          SELECT ?, ?, ?, ? FROM (SELECT pg_advisory_xact_lock(${EVENT_LOCK})) AS locked RETURNING id
        ) SELECT pg_notify('${CHANNEL}', '') FROM added`;
      await query(sql, app, origin, body, expiresAt);
    },

    watchEvents: (wake) => watch(pool, wake, closed.signal),

    async close() {
      closed.abort();
      await pool.sql.end({ timeout: 2 });
    },
  };
}
