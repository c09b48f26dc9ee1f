// Only this folder knows OpenWorkflow: its tables, its migrations and its executor.
import type { WorkflowRun } from "openworkflow/internal";
import { asOutage, type Query } from "../../../../store/database.ts";
import type { Opened } from "../../../../store/store.ts";
import type { Attempt, Claim, OpenWait, RunState } from "../journal.ts";
import { TASKS } from "../task-table.ts";
import { HeldRun, toAttempt } from "./claim.ts";
import type { Driver, Insertion } from "./driver.ts";
import { WORKFLOW_STEP_LIMIT } from "./internals.ts";
import { openPostgresDriver } from "./postgres.ts";
import { openSqliteDriver } from "./sqlite.ts";
import { QUEUED, RANK, IN_NAMESPACE, signalName } from "./tables.ts";

const PURGE_BATCH_SIZE = 500;
/** The caller whose share of the limits the run `r` counts against. It is empty if they are not shared out. */
const SHARE = `COALESCE((SELECT share FROM ${TASKS} WHERE id = r.id), '')`;

interface StateRow {
  readonly status: string;
  readonly worker_id: string | null;
  readonly output: string | null;
  readonly wait: number;
  readonly updated: number;
  readonly attempted: number | null;
  readonly ended: number | null;
}

interface Upcoming {
  readonly wait: number;
  readonly rank: number;
}

