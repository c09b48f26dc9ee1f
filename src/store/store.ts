import { accessSync, constants, existsSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, SetupError } from "../core/errors.ts";
import type { Logger } from "../core/log.ts";
import { ConsentTable } from "./consents.ts";
import type { Database, Query } from "./database.ts";
import { Events } from "./events.ts";
import { makeFolderFor, type StoreLocation } from "./location.ts";
import { expiring, inspect, migrate } from "./migrations.ts";
import { asOutage, StoreOutage } from "./outage.ts";
import { SessionTable } from "./sessions.ts";
import { TaskTable } from "./tasks.ts";

const SWEEP = 60_000;

/** The state that outlives a process, and that processes share. Nothing is opened until something needs it. */
export class Store {
  readonly location: StoreLocation;
  readonly sessions: SessionTable;
  readonly consents: ConsentTable;
  readonly tasks: TaskTable;
  readonly events: Events;
  readonly #log: Logger;
  #opened: Promise<{ database: Database; found: number }> | undefined;
  #sweeper: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(location: StoreLocation, log: Logger) {
    this.location = location;
    this.#log = log;
    this.sessions = new SessionTable(this.query, location.isPostgres);
    this.consents = new ConsentTable(this.query);
    this.tasks = new TaskTable(this.query);
    this.events = new Events(async () => (await this.open()).database, log);
  }

  get isOpen(): boolean {
    return this.#opened !== undefined;
  }

  /** False only for a file that is not there. */
  get exists(): boolean {
    return this.location.isPostgres || existsSync(this.location.address);
  }

  /** Whether it can hold anything. Ask before only looking, so that a look makes no store where there is none. */
  get mayHaveData(): boolean {
    return this.isOpen || this.exists;
  }

  /** Whether there is reason to think that it is in use: somebody named it, or it exists. */
  get isExpected(): boolean {
    return !this.location.isDefault || this.exists;
  }

  readonly query: Query = async (sql, ...params) => (await this.open()).database.query(sql, ...params);

  /** Migrates it if need be; `found` is the version that it had. A failure is not remembered. */
  open(): Promise<{ database: Database; found: number }> {
    if (this.#isClosed) return Promise.reject(new Error("The store is closed."));
    this.#opened ??= this.#connect(async (database) => {
      const found = await migrate(database);
      await sweep(database);
      this.#sweeper = setInterval(() => void sweep(database), SWEEP).unref();
      return { database, found };
    });
    return this.#opened;
  }

  /** Opens it for a library that keeps tables of its own there. */
  async extend<Extension>(setUp: (database: Database) => Promise<Extension>): Promise<Extension> {
    const { database } = await this.open();
    return setUp(database).catch((cause: unknown) => Promise.reject(this.#unusable(cause)));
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

  async #connect<Result>(use: (database: Database) => Promise<Result>): Promise<Result> {
    const { address, isPostgres } = this.location;
    let database: Database | undefined;
    try {
      database = isPostgres
        ? (await import("./postgres.ts")).openPostgres(address)
        : (await import("./sqlite.ts")).openSqlite(this.#file());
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
  #file(): string {
    const { address, isDefault } = this.location;
    if (address === ":memory:") return address;
    try {
      makeFolderFor(address);
      accessSync(dirname(address), constants.W_OK);
      return address;
    } catch (error) {
      if (!isDefault || asOutage(error) instanceof StoreOutage) throw error;
      this.#log("warn", `Cannot write to ${dirname(address)}, so state is kept in memory. Name a store with --store.`);
      return ":memory:";
    }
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
