import type { Cache } from "./cache.ts";
import { checkHash } from "./hash.ts";
import { labelOf, type Place } from "./place.ts";
import { Unreachable, type Reader } from "./reader.ts";

/** Where a tool's script is, and the hash that it must have. */
export interface ScriptReference {
  readonly place: Place;
  readonly hash: string;
}

/** A manifest could otherwise fill the disk with scripts that nobody calls. */
const MAX_AHEAD = 100;
const REHASH = ' If the change is yours, run "toolwright rehash" and load the manifest again.';

/** Gives scripts that have their hash. A file is read for each call; a download is kept, by its hash and not by its URL. */
export class Scripts {
  readonly #reader: Reader;
  readonly #cache: Cache;
  /** Calls come here before the sandbox's queue, so they share a download. It belongs to none, and none can cancel it. */
  readonly #downloads = new Map<string, Promise<string>>();
  #ahead: readonly ScriptReference[];
  #isClosed = false;

  /** Once any remote script has been asked for, those in `ahead` are downloaded too, so that they work offline. */
  constructor(reader: Reader, cache: Cache, ahead: readonly ScriptReference[]) {
    this.#reader = reader;
    this.#cache = cache;
    this.#ahead = ahead.filter(({ place }) => place instanceof URL).slice(0, MAX_AHEAD);
  }

  async get(script: ScriptReference): Promise<string> {
    if (!(script.place instanceof URL)) return this.#read(script, REHASH);
    const source = await this.#download(script);
    void this.#downloadAhead();
    return source;
  }

  /** Starts no more downloads of its own accord. */
  close(): void {
    this.#isClosed = true;
  }

  async #read({ place, hash }: ScriptReference, fix?: string): Promise<string> {
    const source = await this.#reader.text(place);
    checkHash(source, hash, labelOf(place), fix);
    return source;
  }

  async #download(script: ScriptReference): Promise<string> {
    const key = `${script.hash} ${String(script.place)}`;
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
  async #downloadAhead(): Promise<void> {
    const scripts = this.#ahead;
    this.#ahead = [];
    for (const script of scripts) {
      const outcome = await this.#download(script).catch((error: unknown) => error);
      if (this.#isClosed || outcome instanceof Unreachable) return;
    }
  }
}
