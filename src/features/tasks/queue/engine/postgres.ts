import { BackendPostgres } from "openworkflow/postgres";
import type { Sql } from "postgres";
import { getOwn } from "../../../../core/json.ts";
import { camelCasePool, numbered } from "../../../../store/drivers/postgres.ts";
import { clocks, type Driver } from "./driver.ts";
import { SCHEMA } from "./tables.ts";

/** Opens the engine on a pool of its own, since it needs its columns in camel case. */
export function postgresDriver(url: string, namespaceId: string): Driver {
  const pool = camelCasePool(url);
  const options = { namespaceId, schema: SCHEMA };
  return {
    ...clocks.postgres,
    backend: BackendPostgres.fromPool(pool, options),
    schema: `${SCHEMA}.`,
    waitsOfRun: "workflow_run_id = ?",
    unsynced: (write) => write(),
    create: (run, insertion) =>
      inTransaction(pool, async (connection) => {
        const { id } = await BackendPostgres.fromPool(connection, options).createWorkflowRun(run);
        const [sql, ...params] = insertion(id);
        await connection.unsafe(numbered(sql), params);
        return id;
      }),
    close: () => pool.end({ timeout: 2 }),
  };
}

/** The driver's own `begin` can mix other statements into the transaction when the pool is busy, so this reserves first. */
async function inTransaction<Result>(pool: Sql, work: (connection: Sql) => Promise<Result>): Promise<Result> {
  const connection = await pool.reserve();
  try {
    await connection.unsafe("BEGIN");
    const result = await work(connection);
    await connection.unsafe("COMMIT");
    connection.release();
    return result;
  } catch (error) {
    // The driver has already taken a connection that closed out of the pool, and releasing it would put it back.
    if (hasClosed(error)) throw error;
    await connection.unsafe("ROLLBACK");
    connection.release();
    throw error;
  }
}

function hasClosed(error: unknown): boolean {
  return getOwn(error, "errno") !== undefined || ["FATAL", "PANIC"].includes(String(getOwn(error, "severity")));
}
