import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { Approvals } from "../../access/approvals.ts";
import { createAudit, type Audit } from "../../access/audit.ts";
import type { AppDefinition } from "../../core/app-config.ts";
import { SetupError } from "../../core/errors.ts";
import { resolveLimits } from "../../core/limits.ts";
import { Operator } from "../../features/tasks/operator.ts";
import { TaskQueue } from "../../features/tasks/queue/task-queue.ts";
import type { Task } from "../../features/tasks/queue/task.ts";
import { ajvValidator } from "../../server/ajv.ts";
import { stderrLogger } from "../../server/logger.ts";
import { openAuditFile } from "../../server/runtime.ts";
import { findHome } from "../../sources/project/source.ts";
import { FIRST_APP, isDeploymentOf, UNCLAIMED, type AppRow } from "../../store/apps.ts";
import type { StoreLocation } from "../../store/database.ts";
import {
  appName,
  flagFor,
  locateStore,
  storesIn,
  userStateFolder,
  type AppIdentity,
  type Home,
} from "../../store/drivers/location.ts";
import { createStore } from "../../store/drivers/open.ts";
import type { Store } from "../../store/store.ts";
import { printNote, UsageError } from "../terminal.ts";
import { d1Driver, locateD1 } from "./d1.ts";
import { loadEnvFile } from "./env-file.ts";
import { guardProcess } from "./sources.ts";

/** The flags of the commands that operate a store. */
export interface StoreFlags {
  store?: string;
  from?: string;
  app?: string;
}

/** One app's state in one store. */
export interface OpenStore {
  readonly store: Store;
  readonly tasks: TaskQueue;
  readonly approvals: Approvals;
  readonly operator: Operator;
  readonly audit: Audit | undefined;
  /** The folder of the project whose config applies, if there is one. */
  readonly root: string | undefined;
  /** The app's name, with its deployment if it has one. */
  readonly app: string;
}

/** A store, and the project whose limits and audit log apply to it. */
interface StoreTarget {
  readonly location: StoreLocation;
  readonly home: Home;
  readonly config: Pick<AppDefinition, "name" | "audit" | "limits">;
}

/** An app that the store has, or the project's app, which is added to the store when it is opened. */
type AppChoice = AppRow | { readonly name: string; readonly identity: AppIdentity };

type Work<Result> = (open: OpenStore) => Promise<Result>;
type AppResult<Result> = { readonly value: Result; readonly app?: string };

const NO_HOME: Home = { root: undefined, name: "toolwright", isNamed: true };
/** Stands for an app that has not used the store. No row has its id. */
const ABSENT_APP: AppRow = { id: "absent", name: UNCLAIMED };

/** Runs `work` on the state that a server of the same project would use. Only the config is loaded, and no tool. */
export async function withStore<Result>(flags: StoreFlags, work: Work<Result>): Promise<Result> {
  const target = await requireOwnTarget(flags);
  const apps = await appsIn(target);
  const app = chooseOne(target, apps, flags);
  reportOthers(apps, [app]);
  return withOpenStore(target, app, work);
}

/**
 * Runs `work` on each deployment of the project's app. With no project, it runs on each app in the store. If there are
 * several, each result has the name of its app. `where` names the store, for a message that says it is empty.
 */
export async function withApps<Result>(
  flags: StoreFlags,
  work: Work<Result>,
): Promise<{ results: AppResult<Result>[]; where: string }> {
  const results: AppResult<Result>[] = [];
  let where: string | undefined;
  const run = async (open: OpenStore): Promise<void> => {
    const value = await work(open);
    const { isDefault, deployment, label } = open.store.location;
    results.push({ value, app: isDefault && deployment !== undefined ? `${open.app} (${deployment})` : open.app });
    // A missing file is pointed out, since its path may be mistyped.
    where ??= open.store.exists ? label : `${label}, which does not exist yet`;
  };
  for (const target of withDeployments(await requireOwnTarget(flags))) {
    const apps = await appsIn(target);
    const chosen = chooseAll(target, apps, flags);
    reportOthers(apps, chosen);
    for (const app of chosen) await withOpenStore(target, app, run);
  }
  if (where === undefined) throw new SetupError(`The store has no app "${flags.app}".`);
  return { results: results.length > 1 ? results : [{ value: results[0]!.value }], where };
}

