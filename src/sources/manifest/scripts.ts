import { readFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../core/errors.ts";
import type { Logger } from "../../core/log.ts";
import { writeFileAtomically } from "../atomic-write.ts";
import { labelOf, type FileOrUrl } from "./file-or-url.ts";
import { UnreachableError, type Reader } from "./reader.ts";
import { checkHash, HASH, hashOf } from "./trust.ts";

interface ScriptReference {
  readonly target: FileOrUrl;
  readonly hash: string;
}

/** A manifest could otherwise fill the disk with scripts that nobody calls. */
const MAX_PREFETCHED = 100;
const REHASH = ' If the change is yours, run "toolwright rehash" and load the manifest again.';

/** Loads scripts and verifies their hashes. A file is read for each call, and a download is cached by its hash. */
export class ScriptLoader {
  readonly #reader: Reader;
  readonly #cache: Cache;
  /** The downloads in progress. Concurrent calls share one, so no call can cancel it. */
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

  /** Stops the prefetching. */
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
    const download = this.#read(script).finally(() => this.#downloads.delete(key));
    this.#downloads.set(key, download);
    const source = await download;
    this.#cache.add(source);
    return source;
  }

  /** Downloads the remaining scripts one at a time. A failure is reported later, when that script is called. */
  async #prefetch(): Promise<void> {
    const scripts = this.#toPrefetch;
    this.#toPrefetch = [];
    for (const script of scripts) {
      const outcome = await this.#download(script).catch((error: unknown) => error);
      if (this.#isClosed || outcome instanceof UnreachableError) return;
    }
  }
}

/** Downloads that have been verified, by hash. Without a `home` they last only as long as this object. */
export class Cache {
  readonly #texts = new Map<string, string>();
  readonly #home: string | undefined;
  readonly #log: Logger;

  constructor(home: string | undefined, log: Logger) {
    this.#home = home;
    this.#log = log;
  }

  /** Returns a cached text. A file is hashed again when it is read, so a damaged one is only a cache miss. */
  get(hash: string): string | undefined {
    if (this.#texts.has(hash) || this.#home === undefined || !HASH.test(hash)) return this.#texts.get(hash);
    try {
      const text = readFileSync(fileOf(this.#home, hash), "utf8");
      if (hashOf(text) === hash) this.#texts.set(hash, text);
    } catch {
      // A file that cannot be read is downloaded again.
    }
    return this.#texts.get(hash);
  }

  add(text: string): void {
    const hash = hashOf(text);
    if (this.get(hash) !== undefined) return;
    this.#texts.set(hash, text);
    try {
      if (this.#home !== undefined) writeFileAtomically(fileOf(this.#home, hash), text);
    } catch (error) {
      this.#log("warn", `A download cannot be kept for use offline: ${messageOf(error)}`);
    }
  }
}

function fileOf(home: string, hash: string): string {
  return join(home, "cache", hash.replace(":", "-"));
}