/** Opens the engine, and creates its tables if necessary. */
export async function openEngine(store: Opened, address: string): Promise<Engine> {
  const { sqlite } = store.database;
  const driver = await (sqlite ? openSqliteDriver(store, sqlite) : openPostgresDriver(store, address));
  return new Engine(driver, store.query);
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
    this.#driver = driver;
    this.#query = query;
    this.#runs = `${driver.schema}workflow_runs`;
  }

  create(input: string, insertion: Insertion): Promise<string> {
    return this.#driver.create(input, insertion);
  }

  async state(id: string): Promise<RunState | undefined> {
    const { schema, time, now } = this.#driver;
    const lastAttempt = `(SELECT MAX(created_at) FROM ${schema}step_attempts WHERE ${IN_NAMESPACE} AND workflow_run_id = r.id)`;
    const sql = `SELECT status, worker_id, CAST(output AS TEXT) AS output, ${time("finished_at")} AS ended,
        ${time("available_at")} - ${time(now)} AS wait, ${time("updated_at")} AS updated,
        CASE WHEN finished_at IS NULL THEN ${time(lastAttempt)} END AS attempted
      FROM ${this.#runs} AS r
      WHERE ${IN_NAMESPACE} AND id = ?`;
    const [run] = await this.#query<StateRow>(sql, id);
    return (
      run && {
        isHeld: run.worker_id !== null,
        isSuspended: run.status === "running" && run.worker_id === null && run.wait > 0,
        changedAt: Math.max(run.updated, run.attempted ?? 0),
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

  /** Returns the open waits of one run, or of all runs. The engine gives a waiting attempt the status "running". */
  async waits(id?: string): Promise<OpenWait[]> {
    const { schema } = this.#driver;
    const sql = `SELECT workflow_run_id AS run, config ->> 'note' AS note, context ->> 'timeoutAt' AS until
      FROM ${schema}step_attempts AS a
      WHERE ${IN_NAMESPACE} ${id === undefined ? "" : "AND workflow_run_id = ?"} AND kind = 'signal-wait' AND status = 'running'
        AND NOT EXISTS (SELECT 1 FROM ${schema}workflow_signals WHERE ${IN_NAMESPACE} AND step_attempt_id = a.id)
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

  /** Ends a wait. Returns false if there is no such wait, or if another signal came first. */
  async signal(id: string, name: string, data: string): Promise<boolean> {
    const { backend, now } = this.#driver;
    const { workflowRunIds } = await backend
      .sendSignal({ signal: signalName(id, name), data, idempotencyKey: null })
      .catch(outage);
    if (workflowRunIds.length === 0) return false;
    // On PostgreSQL, a run that is suspended while the signal's transaction is open would otherwise never be woken.
    const isSuspended = `status = 'running' AND worker_id IS NULL AND available_at > ${now}`;
    await this.#query(
      `UPDATE ${this.#runs} SET available_at = ${now} WHERE ${IN_NAMESPACE} AND id = ? AND ${isSuspended}`,
      id,
    );
    return true;
  }

  /** Cancels a run. Returns false if it had already ended. */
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

  /** Counts the runs that are waiting to start or to be retried, by the share that they count against. */
  async backlog(): Promise<Map<string, number>> {
    const queued = `SELECT ${SHARE} AS share FROM ${this.#runs} AS r WHERE ${IN_NAMESPACE} AND ${RANK} = 0 AND ${QUEUED}`;
    const sql = `SELECT share, COUNT(*) AS size FROM (${queued}) AS queued GROUP BY share`;
    const rows = await this.#query<{ share: string; size: unknown }>(sql);
    return new Map(rows.map(({ share, size }) => [share, Number(size)]));
  }

  /** Returns the id of the next due run that counts against none of `shares`. This may have to read the whole backlog. */
  async nextExcept(shares: readonly string[]): Promise<string | undefined> {
    for (const rank of [1, 0]) {
      const sql = `SELECT id FROM ${this.#runs} AS r
        WHERE ${IN_NAMESPACE} AND ${RANK} = ${rank} AND available_at <= ${this.#driver.now}
          AND ${SHARE} NOT IN (${shares.map(() => "?").join()})
        ORDER BY available_at LIMIT 1`;
      const [run] = await this.#query<{ id: string }>(sql, ...shares);
      if (run) return run.id;
    }
    return undefined;
  }

  /** Returns the milliseconds until each of the next runs can be claimed, soonest first. Unlike a claim, it takes no lock. */
  async upcoming(count: number, only?: string): Promise<number[]> {
    const { now, time } = this.#driver;
    const waits = `SELECT ${time("available_at")} - ${time(now)} AS wait, ${RANK} AS rank FROM ${this.#runs} WHERE ${IN_NAMESPACE}`;
    const next = (rank: number): string =>
      `SELECT * FROM (${waits} AND ${RANK} = ${rank} AND ${QUEUED} ORDER BY available_at LIMIT ${count}) AS next`;
    const runs = await (only === undefined
      ? this.#query<Upcoming>(`${next(0)} UNION ALL ${next(1)} ORDER BY wait`)
      : this.#query<Upcoming>(`${waits} AND id = ? AND finished_at IS NULL`, only));
    const dueRanks = new Set(runs.filter(({ wait }) => wait <= 0).map(({ rank }) => rank));
    if (dueRanks.size > 1) await this.#putBegunFirst();
    return runs.map(({ wait }) => wait);
  }

  /** Moves due runs that have already begun to the front. The engine takes new runs first, which could starve them. */
  async #putBegunFirst(): Promise<void> {
    const isDue = `${RANK} = 1 AND available_at <= ${this.#driver.now}`;
    await this.#query(
      `UPDATE ${this.#runs} SET status = 'pending', worker_id = NULL, available_at = created_at WHERE ${IN_NAMESPACE} AND ${isDue}`,
    );
  }

  /** Takes the next run that is due, or `only` that one, for `lease` milliseconds. */
  async claim(lease: number, only?: string): Promise<Claim | undefined> {
    const { backend } = this.#driver;
    // Each claim has a new id, so that code which an earlier claim left running cannot write.
    const workerId = crypto.randomUUID();
    const run = await (only === undefined
      ? this.#driver.unsynced(() => backend.claimWorkflowRun({ workerId, leaseDurationMs: lease }))
      : this.#claimById(only, workerId, lease));
    if (!run) return undefined;
    const terms = { workerId, leaseDurationMs: lease };
    return new HeldRun(this.#driver, run, terms, {
      signal: (name, value) => this.signal(run.id, name, value),
      keepPlace: () => this.#keepPlace(run.id),
    });
  }

  /** Marks a deferred run as begun again, so that it goes first once it is due. */
  async #keepPlace(id: string): Promise<void> {
    const isDeferred = `status = 'pending' AND available_at > ${this.#driver.now}`;
    await this.#query(
      `UPDATE ${this.#runs} SET status = 'running' WHERE ${IN_NAMESPACE} AND id = ? AND ${isDeferred}`,
      id,
    );
  }

  /** Claims one particular run. The engine itself can only claim the next one. */
  async #claimById(id: string, workerId: string, lease: number): Promise<WorkflowRun | null> {
    const { backend, now, later } = this.#driver;
    const sql = `UPDATE ${this.#runs} SET status = 'running', attempts = attempts + 1, worker_id = ?, available_at = ${later}
      WHERE ${IN_NAMESPACE} AND id = ? AND status IN ('pending', 'running') AND available_at <= ${now} RETURNING id`;
    return (await this.#query(sql, workerId, lease, id)).length > 0
      ? backend.getWorkflowRun({ workflowRunId: id })
      : null;
  }

  /** Deletes a batch of tasks that have outlived their `ttl`. Returns true if more may remain. */
  async purge(): Promise<boolean> {
    const { schema, time } = this.#driver;
    const sql = `SELECT t.id FROM ${TASKS} AS t LEFT JOIN ${this.#runs} AS r ON ${IN_NAMESPACE} AND r.id = t.id
      WHERE t.app = :app AND t.kept_until <= ? AND (r.id IS NULL OR ${time("r.finished_at")} + t.ttl <= ?) LIMIT ${PURGE_BATCH_SIZE}`;
    const ids = (await this.#query<{ id: string }>(sql, Date.now(), Date.now())).map(({ id }) => id);
    if (ids.length === 0) return false;
    // The list is padded to a fixed length, so that only one statement has to be prepared.
    const params = Array.from({ length: PURGE_BATCH_SIZE }, (_, index) => ids[index] ?? null);
    const listed = `IN (${params.map(() => "?").join()})`;
    const attempts = `FROM ${schema}step_attempts WHERE ${IN_NAMESPACE} AND workflow_run_id ${listed}`;
    // Our own row goes last, so that a purge that is cut short is finished by the next.
    for (const rows of [
      `FROM ${schema}workflow_signals WHERE ${IN_NAMESPACE} AND step_attempt_id IN (SELECT id ${attempts})`,
      attempts,
      `FROM ${this.#runs} WHERE ${IN_NAMESPACE} AND id ${listed}`,
      `FROM ${TASKS} WHERE id ${listed}`,
    ]) {
      await this.#query(`DELETE ${rows}`, ...params);
    }
    return ids.length === PURGE_BATCH_SIZE;
  }

  close(): Promise<void> {
    return this.#driver.close();
  }
}

/** The engine has connections of its own, whose failures the store does not see. */
function outage(error: unknown): never {
  throw asOutage(error);
}
