import { resolve } from "node:path";
import { Approvals } from "../access/approvals.ts";
import { openAudit } from "../access/audit.ts";
import { SetupError } from "../core/errors.ts";
import { resolveLimits } from "../core/limits.ts";
import { stderrLogger } from "../runtime/logger.ts";
import { findHome } from "../sources/project.ts";
import { locateStore, userStateFolder } from "../store/location.ts";
import { Store } from "../store/store.ts";
import { guardProcess } from "./open.ts";

/** The flags of the commands that operate a store. */
export interface StoreFlags {
  store?: string;
  from?: string;
}

/** Nothing says which store is meant. */
export class NoStore extends SetupError {}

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
  const home = { root, name: "toolwright", isNamed: true };
  const location = locateStore(flags.store, config.store, home);
  if (root === undefined && location.isDefault) {
    throw new NoStore(
      `This folder is not a project. Name one with --from, or a store with --store; those of servers with no project are under ${userStateFolder()}.`,
    );
  }
  const store = new Store(location, stderrLogger);
  const audit = config.audit ? openAudit(config.audit, home, stderrLogger) : undefined;
  try {
    return await work({ store, approvals: new Approvals(store, resolveLimits(config.limits), audit) });
  } finally {
    await store.close();
  }
}
