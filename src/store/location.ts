import { accessSync, constants, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { SetupError } from "../core/errors.ts";
import { digest } from "./digest.ts";
import { installationOf, isInstalled } from "./packages.ts";
import { describePostgresUrl } from "./postgres-url.ts";

/** Where a store is. */
export interface StoreLocation {
  /** A `postgres://` URL, an absolute path, or `:memory:`. A URL may hold a password, so show `label` instead. */
  readonly address: string;
  readonly label: string;
  readonly isPostgres: boolean;
  /** Nobody chose it. */
  readonly isDefault: boolean;
  /** The value of TOOLWRIGHT_DEPLOYMENT, which keeps apart the state of two installations of one app. */
  readonly deployment?: string | undefined;
  /** A store inside node_modules, which is moved to `address` when that is first opened. */
  readonly former?: string | undefined;
}

/** What a server or a command knows about whose state it keeps. */
export interface Home {
  /** The project's folder, if there is one. */
  readonly root: string | undefined;
  readonly name: string;
  /** False if `name` is only a stand-in. */
  readonly isNamed: boolean;
}

const STATE = ".toolwright";
const FILE = "store.db";
const DEPLOYMENTS = "deployments";

/** Holds the state folders that cannot be in a project. */
export function userStateFolder(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  const usual = process.platform === "darwin" ? "Library/Application Support" : ".local/state";
  return join(XDG_STATE_HOME || LOCALAPPDATA || join(homedir(), usual), "toolwright");
}

/** Where a server's store and audit log are, unless others are named. */
export function stateFolder({ root, name, isNamed }: Home): string {
  // Servers with no name are told apart by their program.
  if (root === undefined) return userFolder(name, isNamed ? undefined : (process.argv[1] ?? ""));
  // An update replaces an installed package's folder.
  if (isInstalled(root)) {
    const { path, dependent = null } = installationOf(root);
    return userFolder(path, [path, dependent]);
  }
  const own = join(root, STATE);
  const substitute = substituteFor(root) ?? own;
  // A project that was given a substitute while it could not be written to keeps that once it can be.
  if (isWritable(root) && !existsSync(own)) return existsSync(substitute) ? substitute : own;
  return isFolder(own) ? own : substitute;
}

/** The state folder of a project that cannot have its own. Undefined if the user has no home folder. */
function substituteFor(root: string): string | undefined {
  try {
    return userFolder(basename(root), root);
  } catch {
    return undefined;
  }
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

/** A folder in the user's state folder. `key` tells it from others with the same name. */
function userFolder(name: string, key: unknown): string {
  const suffix = key === undefined ? "" : `-${digest(key).slice(0, 12)}`;
  return join(userStateFolder(), name.replace(/[^\w-]+/g, "_").slice(0, 100) + suffix);
}

/** The state folder that a project inside node_modules has in there, if it has one that this user can move. */
function formerStateFolder({ root }: Home): string | undefined {
  return root !== undefined && isInstalled(root) && isWritable(join(root, STATE)) ? join(root, STATE) : undefined;
}

/** The stores in a state folder: its own, and each deployment's. */
export function storesIn(folder: string): string[] {
  const deployments = join(folder, DEPLOYMENTS);
  const names = existsSync(deployments) ? readdirSync(deployments) : [];
  const files = [join(folder, FILE), ...names.map((name) => join(deployments, name, FILE))];
  return files.filter((file) => existsSync(file));
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** Makes the folder that `file` goes in. A project's state folder keeps itself out of git. */
export function makeFolderFor(file: string): void {
  const folder = dirname(file);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const top = dirname(folder).endsWith(STATE + sep + DEPLOYMENTS) ? dirname(dirname(folder)) : folder;
  const ignore = join(top, ".gitignore");
  // A full disk leaves the file empty.
  if (top.endsWith(STATE) && !statSync(ignore, { throwIfNoEntry: false })?.size) writeFileSync(ignore, "*\n");
}

/** The first that is given: the flag or option, TOOLWRIGHT_STORE, the app's `store`, the default. */
export function locateStore(chosen: string | undefined, configured: string | undefined, home: Home): StoreLocation {
  const direct = chosen || process.env["TOOLWRIGHT_STORE"];
  const given = direct || configured;
  const deployment = readDeployment();
  if (!given) return defaultStore(home, deployment);
  if (/^([a-z][a-z\d+.-]+:\/\/|sqlite:|file:)/i.test(given.trim()))
    return { address: given, label: describePostgresUrl(given), isPostgres: true, isDefault: false, deployment };
  const address = given === ":memory:" ? given : resolve((!direct && home.root) || ".", given);
  return { address, label: address, isPostgres: false, isDefault: false, deployment };
}

function defaultStore(home: Home, deployment: string | undefined): StoreLocation {
  const path = deployment === undefined ? FILE : join(DEPLOYMENTS, deployment, FILE);
  const address = join(stateFolder(home), path);
  const formerFolder = formerStateFolder(home);
  const former = formerFolder && join(formerFolder, path);
  return { address, label: address, isPostgres: false, isDefault: true, deployment, former };
}

function readDeployment(): string | undefined {
  const deployment = process.env["TOOLWRIGHT_DEPLOYMENT"] || undefined;
  if (deployment === undefined || /^[\w-]{1,100}$/.test(deployment)) return deployment;
  throw new SetupError("TOOLWRIGHT_DEPLOYMENT may have up to 100 letters, digits, _ and -, and nothing else.");
}
