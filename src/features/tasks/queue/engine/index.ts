// Only this folder knows OpenWorkflow: its `Backend` interface, and the tables that it keeps.
import type { WorkflowRun } from "openworkflow/internal";
import type { Logger } from "../../../../core/log.ts";
import { asOutage, type Query } from "../../../../store/database.ts";
import type { Opened } from "../../../../store/store.ts";
import type { Attempt, Claim, OpenWait, RunState } from "../journal.ts";
import { TASKS } from "../task-table.ts";
import { HeldRun, readHistory } from "./claim.ts";
import type { Driver, Insertion } from "./driver.ts";
import { migrateEngine } from "./internals.ts";
import { keepLease, type LeaseSettings } from "./lease-keeper.ts";
import { QUEUED, RANK, IN_NAMESPACE, namespaceOf, signalName, WORKFLOW } from "./tables.ts";

const PURGE_BATCH_SIZE = 500;
/** The caller whose share of the limits the run `r` counts against. It is empty if they are not shared out. */
const SHARE = `COALESCE((SELECT share FROM ${TASKS} WHERE id = r.id), '')`;

interface StateRow {
  readonly status: string;
  readonly worker_id: string | null;
  readonly output: string | null;
  readonly due: number;
  readonly read: number;
  readonly updated: number;
  readonly attempted: number | null;
  readonly ended: number | null;
}

/** A run that can be claimed after `wait` milliseconds. */
export interface Upcoming {
  readonly id: string;
  readonly wait: number;
  readonly rank: number;
}

/** The terms on which a worker holds its runs. */
export interface LeaseTerms {
  readonly duration: number;
  /** How long the event loop may be blocked before the lease is left to run out. */
  readonly longestBlock: number;
  readonly log: Logger;
}

/** Opens the engine, and creates its tables if necessary. */
export async function openEngine(store: Opened, address: string): Promise<Engine> {
  const { database, app, query } = store;
  const namespaceId = namespaceOf(app);
  await migrateEngine(database);
  const driver = database.sqlite
    ? (await import("./sqlite.ts")).sqliteDriver(database.sqlite, namespaceId)
    : (await import("./postgres.ts")).postgresDriver(address, namespaceId);
  return new Engine(driver, query, { address, dialect: database.dialect, namespaceId });
}

/**
 * The queue of runs, with their leases and histories. Every value that it is given is JSON text, since PostgreSQL
 * would reorder an object's keys and refuse a NUL. It has SQL only for what the engine's `Backend` has no method for.
 */
export class Engine {
  readonly #driver: Driver;
  readonly #query: Query;
  readonly #runs: string;
  readonly #location: LeaseSettings["store"];

  constructor(driver: Driver, query: Query, location: LeaseSettings["store"]) {
    this.#location = location;
    this.#driver = driver;
    this.#query = query;
    this.#runs = `${driver.schema}workflow_runs`;
  }

  create(input: string, insertion: Insertion): Promise<string> {
    const run = {
      workflowName: WORKFLOW,
      version: null,
      idempotencyKey: null,
      config: {},
      context: null,
      input,
      parentStepAttemptNamespaceId: null,
      parentStepAttemptId: null,
      availableAt: null,
      deadlineAt: null,
    };
    return this.#driver.create(run, insertion).catch(outage);
  }

