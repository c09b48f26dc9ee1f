import { resolve } from "node:path";
import { Approvals } from "../access/approvals.ts";
import { openAudit } from "../access/audit.ts";
import { resolveLimits } from "../core/limits.ts";
import { stderrLogger } from "../runtime/logger.ts";
import { findHome } from "../sources/project.ts";
import { locateStore } from "../store/location.ts";
import { Store } from "../store/store.ts";
import { guardProcess } from "./open.ts";

/** The flags of the commands that operate a store. */
export interface StoreFlags {
  store?: string;
  from?: string;
}

export interface Operated {
  readonly store: Store;
  readonly approvals: Approvals;
}

/** Runs `work` on the store that a server of the same project would use. Only the config is loaded, and no tool. */
export async function operate<Result>(
  flags: StoreFlags,
  work: (operated: Operated) => Promise<Result>,
): Promise<Result> {
  guardProcess(false);
  const { root, app } = await findHome(resolve(flags.from ?? "."));
  const config = app?.config ?? {};
  const home = { root, name: config.name ?? "toolwright" };
  const store = new Store(locateStore(flags.store, config.store, home), stderrLogger);
  const audit = config.audit ? openAudit(config.audit, home, stderrLogger) : undefined;
  try {
    return await work({ store, approvals: new Approvals(store, resolveLimits(config.limits), audit) });
  } finally {
    await store.close();
  }
}
