import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { Approvals } from "../../access/approvals.ts";
import { openAudit } from "../../access/audit.ts";
import type { AppDefinition } from "../../core/app.ts";
import { SetupError } from "../../core/errors.ts";
import { resolveLimits } from "../../core/limits.ts";
import { stderrLogger } from "../../runtime/logger.ts";
import type { Desk } from "../../runtime/tasks/answers.ts";
import { findHome } from "../../sources/project.ts";
import { locateStore, userStateFolder, type Home, type StoreLocation } from "../../store/location.ts";
import { Store } from "../../store/store.ts";
import type { Task } from "../../tasks/task.ts";
import { Tasks } from "../../tasks/tasks.ts";
import { UsageError } from "../usage.ts";
import { guardProcess } from "./guard.ts";

/** The flags of the commands that operate a store. */
export interface StoreFlags {
  store?: string;
  from?: string;
}

export interface OpenStore extends Desk {
  readonly approvals: Approvals;
  /** The folder of the project whose config applies, if there is one. */
  readonly root: string | undefined;
}

/** A store, and the project whose limits and audit log go with it. */
interface Place {
  readonly location: StoreLocation;
  readonly home: Home;
  readonly config: Pick<AppDefinition, "audit" | "limits">;
}

const NO_HOME: Home = { root: undefined, name: "toolwright", isNamed: true };

/** Runs `work` on the store that a server of the same project would use. Only the config is loaded, and no tool. */
export async function withStore<Result>(
  flags: StoreFlags,
  work: (open: OpenStore) => Promise<Result>,
): Promise<Result> {
  const place = await ownPlace(flags);
  if (place) return using(place, work);
  throw new SetupError(
    `This folder is not a project. Name one with --from, or a store with --store; those of servers with no project are under ${userStateFolder()}.`,
  );
}

/**
 * Runs `work` on what `find` finds, and throws if that is nothing. Unless a store is named, those of servers that have
 * no project are looked in too. `what` is the thing in words, such as "task 3f9c".
 */
export async function withFound<Found>(
  what: string,
  flags: StoreFlags,
  find: (open: OpenStore) => Promise<Found | undefined>,
  work: (found: Found, open: OpenStore) => Promise<void>,
): Promise<void> {
  const places = [(await ownPlace(flags)) ?? [], flags.store === undefined ? homelessPlaces() : []].flat();
  for (const place of places) {
    const isFound = await using(place, async (open) => {
      const found = open.store.exists ? await find(open) : undefined;
      if (found !== undefined) await work(found, open);
      return found !== undefined;
    });
    if (isFound) return;
  }
  throw new SetupError(
    `There is no ${what}. It may be over and gone. Otherwise, run this in the server's project, or with --store.`,
  );
}

/** Undefined if nothing says which store is meant. */
async function ownPlace(flags: StoreFlags): Promise<Place | undefined> {
  guardProcess();
  const { root, app } = await findHome(resolve(flags.from ?? "."));
  const [home, config] = [{ ...NO_HOME, root }, app?.config ?? {}];
  const location = locateStore(flags.store, config.store, home);
  return root === undefined && location.isDefault ? undefined : { location, home, config };
}

function homelessPlaces(): Place[] {
  const folder = userStateFolder();
  return (existsSync(folder) ? readdirSync(folder) : [])
    .map((name) => join(folder, name, "store.db"))
    .filter((file) => existsSync(file))
    .map((file) => ({ location: locateStore(file, undefined, NO_HOME), home: NO_HOME, config: {} }));
}

async function using<Result>(
  { location, home, config }: Place,
  work: (open: OpenStore) => Promise<Result>,
): Promise<Result> {
  const store = new Store(location, stderrLogger);
  const audit = config.audit ? openAudit(config.audit, home, stderrLogger) : undefined;
  const limits = resolveLimits(config.limits);
  const tasks = new Tasks(store, limits, stderrLogger);
  try {
    return await work({ store, limits, audit, tasks, approvals: new Approvals(store, limits, audit), root: home.root });
  } finally {
    await tasks.close();
    await store.close();
  }
}

/** The task whose id starts with `start`. */
export async function findTask({ tasks }: OpenStore, start: string): Promise<Task | undefined> {
  const [task, other] = await tasks.find(start);
  if (other) throw new UsageError(`Several tasks have an id that starts with ${start}. Give more of it.`);
  return task;
}

/** For saying that it holds nothing, where a mistyped path is the likely cause. */
export function describeStore({ location, exists }: Store): string {
  return exists ? location.label : `${location.label}, which does not exist yet`;
}
