import type { Cache } from "./cache.ts";
import { checkHash } from "./hash.ts";
import { labelOf, type FileOrUrl } from "./place.ts";
import { UnreachableError, type Reader } from "./reader.ts";

/** Where a tool's script is, and the hash that it must have. */
export interface ScriptReference {
  readonly target: FileOrUrl;
  readonly hash: string;
}

/** A manifest could otherwise fill the disk with scripts that nobody calls. */
const MAX_PREFETCHED = 100;
const REHASH = ' If the change is yours, run "toolwright rehash" and load the manifest again.';

/** Gives scripts that have their hash. A file is read for each call; a download is kept, by its hash and not by its URL. */
export class ScriptLoader {
  readonly #reader: Reader;
  readonly #cache: Cache;
  /** Calls come here before the sandbox's queue, so they share a download. It belongs to none, and none can cancel it. */
  readonly #downloads = new Map<string, Promise<string>>();
  #toPrefetch: readonly ScriptReference[];
  #isClosed = false;

  /** Once any remote script has been asked for, those in `toPrefetch` are downloaded too, so that they work offline. */
  constructor(reader: Reader, cache: Cache, toPrefetch: readonly ScriptReference[]) {
    this.#reader = reader;
    this.#cache = cache;
    this.#toPrefetch = toPrefetch.filter(({ target }) => target instanceof URL).slice(0, MAX_PREFETCHED);
  }

  async get(script: ScriptReference): Promise<string> {
    if (!(script.target instanceof URL)) return this.#read(script, REHASH);
    const source = await this.#download(script);
    void this.#prefetch();
    return source;
  }

  /** Starts no more downloads of its own accord. */
  close(): void {
    this.#isClosed = true;
  }

  async #read({ target, hash }: ScriptReference, fix?: string): Promise<string> {
    const source = await this.#reader.text(target);
    checkHash(source, hash, labelOf(target), fix);
    return source;
  }

  async #download(script: ScriptReference): Promise<string> {
    const key = `${script.hash} ${String(script.target)}`;
    const known = this.#cache.get(script.hash) ?? this.#downloads.get(key);
    if (known !== undefined) return known;
    const download = this.#read(script);
    this.#downloads.set(key, download);
    try {
      const source = await download;
      this.#cache.add(source);
      return source;
    } finally {
      this.#downloads.delete(key);
    }
  }

  /** One at a time, and once. A failure is left for the script's own call to report. */
  async #prefetch(): Promise<void> {
    const scripts = this.#toPrefetch;
    this.#toPrefetch = [];
    for (const script of scripts) {
      const outcome = await this.#download(script).catch((error: unknown) => error);
      if (this.#isClosed || outcome instanceof UnreachableError) return;
    }
  }
}
