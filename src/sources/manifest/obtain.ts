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

/** A script that has its hash. A file is read for each call; a download is kept, by its hash and not by its URL. */
export async function obtainScript(
  place: Place,
  hash: string,
  { reader, cache, signal }: { reader: Reader; cache: Cache; signal: AbortSignal },
): Promise<string> {
  const isRemote = place instanceof URL;
  const kept = isRemote ? cache.get(hash) : undefined;
  if (kept !== undefined) return kept;
  const text = await reader.text(place, signal);
  verify(
    text,
    hash,
    place,
    isRemote ? "" : ' If the change is yours, run "toolwright rehash" and load the manifest again.',
  );
  if (isRemote) cache.add(text);
  return text;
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
