import { watch, type FSWatcher } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { coalesce } from "../../core/coalesce.ts";
import { isEmpty, stampOf, wasTouchedSince } from "./stamps.ts";

/** The files that a server is made from. */
export interface Inputs {
  /** Those that are found by looking. One that appears is a change. */
  readonly found: readonly string[];
  /** Those that have turned out to matter. One can appear without being new, as when a call imports it. */
  readonly used: readonly string[];
}

/** A save is several steps. Nothing is loaded until they have paused for this long. */
const SETTLE = 20;
const MAX_ROUNDS = 25;
const SWEEP = 1000;

/**
 * Calls `onChange` when inputs have changed, never twice at once. Events only say when to look, and the files' stamps
 * decide. So a tool that writes into its project causes no reload, a large repository costs nothing, and the sweep
 * covers mounts that send no events.
 */
export class Watcher {
  readonly #inputs: () => Inputs;
  readonly #onChange: (files: string[]) => Promise<void>;
  readonly #stamps = new Map<string, string>();
  readonly #folders = new Map<string, FSWatcher>();
  readonly #look = coalesce(() => this.#reloadIfChanged());
  #settling: NodeJS.Timeout | undefined;
  #loadedAt: number;

  /** `loadedAt` is when the files began to be read. One that was saved after that counts as changed. */
  constructor(inputs: () => Inputs, loadedAt: number, onChange: (files: string[]) => Promise<void>) {
    [this.#inputs, this.#loadedAt, this.#onChange] = [inputs, loadedAt, onChange];
  }

  /** It goes on for the life of the process, and does not keep that alive. */
  start(): void {
    const { found } = this.#inputs();
    for (const file of found) if (!wasTouchedSince(file, this.#loadedAt)) this.#stamps.set(file, stampOf(file));
    setInterval(() => void this.#look(), SWEEP).unref();
    void this.#look();
  }

  async #reloadIfChanged(): Promise<void> {
    const changed = new Set<string>();
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const files = this.#compare();
      // An empty file is most likely about to be filled.
      if (files.length === 0 && ![...changed].some(isEmpty)) break;
      for (const file of files) changed.add(file);
      await sleep(SETTLE);
    }
    if (changed.size === 0) return;
    this.#loadedAt = Date.now();
    await this.#onChange([...changed]);
    this.#lookSoon();
  }

  /** The files that have changed since this was last asked. */
  #compare(): string[] {
    const { found, used } = this.#inputs();
    for (const file of found) if (!this.#stamps.has(file)) this.#stamps.set(file, "");
    for (const file of used) {
      if (!this.#stamps.has(file)) this.#stamps.set(file, wasTouchedSince(file, this.#loadedAt) ? "" : stampOf(file));
    }
    this.#watch(new Set([...found, ...used].map((file) => dirname(file))));

    const changed: string[] = [];
    for (const [file, before] of this.#stamps) {
      const stamp = stampOf(file);
      if (stamp !== before) changed.push(file);
      this.#stamps.set(file, stamp);
    }
    return changed;
  }

  /** Not put off by later events, since a busy log file beside the tools would put it off for ever. */
  #lookSoon(): void {
    if (this.#settling) return;
    this.#settling = setTimeout(() => {
      this.#settling = undefined;
      void this.#look();
    }, SETTLE).unref();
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
        const watcher = watch(folder, { persistent: false }, () => this.#lookSoon());
        this.#folders.set(
          folder,
          watcher.on("error", () => this.#folders.delete(folder)),
        );
      } catch {
        // The folder is not there, or the system has no watches left. The sweep still sees it.
      }
    }
  }
}