/** Runs `work` on each of the project's stores as a whole, without opening it first. `app` is the project's app. */
export async function withStores(flags: StoreFlags, work: Work<void>): Promise<void> {
  for (const target of withDeployments(await requireOwnTarget(flags)))
    await withOpenStore(target, { id: FIRST_APP, name: flags.app ?? ownName(target) ?? UNCLAIMED }, work);
}

/**
 * Runs `work` on what `find` returns, and throws if it finds nothing. Unless a store is named, the stores in the user's
 * state folder are searched too. `what` names the thing for the error, such as "task 3f9c".
 */
export async function withFound<Found>(
  what: string,
  flags: StoreFlags,
  find: (open: OpenStore) => Promise<Found | undefined>,
  work: (found: Found, open: OpenStore) => Promise<void>,
): Promise<void> {
  const own = await ownTarget(flags);
  const targets = [...(own ? withDeployments(own) : []), ...(flags.store === undefined ? userTargets() : [])];
  // The commands that servers suggest name only the store, and have to work from any folder.
  const isAnyApp = flags.store !== undefined && flags.from === undefined && flags.app === undefined;
  for (const target of targets) {
    const apps = await appsIn(target);
    const chosen = chooseAll(target, apps, flags);
    for (const app of isAnyApp || chosen.includes(ABSENT_APP) ? new Set([...chosen, ...apps]) : chosen) {
      const scope = chosen.includes(app) ? target : { ...target, home: NO_HOME, config: {} };
      const isFound = await withOpenStore(scope, app, async (open) => {
        const found = open.store.exists ? await find(open) : undefined;
        if (found !== undefined) await work(found, open);
        return found !== undefined;
      });
      if (isFound) return;
    }
  }
  throw new SetupError(
    `There is no ${what}. It may be over and gone. Otherwise, run this in the server's project, or with --store.`,
  );
}

/** Returns undefined if neither a project nor a flag nor a variable says which store is meant. */
async function ownTarget(flags: StoreFlags): Promise<StoreTarget | undefined> {
  guardProcess();
  loadEnvFile(flags.from ?? ".");
  const { root, app } = await findHome(resolve(flags.from ?? "."));
  const home = { ...NO_HOME, root };
  const config = app?.config ?? {};
  const location = locateD1(flags.store) ?? locateStore(flags.store, config.store, home);
  return root === undefined && location.isDefault ? undefined : { location, home, config };
}

async function requireOwnTarget(flags: StoreFlags): Promise<StoreTarget> {
  const target = await ownTarget(flags);
  if (target) return target;
  throw new SetupError(
    `This folder is not a project. Name one with --from, or a store with --store; those of servers with no project are under ${userStateFolder()}.`,
  );
}

/** Adds the stores of a project's deployments after its default store, unless one deployment is named. */
function withDeployments(target: StoreTarget): StoreTarget[] {
  const { location } = target;
  if (!location.isDefault || location.deployment !== undefined) return [target];
  const others = storesIn(dirname(location.address)).filter((file) => file !== location.address);
  const toTarget = (address: string): StoreTarget => {
    const own = { address, label: address, flag: flagFor(address), deployment: basename(dirname(address)) };
    return { ...target, location: { ...location, ...own, former: undefined } };
  };
  return [target, ...others.map(toTarget)];
}

function userTargets(): StoreTarget[] {
  const folder = userStateFolder();
  return (existsSync(folder) ? readdirSync(folder) : [])
    .flatMap((name) => storesIn(join(folder, name)))
    .map((file) => ({ location: locateStore(file, undefined, NO_HOME), home: NO_HOME, config: {} }));
}

function identityOf({ home, config }: StoreTarget): AppIdentity {
  return { name: config.name, folder: home.root, tools: undefined };
}

