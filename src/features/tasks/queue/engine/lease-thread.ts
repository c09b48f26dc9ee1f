// The thread that renews the leases which the main thread is late with. It loads and opens nothing until one is late.
import { parentPort } from "node:worker_threads";
import type { Driver } from "./driver.ts";
import type { LeaseMessage, LeaseSettings } from "./lease-keeper.ts";

/** The main thread renews a lease after a quarter of it. This one does after this part. */
const LATE_AFTER = 0.4;
const BUSY_TIMEOUT_MS = 1000;

/** The timer of each claim. */
const timers = new Map<string, NodeJS.Timeout>();
/** The stores that are open, each with the number of renewals that are using it. */
const stores = new Map<string, { driver: Promise<Driver>; users: number }>();

parentPort!.on("message", ({ claim, settings }: LeaseMessage) => {
  clearInterval(timers.get(claim));
  timers.delete(claim);
  if (!settings) return;
  const givesUpAt = performance.now() + settings.longestBlock;
  const renewIfWanted = (): void => {
    // The main thread finds out for itself if the lease is lost or the store is down.
    if (performance.now() < givesUpAt) renew(settings).catch(() => {});
  };
  timers.set(claim, setInterval(renewIfWanted, settings.lease.leaseDurationMs * LATE_AFTER));
});

async function renew({ store, lease }: LeaseSettings): Promise<void> {
  const key = JSON.stringify(store);
  const opened = stores.get(key) ?? { driver: open(store), users: 0 };
  stores.set(key, opened);
  opened.users++;
  try {
    await (await opened.driver).backend.extendWorkflowRunLease(lease);
  } finally {
    opened.users--;
    if (opened.users === 0) {
      stores.delete(key);
      await (await opened.driver).close();
    }
  }
}

async function open({ address, dialect, namespaceId }: LeaseSettings["store"]): Promise<Driver> {
  if (dialect === "postgres") return (await import("./postgres.ts")).postgresDriver(address, namespaceId);
  const { connectSqlite } = await import("../../../../store/drivers/sqlite.ts");
  const { sqliteDriver } = await import("./sqlite.ts");
  const connection = connectSqlite(address);
  connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
  return { ...sqliteDriver(connection, namespaceId), close: async () => connection.close() };
}
