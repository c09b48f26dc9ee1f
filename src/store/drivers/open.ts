import { accessSync, constants, existsSync } from "node:fs";
import { dirname } from "node:path";
import type { Logger } from "../../core/log.ts";
import { FIRST_APP } from "../apps.ts";
import { asOutage, StoreOutage, type Database, type StoreDriver, type StoreLocation } from "../database.ts";
import { Store } from "../store.ts";
import { appName, makeFolderFor, type AppIdentity } from "./location.ts";

interface CreateStoreOptions {
  /** The app whose state is used, or its id. An app that is new to the store is added to it. */
  readonly app?: AppIdentity | string | undefined;
  /** If the default store cannot be written, sessions, consent and counts of calls are kept in memory. */
  readonly fallsBackToMemory?: boolean;
  /** The driver for a location that is neither a SQLite file nor PostgreSQL. */
  readonly driver?: StoreDriver | undefined;
}

/** Returns a store on the driver that its location needs. The driver is loaded when the store is first used. */
export function createStore(location: StoreLocation, log: Logger, options: CreateStoreOptions = {}): Store {
  const { app = FIRST_APP, fallsBackToMemory = false } = options;
  const driver =
    options.driver ??
    (location.isPostgres ? postgresDriver(location, log) : fileDriver(location, log, fallsBackToMemory));
  let secrets: Promise<string> | undefined;
  const isInMemory = (): boolean => location.address === ":memory:" || driver.notDurableReason !== undefined;
  driver.secrets = () =>
    (secrets ??= import("./key-file.ts").then(({ readSecrets }) => readSecrets(location, isInMemory())));
  if (typeof app === "string") return new Store(location, driver, log, async () => app);
  return new Store(location, driver, log, (apps) => {
    const registration = { name: appName(app, location), isNamed: app.name !== undefined, tools: app.tools };
    return apps.register(registration, location, log);
  });
}

function postgresDriver({ address }: StoreLocation, log: Logger): StoreDriver {
  return { exists: () => true, connect: async () => (await import("./postgres.ts")).openPostgres(address, log) };
}

/** Opens a SQLite file, after making its folder. */
function fileDriver(location: StoreLocation, log: Logger, fallsBackToMemory: boolean): StoreDriver {
  const { address, isDefault, former } = location;
  const hasFormerFile = (): boolean => former !== undefined && existsSync(former);
  const driver: StoreDriver = { exists: () => existsSync(address) || hasFormerFile(), connect };
  return driver;

  async function connect(): Promise<Database> {
    const { openSqlite, moveStore } = await import("./sqlite.ts");
    if (address === ":memory:") return openSqlite(address);
    const hasFormer = hasFormerFile();
    try {
      makeFolderFor(address);
      accessSync(dirname(address), constants.W_OK);
    } catch (error) {
      if (hasFormer) return openSqlite(former!);
      // A server on a read-only file system still serves, unless a store was named. A full disk is always an error.
      if (!isDefault || !fallsBackToMemory || asOutage(error) instanceof StoreOutage) throw error;
      const effect = "tasks are refused, and other state is kept in memory";
      log("warn", `Cannot write to ${dirname(address)}, so ${effect}. Name a store with --store.`);
      driver.notDurableReason = `${dirname(address)} cannot be written`;
      return openSqlite(":memory:");
    }
    if (hasFormer) await moveStore(former!, address, log);
    return openSqlite(address);
  }
}
