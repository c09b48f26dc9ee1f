import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import type { ManifestLocation } from "../../core/location.ts";
import type { Logger } from "../../core/log.ts";
import { closest } from "../../core/spelling.ts";
import type { Network } from "../../sandbox/net/network.ts";
import { checkHeaders } from "../locations.ts";
import { parseManifest, type FieldError, type FieldPath, type ManifestDocument } from "./document.ts";
import { labelOf, toFileOrUrl, type FileOrUrl } from "./file-or-url.ts";
import { Reader, UnreachableError } from "./reader.ts";
import { optionalFields, type Manifest } from "./schema.ts";
import type { Cache } from "./scripts.ts";
import { checkHash, TrustRecord } from "./trust.ts";

export interface OpenedManifest {
  readonly manifest: Manifest;
  readonly document: ManifestDocument;
  readonly text: string;
  readonly target: FileOrUrl;
  /** The folder at which the manifest's paths start. A remote manifest has none. */
  readonly folder: string | undefined;
}

interface OpenOptions {
  readonly network: Network;
  readonly cache: Cache;
  readonly log: Logger;
  /** The folder for trust records. If it is undefined, there is no trust on first use. */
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
  // The manifest is parsed before it is trusted, so that fixing a broken one does not count as a change.
  const parsed = parseManifest(text, labelOf(target), { isRemote });
  if (location.trustChanged) trust()?.accept(text);
  else trust()?.check(text);
  if (isRemote) cache.add(text);
  return { ...parsed, text, target, folder: isRemote ? undefined : dirname(target) };
}

/** Warns of likely mistakes that the format allows, each with its line and field. */
export function checkMistakes({ manifest, document, folder }: OpenedManifest, log: Logger): void {
  const misspelt = misspeltFields(document.toData(), manifest, []);
  // A misspelt `destructiveHint` is an error, since it would exempt the tool from the guards for destructive tools.
  const hint = misspelt.find(([path]) => path[0] === "tools" && closest(String(path.at(-1)), ["destructiveHint"]));
  if (hint)
    throw new SetupError(document.describe(hint[0], 'is not known. Write "destructiveHint" under "annotations".'));
  const mistakes = [...misspelt, ...missingScripts(manifest, folder), ...misspeltPlaceholders(manifest)];
  for (const [path, complaint] of mistakes) log("warn", document.describe(path, complaint));
}

/** Returns the fields that were dropped on the way from `written` to `read`. */
function misspeltFields(written: unknown, read: unknown, path: FieldPath): FieldError[] {
  if (Array.isArray(written))
    return written.flatMap((item, index) => misspeltFields(item, getOwn(read, index), [...path, index]));
  if (!isRecord(written) || !isRecord(read)) return [];
  return Object.entries(written).flatMap(([key, value]): FieldError[] => {
    if (Object.hasOwn(read, key)) return misspeltFields(value, read[key], [...path, key]);
    const meant = closest(key, optionalFields);
    return meant && meant !== key ? [[[...path, key], `is ignored. Did you mean "${meant}"?`]] : [];
  });
}

function missingScripts({ tools }: Manifest, folder: string | undefined): FieldError[] {
  const missing = [...tools.entries()].filter(([, { action }]) => {
    const target = toFileOrUrl(action, folder);
    return typeof target === "string" && !existsSync(target);
  });
  return missing.map(([index]) => [["tools", index, "action"], "names no file that exists."]);
}

/** Finds placeholders that are close to an argument's name. Others are ignored, as a prompt may quote a template. */
function misspeltPlaceholders({ prompts }: Manifest): FieldError[] {
  return prompts.flatMap(({ args, messages = [] }, prompt) => {
    const names = args.map(({ name }) => name).filter((name) => /^\w+$/.test(name));
    return messages.flatMap(({ content }, message) =>
      [...JSON.stringify(content).matchAll(/\{\{([\w -]{1,64})\}\}/g)].flatMap(([written, name]): FieldError[] => {
        const meant = names.includes(name!) ? undefined : closest(name!, names);
        const path = ["prompts", prompt, "messages", message, "content"];
        return meant ? [[path, `has ${written}, which is never filled in. Did you mean {{${meant}}}?`]] : [];
      }),
    );
  });
}
