// Says how Toolwright's runs are found in the engine's tables, and what it changes when those tables are created.

/** The PostgreSQL schema. It is not the engine's default one, which a database may already have at another version. */
export const SCHEMA = "toolwright_engine";

/** Each app has a namespace of its own, so a worker claims only its app's runs. */
export const namespaceOf = (app: string): string => `toolwright${app}`;
/** All tools share one workflow, so that what a worker can run is not fixed when it starts. */
export const WORKFLOW = "tool";
/** The SQL for `namespaceOf`, for use in a store's `query`. */
const NAMESPACE = "('toolwright' || :app)";
export const IN_NAMESPACE = `namespace_id = ${NAMESPACE}`;

/** The engine's signals are not addressed to a run, so each one's name has its run's id. */
export const signalName = (run: string, wait: string): string => `${run} ${wait}`;

/** The engine's claim takes runs of the lower rank first: those that have yet to start, or to be tried again. */
export const RANK = "(CASE WHEN status = 'pending' THEN 0 ELSE 1 END)";
/** The condition for a run that has not ended. */
export const QUEUED = "available_at IS NOT NULL";

/**
 * Toolwright's own index replaces the first, and the rest serve queries that it never makes. Each slows every write,
 * and a planner that has no statistics yet would scan one to find a single run.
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
 * Both indexes match the engine's claim query exactly. Without the first, it would sort the whole backlog each time.
 * Without the second, it would read every waiting run to look for a deadline, which Toolwright's runs never have.
 */
export const ourIndexes = (schema: string): string =>
  `CREATE INDEX IF NOT EXISTS toolwright_runs_next ON ${schema}workflow_runs
    (namespace_id, ${RANK}, available_at, created_at) WHERE ${QUEUED};
  CREATE INDEX IF NOT EXISTS toolwright_runs_deadline ON ${schema}workflow_runs (namespace_id, status, deadline_at)
    WHERE deadline_at IS NOT NULL;
  ${UNUSED_INDEXES.map((name) => `DROP INDEX IF EXISTS ${schema}${name};`).join("\n")}`;
