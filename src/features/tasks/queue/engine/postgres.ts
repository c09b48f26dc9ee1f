import { BackendPostgres } from "openworkflow/postgres";
import { camelCasePool, queryOn } from "../../../../store/drivers/postgres.ts";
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
      pool.begin(async (transaction) => {
        const backend = BackendPostgres.fromPool(transaction as unknown as typeof pool, options);
        const { id } = await backend.createWorkflowRun(run);
        await queryOn(transaction)(...insertion(id));
        return id;
      }),
    close: () => pool.end({ timeout: 2 }),
  };
}
