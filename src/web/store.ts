import type { Env } from "../core/app-config.ts";
import { markHandled, poll, sleep } from "../core/async.ts";
import { SetupError } from "../core/errors.ts";
import type { Logger } from "../core/log.ts";
import type { Catalog } from "../runtime/catalog/catalog.ts";
import { scopedTo } from "../store/apps.ts";
import { StoreOutage, type Database, type StoreLocation } from "../store/database.ts";
import { isD1, openD1, type D1Binding } from "../store/drivers/d1.ts";
import { latestVersion } from "../store/migrations.ts";
import { Store, sweep, SWEEP_INTERVAL_MS, type Opened } from "../store/store.ts";
import { isWorkerd, secretsIn } from "./host.ts";

/** A request that waits for a client's answer or cancellation polls for it, less and less often. */
const POLL_MS = { first: 100, growth: 1.3, most: 2000 };

/** Returns a store setting that this host can use, and throws for any other. The value is never shown, as it may hold a password. */
export function checkStore(value: unknown, origin: string): D1Binding | string {
  if (isD1(value)) return value;
  const isPostgres = typeof value === "string" && /^postgres(ql)?:\/\//.test(value);
  if (isPostgres && !isWorkerd) return value;
  if (isPostgres) throw new SetupError(`${origin} is PostgreSQL, which a Worker cannot use. Use a D1 binding.`);
  const found =
    value === undefined || value === "" ? "is not set" : "is neither of them. A SQLite file needs createServer()";
  throw new SetupError(`A handler's store is a D1 binding or a postgres:// URL, but ${origin} ${found}.`);
}

/** What an instance remembers of a database, so that only its first request has to check the tables. */
interface Known {
  readonly location: StoreLocation;
  readonly connect: () => Promise<Omit<Database, "watchEvents">>;
  app?: string;
  sweptAt?: number;
}

/** The databases that one instance has used. */
export class Databases {
  readonly #bindings = new WeakMap<D1Binding, Known>();
  readonly #urls = new Map<string, Known>();
  readonly #pools: Promise<Database>[] = [];

  get(setting: D1Binding | string, log: Logger): Known {
    if (typeof setting !== "string") {
      const location = { address: "D1", label: "D1", isPostgres: false, isDefault: false, isBinding: true };
      if (!this.#bindings.has(setting)) this.#bindings.set(setting, { location, connect: async () => openD1(setting) });
      return this.#bindings.get(setting)!;
    }
    if (!this.#urls.has(setting)) this.#urls.set(setting, this.#postgres(setting, log));
    return this.#urls.get(setting)!;
  }

  async close(): Promise<void> {
    this.#urls.clear();
    await Promise.allSettled(this.#pools.splice(0).map(async (pool) => (await pool).close()));
  }

  #postgres(address: string, log: Logger): Known {
    let pool: Promise<Database> | undefined;
    return {
      location: { address, label: "PostgreSQL", isPostgres: true, isDefault: false },
      connect: () => {
        if (pool) return pool;
        pool = import("../store/drivers/postgres.ts").then(({ openPostgres }) => openPostgres(address, log));
        this.#pools.push(pool);
        return pool;
      },
    };
  }
}

const NO_LOCATION: StoreLocation = { address: "", label: "none", isPostgres: false, isDefault: true };

/** The store as one request uses it. Each request is a process of its own to the others, and reaches them through this. */
export class RequestStore extends Store {
  readonly #known: Known | undefined;
  readonly #connect: () => Promise<Database>;
  readonly #ended: AbortController;

  /** Without `known` there is no database, and whatever needs one is refused. */
  constructor(known: Known | undefined, catalog: Catalog, log: Logger, env: Env) {
    const ended = new AbortController();
    const location = known?.location ?? NO_LOCATION;
    const connect = async (): Promise<Database> => ({
      ...(await known!.connect()),
      watchEvents: async (wake) => wakeUntil(ended.signal, wake),
      // The connections belong to the instance.
      async close() {},
    });
    const secrets = async (): Promise<string> => secretsIn(env);
    super(location, { exists: () => known !== undefined, connect, secrets }, log, (apps) => {
      const { name, isNamed, tools } = catalog;
      return apps.register({ name, isNamed, tools: [...tools.keys()] }, location, log);
    });
    this.#known = known;
    this.#connect = connect;
    this.#ended = ended;
  }

  override get isOpen(): boolean {
    return this.exists;
  }

  override get isShared(): boolean {
    return this.exists;
  }

  /** A request that needs no state makes no query. */
  override get isExpected(): boolean {
    return false;
  }

  override async open(): Promise<Opened> {
    const known = this.#known;
    if (!known)
      throw new StoreOutage('Pass "store" to createHandler().', "Consent needs a store, and this server has none.");
    if (known.app !== undefined) {
      const database = await this.#connect();
      return { database, found: latestVersion, app: known.app, query: scopedTo(known.app, database.query) };
    }
    // Requests do not wait for each other's attempt, since a host may end one of them at any point.
    const opened = await super.open();
    known.app = opened.app;
    known.sweptAt = Date.now();
    return opened;
  }

  override async close(): Promise<void> {
    this.#ended.abort();
    await super.close();
    const known = this.#known;
    if (known?.sweptAt === undefined || Date.now() < known.sweptAt + SWEEP_INTERVAL_MS) return;
    known.sweptAt = Date.now();
    await sweep(await this.#connect());
  }
}

function wakeUntil(ended: AbortSignal, wake: () => void): void {
  const polling = sleep(POLL_MS.first, ended).then(() => poll(wake, POLL_MS, Infinity, ended));
  // It rejects when the request ends.
  void markHandled(polling);
}
