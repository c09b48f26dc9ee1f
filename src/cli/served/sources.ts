import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { isProject, projectAt } from "../../sources/layout.ts";
import { findManifest, isWebUrl, toLocation, type Location } from "../../sources/locations.ts";
import { isAgentProject } from "../../sources/plugin/layers.ts";
import { findOnPath } from "../flags/find-on-path.ts";
import { toLocations, type SourceFlags } from "../flags/locations.ts";
import { UsageError } from "../usage.ts";

/** What an entry or a bundle serves: the built-in Gramps Web server, or sources. */
export type Served = "gramps" | readonly Location[];

/** The word `gramps` never means a folder, since a genealogist is likely to have one of that name. */
export function toServed(sources: readonly string[], flags: SourceFlags): Served {
  if (!sources.includes("gramps")) return toLocations(sources, flags).map((given) => toLocation(given, process.cwd()));
  if (sources.length === 1 && !flags.command && !flags.manifest) return "gramps";
  throw new UsageError('"gramps" is a server of its own, and takes no other source. For a folder, write ./gramps.');
}

/** The location's path or URL, or its command. */
export function wordsOf(location: Location): readonly string[] {
  if ("command" in location)
    return location.command.map((word, index) => (index === 0 ? findProgram(word) : ifPath(word)));
  return [String("path" in location ? location.path : "url" in location ? location.url : location.manifest)];
}

/** The location as a command line gives it, were it at `target`. */
export function asArguments(location: Location, [target = "", ...rest] = wordsOf(location)): string[] {
  const { prefix } = location;
  if ("command" in location) return [...(prefix ? ["--prefix", prefix] : []), "--", target, ...rest];
  if (prefix) return [`${prefix}=${target}`];
  // As a flag, a manifest's name needs no particular ending.
  return "manifest" in location && !/\.(ya?ml|json)([?#]|$)/i.test(target) ? ["--manifest", target] : [target];
}

/** Catches a slip before anything is written. Whether the source loads shows only when it runs. */
export function checkPresent(location: Location): void {
  const [target = ""] = wordsOf(location);
  if (isWebUrl(target) || target.startsWith("file:")) return;
  if (!existsSync(target))
    throw new SetupError(`There is no ${"command" in location ? "program" : "folder or file"} ${target}.`);
  if (!("path" in location) || location.home || !statSync(target).isDirectory()) return;
  if (isProject(target) || isAgentProject(target) || findManifest(target)) return;
  const around = projectAt(target);
  throw new SetupError(
    around
      ? `${target} is not a project, but lies in one. Name ${around}, or run this there.`
      : `${target} is not a project. Name the folder that has the tools, or run "toolwright init".`,
  );
}

/** A client that is started from the desktop has a shorter PATH than a shell has. */
function findProgram(name: string): string {
  return /[\\/]/.test(name) ? resolve(name) : (findOnPath(name) ?? name);
}

/** A bare word such as `run` stays as it is, even if a folder has that name. */
function ifPath(word: string): string {
  const [, flag = "", value = word] = /^(--[\w-]+=)(.+)$/s.exec(word) ?? [];
  return /[.\\/]/.test(value) && existsSync(value) ? flag + resolve(value) : word;
}
