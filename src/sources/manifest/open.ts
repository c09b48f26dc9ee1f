import { dirname } from "node:path";
import type { ManifestLocation } from "../../core/location.ts";
import type { Logger } from "../../core/log.ts";
import type { Network } from "../../sandbox/net/network.ts";
import { checkHeaders } from "../headers.ts";
import type { Cache } from "./cache.ts";
import type { ManifestDocument } from "./document.ts";
import { checkHash } from "./hash.ts";
import { parseManifest } from "./parse.ts";
import { labelOf, toFileOrUrl, type FileOrUrl } from "./place.ts";
import { Reader, UnreachableError } from "./reader.ts";
import type { Manifest } from "./schema.ts";
import { TrustRecord } from "./trust.ts";

export interface OpenedManifest {
  readonly manifest: Manifest;
  readonly document: ManifestDocument;
  readonly text: string;
  readonly target: FileOrUrl;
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

const MAX_MANIFEST_LENGTH = 4 * 1024 * 1024;

/** Reads a manifest, and checks it against its pin or else against what it was when last used. */
export async function openManifest(location: ManifestLocation, options: OpenOptions): Promise<OpenedManifest> {
  const { network, cache, log, trustHome } = options;
  const typed = String(location.manifest);
  const target = toFileOrUrl(typed, process.cwd());
  const isRemote = target instanceof URL;
  const pin = location.hash?.toLowerCase();
  const trust = (): TrustRecord | undefined =>
    pin === undefined && trustHome !== undefined ? new TrustRecord(trustHome, target, typed) : undefined;

  const reader = new Reader(network, {
    allowHttp: location.allowHttp,
    maxCharacters: MAX_MANIFEST_LENGTH,
    headers: checkHeaders(location.headers),
    origins: isRemote ? [target.origin] : [],
  });
  const text = await reader.text(target).catch((error: unknown) => {
    if (!(error instanceof UnreachableError)) throw error;
    const kept = cache.get(pin ?? trust()?.recorded()[0] ?? "");
    if (kept === undefined) throw error;
    log("warn", `Using the last verified copy of the manifest. ${error.message}`);
    return kept;
  });
  if (pin !== undefined) checkHash(text, pin, labelOf(target));
  // Before it is trusted, so that mending a broken manifest does not count as a change.
  const parsed = parseManifest(text, labelOf(target), { isRemote });
  if (location.trustChanged) trust()?.accept(text);
  else trust()?.check(text);
  if (isRemote) cache.add(text);
  return { ...parsed, text, target, folder: isRemote ? undefined : dirname(target) };
}
