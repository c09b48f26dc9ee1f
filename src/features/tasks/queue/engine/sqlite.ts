import type { SqliteConnection } from "../../../../store/database.ts";
import { clocks, type Driver } from "./driver.ts";
import { sqliteBackend } from "./internals.ts";

/** Opens the engine on a connection that its caller closes. */
export function sqliteDriver(connection: SqliteConnection, namespaceId: string): Driver {
  const backend = sqliteBackend(connection, namespaceId);
  return {
    ...clocks.sqlite,
    backend,
    schema: "",
    // The engine indexes open waits by their signal. Its name is the run's id and a space, and "!" sorts next after that.
    waitsOfRun: "json_extract(context, '$.signal') BETWEEN ?1 AND ?1 || '!'",
    unsynced: connection.unsynced,
    create: async (run, insertion) =>
      connection.atomically(() => {
        // The run is stored when this returns. Nothing can be awaited in the transaction, so its id is read back.
        void backend.createWorkflowRun(run);
        const last = connection.prepare("SELECT id FROM workflow_runs WHERE rowid = last_insert_rowid()");
        const { id } = last.get() as { id: string };
        const [sql, ...params] = insertion(id);
        connection.prepare(sql).all(...params);
        return id;
      }),
    async close() {},
  };
}
