import { readFileSync, realpathSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf, SetupError } from "../../core/errors.ts";
import { writeWhole } from "../write-whole.ts";
import { hashOf, hexDigest, nearMiss } from "./hash.ts";
import { labelOf, type Place } from "./place.ts";

/**
 * Trust on first use, for one manifest. A record is kept under what the manifest is: its whole URL or absolute path.
 * git-doc-mcp kept one under the argument as typed, so until there is a record of ours, those are looked for too.
 */
export class Trust {
  readonly #home: string;
  readonly #place: Place;
  /** What our records are kept under. */
  readonly #names: readonly string[];
  /** What those of git-doc-mcp may be kept under. */
  readonly #spellings: readonly string[];

  constructor(home: string, place: Place, typed: string) {
    this.#home = home;
    this.#place = place;
    if (place instanceof URL) {
      this.#names = [place.href.replace(/#.*/s, "")];
      this.#spellings = [typed];
    } else {
      const near = relative(process.cwd(), place);
      // Under both, so that neither another link to the file nor a link put in its place is a first use.
      this.#names = [...new Set([place, realpathSync(place)])];
      this.#spellings = [typed, near, `.${sep}${near}`, pathToFileURL(place).href];
    }
  }

  /** The hashes on record. The manifest has to match them all. */
  recorded(): string[] {
    const own = this.#names.flatMap((name) => this.#read(name) ?? []);
    return own.length > 0 ? own : this.#spellings.flatMap((name) => this.#read(name) ?? []).slice(0, 1);
  }

  /** Throws if the manifest has changed, and else records it. */
  check(text: string): void {
    const hash = hashOf(text);
    const previous = this.recorded().find((recorded) => recorded !== hash);
    if (previous === undefined) return this.accept(text);
    const own = this.#place instanceof URL ? "" : ' After an edit of your own, "toolwright rehash" accepts it too.';
    throw new SetupError(
      `The manifest ${labelOf(this.#place)} has changed since it was last used: it was ${previous}, and is now ${hash}.` +
        `${nearMiss(text, previous)} If you expected that, pass --trust-changed.${own}`,
    );
  }

  accept(text: string): void {
    const hash = hashOf(text);
    for (const name of this.#names.filter((it) => this.#read(it) !== hash)) {
      try {
        writeWhole(this.#fileOf(name), hash);
      } catch (error) {
        throw new SetupError(`Cannot record trust: ${messageOf(error)}. Pin it with --manifest-hash ${hash} instead.`);
      }
    }
  }

  #read(name: string): string | undefined {
    try {
      return readFileSync(this.#fileOf(name), "utf8").trim();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
      throw new SetupError(`Cannot read the trust record ${this.#fileOf(name)}: ${messageOf(error)}`);
    }
  }

  #fileOf(name: string): string {
    return join(this.#home, "trust", hexDigest(name).slice(0, 16), "manifest.trust");
  }
}
