// Keeps a pool of the PostgreSQL driver usable through outages. The driver waits for good on a silent connection, retries
// without a pause, and carries a lost connection's unsent bytes and open transaction over to its next one. So after a
// fault, the driver's whole pool is replaced.
import postgres from "postgres";
import { sleep, withTimeout } from "../../core/async.ts";
import { messageOf } from "../../core/errors.ts";
import type { Logger } from "../../core/log.ts";
import { asOutage, StoreOutage } from "../database.ts";
import { readPostgresSettings, type PostgresSettings } from "./postgres-settings.ts";
import { PostgresSocket, type Supervisor } from "./postgres-socket.ts";

type Options = postgres.Options<{}>;

/** The delay between attempts to reach a server that is down doubles from the first of these to the second. */
const MIN_RETRY_MS = 50;
const MAX_RETRY_MS = 800;
/** During an outage, a query waits this long at most for the next attempt. */
const OUTAGE_WAIT_MS = 1000;
/** How long the server gets to say whether a silent connection is still at work. */
const CHECK_TIMEOUT_MS = 3000;
/** How long the other connections of a pool that is replaced get to finish their queries. */
const REPLACE_GRACE_MS = 500;
const CLOSE_WAIT_MS = 50;

/**
 * Asks whether the process with a given id is running a query. Behind a pooler the id means nothing, so `anyIsWorking`
 * says whether a query of this program has been running for a while.
 */
const ACTIVITY = `SELECT pg_backend_pid() AS pid, bool_or(pid = $1::int) AS "isWorking",
    bool_or(query_start < now() - interval '3 s' AND wait_event_type IS DISTINCT FROM 'Lock') AS "anyIsWorking"
  FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid() AND wait_event_type IS DISTINCT FROM 'Client'
    AND datname = current_database() AND application_name = current_setting('application_name')`;

/** A pool of the driver, with its open sockets. */
interface Driver {
  readonly sql: postgres.Sql;
  readonly sockets: Set<PostgresSocket>;
}

interface Outage {
  /** Why the server could not be reached the last time. */
  error: Error;
  /** The milliseconds to wait before the next attempt. */
  delay: number;
  attempt?: Promise<void> | undefined;
}

export class Pool {
  /** The driver's interface. Each use of it goes to the pool that is current then. */
  readonly sql: postgres.Sql;
  readonly #settings: PostgresSettings;
  readonly #options: Options;
  readonly #log: Logger;
  #current: Driver | undefined;
  /** The pools that have not been closed: the current one, those being replaced, and those of single queries. */
  readonly #drivers = new Set<Driver>();
  #socketCount = 0;
  #isDirect = Promise.resolve(false);
  #hasConnected = false;
  #isEnded = false;
  /** It is set from a fault until the server has answered again. */
  #outage: Outage | undefined;

