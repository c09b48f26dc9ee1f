// All that knows OpenWorkflow's internals: its tables, its migrations and its executor. It is why the version is pinned.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type { Workflow, Backend, StepAttempt, WorkflowRun } from "openworkflow/internal";
import { member } from "../core/json.ts";
import { keepContext, unobserved } from "../core/telemetry.ts";
import type { Database, Query, SqliteConnection, Value } from "../store/database.ts";
import { asOutage } from "../store/outage.ts";
import { TASKS } from "../store/tasks.ts";
import { clocks, dateAfter, type Clock } from "./clock.ts";
import type { Attempt, Claim, Done, Journal, OpenWait, RunState } from "./journal.ts";
import { brief } from "./task.ts";
import { Writer } from "./writer.ts";

const NAMESPACE = "toolwright";
/** Not the engine's default, which a database may already have at another version. */
const SCHEMA = "toolwright_engine";
/** There is one for all tools, so that what a worker can run is not fixed when it starts. */
const WORKFLOW = "tool";
const RUNS_OF_OURS = `namespace_id = '${NAMESPACE}'`;
const PURGED_AT_ONCE = 500;

const entry = pathToFileURL(createRequire(import.meta.url).resolve("openworkflow"));
const internal = <Module>(path: string): Promise<Module> => import(new URL(path, entry).href) as Promise<Module>;

const { executeWorkflow, WORKFLOW_STEP_LIMIT } = await internal<{
  executeWorkflow: (options: {
    backend: Backend;
    workflowRun: WorkflowRun;
    workflowFn: Workflow<unknown, string, unknown>["fn"];
    workerId: string;
  }) => Promise<void>;
  WORKFLOW_STEP_LIMIT: number;
}>("worker/execution.js");

type Insertion = (id: string) => [string, ...Value[]];

/** What differs between the engine's two back ends. */
interface Driver extends Clock {
  readonly backend: Backend;
  /** Goes before the name of each of its tables. */
  readonly schema: string;
  /** Stores a run and runs `insertion`, in one transaction. */
  create(input: string, insertion: Insertion): Promise<string>;
  /** Runs a write that is only bookkeeping: if a power cut loses it, a step is tried again, as it would be anyway. */
  lightly<Result>(write: () => Result): Result;
  close(): Promise<void>;
}

/** The engine's claim takes runs of the lower rank first: those that have yet to start, or to be tried again. */
const RANK = "(CASE WHEN status = 'pending' THEN 0 ELSE 1 END)";
/** A run that has ended has no such time. */
const QUEUED = "available_at IS NOT NULL";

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
const ourIndexes = (schema: string): string =>
  `CREATE INDEX IF NOT EXISTS toolwright_runs_next ON ${schema}workflow_runs
    (namespace_id, ${RANK}, available_at, created_at) WHERE ${QUEUED};
  CREATE INDEX IF NOT EXISTS toolwright_runs_deadline ON ${schema}workflow_runs (namespace_id, status, deadline_at)
    WHERE deadline_at IS NOT NULL;
  ${UNUSED_INDEXES.map((name) => `DROP INDEX IF EXISTS ${schema}${name};`).join("\n")}`;

/** The engine's migrations each commit by themselves. Without that, they all run in the transaction that holds our lock. */
const inOurTransaction = (sql: string): string => sql.replace(/^\s*BEGIN;|COMMIT;\s*$/g, "");

/** Whether there is anything to migrate. */
async function isBehind(database: Database, schema: string, known: readonly string[]): Promise<boolean> {
  const table = `${schema}openworkflow_migrations`;
  if (!(await database.hasTable(table))) return true;
  const [row] = await database.query<{ version: unknown }>(`SELECT MAX(version) AS version FROM ${table}`);
  if (Number(row?.version) >= known.length) throw new Error("a newer Toolwright made its tasks. Upgrade Toolwright");
  return Number(row?.version) < known.length - 1;
}