function ownName(target: StoreTarget): string | undefined {
  return target.home.root === undefined ? undefined : appName(identityOf(target), target.location);
}

/** Returns the apps in a store. State that no app has claimed counts as one, if there is any. */
async function appsIn({ location }: StoreTarget): Promise<AppRow[]> {
  const store = storeAt(location);
  try {
    const apps = store.exists ? await store.apps.list() : [];
    const unclaimed = apps.find(({ name }) => name === UNCLAIMED);
    const isEmpty = unclaimed !== undefined && (await store.apps.toolsOf(unclaimed.id)).length === 0;
    return isEmpty ? apps.filter((app) => app !== unclaimed) : apps;
  } finally {
    await store.close();
  }
}

function chooseAll(target: StoreTarget, apps: readonly AppRow[], flags: StoreFlags): readonly AppRow[] {
  if (flags.app !== undefined) return apps.filter(({ name }) => name === flags.app);
  const name = ownName(target);
  const own = name === undefined ? [] : apps.filter((app) => isDeploymentOf(app, name));
  if (own.length > 0) return own;
  const possible = mayBeAnyApp(target) ? apps : apps.filter((app) => app.name === UNCLAIMED);
  return possible.length > 0 ? possible : [ABSENT_APP];
}

/** A project's own store may have been used under an earlier name of its folder, or under one that a program or a Worker gave it. */
function mayBeAnyApp({ home, location, config }: StoreTarget): boolean {
  return home.root === undefined || ((location.isDefault || location.isBinding === true) && config.name === undefined);
}

function chooseOne(target: StoreTarget, apps: readonly AppRow[], flags: StoreFlags): AppChoice {
  const name = flags.app ?? ownName(target);
  const known = apps.find((app) => app.name === name);
  if (known) return known;
  if (flags.app !== undefined) throw new SetupError(`The store has no app "${name}". It has: ${namesOf(apps)}.`);
  // Only a server, which knows its tools, can tell whether unclaimed state is its own.
  if (name !== undefined && !mayBeAnyApp(target))
    return apps.find((app) => app.name === UNCLAIMED) ?? { name, identity: identityOf(target) };
  if (apps.length > 1) throw new UsageError(`The store has several apps: ${namesOf(apps)}. Name one with --app.`);
  return apps[0] ?? { id: FIRST_APP, name: UNCLAIMED };
}

function reportOthers(apps: readonly AppRow[], chosen: readonly AppChoice[]): void {
  const others = apps.filter((app) => !chosen.includes(app));
  if (others.length > 0)
    printNote(`The store also has the state of ${namesOf(others)}. To work on that, add --app NAME.`);
}

function namesOf(apps: readonly AppRow[]): string {
  return apps.map(({ name }) => JSON.stringify(name)).join(", ") || "none";
}

function storeAt(location: StoreLocation, app?: AppIdentity | string): Store {
  return createStore(location, stderrLogger, { app, driver: location.isBinding ? d1Driver(location) : undefined });
}

async function withOpenStore<Result>(
  { location, home, config }: StoreTarget,
  app: AppChoice,
  work: Work<Result>,
): Promise<Result> {
  const store = storeAt(location, "id" in app ? app.id : app.identity);
  const audit = config.audit ? createAudit(openAuditFile(config.audit, home), stderrLogger) : undefined;
  const limits = resolveLimits(config.limits);
  const tasks = new TaskQueue(store, limits, stderrLogger);
  const approvals = new Approvals(store, limits, audit);
  const operator = new Operator({ store, validator: ajvValidator, limits, audit, tasks }, approvals);
  try {
    return await work({ store, tasks, approvals, operator, audit, root: home.root, app: app.name });
  } finally {
    await tasks.close();
    await store.close();
  }
}

/** Returns the task whose id starts with `start`. */
export async function findTask({ tasks }: OpenStore, start: string): Promise<Task | undefined> {
  const [task, other] = await tasks.find(start);
  if (other) throw new UsageError(`Several tasks have an id that starts with ${start}. Give more of it.`);
  return task;
}