  constructor(url: string, log: Logger, options: Options = {}) {
    this.#settings = readPostgresSettings(url);
    this.#options = options;
    this.#log = log;
    const end: postgres.Sql["end"] = async (how) => {
      this.#isEnded = true;
      if (this.#current) await endDriver(this.#current, how?.timeout);
      await Promise.all([...this.#drivers].map((driver) => this.#close(driver)));
    };
    this.sql = new Proxy((() => {}) as unknown as postgres.Sql, {
      apply: (_target, _this, args) => Reflect.apply(this.#open(), undefined, args) as unknown,
      get: (_target, name) => (name === "end" ? end : (Reflect.get(this.#open(), name) as unknown)),
    });
  }

  /** Whether each connection is known to be a session of its own on the server, which it is not behind a pooler. */
  isDirect(): Promise<boolean> {
    this.#open();
    return this.#isDirect;
  }

  #open(): postgres.Sql {
    if (this.#current) return this.#current.sql;
    const supervisor: Supervisor = {
      mayPipeline: false,
      beforeConnect: async () => {
        await this.#awaitServer();
        if (!this.#drivers.has(driver)) throw closedPoolError();
      },
      isWorking: (pid) => this.#isWorking(pid),
      onFault: (error, socket) => this.#handleFault(driver, error, socket),
    };
    const driver = this.#createDriver({ ...this.#options, max: 10, idle_timeout: 60, fetch_types: true }, supervisor);
    const { sql } = driver;
    this.#current = driver;
    if (this.#isEnded) void sql.end();
    // A pooler may send each query to another session, which does not have the statements that were prepared before.
    const mayPrepare = sql.options.prepare;
    sql.options.prepare = false;
    this.#isDirect = sql<[{ pid: number }]>`SELECT pg_backend_pid() AS pid`.then(
      (result) => {
        const isDirect = !isPooled(result);
        this.#hasConnected = true;
        sql.options.prepare = mayPrepare && isDirect;
        supervisor.mayPipeline = isDirect;
        return isDirect;
      },
      () => false,
    );
    return sql;
  }

  #createDriver(options: Options, supervisor?: Supervisor): Driver {
    const sockets = new Set<PostgresSocket>();
    const { servers, others, user, password, database } = this.#settings;
    const socket = (): PostgresSocket => {
      // The driver connects again if a server is of the wrong kind, so each attempt starts with the next server.
      const first = others.has("target_session_attrs") ? this.#socketCount % servers.length : 0;
      this.#socketCount++;
      const ordered = [...servers.slice(first), ...servers.slice(0, first)];
      const created = new PostgresSocket(this.#settings, ordered, supervisor);
      sockets.add(created);
      created.once("close", () => sockets.delete(created));
      return created;
    };
    // The socket has TLS and time-outs already, and the driver only names the host and port in its errors.
    const { host, port } = servers[0]!;
    const connection = { socket, ssl: false, connect_timeout: 0, backoff: false, host, port, user, password, database };
    const sql = postgres(`postgres://localhost?${others.toString()}`, { ...connection, ...options, onnotice() {} });
    const driver = { sql, sockets };
    this.#drivers.add(driver);
    return driver;
  }

  /** Fails a pool's open queries, and closes its sockets. */
  async #close(driver: Driver): Promise<void> {
    this.#drivers.delete(driver);
    // A pool that was already ending takes no new time-out, and would wait for its sockets.
    await withTimeout(CLOSE_WAIT_MS, endDriver(driver, 0));
    for (const socket of driver.sockets) socket.destroy();
  }

  /** Replaces the pool of a socket that has failed. The socket stays open until then, so that the driver does not reuse it. */
  #handleFault(driver: Driver, error: Error, socket: PostgresSocket): void {
    if (!this.#drivers.has(driver)) return void socket.destroy();
    if (driver !== this.#current) return;
    const isInUse = [...driver.sockets].some((other) => other.isLoggedIn);
    // Only this attempt fails if the settings are wrong, or if a server that is full refuses one more connection.
    if (!socket.isLoggedIn && (isInUse || !(asOutage(error) instanceof StoreOutage))) return void socket.destroy();
    if (!this.#outage && this.#hasConnected && !this.#isEnded)
      this.#log("warn", `Lost the connection to PostgreSQL: ${reasonOf(error)}`);
    this.#outage ??= { error, delay: 0 };
    this.#current = undefined;
    setTimeout(() => void this.#close(driver), isInUse ? REPLACE_GRACE_MS : CLOSE_WAIT_MS);
  }

  /** Resolves at once, unless there is an outage. All who wait then share the next attempt to reach the server. */
  async #awaitServer(): Promise<void> {
    const outage = this.#outage;
    if (!outage) return;
    outage.attempt ??= this.#reconnect(outage);
    await withTimeout(OUTAGE_WAIT_MS, outage.attempt);
    if (this.#outage) throw this.#outage.error;
  }

  async #reconnect(outage: Outage): Promise<void> {
    await sleep(outage.delay);
    try {
      await this.#askAside((sql) => sql`SELECT 1`);
      this.#outage = undefined;
      if (this.#hasConnected) this.#log("info", "Connected to PostgreSQL again.");
    } catch (error) {
      outage.error = error as Error;
      outage.delay = Math.min(Math.max(2 * outage.delay, MIN_RETRY_MS), MAX_RETRY_MS);
      outage.attempt = undefined;
    }
  }

  async #isWorking(pid: number): Promise<boolean> {
    type Activity = [{ pid: number; isWorking: boolean | null; anyIsWorking: boolean | null }];
    const asked = this.#askAside((sql) => sql.unsafe<Activity>(ACTIVITY, [pid]), CHECK_TIMEOUT_MS);
    const result = await asked.catch(() => undefined);
    if (!result) return false;
    return (isPooled(result) ? result[0].anyIsWorking : result[0].isWorking) === true;
  }

  /** Runs a query on a connection of its own. */
  async #askAside<Result>(ask: (sql: postgres.Sql) => Promise<Result>, timeout?: number): Promise<Result> {
    if (this.#isEnded) throw closedPoolError();
    const driver = this.#createDriver({ max: 1, prepare: false, fetch_types: false });
    try {
      const answer = ask(driver.sql);
      return await (timeout === undefined ? answer : withTimeout(timeout, answer, throwNoAnswer));
    } finally {
      void this.#close(driver);
    }
  }
}

/** Lets a pool's queries finish, and fails those that are still open after `timeout` seconds. */
async function endDriver({ sql, sockets }: Driver, timeout: number | undefined): Promise<void> {
  if (timeout === undefined) return sql.end();
  const abandonSetups = (): void => sockets.forEach((socket) => socket.abandonSetup(closedPoolError()));
  // This timer is set before the driver's own for the same time, and so it fires first.
  const timer = setTimeout(abandonSetups, timeout * 1000);
  await sql.end({ timeout }).finally(() => clearTimeout(timer));
}

/** Whether the process that ran a query is another than the one that the login named. */
function isPooled(result: { 0: { pid: number }; state: postgres.State }): boolean {
  return result[0].pid !== result.state.pid;
}

function closedPoolError(): Error {
  return Object.assign(new Error("The pool is closed."), { code: "CONNECTION_ENDED" });
}

function throwNoAnswer(): never {
  throw new Error("The server did not answer.");
}

/** A connection that was tried at several addresses fails with no message of its own. */
function reasonOf(error: Error): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}
