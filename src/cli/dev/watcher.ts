import { statSync, watch, type FSWatcher, type Stats } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { coalesce } from "../../core/async.ts";
import { TEXT_FILE } from "../../sources/bun/syntax.ts";
import { STATE_FILE } from "../../sources/packages/installed.ts";
import { agentFolders, basesOf, toolFilesIn, toolFoldersIn } from "../../sources/plugin/folders.ts";
import { ruleFiles } from "../../sources/plugin/settings.ts";
import { folders } from "../../sources/project/layout.ts";
import { findScripts, SCRIPT, TEST_OR_TYPES } from "../../sources/project/scan.ts";
import { entriesOf, unlessUnreadable } from "../files.ts";

/** The files that a server is made from. */
export interface Inputs {
  /** The files that a search of the project finds. A new one counts as a change. */
  readonly found: readonly string[];
  /**
   * The files that have been imported or named in a problem. One can join this list without having changed, as when a
   * call imports it.
   */
  readonly used: readonly string[];
  /** False if a file failed to load. It may then have imports that are not known yet. */
  readonly isComplete: boolean;
}

/**
 * Loads the files again. `isSuperseded` tells whether there has been a newer save. If the load gives up for that reason,
 * it resolves to false, and is called again with the files of both saves.
 */
export type Reload = (changed: readonly string[], isSuperseded: () => boolean) => Promise<boolean>;

/** An editor saves in several steps. Nothing is loaded until the files have been unchanged for this long. */
const DEBOUNCE_MS = 20;
const MAX_ROUNDS = 25;
const SWEEP_INTERVAL_MS = 1000;

/**
 * Calls `reload` when inputs have changed, never twice at once. An event of the file system only triggers a check,
 * which compares each input's inode, size and time. So a tool that writes into its project causes no reload, a large
 * repository costs nothing, and a periodic check covers mounts that send no events. A watcher that relies on events,
 * such as chokidar, also misses a save between the loading of a file and the start of its watch.
 */
export class Watcher {
  readonly #inputs: () => Inputs;
  readonly #reload: Reload;
  /** The files that have changed since the last load. */
  readonly #changed = new Set<string>();
  readonly #stamps = new Map<string, string>();
  readonly #folders = new Map<string, FSWatcher>();
  readonly #check = coalesce(() => this.#reloadIfChanged());
  #debounceTimer: NodeJS.Timeout | undefined;
  #loadedAt: number;

  /** `loadedAt` is the time at which the first load began. A file that was saved after that counts as changed. */
  constructor(inputs: () => Inputs, loadedAt: number, reload: Reload) {
    this.#inputs = inputs;
    this.#loadedAt = loadedAt;
    this.#reload = reload;
  }

