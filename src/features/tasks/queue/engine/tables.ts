// The engine's tables: how our runs are told in them, and what we change when they are made.
import type { Database } from "../../../../store/database.ts";

/** Each app has a namespace of its own, so a worker claims only its app's runs. */
export const namespaceOf = (app: string): string => `toolwright${app}`;
/** There is one for all tools, so that what a worker can run is not fixed when it starts. */
export const WORKFLOW = "tool";
/** `namespaceOf`, for a store's `query`. */
export const NAMESPACE = "('toolwright' || :app)";
export const RUNS_OF_OURS = `namespace_id = ${NAMESPACE}`;

/** The engine's signals are not addressed to a run, so each one's name has its run's id. */
export const signalName = (run: string, wait: string): string => `${run} ${wait}`;

/** The engine's claim takes runs of the lower rank first: those that have yet to start, or to be tried again. */
export const RANK = "(CASE WHEN status = 'pending' THEN 0 ELSE 1 END)";
/** A run that has ended has no such time. */
export const QUEUED = "available_at IS NOT NULL";

/**
 * The first gives way to ours, and the rest serve lists that we never ask for. Each slows every write, and a planner that
 * has no statistics yet would read all of one to find a single run.
 */
const UNUSED_INDEXES = [
  "workflow_runs_status_available_at_created_at_idx",
  "workflow_runs_workflow_name_idempotency_key_created_at_idx",
  "workflow_runs_created_at_desc_idx",
  "workflow_runs_status_created_at_desc_idx",
  "workflow_runs_workflow_name_status_created_at_desc_idx",
  "step_attempts_workflow_run_step_name_created_at_idx",
];

/**
 * Both fit the engine's claim word for word. Without the first it would sort the whole backlog each time; without the
 * second it would read every waiting run, in search of a deadline that ours never have.
 */
export const ourIndexes = (schema: string): string =>
  `CREATE INDEX IF NOT EXISTS toolwright_runs_next ON ${schema}workflow_runs
    (namespace_id, ${RANK}, available_at, created_at) WHERE ${QUEUED};
  CREATE INDEX IF NOT EXISTS toolwright_runs_deadline ON ${schema}workflow_runs (namespace_id, status, deadline_at)
    WHERE deadline_at IS NOT NULL;
  ${UNUSED_INDEXES.map((name) => `DROP INDEX IF EXISTS ${schema}${name};`).join("\n")}`;

/** The engine's migrations each commit by themselves. Without that, they all run in the transaction that holds our lock. */
export const inOurTransaction = (sql: string): string => sql.replace(/^\s*BEGIN;|COMMIT;\s*$/g, "");

/** Whether there is anything to migrate. */
export async function isBehind(database: Database, schema: string, known: readonly string[]): Promise<boolean> {
  const table = `${schema}openworkflow_migrations`;
  if (!(await database.hasTable(table))) return true;
  const [row] = await database.query<{ version: unknown }>(`SELECT MAX(version) AS version FROM ${table}`);
  if (Number(row?.version) >= known.length) throw new Error("a newer Toolwright made its tasks. Upgrade Toolwright");
  return Number(row?.version) < known.length - 1;
}
