import { unref, withTimeout, type Timer } from "../core/async.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import type { Logger } from "../core/log.ts";
import { AppTable, scopedTo } from "./apps.ts";
import { ConsentTable } from "./consents.ts";
import { asOutage, StoreOutage, type Database, type Query, type StoreDriver, type StoreLocation } from "./database.ts";
import { Events } from "./events.ts";
import { expiring, inspect, IS_LIVE_FILE, migrate } from "./migrations.ts";
import { SessionTable } from "./sessions.ts";

const PROBE_TIMEOUT_MS = 1500;
export const SWEEP_INTERVAL_MS = 60_000;

export interface Opened {
  readonly database: Database;
  /** The format that the store had before it was opened. */
  readonly found: number;
  /** The id of the app whose state is used. */
  readonly app: string;
  readonly query: Query;
}

/** One app's durable state, which its processes share. The database is opened when it is first needed. */
export class Store {
  readonly location: StoreLocation;
  readonly apps: AppTable;
  readonly sessions: SessionTable;
  readonly consents: ConsentTable;
  readonly events: Events;
  readonly #driver: StoreDriver;
  readonly #findApp: (apps: AppTable) => Promise<string>;
  #opened: Promise<Opened> | undefined;
  #sweeper: Timer | undefined;
  #probe: Promise<boolean> | undefined;
  #isClosed = false;

  /** `findApp` gives the id of the app whose state is used. It runs when the store is opened. */
  constructor(location: StoreLocation, driver: StoreDriver, log: Logger, findApp: (apps: AppTable) => Promise<string>) {
    this.location = location;
    this.#driver = driver;
    this.#findApp = findApp;
    this.apps = new AppTable(this.query);
    this.sessions = new SessionTable(this.query, location.isPostgres || location.isBinding === true);
    this.consents = new ConsentTable(this.query);
    this.events = new Events(() => this.open(), log);
  }

  get isOpen(): boolean {
    return this.#opened !== undefined;
  }

  /** This is false only for a SQLite file that has not been created. */
  get exists(): boolean {
    return this.#driver.exists();
  }

  /** Whether the store can have data. Check this before a read, so that the read does not create an empty store. */
  get mayHaveData(): boolean {
    return this.isOpen || this.exists;
  }

  /** Whether the store is probably in use, because somebody named it or it exists. */
  get isExpected(): boolean {
    return !this.location.isDefault || this.exists;
  }

  /** Whether other processes may serve the same callers, and so need to find what this one keeps for them. */
  get isShared(): boolean {
    return this.events.isStarted;
  }

  readonly query: Query = async (sql, ...params) => (await this.open()).query(sql, ...params);

  /** Opens the store, and migrates it if necessary. After a failure, the next call tries again. */
  open(): Promise<Opened> {
    if (this.#isClosed) return Promise.reject(new Error("The store is closed."));
    this.#opened ??= this.#connect(async (database) => {
      const found = await migrate(database);
      const app = await this.#findApp(new AppTable(database.query));
      await sweep(database);
      this.#sweeper = unref(setInterval(() => void sweep(database), SWEEP_INTERVAL_MS));
      return { database, found, app, query: scopedTo(app, database.query) };
    });
    return this.#opened;
  }

  /** Whether the store answers a query promptly. A default store that has not been needed yet is not created for this. */
  isAnswering(): Promise<boolean> {
    if (!this.isOpen && !this.isExpected) return Promise.resolve(true);
    // Anyone can ask a server whether it is ready, so those who ask at one time share a query.
    this.#probe ??= this.query("SELECT 1 FROM toolwright_events LIMIT 1")
      .then(
        () => true,
        () => false,
      )
      .finally(() => (this.#probe = undefined));
    return withTimeout(PROBE_TIMEOUT_MS, this.#probe).then((isAnswering) => isAnswering === true);
  }

  /** Opens the store, and throws if it had to fall back to memory. */
  async requireDurable(): Promise<void> {
    await this.open();
    const reason = this.#driver.notDurableReason;
    if (reason === undefined) return;
    throw new StoreOutage(
      `No task can be stored, because ${reason}. Name a store with --store or TOOLWRIGHT_STORE.`,
      "The server has no store that it can write, so it cannot accept a task.",
    );
  }

  /** Returns the keys that encrypt stored values, as the driver gives them. `encryption.ts` reads them. */
  async secrets(): Promise<string> {
    await this.open();
    return (await this.#driver.secrets?.()) ?? "";
  }

  /** Opens the store for a library that keeps tables of its own there. */
  async extend<Extension>(setUp: (opened: Opened) => Promise<Extension>): Promise<Extension> {
    return setUp(await this.open()).catch((cause: unknown) => Promise.reject(this.#unusable(cause)));
  }

  /** Returns the store's format, without changing or creating anything. */
  async version(): Promise<number> {
    if (!this.exists) return 0;
    return this.#connect(async (database) => {
      const version = await inspect(database);
      await database.close();
      return version;
    });
  }

  async close(): Promise<void> {
    const opened = this.#opened;
    await this.events.close();
    this.#isClosed = true;
    this.#opened = undefined;
    const { database } = (await opened?.catch(() => undefined)) ?? {};
    clearInterval(this.#sweeper);
    await database?.close();
  }

  async #connect<Result>(use: (database: Database) => Promise<Result>): Promise<Result> {
    let database: Database | undefined;
    try {
      database = await this.#driver.connect();
      return await use(database);
    } catch (cause) {
      this.#opened = undefined;
      await database?.close().catch(() => {});
      throw this.#unusable(cause);
    }
  }

  #unusable(cause: unknown): SetupError {
    const fault = asOutage(cause);
    const message = `Cannot use the store ${this.location.label}: ${reasonOf(fault)}. Nothing in it was changed.`;
    return fault instanceof StoreOutage ? new StoreOutage(message, fault.summary) : new SetupError(message);
  }
}

/** Deletes expired rows. No read sees such a row, so a failure is ignored until the next sweep. */
export async function sweep(database: Database): Promise<void> {
  for (const table of expiring)
    await database.query(`DELETE FROM ${table} WHERE expires_at <= ?`, Date.now()).catch(() => {});
  await database.query(`DELETE FROM toolwright_files WHERE NOT ${IS_LIVE_FILE}`, Date.now()).catch(() => {});
}

function reasonOf(error: unknown): string {
  const message = messageOf(error).replace(/\.$/, "");
  if (!/not a database|malformed/.test(message)) return message;
  return "the file is damaged, or is not a SQLite database. Restore it from a backup, or move it away to start afresh";
}
