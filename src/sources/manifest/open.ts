import { dirname } from "node:path";
import type { ManifestLocation } from "../../core/location.ts";
import type { Logger } from "../../core/log.ts";
import type { Network } from "../../sandbox/net/network.ts";
import { checkHeaders } from "../headers.ts";
import type { Cache } from "./cache.ts";
import type { ManifestDocument } from "./document.ts";
import { checkHash } from "./hash.ts";
import { parseManifest } from "./parse.ts";
import { labelOf, toPlace, type Place } from "./place.ts";
import { Reader, Unreachable } from "./reader.ts";
import type { Manifest } from "./schema.ts";
import { Trust } from "./trust.ts";

export interface OpenedManifest {
  readonly manifest: Manifest;
  readonly document: ManifestDocument;
  readonly text: string;
  readonly place: Place;
  /** Where its paths start. A remote manifest has none. */
  readonly folder: string | undefined;
}

interface OpenOptions {
  readonly network: Network;
  readonly cache: Cache;
  readonly log: Logger;
  /** Without one, there is no trust on first use. */
  readonly trustHome: string | undefined;
}

const MAX_MANIFEST = 4 * 1024 * 1024;

/** Reads a manifest, and checks it against its pin or else against what it was when last used. */
export async function openManifest(location: ManifestLocation, options: OpenOptions): Promise<OpenedManifest> {
  const { network, cache, log, trustHome } = options;
  const typed = String(location.manifest);
  const place = toPlace(typed, process.cwd());
  const isRemote = place instanceof URL;
  const pin = location.hash?.toLowerCase();
  const trust = (): Trust | undefined =>
    pin === undefined && trustHome !== undefined ? new Trust(trustHome, place, typed) : undefined;

  const reader = new Reader(network, {
    allowHttp: location.allowHttp,
    maxCharacters: MAX_MANIFEST,
    headers: checkHeaders(location.headers),
    origins: isRemote ? [place.origin] : [],
  });
  const text = await reader.text(place).catch((error: unknown) => {
    if (!(error instanceof Unreachable)) throw error;
    const kept = cache.get(pin ?? trust()?.recorded()[0] ?? "");
    if (kept === undefined) throw error;
    log("warn", `Using the last verified copy of the manifest. ${error.message}`);
    return kept;
  });
  if (pin !== undefined) checkHash(text, pin, labelOf(place));
  // Before it is trusted, so that mending a broken manifest does not count as a change.
  const parsed = parseManifest(text, labelOf(place), { isRemote });
  if (location.trustChanged) trust()?.accept(text);
  else trust()?.check(text);
  if (isRemote) cache.add(text);
  return { ...parsed, text, place, folder: isRemote ? undefined : dirname(place) };
}