  /** Starts watching. The watch lasts as long as the process, and does not keep the process alive. */
  start(): void {
    const { found } = this.#inputs();
    for (const file of found) if (!wasTouchedSince(file, this.#loadedAt)) this.#stamps.set(file, stampOf(file));
    setInterval(() => void this.#check(), SWEEP_INTERVAL_MS).unref();
    void this.#check();
  }

  async #reloadIfChanged(): Promise<void> {
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const inputs = this.#inputs();
      const hasChanged = this.#compare(inputs);
      if (inputs.isComplete) this.#forgetOthers(inputs);
      // An empty file is most likely about to be filled.
      if (!hasChanged && ![...this.#changed].some(isEmpty)) break;
      await sleep(DEBOUNCE_MS);
    }
    if (this.#changed.size === 0) return;

    const changed = [...this.#changed];
    this.#changed.clear();
    this.#loadedAt = Date.now();
    const isDone = await this.#reload(changed, () => this.#compare(this.#inputs()) || this.#changed.size > 0);
    if (!isDone) for (const file of changed) this.#changed.add(file);
    this.#scheduleCheck();
  }

  /** Records the files that have changed since the last comparison, and returns whether there were any. */
  #compare({ found, used }: Inputs): boolean {
    for (const file of found) if (!this.#stamps.has(file)) this.#stamps.set(file, "");
    for (const file of used) {
      if (!this.#stamps.has(file)) this.#stamps.set(file, wasTouchedSince(file, this.#loadedAt) ? "" : stampOf(file));
    }
    this.#watch(new Set([...found, ...used].map((file) => dirname(file))));

    let hasChanged = false;
    for (const [file, before] of this.#stamps) {
      const stamp = stampOf(file);
      if (stamp === before) continue;
      this.#stamps.set(file, stamp);
      this.#changed.add(file);
      hasChanged = true;
    }
    return hasChanged;
  }

  #forgetOthers({ found, used }: Inputs): void {
    const wanted = new Set([...found, ...used, ...this.#changed]);
    for (const file of this.#stamps.keys()) if (!wanted.has(file)) this.#stamps.delete(file);
  }

  /** Schedules a check. Later events do not postpone it, since a busy log file beside the tools would then delay it for ever. */
  #scheduleCheck(): void {
    if (this.#debounceTimer) return;
    this.#debounceTimer = setTimeout(() => {
      this.#debounceTimer = undefined;
      void this.#check();
    }, DEBOUNCE_MS).unref();
  }

  #watch(folders: ReadonlySet<string>): void {
    for (const [folder, watcher] of this.#folders) {
      if (folders.has(folder)) continue;
      watcher.close();
      this.#folders.delete(folder);
    }
    for (const folder of folders) {
      if (this.#folders.has(folder)) continue;
      try {
        const watcher = watch(folder, { persistent: false }, () => this.#scheduleCheck());
        watcher.on("error", () => this.#folders.delete(folder));
        this.#folders.set(folder, watcher);
      } catch {
        // The folder is missing, or the system has no watches left. The periodic check still covers it.
      }
    }
  }
}

/** Returns undefined for a path that is missing, or is a link that leads to itself. Loading the file will report that. */
function stat(file: string): Stats | undefined {
  return unlessUnreadable(() => statSync(file, { throwIfNoEntry: false }));
}

/** Returns a text that changes whenever the file is written, replaced, created or removed. */
export function stampOf(file: string): string {
  const stats = stat(file);
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : "";
}

function wasTouchedSince(file: string, time: number): boolean {
  return (stat(file)?.ctimeMs ?? 0) > time;
}

function isEmpty(file: string): boolean {
  return stat(file)?.size === 0;
}

/** The files that decide what a project serves, or how its imports resolve. */
const SETTINGS =
  /^(toolwright\.config\.[cm]?[jt]s|(mend-)?package(-lock)?\.json|(pnpm-lock\.yaml|yarn\.lock|bun\.lock)|tsconfig\.json|(opencode|mendcode)\.jsonc?|mcp\.ya?ml)$/;

/** Returns the files that loading the project at `root` would read now. */
export function projectFiles(root: string): string[] {
  const bases = basesOf(root);
  const agents = bases.flatMap(agentFolders);
  const settings = [...bases, ...agents, join(root, "config")].flatMap((folder) =>
    entriesOf(folder)
      .filter(({ name }) => SETTINGS.test(name))
      .map(({ name }) => join(folder, name)),
  );
  return [
    ...settings,
    ...(agents.length > 0 ? searchFolder(root, ruleFiles) : []),
    ...bases.map((base) => join(base, STATE_FILE)),
    ...folders.flatMap((folder) => searchFolder(join(root, folder), findScripts)),
    ...agents.flatMap(toolFoldersIn).flatMap((folder) => searchFolder(folder, toolFilesIn)),
  ];
}

/** Returns the folder itself if it cannot be searched, so that the watch goes on and the next load reports the error. */
function searchFolder(folder: string, find: (folder: string) => readonly string[]): readonly string[] {
  return unlessUnreadable(() => find(folder)) ?? [folder];
}

/** Returns the files that could be the missing import of a file that does not load. */
export function possibleHelpers(folder: string, depth = 3): string[] {
  return entriesOf(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) return isImportable(path) ? path : [];
    return depth > 0 && !/^(\.|node_modules$)/.test(entry.name) ? possibleHelpers(path, depth - 1) : [];
  });
}

function isImportable(file: string): boolean {
  return [SCRIPT, TEXT_FILE, /\.json$/].some((kind) => kind.test(file)) && !TEST_OR_TYPES.test(file);
}
