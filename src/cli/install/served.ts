import { existsSync, statSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { isProject, projectAt } from "../../sources/layout.ts";
import { findManifest, isWebUrl, toLocation, type Location } from "../../sources/locations.ts";
import { isAgentProject } from "../../sources/plugin/layers.ts";
import { toLocations, type SourceFlags } from "../locations.ts";
import { UsageError } from "../usage.ts";
import { hideSecrets } from "./secrets.ts";

/** What an entry or a bundle serves: the built-in Gramps Web server, or sources. */
export type Served = "gramps" | readonly Location[];

/** Parts of a path, a host or a command that say nothing about which server it is. */
const GENERIC =
  /^(\.?mcp|index|main|master|head|refs|heads|raw|dist|build|src|bin|server|www|api|run|exec|node|npx|bunx?|deno|uvx?|python[\d.]*|docker|\d*)$/i;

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

/** A name that every client accepts. Finding it runs nothing, and works for a folder that is gone. */
export function defaultName(served: Served): string {
  if (served === "gramps") return served;
  const telling = nameParts(served[0]!)
    .filter((part) => !/^manifest\./i.test(part))
    .map((part) => part.replace(/(?<=.)(\.([cm]?[jt]s|py|ya?ml|json|exe|cmd)|@[\w.^~-]+)$/i, ""))
    .find((part) => !GENERIC.test(part));
  // Gemini CLI's rules mistake an underscore for the end of the name.
  return (
    (telling ?? "")
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .match(/[a-z\d]+/gi)
      ?.join("-")
      .slice(0, 64) ?? "tools"
  );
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

/** The most telling first. */
function nameParts(location: Location): string[] {
  if ("url" in location)
    return new URL(location.url).hostname
      .replace(/(?<=[a-z])\.[a-z]+$/, "")
      .split(".")
      .toReversed();
  const [first = "", ...rest] = wordsOf(location);
  const parts = (word: string): string[] =>
    (isWebUrl(word) ? new URL(word).pathname : word).split(/[\\/]/).toReversed();
  if (!("command" in location)) return parts(first);
  // The name is shown, so no secret may become it.
  const shown = hideSecrets(rest).filter((word, index) => word === rest[index]);
  return [parts(first)[0]!, ...shown.filter((word) => !/^-|=|:/.test(word) || existsSync(word)).flatMap(parts)];
}

/** A client that is started from the desktop has a shorter PATH than a shell has. */
function findProgram(name: string): string {
  if (/[\\/]/.test(name)) return resolve(name);
  const endings = process.platform === "win32" ? [".exe", ".cmd", ".bat", ""] : [""];
  const folders = (process.env["PATH"] ?? "").split(delimiter);
  const files = folders.flatMap((folder) => endings.map((ending) => resolve(join(folder, name + ending))));
  return files.find((file) => existsSync(file) && statSync(file).isFile()) ?? name;
}

/** A bare word such as `run` stays as it is, even if a folder has that name. */
function ifPath(word: string): string {
  const [, flag = "", value = word] = /^(--[\w-]+=)(.+)$/s.exec(word) ?? [];
  return /[.\\/]/.test(value) && existsSync(value) ? flag + resolve(value) : word;
}