/** On the store's own connection, which waits for locks, caches its statements, and exists on Node 20. */
async function onSqlite(database: Database, connection: SqliteConnection): Promise<Driver> {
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
  const backend = Reflect.construct(BackendSqlite, [connection, NAMESPACE]) as Backend & {
    insertWorkflowRun(run: object): WorkflowRun;
  };
  return {
    ...clocks.sqlite,
    backend,
    schema: "",
    lightly: connection.unsynced,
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

async function onPostgres(database: Database, url: string): Promise<Driver> {
  const [{ BackendPostgres }, { migrate, migrations }, { camelCasePool }] = await Promise.all([
    import("openworkflow/postgres"),
    internal<{ migrate: (pool: object, schema: string) => Promise<void>; migrations: (schema: string) => string[] }>(
      "postgres/postgres.js",
    ),
    import("../store/postgres.ts"),
  ]);
  const schema = `${SCHEMA}.`;
  if (await isBehind(database, schema, migrations(SCHEMA))) {
    await database.exclusively(async (query) => {
      await migrate({ unsafe: (sql: string, params: Value[] = []) => query(inOurTransaction(sql), ...params) }, SCHEMA);
      await query(ourIndexes(schema));
    });
  }
  const pool = camelCasePool(url);
  const backend = BackendPostgres.fromPool(pool, { namespaceId: NAMESPACE, schema: SCHEMA });
  return {
    ...clocks.postgres,
    backend: Object.assign(backend as Backend, leanWrites(database.query, schema)),
    schema,
    // Here that is a setting of each statement, which only our own have.
    lightly: (write) => write(),
    // As the engine's own call would, but in one statement with ours, which saves three round trips.
    async create(input, insertion) {
      const id = crypto.randomUUID();
      const [sql, ...params] = insertion(id);
      const run = `INSERT INTO ${schema}workflow_runs
        (namespace_id, id, workflow_name, status, config, input, attempts, available_at, created_at, updated_at)
        VALUES ('${NAMESPACE}', ?, '${WORKFLOW}', 'pending', '{}', to_jsonb(CAST(? AS TEXT)), 0, now(), date_trunc('milliseconds', now()), now())`;
      await database.query(`WITH run AS (${run}) ${sql}`, id, input, ...params);
      return id;
    },
    close: () => pool.end({ timeout: 2 }),
  };
}

/**
 * A claim, and the two writes of each step, locked and fenced as the engine's are. Its own statements are put together
 * anew each time and read whole rows back, and on a table that has no statistics yet their joins read all of it.
 */
function leanWrites(
  query: Query,
  schema: string,
): Pick<Backend, "claimWorkflowRun" | "createStepAttempt" | "completeStepAttempt"> {
  const lightly = "set_config('synchronous_commit', 'off', true)";
  const claim = `UPDATE ${schema}workflow_runs
    SET status = 'running', attempts = attempts + 1, worker_id = ?, available_at = ${clocks.postgres.later}
    WHERE ${RUNS_OF_OURS} AND id = (SELECT id FROM ${schema}workflow_runs WHERE available_at <= now()
      ORDER BY namespace_id, ${RANK}, available_at, created_at LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING id, workflow_name AS "workflowName", input, attempts, created_at AS "createdAt", ${lightly}`;
  const held = `WITH held AS (SELECT id FROM ${schema}workflow_runs
    WHERE ${RUNS_OF_OURS} AND id = ? AND worker_id = ? AND finished_at IS NULL FOR NO KEY UPDATE)`;
  const json = "CAST(CAST(? AS TEXT) AS JSONB)";
  const create = `${held} INSERT INTO ${schema}step_attempts
    (namespace_id, id, workflow_run_id, step_name, kind, status, config, context, started_at, created_at, updated_at)
    SELECT '${NAMESPACE}', gen_random_uuid(), id, ?, ?, 'running', ${json}, ${json}, now(), date_trunc('milliseconds', now()), now()
    FROM held RETURNING id, ${lightly}`;
  const complete = `${held} UPDATE ${schema}step_attempts AS a
    SET status = 'completed', output = ${json}, finished_at = COALESCE(finished_at, now()), updated_at = now()
    FROM held WHERE ${RUNS_OF_OURS} AND a.workflow_run_id = ? AND a.id = ? AND a.status <> 'failed'
    RETURNING step_name AS "stepName"`;
  const write = async (sql: string, ...params: Value[]): Promise<StepAttempt> =>
    (await query<StepAttempt>(sql, ...params))[0] ??
    Promise.reject(new Error("Failed to store a step: the run is not held"));
  return {
    async claimWorkflowRun({ workerId, leaseDurationMs }) {
      const [run] = await query<WorkflowRun>(claim, workerId, leaseDurationMs);
      return run ? { ...run, namespaceId: NAMESPACE, version: null, context: null, deadlineAt: null } : null;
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

/** Creates the engine's tables if need be. */
export async function openEngine(database: Database, address: string): Promise<Engine> {
  const driver = await (database.sqlite ? onSqlite(database, database.sqlite) : onPostgres(database, address));
  return new Engine(driver, database.query);
}

/**
 * The queue of runs, with their leases and histories. Every value that it is given is JSON text, since PostgreSQL
 * would reorder an object's keys and refuse a NUL.
 */
export class Engine {
  readonly #driver: Driver;
  readonly #query: Query;
  readonly #runs: string;

  constructor(driver: Driver, query: Query) {
    [this.#driver, this.#query, this.#runs] = [driver, query, `${driver.schema}workflow_runs`];
  }

  create(input: string, insertion: Insertion): Promise<string> {
    return this.#driver.create(input, insertion);
  }

  async state(id: string): Promise<RunState | undefined> {
    const { time, now } = this.#driver;
    const sql = `SELECT status, worker_id, CAST(output AS TEXT) AS output, ${time("finished_at")} AS ended,
        ${time("available_at")} - ${time(now)} AS wait
      FROM ${this.#runs}
      WHERE ${RUNS_OF_OURS} AND id = ?`;
    type Row = { status: string; worker_id: string | null; output: string | null; ended: number | null; wait: number };
    const [run] = await this.#query<Row>(sql, id);
    return (
      run && {
        isHeld: run.worker_id !== null,
        isParked: run.status === "running" && run.worker_id === null && run.wait > 0,
        endedAt: run.ended ?? undefined,
        output: run.output ? (JSON.parse(run.output) as string) : undefined,
      }
    );
  }

  async input(id: string): Promise<string | undefined> {
    return (await this.#driver.backend.getWorkflowRun({ workflowRunId: id }).catch(outage))?.input as
      | string
      | undefined;
  }

  /** Those of one run, or of all. The engine calls a run that waits "running" too. */
  async waits(id?: string): Promise<OpenWait[]> {
    const { schema, time } = this.#driver;
    const sql = `SELECT workflow_run_id AS run, config ->> 'note' AS note, context ->> 'timeoutAt' AS until,
        ${time("created_at")} AS "startedAt"
      FROM ${schema}step_attempts AS a
      WHERE ${RUNS_OF_OURS} ${id === undefined ? "" : "AND workflow_run_id = ?"} AND kind = 'signal-wait' AND status = 'running'
        AND NOT EXISTS (SELECT 1 FROM ${schema}workflow_signals WHERE ${RUNS_OF_OURS} AND step_attempt_id = a.id)
      ORDER BY created_at, step_name`;
    const rows = await this.#query<Omit<OpenWait, "until"> & { until: string }>(sql, ...(id === undefined ? [] : [id]));
    return rows.map((row) => ({ ...row, until: Date.parse(row.until) }));
  }

  async history(id: string): Promise<Attempt[]> {
    const { data } = await this.#driver.backend
      .listStepAttempts({ workflowRunId: id, limit: WORKFLOW_STEP_LIMIT })
      .catch(outage);
    return data.map(toAttempt);
  }

  /** Ends a wait. False if there is no such wait, or another signal got there first. */
  async signal(id: string, name: string, data: string): Promise<boolean> {
    const { backend, now } = this.#driver;
    const { workflowRunIds } = await backend
      .sendSignal({ signal: `${id} ${name}`, data, idempotencyKey: null })
      .catch(outage);
    if (workflowRunIds.length === 0) return false;
    // On PostgreSQL, a run that parks while the signal's transaction is open is woken by neither side.
    const isParked = `status = 'running' AND worker_id IS NULL AND available_at > ${now}`;
    await this.#query(
      `UPDATE ${this.#runs} SET available_at = ${now} WHERE ${RUNS_OF_OURS} AND id = ? AND ${isParked}`,
      id,
    );
    return true;
  }

  /** False if it has ended already. */
  async cancel(id: string): Promise<boolean> {
    const isOpen = async (): Promise<boolean> => (await this.state(id))?.endedAt === undefined;
    if (!(await isOpen())) return false;
    try {
      return Boolean(await this.#driver.backend.cancelWorkflowRun({ workflowRunId: id }).catch(outage));
    } catch (error) {
      if (await isOpen()) throw error;
      return false;
    }
  }

  /** How many runs have yet to start, or to be tried again. */
  async backlog(): Promise<number> {
    const sql = `SELECT COUNT(*) AS size FROM ${this.#runs} WHERE ${RUNS_OF_OURS} AND ${RANK} = 0 AND ${QUEUED}`;
    return Number((await this.#query<{ size: unknown }>(sql))[0]?.size);
  }

  /** Milliseconds until each of the next runs can be claimed, soonest first. It takes no lock, unlike a claim. */
  async upcoming(count: number, only?: string): Promise<number[]> {
    const { now, time } = this.#driver;
    const waits = `SELECT ${time("available_at")} - ${time(now)} AS wait FROM ${this.#runs} WHERE ${RUNS_OF_OURS}`;
    const next = (rank: number): string =>
      `SELECT * FROM (${waits} AND ${RANK} = ${rank} AND ${QUEUED} ORDER BY available_at LIMIT ${count}) AS next`;
    const runs = await (only === undefined
      ? this.#query<{ wait: number }>(`${next(0)} UNION ALL ${next(1)} ORDER BY wait`)
      : this.#query<{ wait: number }>(`${waits} AND id = ? AND finished_at IS NULL`, only));
    if (runs.filter(({ wait }) => wait <= 0).length > count) await this.#putBegunFirst();
    return runs.map(({ wait }) => wait);
  }

  /** The engine takes new runs first. Behind a backlog, a dead worker's runs and answered ones would wait for all of it. */
  async #putBegunFirst(): Promise<void> {
    const isDue = `${RANK} = 1 AND available_at <= ${this.#driver.now}`;
    await this.#query(
      `UPDATE ${this.#runs} SET status = 'pending', worker_id = NULL, available_at = created_at WHERE ${RUNS_OF_OURS} AND ${isDue}`,
    );
  }

  /** Takes the next run that is due, or `only` that one, for `lease` milliseconds. */
  async claim(lease: number, only?: string): Promise<Claim | undefined> {
    const { backend } = this.#driver;
    // A new id for each claim, so that nothing which an earlier one left running can write.
    const workerId = crypto.randomUUID();
    const run = await (only === undefined
      ? this.#driver.lightly(() => backend.claimWorkflowRun({ workerId, leaseDurationMs: lease }))
      : this.#claimById(only, workerId, lease));
    return run ? toClaim(this, this.#driver, run, workerId, lease) : undefined;
  }

  /** The engine can only claim whichever run is next. */
  async #claimById(id: string, workerId: string, lease: number): Promise<WorkflowRun | null> {
    const { backend, now, later } = this.#driver;
    const sql = `UPDATE ${this.#runs} SET status = 'running', attempts = attempts + 1, worker_id = ?, available_at = ${later}
      WHERE ${RUNS_OF_OURS} AND id = ? AND status IN ('pending', 'running') AND available_at <= ${now} RETURNING id`;
    return (await this.#query(sql, workerId, lease, id)).length > 0
      ? backend.getWorkflowRun({ workflowRunId: id })
      : null;
  }

  /** Deletes some of the tasks that have outlived their `ttl`, which the engine has no call for. True if more may remain. */
  async purge(): Promise<boolean> {
    const { schema, time } = this.#driver;
    const sql = `SELECT t.id FROM ${TASKS} AS t LEFT JOIN ${this.#runs} AS r ON ${RUNS_OF_OURS} AND r.id = t.id
      WHERE t.kept_until <= ? AND (r.id IS NULL OR ${time("r.finished_at")} + t.ttl <= ?) LIMIT ${PURGED_AT_ONCE}`;
    const ids = (await this.#query<{ id: string }>(sql, Date.now(), Date.now())).map(({ id }) => id);
    if (ids.length === 0) return false;
    // Of one length, so that there is one statement to prepare.
    const params = Array.from({ length: PURGED_AT_ONCE }, (_, index) => ids[index] ?? null);
    const listed = `IN (${params.map(() => "?").join()})`;
    const attempts = `FROM ${schema}step_attempts WHERE ${RUNS_OF_OURS} AND workflow_run_id ${listed}`;
    // Our own row goes last, so that a purge that is cut short is finished by the next.
    for (const rows of [
      `FROM ${schema}workflow_signals WHERE ${RUNS_OF_OURS} AND step_attempt_id IN (SELECT id ${attempts})`,
      attempts,
      `FROM ${this.#runs} WHERE ${RUNS_OF_OURS} AND id ${listed}`,
      `FROM ${TASKS} WHERE id ${listed}`,
    ]) {
      await this.#query(`DELETE ${rows}`, ...params);
    }
    return ids.length === PURGED_AT_ONCE;
  }

  close(): Promise<void> {
    return this.#driver.close();
  }
}

function toClaim(engine: Engine, driver: Driver, run: WorkflowRun, workerId: string, lease: number): Claim {
  const { backend } = driver;
  const own = { workflowRunId: run.id, workerId };
  // Not as a sleep, which the engine cuts short for as long as the run has an answer that it has not read.
  const release = (delay: number): Promise<WorkflowRun> =>
    backend.rescheduleWorkflowRunAfterFailedStepAttempt({
      ...own,
      error: { message: "Released" },
      availableAt: delay > 0 ? new Date(Date.now() + delay) : run.createdAt,
    });

  return {
    id: run.id,
    input: run.input as string,
    count: run.attempts,
    renew: () =>
      driver
        .lightly(() => backend.extendWorkflowRunLease({ ...own, leaseDurationMs: lease }))
        .then(
          () => true,
          (error: unknown) => (isRefusal(error) ? false : Promise.reject(error)),
        ),

    async run(work, { isHeld, retryDelay }) {
      const notes = new Map<string, string>();
      let history: Attempt[] = [];
      let releaseAfter = retryDelay;
      let fault: unknown;

      const writer = new Writer((error) => !isRefusal(error) && isHeld());
      // The engine makes a span of each execution, which cannot be switched off. So it is told neither the task's whole id
      // nor why a step failed, and each of its calls gets them back here.
      const reasons = new Map<string, string>();
      const overrides: Partial<Backend> = {
        async listStepAttempts(params) {
          if (run.attempts === 1) return { data: [], pagination: { next: null, prev: null } };
          const page = await backend.listStepAttempts({ ...params, ...own });
          writer.follow((history = page.data.map(toAttempt)));
          return page;
        },
        createStepAttempt: (params) =>
          driver.lightly(() =>
            backend.createStepAttempt({ ...params, ...own, config: { note: notes.get(params.stepName)! } }),
          ),
        failStepAttempt: ({ error, ...params }) =>
          backend.failStepAttempt({
            ...params,
            ...own,
            error: { message: reasons.get(error.message) ?? error.message },
          }),
        // The engine gives a step's result or a wait's `{ data }`, and hands on whatever was stored in its place.
        completeStepAttempt: ({ output, ...params }) =>
          writer.inOrder((order) => {
            const value = typeof output === "string" ? output : (member(output, "data") as string | undefined);
            const done = { order, ...(value !== undefined && { value }) } satisfies Done;
            return backend.completeStepAttempt({ ...params, ...own, output: done });
          }),
        completeWorkflowRun: (params) => writer.insist(() => backend.completeWorkflowRun({ ...params, ...own })),
        sleepWorkflowRun: (params) => writer.insist(() => backend.sleepWorkflowRun({ ...params, ...own })),
        rescheduleWorkflowRunAfterFailedStepAttempt: (params) =>
          backend.rescheduleWorkflowRunAfterFailedStepAttempt({ ...params, ...own }),
        getWorkflowRun: () => backend.getWorkflowRun(own),
        getSignalDelivery: (params) => backend.getSignalDelivery(params),
        // A task's own failure is its output. What the engine would fail a run for is no fault of the task's.
        failWorkflowRun({ error }) {
          if (error.name !== "Released") fault = new Error(error.message);
          return release(releaseAfter);
        },
      };

      const backoff = { initialInterval: `${retryDelay}ms`, maximumInterval: `${retryDelay * 100}ms` } as const;
      await executeWorkflow({
        backend: overrides as Backend,
        workflowRun: { ...run, id: brief(run.id) },
        workerId,
        workflowFn: ({ step }) =>
          work({
            history,
            capacity: WORKFLOW_STEP_LIMIT,
            step(name, note, attempt) {
              notes.set(name, note);
              const within = keepContext();
              const hidden = (reason: unknown): never => {
                reasons.set(`The ${name} failed.`, String(reason));
                throw new Error(`The ${name} failed.`);
              };
              const retryPolicy = { ...backoff, maximumAttempts: 0 };
              const tried = (): Promise<unknown> => within(attempt).catch(hidden);
              return unobserved(() => step.run({ name, retryPolicy }, tried)) as Promise<Done>;
            },
            wait(name, note, milliseconds) {
              notes.set(name, note);
              const options = { name, signal: `${run.id} ${name}`, timeout: dateAfter(milliseconds) };
              const done: Promise<unknown> = step.waitForSignal(options);
              return done.catch((error: unknown) => Promise.reject(withoutIds(error))) as Promise<Done>;
            },
            signal: (name, value) => engine.signal(run.id, name, value),
            release(delay) {
              releaseAfter = delay;
              return Object.assign(new Error("The run is left for later."), { name: "Released" });
            },
            explain(error) {
              const name = member(error, "name");
              if (name === "SleepSignalError") return { kind: "wait", until: Number(member(error, "resumeAt")) };
              return name === "StepError" ? { kind: "retry" } : undefined;
            },
          } satisfies Journal),
      });
      if (fault) throw fault;
    },
  };
}

/** A suspension carries its attempt only for the engine's span, and that names the run and its signal. */
function withoutIds(error: unknown): unknown {
  const attempt = member(error, "attempt") as StepAttempt | undefined;
  return attempt
    ? Object.assign(error as Error, { attempt: { stepName: attempt.stepName, kind: attempt.kind } })
    : error;
}

/** The engine has connections of its own, whose failures the store does not see. */
function outage(error: unknown): never {
  throw asOutage(error);
}

/** The engine's word for a write by a worker that no longer holds the run. */
function isRefusal(error: unknown): boolean {
  return error instanceof Error && error.constructor === Error && error.message.startsWith("Failed to ");
}

function toAttempt(attempt: StepAttempt): Attempt {
  const { status, output } = attempt;
  const until = member(attempt.context, "timeoutAt");
  return {
    name: attempt.stepName,
    note: member(attempt.config, "note") as string,
    isWait: attempt.kind === "signal-wait",
    state: status === "running" || status === "failed" ? status : "done",
    value: (status === "failed" ? member(attempt.error, "message") : member(output, "value")) as string | undefined,
    order: member(output, "order") as number | undefined,
    startedAt: attempt.createdAt.getTime(),
    endedAt: attempt.finishedAt?.getTime(),
    until: typeof until === "string" ? Date.parse(until) : undefined,
  };
}
