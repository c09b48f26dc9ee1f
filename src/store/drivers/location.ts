import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { digest } from "../../core/crypto.ts";
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { decodeText } from "../../core/text.ts";
import type { StoreLocation } from "../database.ts";
import { describePostgresUrl } from "./postgres-url.ts";

/** What is known about a project or server, to find its state folder. */
export interface Home {
  /** The project's folder, if there is one. */
  readonly root: string | undefined;
  readonly name: string;
  /** Whether `name` was chosen, and is not just a fallback. */
  readonly isNamed: boolean;
}

const MODULES = `${sep}node_modules${sep}`;

const STATE = ".toolwright";
const FILE = "store.db";
const DEPLOYMENTS = "deployments";

/** Returns the folder that holds the state folders which cannot be in a project. */
export function userStateFolder(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  const usual = process.platform === "darwin" ? "Library/Application Support" : ".local/state";
  return join(XDG_STATE_HOME || LOCALAPPDATA || join(homedir(), usual), "toolwright");
}

/** Returns the folder of a server's default store and audit log. */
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
  // A project that got a substitute folder while it was read-only keeps that folder after it becomes writable.
  if (isWritable(root) && !existsSync(own)) return existsSync(substitute) ? substitute : own;
  return isFolder(own) ? own : substitute;
}

/** Returns the state folder of a project that cannot have its own, or undefined if the user has no home folder. */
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

/** Returns a folder in the user's state folder. `key` distinguishes it from others with the same name. */
function userFolder(name: string, key: unknown): string {
  const suffix = key === undefined ? "" : `-${digest(key).slice(0, 12)}`;
  return join(userStateFolder(), name.replace(/[^\w-]+/g, "_").slice(0, 100) + suffix);
}

/** Returns the state folder inside an installed package, if there is one that this user can move. */
function formerStateFolder({ root }: Home): string | undefined {
  return root !== undefined && isInstalled(root) && isWritable(join(root, STATE)) ? join(root, STATE) : undefined;
}

/** Lists the stores in a state folder, including that of each deployment. */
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

/** Makes the folder that `file` goes in. A project's state folder also gets a `.gitignore`. */
export function makeFolderFor(file: string): void {
  const folder = dirname(file);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const top = dirname(folder).endsWith(STATE + sep + DEPLOYMENTS) ? dirname(dirname(folder)) : folder;
  const ignore = join(top, ".gitignore");
  // The size is checked, because a full disk can leave the file empty.
  if (top.endsWith(STATE) && !statSync(ignore, { throwIfNoEntry: false })?.size) writeFileSync(ignore, "*\n");
}

/** Finds the store. The flag or option comes first, then TOOLWRIGHT_STORE, the app's `store`, and the default. */
export function locateStore(chosen: string | undefined, configured: string | undefined, home: Home): StoreLocation {
  const direct = chosen || process.env["TOOLWRIGHT_STORE"];
  const given = direct || configured;
  const deployment = readDeployment();
  if (!given) return defaultStore(home, deployment);
  if (/^([a-z][a-z\d+.-]+:\/\/|sqlite:|file:)/i.test(given.trim()))
    return { address: given, label: describePostgresUrl(given), isPostgres: true, isDefault: false, deployment };
  const address = given === ":memory:" ? given : resolve((!direct && home.root) || ".", given);
  const flag = address === ":memory:" ? undefined : flagFor(address);
  return { address, label: address, flag, isPostgres: false, isDefault: false, deployment };
}

function defaultStore(home: Home, deployment: string | undefined): StoreLocation {
  const path = deployment === undefined ? FILE : join(DEPLOYMENTS, deployment, FILE);
  const address = join(stateFolder(home), path);
  const formerFolder = formerStateFolder(home);
  const former = formerFolder && join(formerFolder, path);
  return { address, label: address, flag: flagFor(address), isPostgres: false, isDefault: true, deployment, former };
}

/** Returns `--store FILE`, quoted for this platform's shell. */
export function flagFor(file: string): string {
  if (/^[\w./:-]+$/.test(file)) return `--store ${file}`;
  return process.platform === "win32" ? `--store "${file}"` : `--store '${file.replaceAll("'", "'\\''")}'`;
}

function readDeployment(): string | undefined {
  const deployment = process.env["TOOLWRIGHT_DEPLOYMENT"] || undefined;
  if (deployment === undefined || /^[\w-]{1,100}$/.test(deployment)) return deployment;
  throw new SetupError("TOOLWRIGHT_DEPLOYMENT may have up to 100 letters, digits, _ and -, and nothing else.");
}

export function isInstalled(path: string): boolean {
  return path.includes(MODULES);
}

/** Returns the name of the package that `folder` is in and the path from there, such as `shop` or `shop/mcp`. */
function nameInPackage(folder: string): string | undefined {
  const own = packageName(folder);
  if (own !== undefined || dirname(folder) === folder) return own;
  const outer = nameInPackage(dirname(folder));
  return outer && `${outer}/${basename(folder)}`;
}

/**
 * Returns a folder's path below node_modules, and the package that installed it. Neither changes with an update. A
 * global package, or one in npx's cache, has no dependent.
 */
function installationOf(folder: string): { path: string; dependent: string | undefined } {
  const parts = folder.split(MODULES);
  return { path: parts.at(-1)!.replaceAll(sep, "/"), dependent: packageName(parts[0]! + sep) };
}

function packageName(folder: string): string | undefined {
  const file = join(folder, "package.json");
  if (!existsSync(file)) return undefined;
  try {
    const name = getOwn(JSON.parse(decodeText(readFileSync(file))), "name");
    return typeof name === "string" && name !== "" ? name : undefined;
  } catch (cause) {
    throw new SetupError(`${file} cannot be read as JSON, and its "name" says whose state is whose`, { cause });
  }
}

/** What distinguishes an app from the others in a store. */
export interface AppIdentity {
  /** The name in the app's config. */
  readonly name: string | undefined;
  /** The folder that an app with no name is named after. The default is the running program's folder. */
  readonly folder: string | undefined;
  /** The names of its tools, if all of them are known. */
  readonly tools: readonly string[] | undefined;
}

/** Returns an app's name in a store. It stays the same when a named app or a package is deployed to another folder. */
export function appName({ name, folder }: AppIdentity, { deployment, isDefault }: StoreLocation): string {
  const home = folder ?? programFolder();
  const own = name ?? nameInPackage(home) ?? (basename(home) || "toolwright");
  // By default, each deployment has a store of its own.
  return deployment === undefined || isDefault ? own : `${own} (${deployment})`;
}

/** Returns the program's folder, or the working folder if the program is an installed one such as a process manager. */
function programFolder(): string {
  const program = process.argv[1];
  return program === undefined || isInstalled(program) ? process.cwd() : dirname(program);
}
