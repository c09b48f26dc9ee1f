import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { SetupError } from "../../core/errors.ts";
import { isWebUrl } from "../locations.ts";
import { ancestry, displayPath, isInside, pathIn } from "../paths.ts";

/** A URL on the web, or an absolute path. */
export type FileOrUrl = URL | string;

/** Hidden folders in which a repository keeps what it publishes. */
const PUBLIC_FOLDERS = new Set([".github", ".mcp"]);
/** The files that mark the top of a package, and that of a bundle. */
const PACKAGE_FILES = ["package.json", "manifest.json"];

/** Whether `text` is a web URL or a path. One letter before a colon is a Windows drive, not a scheme. */
export function isLocation(text: string): boolean {
  return isWebUrl(text) ? URL.canParse(text) : !/^[a-z][a-z\d+.-]+:/i.test(text);
}

/** Resolves a location against `folder`. A remote manifest has no folder, and so cannot name a file. */
export function toFileOrUrl(location: string, folder: string | undefined): FileOrUrl {
  if (isWebUrl(location) && URL.canParse(location)) return new URL(location);
  if (folder === undefined) throw new SetupError(`A remote manifest cannot read local files, such as ${location}.`);
  if (/^file:/i.test(location)) return fileURLToPath(location);
  if (isLocation(location)) return resolve(folder, location);
  throw new SetupError(`${location} is neither an http or https URL nor a file's path.`);
}

/**
 * Throws unless a manifest in `folder` may serve the file at `path`. Somebody else may have written the manifest, so it
 * is kept from the user's keys and documents, and from the system's files, where /proc has the server's variables.
 */
export function checkServable(path: string, folder: string): void {
  const file = realpathSync(path);
  const own = realpathSync(folder);
  if (!isInside(projectOf(own), file)) throw new Error("it is outside the manifest's project. Copy it in there.");
  const common = ancestry(own).find((ancestor) => isInside(ancestor, file))!;
  const names = pathIn(common, file).split("/");
  if (names.some((name) => name.startsWith(".") && !PUBLIC_FOLDERS.has(name)))
    throw new Error("a manifest cannot serve a hidden file. Copy it to a name without a leading dot.");
}

/** Returns the repository or else the package around `folder`. Failing that, it is `folder` or the one above `.mcp`. */
function projectOf(folder: string): string {
  const home = existsSync(homedir()) ? realpathSync(homedir()) : homedir();
  const all = ancestry(folder);
  // These hold other people's projects and the user's own files, whatever marks them.
  const end = all.findIndex((one) => one === dirname(one) || isInside(one, home) || basename(one) === "node_modules");
  const candidates = all.slice(0, end);
  const repository = candidates.find((one) => existsSync(join(one, ".git")));
  const outward = PUBLIC_FOLDERS.has(basename(folder)) ? candidates.slice(1) : candidates;
  const packaged = outward.findLast((one) => PACKAGE_FILES.some((name) => existsSync(join(one, name))));
  return repository ?? packaged ?? outward[0] ?? folder;
}

/** Names a file or URL for messages. A URL's query and credentials are left out, as they may hold a token. */
export function labelOf(target: FileOrUrl): string {
  return target instanceof URL ? `${target.origin}${target.pathname}` : displayPath(target);
}
