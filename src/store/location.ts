import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { SetupError } from "../core/errors.ts";
import { digest } from "./digest.ts";

/** Where a store is. */
export interface StoreLocation {
  /** A `postgres://` URL, an absolute path, or `:memory:`. A URL may hold a password, so show `label` instead. */
  readonly address: string;
  readonly label: string;
  readonly isPostgres: boolean;
  /** Nobody chose it. */
  readonly isDefault: boolean;
}

/** What a server or a command knows about whose state it keeps. */
export interface Home {
  /** The project's folder, if there is one. */
  readonly root: string | undefined;
  readonly name: string;
  /** False if `name` is only a stand-in. */
  readonly isNamed: boolean;
}

/** Holds the state folders of the servers that have no project. */
export function userStateFolder(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  const usual = process.platform === "darwin" ? "Library/Application Support" : ".local/state";
  return join(XDG_STATE_HOME || LOCALAPPDATA || join(homedir(), usual), "toolwright");
}

/** Where a server's store and audit log are, unless others are named. */
export function stateFolder({ root, name, isNamed }: Home): string {
  if (root !== undefined) return join(root, ".toolwright");
  // Servers that share a store share their grants, so those with no name are told apart by their program.
  const own = isNamed ? "" : `-${digest(process.argv[1] ?? "").slice(0, 12)}`;
  return join(userStateFolder(), name.replace(/[^\w-]+/g, "_").slice(0, 100) + own);
}

/** Makes the folder that `file` goes in. A project's state folder keeps itself out of git. */
export function makeFolderFor(file: string): void {
  const folder = dirname(file);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const ignore = join(folder, ".gitignore");
  // A full disk leaves the file empty.
  if (folder.endsWith(".toolwright") && !statSync(ignore, { throwIfNoEntry: false })?.size)
    writeFileSync(ignore, "*\n");
}

/** The first that is given: the flag or option, TOOLWRIGHT_STORE, the app's `store`, the default. */
export function locateStore(chosen: string | undefined, configured: string | undefined, home: Home): StoreLocation {
  const direct = chosen || process.env["TOOLWRIGHT_STORE"];
  const given = direct || configured;
  if (given && /^([a-z][a-z\d+.-]+:\/\/|sqlite:|file:)/i.test(given)) {
    const url = /^postgres(ql)?:/i.test(given) && URL.canParse(given) ? new URL(given) : undefined;
    // An "@" anywhere else is the end of a password with a character in it that should have been escaped.
    if (!url || url.pathname.includes("@") || (!url.username && given.includes("@")))
      throw new SetupError(
        "A store is a file's path, or a URL such as postgres://user:password@host/database, with the password percent-encoded.",
      );
    return { address: given, label: `postgres://${url.host}${url.pathname}`, isPostgres: true, isDefault: false };
  }
  const path = given ? resolve((!direct && home.root) || ".", given) : join(stateFolder(home), "store.db");
  const address = given === ":memory:" ? given : path;
  return { address, label: address, isPostgres: false, isDefault: !given };
}
