// The cache of transformed and compiled code. An entry that cannot be read or written is done without.
import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { basename, dirname, isAbsolute, join } from "node:path";

const SECTIONS = ["modules", "compiled"] as const;
const DAY_MS = 24 * 60 * 60 * 1000;
const MAX_AGE_MS = 30 * DAY_MS;
/** How long new entries are held back, so that a server's first answers do not wait for them. */
const WRITE_DELAY_MS = 1000;
const DIGEST_BYTES = 32;
const WRITABLE_BY_OTHERS = 0o022;

type Section = (typeof SECTIONS)[number];

/** The place in the cache for what is made from one file. */
export interface CacheEntry {
  /** Returns what was stored, if it is whole and was made from the same source. */
  read(): Buffer | undefined;
  /** Stores what `make` returns once nothing has been added for a second, or at exit if that comes sooner. */
  writeLater(make: () => Buffer): void;
}

let root: { readonly path: string | undefined } | undefined;
/** The writes that are held back, by the path of their entry. */
const pending = new Map<string, () => Buffer>();
let timer: NodeJS.Timeout | undefined;

/** Returns the entry for `file`, whose text is `source`. `variant` holds whatever else the result depends on. */
export function cacheEntry(
  section: Section,
  file: string,
  source: string | Buffer,
  variant: readonly unknown[],
): CacheEntry | undefined {
  const folder = cacheFolder(section);
  if (folder === undefined) return undefined;
  const key = createHash("sha256")
    .update(JSON.stringify([file, variant]))
    .digest("hex");
  const path = join(folder, `${basename(file).slice(0, 40)}-${key.slice(0, 20)}`);
  // An entry starts with this. V8 trusts the bytes that it is given, and knows their source only by its length.
  const digestOf = (contents: Buffer): Buffer => createHash("sha256").update(source).update(contents).digest();
  return {
    read() {
      const bytes = readIfPossible(path);
      const contents = bytes?.subarray(DIGEST_BYTES);
      return contents && digestOf(contents).equals(bytes!.subarray(0, DIGEST_BYTES)) ? contents : undefined;
    },
    writeLater(make) {
      postponeWrites();
      pending.set(path, () => {
        const contents = make();
        return Buffer.concat([digestOf(contents), contents]);
      });
    },
  };
}

/** Returns the folder of a section, or undefined if this user has no private place for a cache. */
export function cacheFolder(section: Section): string | undefined {
  root ??= { path: openRoot() };
  return root.path && join(root.path, section);
}

/** What is in the cache is run, so a folder in which another user could plant code is not used. */
function openRoot(): string | undefined {
  try {
    const { XDG_CACHE_HOME = "", LOCALAPPDATA = "" } = process.env;
    const base = [XDG_CACHE_HOME, LOCALAPPDATA].find((path) => isAbsolute(path)) ?? join(home(), ".cache");
    const path = join(base, "toolwright");
    // A transformed config may hold a secret.
    mkdirSync(path, { recursive: true, mode: 0o700 });
    // Windows has neither of these, and keeps a user's folders private by itself.
    if (!process.geteuid) return path;
    const { uid, mode } = statSync(path);
    return [0, process.geteuid()].includes(uid) && (mode & WRITABLE_BY_OTHERS) === 0 ? path : undefined;
  } catch {
    return undefined;
  }
}

function home(): string {
  return isAbsolute(homedir()) ? homedir() : userInfo().homedir;
}

function readIfPossible(path: string): Buffer | undefined {
  try {
    // A first start misses every entry, and an exception for each would be slow.
    return existsSync(path) ? readFileSync(path) : undefined;
  } catch {
    return undefined;
  }
}

function postponeWrites(): void {
  if (pending.size === 0) process.once("exit", writePending);
  timer = timer?.refresh() ?? setTimeout(writePending, WRITE_DELAY_MS).unref();
}

function writePending(): void {
  process.off("exit", writePending);
  try {
    // Only a process that adds to the cache pays for pruning it.
    pruneDaily(root!.path!);
  } catch {
    // Another process may be changing the cache.
  }
  for (const [path, make] of pending) {
    try {
      replace(path, make());
    } catch {
      // The next process does the work again.
    }
  }
  pending.clear();
}

/** Does not wait for the disk, as `writeFileAtomically` does, because the digest shows an entry that a crash has cut short. */
function replace(path: string, bytes: Buffer): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const temporary = `${path}.${randomUUID()}.tmp`;
  try {
    writeFileSync(temporary, bytes, { mode: 0o600 });
    renameSync(temporary, path);
  } finally {
    rmSync(temporary, { force: true });
  }
}

/** Deletes the entries that have been neither read nor written for `MAX_AGE_MS`. It looks at most once a day. */
function pruneDaily(folder: string): void {
  const marker = join(folder, "pruned");
  if (Math.abs(Date.now() - (statSync(marker, { throwIfNoEntry: false })?.mtimeMs ?? 0)) < DAY_MS) return;
  writeFileSync(marker, "");
  const sections = SECTIONS.map((section) => join(folder, section)).filter((path) => existsSync(path));
  for (const section of sections) prune(section, Date.now() - MAX_AGE_MS);
}

/** Follows no link. Folders stay, because a running server may still write to its own. */
function prune(folder: string, before: number): void {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) prune(path, before);
    const stats = entry.isFile() && statSync(path, { throwIfNoEntry: false });
    if (stats && Math.max(stats.atimeMs, stats.mtimeMs) < before) rmSync(path, { force: true });
  }
}
