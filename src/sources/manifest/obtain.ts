import type { Logger } from "../../core/context.ts";
import { SetupError } from "../../core/errors.ts";
import type { Cache } from "./cache.ts";
import { hashOf, nearMiss } from "./hash.ts";
import { labelOf, type Place } from "./place.ts";
import { Unreachable, type Reader } from "./reader.ts";

/** Throws unless `text` has the hash. */
export function verify(text: string, expected: string, place: Place, fix = ""): void {
  const actual = hashOf(text);
  if (actual === expected) return;
  throw new SetupError(
    `Hash mismatch for ${labelOf(place)}: expected ${expected}, but it is ${actual}.${nearMiss(text, expected) || fix}`,
  );
}

/** Gives scripts that have their hash. A file is read for each call; a download is kept, by its hash and not by its URL. */
export function scriptSupply(reader: Reader, cache: Cache): (place: Place, hash: string) => Promise<string> {
  // Calls come here before the sandbox's queue, so they share a download. It belongs to none, and none can cancel it.
  const downloads = new Map<string, Promise<string>>();
  const read = async (place: Place, hash: string, fix?: string): Promise<string> => {
    const text = await reader.text(place);
    verify(text, hash, place, fix);
    if (place instanceof URL) cache.add(text);
    return text;
  };
  return async (place, hash) => {
    if (!(place instanceof URL))
      return read(place, hash, ' If the change is yours, run "toolwright rehash" and load the manifest again.');
    const key = `${hash} ${place.href}`;
    const known = cache.get(hash) ?? downloads.get(key);
    if (known !== undefined) return known;
    const download = read(place, hash).finally(() => downloads.delete(key));
    downloads.set(key, download);
    return download;
  };
}

/** A manifest's text. If its server cannot be reached, the copy with the hash that is `expected` will do. */
export async function obtainManifest(
  place: Place,
  { reader, cache, expected, log }: { reader: Reader; cache: Cache; expected: () => string | undefined; log: Logger },
): Promise<string> {
  try {
    return await reader.text(place);
  } catch (error) {
    const kept = error instanceof Unreachable ? cache.get(expected() ?? "") : undefined;
    if (kept === undefined) throw error;
    log("warn", `Using the last verified copy of the manifest. ${(error as Error).message}`);
    return kept;
  }
}
