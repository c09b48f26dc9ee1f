import { readFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../core/errors.ts";
import type { Logger } from "../../core/log.ts";
import { writeFileAtomically } from "../write-whole.ts";
import { HASH, hashOf } from "./hash.ts";

/** Downloads that have been verified, by hash. Without a `home` they last only as long as this object. */
export class Cache {
  readonly #texts = new Map<string, string>();
  readonly #home: string | undefined;
  readonly #log: Logger;

  constructor(home: string | undefined, log: Logger) {
    this.#home = home;
    this.#log = log;
  }

  /** What is on disk is hashed again, so a damaged file is only a miss. */
  get(hash: string): string | undefined {
    if (this.#texts.has(hash) || this.#home === undefined || !HASH.test(hash)) return this.#texts.get(hash);
    try {
      const text = readFileSync(fileOf(this.#home, hash), "utf8");
      if (hashOf(text) === hash) this.#texts.set(hash, text);
    } catch {
      // It is downloaded instead.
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
