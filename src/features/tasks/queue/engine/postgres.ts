import type { Backend, StepAttempt, WorkflowRun } from "openworkflow/internal";
import type { Query, Value } from "../../../../store/database.ts";
import type { Opened } from "../../../../store/store.ts";
import { clocks, type Driver } from "./driver.ts";
import { internal } from "./internals.ts";
import {
  inOurTransaction,
  isBehind,
  NAMESPACE,
  namespaceOf,
  ourIndexes,
  RANK,
  IN_NAMESPACE,
  WORKFLOW,
} from "./tables.ts";

/** This is not the engine's default schema, which a database may already have at another version. */
const SCHEMA = "toolwright_engine";

export async function openPostgresDriver(store: Opened, url: string): Promise<Driver> {
  const { database } = store;
  const namespaceId = namespaceOf(store.app);
  const [{ BackendPostgres }, { migrate, migrations }, { camelCasePool }] = await Promise.all([
    import("openworkflow/postgres"),
    internal<{ migrate: (pool: object, schema: string) => Promise<void>; migrations: (schema: string) => string[] }>(
      "postgres/postgres.js",
    ),
    import("../../../../store/drivers/postgres.ts"),
  ]);
  const schema = `${SCHEMA}.`;
  if (await isBehind(database, schema, migrations(SCHEMA))) {
    await database.exclusively(async (query) => {
      await migrate({ unsafe: (sql: string, params: Value[] = []) => query(inOurTransaction(sql), ...params) }, SCHEMA);
      await query(ourIndexes(schema));
    });
  }
  const pool = camelCasePool(url);
  const backend = BackendPostgres.fromPool(pool, { namespaceId, schema: SCHEMA });
  return {
    ...clocks.postgres,
    backend: Object.assign(backend as Backend, optimizedWrites(store.query, schema, namespaceId)),
    schema,
    // On PostgreSQL each statement sets this for itself, as those in `optimizedWrites` do.
    unsynced: (write) => write(),
    // This inserts the run as the engine would, but in one statement with the task's row, which saves three round
    // trips.
    async create(input, insertion) {
      const id = crypto.randomUUID();
      const [sql, ...params] = insertion(id);
      const run = `INSERT INTO ${schema}workflow_runs
        (namespace_id, id, workflow_name, status, config, input, attempts, available_at, created_at, updated_at)
        VALUES (${NAMESPACE}, ?, '${WORKFLOW}', 'pending', '{}', to_jsonb(CAST(? AS TEXT)), 0, now(), date_trunc('milliseconds', now()), now())`;
      await store.query(`WITH run AS (${run}) ${sql}`, id, input, ...params);
      return id;
    },
    close: () => pool.end({ timeout: 2 }),
  };
}

/**
 * Replaces the engine's claim and its two writes for each step, with the same locks and checks. The engine's statements
 * are rebuilt each time and read whole rows back, and their joins scan any table that has no statistics yet.
 */
function optimizedWrites(
  query: Query,
  schema: string,
  namespaceId: string,
): Pick<Backend, "claimWorkflowRun" | "createStepAttempt" | "completeStepAttempt"> {
  const unsynced = "set_config('synchronous_commit', 'off', true)";
  const claim = `UPDATE ${schema}workflow_runs
    SET status = 'running', attempts = attempts + 1, worker_id = ?, available_at = ${clocks.postgres.later}
    WHERE ${IN_NAMESPACE} AND id = (SELECT id FROM ${schema}workflow_runs WHERE ${IN_NAMESPACE} AND available_at <= now()
      ORDER BY ${RANK}, available_at, created_at LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING id, workflow_name AS "workflowName", input, attempts, created_at AS "createdAt", ${unsynced}`;
  const held = `WITH held AS (SELECT id FROM ${schema}workflow_runs
    WHERE ${IN_NAMESPACE} AND id = ? AND worker_id = ? AND finished_at IS NULL FOR NO KEY UPDATE)`;
  const json = "CAST(CAST(? AS TEXT) AS JSONB)";
  const create = `${held} INSERT INTO ${schema}step_attempts
    (namespace_id, id, workflow_run_id, step_name, kind, status, config, context, started_at, created_at, updated_at)
    SELECT ${NAMESPACE}, gen_random_uuid(), id, ?, ?, 'running', ${json}, ${json}, now(), date_trunc('milliseconds', now()), now()
    FROM held RETURNING id, ${unsynced}`;
  const complete = `${held} UPDATE ${schema}step_attempts AS a
    SET status = 'completed', output = ${json}, finished_at = COALESCE(finished_at, now()), updated_at = now()
    FROM held WHERE ${IN_NAMESPACE} AND a.workflow_run_id = ? AND a.id = ? AND a.status <> 'failed'
    RETURNING step_name AS "stepName"`;
  const write = async (sql: string, ...params: Value[]): Promise<StepAttempt> =>
    (await query<StepAttempt>(sql, ...params))[0] ??
    Promise.reject(new Error("Failed to store a step: the run is not held"));
  return {
    async claimWorkflowRun({ workerId, leaseDurationMs }) {
      const [run] = await query<WorkflowRun>(claim, workerId, leaseDurationMs);
      return run ? { ...run, namespaceId, version: null, context: null, deadlineAt: null } : null;
    },
    async createStepAttempt({ workflowRunId, workerId, stepName, kind, config, context }) {
      const { id } = await write(
        create,
        workflowRunId,
        workerId,
        stepName,
        kind,
        JSON.stringify(config),
        JSON.stringify(context),
      );
      return { id, stepName, kind, context, status: "running" } as StepAttempt;
    },
    async completeStepAttempt({ workflowRunId, workerId, stepAttemptId, output }) {
      const { stepName } = await write(
        complete,
        workflowRunId,
        workerId,
        JSON.stringify(output),
        workflowRunId,
        stepAttemptId,
      );
      return { stepName, output } as StepAttempt;
    },
  };
}
