import { accessSync, constants, existsSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, SetupError } from "../core/errors.ts";
import type { Logger } from "../core/log.ts";
import { AppTable, FIRST_APP, scopedTo, type AppIdentity } from "./apps.ts";
import { ConsentTable } from "./consents.ts";
import type { Database, Query } from "./database.ts";
import { Events } from "./events.ts";
import { makeFolderFor, type StoreLocation } from "./location.ts";
import { expiring, inspect, migrate } from "./migrations.ts";
import { asOutage, StoreOutage } from "./outage.ts";
import { SessionTable } from "./sessions.ts";
import { TaskTable } from "./tasks.ts";

const SWEEP = 60_000;

export interface StoreOptions {
  /** Whose state is used: an app, which is added to the store if it is new, or the id of one that is there. */
  readonly app?: AppIdentity | string | undefined;
  /** If the default store cannot be written, sessions, consent and counts of calls are kept in memory. */
  readonly fallsBackToMemory?: boolean;
}

export interface Opened {
  readonly database: Database;
  /** The format that the store had before it was opened. */
  readonly found: number;
  /** The id of the app whose state is used. */
  readonly app: string;
  readonly query: Query;
}

/** One app's state that outlives a process, and that processes share. Nothing is opened until something needs it. */
export class Store {
  readonly location: StoreLocation;
  readonly apps: AppTable;
  readonly sessions: SessionTable;
  readonly consents: ConsentTable;
  readonly tasks: TaskTable;
  readonly events: Events;
  readonly #log: Logger;
  readonly #options: StoreOptions;
  #opened: Promise<Opened> | undefined;
  #sweeper: NodeJS.Timeout | undefined;
  #isInMemory = false;
  #isClosed = false;

  constructor(location: StoreLocation, log: Logger, options: StoreOptions = {}) {
    this.location = location;
    this.#log = log;
    this.#options = options;
    this.apps = new AppTable(this.query);
    this.sessions = new SessionTable(this.query, location.isPostgres);
    this.consents = new ConsentTable(this.query);
    this.tasks = new TaskTable(this.query);
    this.events = new Events(() => this.open(), log);
  }

  get isOpen(): boolean {
    return this.#opened !== undefined;
  }

  /** False only for a file that is not there. */
  get exists(): boolean {
    const { isPostgres, address, former } = this.location;
    return isPostgres || existsSync(address) || (former !== undefined && existsSync(former));
  }

  /** Whether it can hold anything. Ask before only looking, so that a look makes no store where there is none. */
  get mayHaveData(): boolean {
    return this.isOpen || this.exists;
  }

  /** Whether there is reason to think that it is in use: somebody named it, or it exists. */
  get isExpected(): boolean {
    return !this.location.isDefault || this.exists;
  }

  readonly query: Query = async (sql, ...params) => (await this.open()).query(sql, ...params);

  /** Migrates it if need be. A failure is not remembered. */
  open(): Promise<Opened> {
    if (this.#isClosed) return Promise.reject(new Error("The store is closed."));
    this.#opened ??= this.#connect(async (database) => {
      const found = await migrate(database);
      const app = await this.#appIn(database);
      await sweep(database);
      this.#sweeper = setInterval(() => void sweep(database), SWEEP).unref();
      return { database, found, app, query: scopedTo(app, database.query) };
    });
    return this.#opened;
  }

  /** Opens it, and throws if it had to fall back to memory. */
  async requireLasting(): Promise<void> {
    await this.open();
    if (!this.#isInMemory) return;
    throw new StoreOutage(
      `No task can be stored, because ${dirname(this.location.address)} cannot be written. Name a store with --store or TOOLWRIGHT_STORE.`,
      "The server has no store that it can write, so it cannot accept a task.",
    );
  }

  /** Opens it for a library that keeps tables of its own there. */
  async extend<Extension>(setUp: (opened: Opened) => Promise<Extension>): Promise<Extension> {
    return setUp(await this.open()).catch((cause: unknown) => Promise.reject(this.#unusable(cause)));
  }

  /** Its version, found without changing or creating anything. */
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

  async #appIn(database: Database): Promise<string> {
    const { app = FIRST_APP } = this.#options;
    return typeof app === "string" ? app : new AppTable(database.query).register(app, this.location, this.#log);
  }

  async #connect<Result>(use: (database: Database) => Promise<Result>): Promise<Result> {
    const { address, isPostgres } = this.location;
    let database: Database | undefined;
    try {
      database = isPostgres
        ? (await import("./postgres.ts")).openPostgres(address)
        : (await import("./sqlite.ts")).openSqlite(await this.#file());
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

  /** A server on a read-only file system should still serve, if nobody has asked for a store. A full disk is no such case. */
  async #file(): Promise<string> {
    const { address, isDefault, former } = this.location;
    if (address === ":memory:") return address;
    try {
      makeFolderFor(address);
      accessSync(dirname(address), constants.W_OK);
    } catch (error) {
      if (former !== undefined && existsSync(former)) return former;
      if (!isDefault || !this.#options.fallsBackToMemory || asOutage(error) instanceof StoreOutage) throw error;
      const effect = "tasks are refused, and other state is kept in memory";
      this.#log("warn", `Cannot write to ${dirname(address)}, so ${effect}. Name a store with --store.`);
      this.#isInMemory = true;
      return ":memory:";
    }
    if (former !== undefined && existsSync(former))
      await (await import("./move.ts")).moveStore(former, address, this.#log);
    return address;
  }
}

/** No read sees an expired row, so what cannot be deleted now can wait for the next time. */
async function sweep(database: Database): Promise<void> {
  for (const table of expiring)
    await database.query(`DELETE FROM ${table} WHERE expires_at <= ?`, Date.now()).catch(() => {});
}

function reasonOf(error: unknown): string {
  const message = messageOf(error).replace(/\.$/, "");
  if (!/not a database|malformed/.test(message)) return message;
  return "the file is damaged, or is not a SQLite database. Restore it from a backup, or move it away to start afresh";
}
