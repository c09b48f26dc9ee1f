import { closeSync, openSync, readSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ToolError } from "../../index.ts";
import type { Backend, WholeTree } from "../backend.ts";
import type { Settings } from "../settings.ts";
import { unlessUnreadable } from "./desktop-trees.ts";
import { locate } from "./locate.ts";
import { MemoryTree, type LoadedTree } from "./memory-tree.ts";

/** How long to wait for Gramps to finish saving. */
const SAVE_TIMEOUT_MS = 3000;

/** A second write within this time of the first may leave a file's times as they were. */
const CLOCK_TICK_MS = 20;
/** It is longer on a file system that keeps whole seconds, as those of memory cards and some network drives do. */
const COARSE_CLOCK_TICK_MS = 2000;

/** The state of a file on disk. */
interface Version {
  /** This differs once the file has changed. */
  readonly stamp: string;
  /** SQLite has a change that is not yet complete in the file itself. */
  readonly isBeingSaved: boolean;
  /** How long to wait until any further write would show in the stamp. */
  readonly unsettledMs: number;
}

/** A tree in a file. It is read whole into memory, and again on the first call after the file changes. */
export class FileBackend implements Backend {
  readonly #settings: Settings;
  #tree: WholeTree | undefined;
  /** What `#tree` was read from. It is undefined while the reading goes on. */
  #read: { readonly path: string; readonly stamp: string } | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  open(): WholeTree {
    const isStale = this.#read && this.#read.stamp !== versionOf(this.#read.path).stamp;
    if (this.#tree && !isStale) return this.#tree;
    this.#read = undefined;
    const loading = this.#load();
    // An earlier state is never served in place of one that cannot be read, since it may show what is private by now.
    loading.catch(() => (this.#tree = undefined));
    this.#tree = new MemoryTree(loading, this.#settings);
    return this.#tree;
  }

  /** Reads the file without a lock, and starts again if it changed meanwhile. */
  async #load(): Promise<LoadedTree> {
    const { loadTreeFile } = await import("./tree-file.ts");
    let deadline: number | undefined;
    for (;;) {
      const isLastAttempt = deadline !== undefined && performance.now() > deadline;
      const path = locate(this.#settings);
      const { stamp, isBeingSaved, unsettledMs } = versionOf(path);
      await sleep(isBeingSaved ? 100 : unsettledMs);
      const isUnchanged = (): boolean => versionOf(path).stamp === stamp;
      if (!isBeingSaved && isUnchanged()) {
        const loaded = await loadTreeFile(path, this.#settings).catch((error: unknown) => {
          if (isUnchanged()) throw error;
        });
        if (loaded && isUnchanged()) {
          this.#read = { path, stamp };
          return loaded;
        }
      }
      deadline ??= performance.now() + SAVE_TIMEOUT_MS;
      if (isLastAttempt) {
        const fix = "Try again when it has finished. If Gramps is not running, open the tree in it once, and close it.";
        throw new ToolError(`Gramps is in the middle of saving ${path}. ${fix}`);
      }
    }
  }
}

function versionOf(path: string): Version {
  const { ino, size, mtimeMs = 0, ctimeMs } = unlessUnreadable(() => statSync(path)) ?? {};
  // SQLite fills in the start of its journal before it touches the database, and deletes or clears it afterwards.
  const isBeingSaved = ["-journal", "-wal"].some((suffix) => unlessUnreadable(() => firstByteOf(path + suffix)));
  const tick = mtimeMs % 1000 === 0 ? COARSE_CLOCK_TICK_MS : CLOCK_TICK_MS;
  // The day is a part of the stamp, because who may be alive depends on it.
  const stamp = [ino, size, mtimeMs, ctimeMs, isBeingSaved, new Date().toDateString()].join();
  return { stamp, isBeingSaved, unsettledMs: Math.max(0, tick - Math.abs(Date.now() - mtimeMs)) };
}

function firstByteOf(path: string): number {
  const byte = Buffer.alloc(1);
  const descriptor = openSync(path, "r");
  try {
    readSync(descriptor, byte);
    return byte[0]!;
  } finally {
    closeSync(descriptor);
  }
}
