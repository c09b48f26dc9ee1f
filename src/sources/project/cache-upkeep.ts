// Work on the caches of compiled code that a server's first answers should not wait for.
import { readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder } from "../cache-folder.ts";

const DAY = 24 * 60 * 60 * 1000;
const MAX_AGE = 30 * DAY;

/** Runs `work` in a second, or at exit if that comes sooner. */
export function afterStart(work: () => void): void {
  process.once("exit", work);
  setTimeout(() => {
    process.off("exit", work);
    work();
  }, 1000).unref();
}

let isScheduled = false;

export function pruneCachesAfterStart(): void {
  if (!isScheduled) afterStart(pruneCaches);
  isScheduled = true;
}

/** Deletes the entries that have been neither read nor written for `MAX_AGE`. It looks at most once a day. */
function pruneCaches(): void {
  try {
    const marker = cacheFolder("pruned");
    if (Math.abs(Date.now() - (statSync(marker, { throwIfNoEntry: false })?.mtimeMs ?? 0)) < DAY) return;
    writeFileSync(marker, "");
    for (const name of ["modules", "compiled"]) prune(cacheFolder(name), Date.now() - MAX_AGE);
  } catch {
    // The caches are optional, and another process may be changing them.
  }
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
