import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { Approvals } from "../../access/approvals.ts";
import { openAudit } from "../../access/audit.ts";
import { SetupError } from "../../core/errors.ts";
import { resolveLimits } from "../../core/limits.ts";
import { stderrLogger } from "../../runtime/logger.ts";
import type { Desk } from "../../runtime/tasks/answers.ts";
import { findHome } from "../../sources/project.ts";
import { locateStore, userStateFolder } from "../../store/location.ts";
import { Store } from "../../store/store.ts";
import { Tasks } from "../../tasks/tasks.ts";
import { guardProcess } from "./guard.ts";

/** The flags of the commands that operate a store. */
export interface StoreFlags {
  store?: string;
  from?: string;
}

/** Nothing says which store is meant. */
class NoStore extends SetupError {}

export interface Operated extends Desk {
  readonly approvals: Approvals;
}

/** Runs `work` on the store that a server of the same project would use. Only the config is loaded, and no tool. */
export async function operate<Result>(
  flags: StoreFlags,
  work: (operated: Operated) => Promise<Result>,
): Promise<Result> {
  guardProcess();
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
  const limits = resolveLimits(config.limits);
  const tasks = new Tasks(store, limits, stderrLogger);
  try {
    return await work({ store, limits, audit, tasks, approvals: new Approvals(store, limits, audit) });
  } finally {
    await tasks.close();
    await store.close();
  }
}

/**
 * Runs `work` on what `find` finds, and says whether it found anything. Unless a store is named, those of servers that
 * have no project are looked in too.
 */
export async function operateOn<Found>(
  flags: StoreFlags,
  find: (operated: Operated) => Promise<Found | undefined>,
  work: (found: Found, operated: Operated) => Promise<void>,
): Promise<boolean> {
  const folder = userStateFolder();
  const others =
    flags.store === undefined && existsSync(folder)
      ? readdirSync(folder).map((name) => join(folder, name, "store.db"))
      : [];
  for (const store of [flags.store, ...others.filter((path) => existsSync(path))]) {
    const isFound = await operate({ ...flags, store }, async (operated) => {
      const found = operated.store.exists ? await find(operated) : undefined;
      if (found !== undefined) await work(found, operated);
      return found !== undefined;
    }).catch((error: unknown) => {
      if (!(error instanceof NoStore)) throw error;
    });
    if (isFound) return true;
  }
  return false;
}
