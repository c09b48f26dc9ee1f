import postgres from "postgres";
import type { Database, Query, Value } from "./database.ts";
import { asOutage } from "./outage.ts";

/** Advisory locks are numbered across the whole database; these two are ours. */
const [MIGRATION_LOCK, EVENT_LOCK] = [6_277_000_001, 6_277_000_002];
const CHANNEL = "toolwright_events";
/** For notifications that are lost while a connection is down. */
const POLL = 1000;

const options = { onnotice() {}, connect_timeout: 10, idle_timeout: 60, max: 10 };

/** For a library that expects its columns in camel case. */
export function camelCasePool(url: string): postgres.Sql {
  return postgres(url, { ...options, transform: { column: { from: postgres.toCamel } } });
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
  const pool = postgres(url, options);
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
      poll = setInterval(wake, POLL).unref();
    },

    async close() {
      clearInterval(poll);
      await pool.end({ timeout: 2 });
    },
  };
}
