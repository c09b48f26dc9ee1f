import type { Backend, WorkflowRun } from "openworkflow/internal";
import type { SqliteConnection } from "../../../../store/database.ts";
import type { Opened } from "../../../../store/store.ts";
import { clocks, type Driver } from "./driver.ts";
import { internal } from "./internals.ts";
import { inOurTransaction, isBehind, namespaceOf, ourIndexes, WORKFLOW } from "./tables.ts";

/** Opens the engine on the store's own connection, which waits for locks, caches its statements and works on Node 20. */
export async function openSqliteDriver({ database, app }: Opened, connection: SqliteConnection): Promise<Driver> {
  const [{ BackendSqlite }, { migrate, migrations }] = await Promise.all([
    import("openworkflow/sqlite"),
    internal<{ migrate: (database: object) => void; migrations: () => string[] }>("sqlite/sqlite.js"),
  ]);
  if (await isBehind(database, "", migrations())) {
    connection.atomically(() => {
      migrate({ ...connection, exec: (sql: string) => connection.exec(inOurTransaction(sql)) });
      connection.exec(ourIndexes(""));
    });
  }
  const backend = Reflect.construct(BackendSqlite, [connection, namespaceOf(app)]) as Backend & {
    insertWorkflowRun(run: object): WorkflowRun;
  };
  return {
    ...clocks.sqlite,
    backend,
    schema: "",
    unsynced: connection.unsynced,
    create: async (input, insertion) =>
      connection.atomically(() => {
        const { id } = backend.insertWorkflowRun({
          workflowName: WORKFLOW,
          version: null,
          idempotencyKey: null,
          config: {},
          input,
        });
        const [sql, ...params] = insertion(id);
        connection.prepare(sql).all(...params);
        return id;
      }),
    async close() {},
  };
}