  async state(id: string): Promise<RunState | undefined> {
    const { schema, time, now } = this.#driver;
    const lastAttempt = `(SELECT MAX(created_at) FROM ${schema}step_attempts WHERE ${IN_NAMESPACE} AND workflow_run_id = r.id)`;
    const sql = `SELECT status, worker_id, CAST(output AS TEXT) AS output, ${time("finished_at")} AS ended,
        ${time("available_at")} AS due, ${time(now)} AS read, ${time("updated_at")} AS updated,
        CASE WHEN finished_at IS NULL THEN ${time(lastAttempt)} END AS attempted
      FROM ${this.#runs} AS r
      WHERE ${IN_NAMESPACE} AND id = ?`;
    const [run] = await this.#query<StateRow>(sql, id);
    return (
      run && {
        isHeld: run.worker_id !== null,
        isSuspended: run.status === "running" && run.worker_id === null && run.due > run.read,
        readAt: run.read,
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
    const { schema, waitsOfRun } = this.#driver;
    const sql = `SELECT workflow_run_id AS run, config ->> 'note' AS note, context ->> 'timeoutAt' AS until
      FROM ${schema}step_attempts AS a
      WHERE ${IN_NAMESPACE} ${id === undefined ? "" : `AND ${waitsOfRun}`} AND kind = 'signal-wait' AND status = 'running'
        AND NOT EXISTS (SELECT 1 FROM ${schema}workflow_signals WHERE ${IN_NAMESPACE} AND step_attempt_id = a.id)
      ORDER BY created_at, step_name`;
    const rows = await this.#query<Omit<OpenWait, "until"> & { until: string }>(sql, ...(id === undefined ? [] : [id]));
    return rows.map((row) => ({ ...row, until: Date.parse(row.until) }));
  }

  history(id: string): Promise<Attempt[]> {
    return readHistory(this.#driver.backend, id).catch(outage);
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

  /** Returns the next runs that can be claimed, soonest first. Unlike a claim, it takes no lock. */
  upcoming(count: number, only?: string): Promise<Upcoming[]> {
    const { now, time } = this.#driver;
    const waits = `SELECT id, ${time("available_at")} - ${time(now)} AS wait, ${RANK} AS rank FROM ${this.#runs} WHERE ${IN_NAMESPACE}`;
    const next = (rank: number): string =>
      `SELECT * FROM (${waits} AND ${RANK} = ${rank} AND ${QUEUED} ORDER BY available_at LIMIT ${count}) AS next`;
    return only === undefined
      ? this.#query<Upcoming>(`${next(0)} UNION ALL ${next(1)} ORDER BY wait`)
      : this.#query<Upcoming>(`${waits} AND id = ? AND finished_at IS NULL`, only);
  }

  /** Moves due runs that have already begun to the front. The engine takes new runs first, which could starve them. */
  async putBegunFirst(): Promise<void> {
    const isDue = `${RANK} = 1 AND available_at <= ${this.#driver.now}`;
    await this.#query(
      `UPDATE ${this.#runs} SET status = 'pending', worker_id = NULL, available_at = created_at WHERE ${IN_NAMESPACE} AND ${isDue}`,
    );
  }

  /** Takes the next run that is due, or `only` that one. */
  async claim({ duration, longestBlock, log }: LeaseTerms, only?: string): Promise<Claim | undefined> {
    const { backend, unsynced } = this.#driver;
    // Each claim has a new id, so that code which an earlier claim left running cannot write.
    const workerId = crypto.randomUUID();
    const askedAt = Date.now();
    const run = await (only === undefined
      ? unsynced(() => backend.claimWorkflowRun({ workerId, leaseDurationMs: duration }))
      : this.#claimById(only, workerId, duration));
    if (!run) return undefined;
    const lease = { workflowRunId: run.id, workerId, leaseDurationMs: duration };
    return new HeldRun(this.#driver, run, lease, {
      askedAt,
      keeper: keepLease({ store: this.#location, lease, longestBlock }, log),
      signal: (name, value) => this.signal(run.id, name, value),
      signalTime: (attempt) => this.#signalTime(attempt),
      keepPlace: () => this.#keepPlace(run.id),
    });
  }

  /** Returns when a wait was sent its signal. The engine gives only the signal's data. */
  async #signalTime(attempt: string): Promise<number> {
    const { schema, time } = this.#driver;
    const sql = `SELECT ${time("created_at")} AS sent FROM ${schema}workflow_signals WHERE ${IN_NAMESPACE} AND step_attempt_id = ?`;
    const [signal] = await this.#query<{ sent: number }>(sql, attempt);
    return signal?.sent ?? 0;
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
    const sql = `UPDATE ${this.#runs} SET status = 'running', attempts = attempts + 1, worker_id = ?, available_at = ${later},
        updated_at = ${now}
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
