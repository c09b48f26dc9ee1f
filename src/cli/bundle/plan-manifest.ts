import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { messageOf, SetupError } from "../../core/errors.ts";
import { omitUndefined } from "../../core/json.ts";
import type { ManifestLocation } from "../../core/location.ts";
import { Network } from "../../sandbox/net/network.ts";
import { stderrLogger } from "../../server/logger.ts";
import { findManifest, isWebUrl, type Location } from "../../sources/locations.ts";
import { checkServable } from "../../sources/manifest/file-or-url.ts";
import { openManifest, type OpenedManifest } from "../../sources/manifest/open.ts";
import { embeddedLocations } from "../../sources/manifest/prompts-and-resources.ts";
import { Cache } from "../../sources/manifest/scripts.ts";
import { hashOf } from "../../sources/manifest/trust.ts";
import { ancestry, isFolder, isInside, pathIn } from "../../sources/paths.ts";
import { isAgentProject } from "../../sources/plugin/layers.ts";
import { isProject } from "../../sources/project/layout.ts";
import { toManifestOptions, type ManifestFlags } from "../flags/locations.ts";
import { ownFiles } from "./own-files.ts";
import { NO_FILES, SOURCE_FOLDER, type SourcePlan } from "./plan.ts";
import { publicAddress, secretSettings } from "./settings.ts";

/** A local manifest is packed with only the files that it names, since it often lies in a large repository. */
export async function planManifest(location: ManifestLocation & Location, flags: ManifestFlags): Promise<SourcePlan> {
  const opened = await readManifest(location, flags);
  const { name, version, description, secrets: declared } = opened.manifest;
  const common = { settings: secretSettings(declared), about: { name, version, description } };
  // Without a pin, each update of the bundle would be refused as a changed manifest.
  const pin = location.hash === undefined ? ["--manifest-hash", hashOf(opened.text)] : [];
  if (opened.folder === undefined)
    return { ...common, words: [...pin, ...publicAddress(location)], gather: () => NO_FILES };

  const file = join(realpathSync(opened.folder), basename(String(opened.target)));
  const only = [file, ...namedFiles(opened)];
  const root = ancestry(dirname(file)).find((folder) => only.every((named) => isInside(folder, named)))!;
  const start = `${location.prefix ?? "--manifest"}=`;
  return {
    ...common,
    words: [...pin, { start, path: `${SOURCE_FOLDER}/${pathIn(root, file)}` }],
    gather(secrets) {
      // The files of a folder that a prompt chooses from have not been checked yet.
      const mayPack = (found: string): boolean => found === file || isServable(found, dirname(file));
      return { ...ownFiles(root, SOURCE_FOLDER, { only, secrets, mayPack }), dependents: [] };
    },
  };
}

function isServable(path: string, folder: string): boolean {
  try {
    checkServable(path, folder);
    return true;
  } catch {
    return false;
  }
}

/** Returns the manifest in a folder, unless the folder is a project. */
export function manifestOfFolder(path: string): string | undefined {
  return isFolder(path) && !isProject(path) && !isAgentProject(path) ? findManifest(path) : undefined;
}

/** Reads a manifest without needing the values of its secrets, and without recording it as trusted. */
export async function readManifest(location: ManifestLocation, flags: ManifestFlags): Promise<OpenedManifest> {
  const { allowHosts = [], ...options } = omitUndefined(toManifestOptions(flags));
  const network = new Network([...allowHosts, ...(location.allowHosts ?? [])]);
  const deps = { network, cache: new Cache(undefined, stderrLogger), log: stderrLogger, trustHome: undefined };
  return openManifest({ ...location, ...options }, deps).finally(() => network.close());
}

/**
 * Returns the local files that a manifest names, and throws for one that may not be packed. Where a prompt's arguments
 * choose the file, the result has the folder that they choose from.
 */
export function namedFiles({ manifest, folder, document }: OpenedManifest): string[] {
  if (folder === undefined) return [];
  const named = [
    ...manifest.tools.map(({ action }) => action),
    ...manifest.resources.map(({ uri }) => uri),
    ...embeddedLocations(manifest.prompts),
  ];
  const toFile = (location: string): string => {
    const subject = `${document.label} names ${location}`;
    if (isAbsolute(location) || /^file:/i.test(location))
      throw new SetupError(`${subject}, which other machines lack. Give its path from the manifest.`);
    const file = resolve(realpathSync(folder), location.replace(/[^/]*\{\{.*/s, ""));
    if (!existsSync(file)) throw new SetupError(`${subject}, which does not exist.`);
    try {
      checkServable(file, folder);
    } catch (error) {
      throw new SetupError(`${subject}, which cannot be packed: ${messageOf(error)}`);
    }
    return file;
  };
  return named.filter((location) => !isWebUrl(location)).map(toFile);
}
