import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import which from "which";
import { SetupError } from "../core/errors.ts";
import { toLocation } from "../sources/kinds.ts";
import { findManifest, isWebUrl, type Location } from "../sources/locations.ts";
import { isAgentProject } from "../sources/plugin/layers.ts";
import { isProject, projectAt } from "../sources/project/layout.ts";
import { toLocations, type SourceFlags } from "./flags/locations.ts";
import { hasKeyInPath, hideSecrets } from "./secrets.ts";
import { UsageError } from "./terminal.ts";

/** What an entry or a bundle serves: the built-in Gramps server, or sources. */
export type ServerSpec = "gramps" | readonly Location[];

/** The word `gramps` never means a folder, since a genealogist is likely to have one of that name. */
export function toServerSpec(sources: readonly string[], flags: SourceFlags): ServerSpec {
  if (!sources.includes("gramps")) return toLocations(sources, flags).map((given) => toLocation(given, process.cwd()));
  if (sources.length === 1 && !flags.command && !flags.manifest) return "gramps";
  throw new UsageError('"gramps" is a server of its own, and takes no other source. For a folder, write ./gramps.');
}

/** Returns the location's path or URL, or its command. */
export function wordsOf(location: Location): readonly string[] {
  if ("command" in location)
    return location.command.map((word, index) => (index === 0 ? findProgram(word) : ifPath(word)));
  if ("openapi" in location) return [String(location.openapi)];
  if ("clientConfig" in location) return [location.clientConfig];
  return [String("path" in location ? location.path : "url" in location ? location.url : location.manifest)];
}

/** Returns the arguments that name the location on a command line. */
export function asArguments(location: Location, [target = "", ...rest] = wordsOf(location)): string[] {
  const { prefix } = location;
  if ("command" in location) return [...(prefix ? ["--prefix", prefix] : []), "--", target, ...rest];
  if (prefix) return [`${prefix}=${target}`];
  // As a flag, a manifest's name needs no particular ending.
  return "manifest" in location && !/\.(ya?ml|json)([?#]|$)/i.test(target) ? ["--manifest", target] : [target];
}

/** Throws for a source that is missing or is no project, before anything is written. It does not load the source. */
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

/** Returns a program's absolute path, since a client that is started from the desktop has a shorter PATH than a shell. */
function findProgram(name: string): string {
  const found = /[\\/]/.test(name) ? name : which.sync(name, { nothrow: true });
  return found === null ? name : resolve(found);
}

/** Makes a path absolute. A bare word such as `run` stays as it is, even if a folder has that name. */
function ifPath(word: string): string {
  const [, flag = "", value = word] = /^(--[\w-]+=)(.+)$/s.exec(word) ?? [];
  return /[.\\/]/.test(value) && existsSync(value) ? flag + resolve(value) : word;
}

/** A flag of `serve`, with its value if it takes one. */
export type Flag = readonly [name: string, value?: string];

/** Returns a flag's arguments, for a client that starts the server in another folder. */
export function withAbsolutePath([name, value]: Flag): string[] {
  if (value === undefined) return [name];
  const isPath =
    ["--store", "--audit", "--settings", "--media-dir"].includes(name) && !/^(\w{2,}:|:memory:$|~[\\/])/.test(value);
  // The value of --file may also be the name of a desktop tree.
  const isTreeFile = name === "--file" && (existsSync(value) || /^[^~].*\.g(ramps|pkg)$/i.test(value));
  return [name, isPath || isTreeFile ? resolve(value) : value];
}

/** These flags are not passed on, because they are part of the sources already or hold for one run only. */
const NOT_PASSED = ["--manifest", "--prefix", "--trust-changed"];
const OF_GRAMPS = ["--profile", "--target", "--search", "--no-search", "--code", "--store", "--audit"];
const ONLY_OF_GRAMPS = ["--settings", "--tree", "--media-dir", "--demo"];

/** Returns the flags that were given for the server, which are all except the command's `own`. */
export function passedFlags(command: Command, own: readonly string[], isGramps: boolean): Flag[] {
  return command.options.flatMap((option): Flag[] => {
    const name = option.long!;
    const given = command.getOptionValue(option.attributeName()) as string | string[] | boolean | undefined;
    if (given === undefined || own.includes(name)) return [];
    // A flag and its negation share one value.
    if (typeof given === "boolean" && given === option.negate) return [];
    const isOnlyOfGramps = ONLY_OF_GRAMPS.includes(name);
    if (isGramps && !isOnlyOfGramps && !OF_GRAMPS.includes(name)) throw new UsageError(`gramps takes no ${name}.`);
    if (!isGramps && isOnlyOfGramps)
      throw new UsageError(`${name} is for gramps.${name === "--settings" ? " Give variables with --env." : ""}`);
    if (NOT_PASSED.includes(name)) return [];
    // For `install`, --file is the client's file, so the flag that names a tree is called --tree here.
    const passed = name === "--tree" ? "--file" : name;
    return typeof given === "boolean" ? [[passed]] : [given].flat().map((value) => [passed, value]);
  });
}

/** Splits `NAME=value`. An error does not show the text, which may be a bare secret. */
export function toAssignment(text: string, flag: string): [name: string, value: string | undefined] {
  const [, name, value] = /^([A-Za-z_][\w-]*)(?:=(.*))?$/s.exec(text) ?? [];
  if (name === undefined) throw new UsageError(`Write ${flag} NAME=value.`);
  return [name, value];
}

/** Matches the parts of a path, a host or a command that do not identify a server. */
const GENERIC =
  /^(\.?mcp|index|main|master|head|refs|heads|raw|dist|build|src|bin|server|www|api|run|exec|node|npx|bunx?|deno|uvx?|python[\d.]*|docker|\d*)$/i;

/** Derives a name that every client accepts. It runs no code, and works for a folder that has been removed. */
export function defaultName(served: ServerSpec): string {
  if (served === "gramps") return served;
  const specific = nameParts(served[0]!)
    .filter((part) => !/^manifest\./i.test(part))
    .map((part) => part.replace(/(?<=.)(\.([cm]?[jt]s|py|ya?ml|json|exe|cmd)|@[\w.^~-]+)$/i, ""))
    .find((part) => !GENERIC.test(part));
  // Gemini CLI's rules mistake an underscore for the end of the name.
  return (
    (specific ?? "")
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .match(/[a-z\d]+/gi)
      ?.join("-")
      .slice(0, 64) ?? "tools"
  );
}

/** Returns the candidates for a name, the most specific first. */
function nameParts(location: Location): string[] {
  if ("url" in location)
    return new URL(location.url).hostname
      .replace(/(?<=[a-z])\.[a-z]+$/, "")
      .split(".")
      .toReversed();
  const [first = "", ...rest] = wordsOf(location);
  const parts = (word: string): string[] =>
    (isWebUrl(word) ? new URL(word).pathname : word)
      .split(/[\\/]/)
      .filter((part) => !isWebUrl(word) || !hasKeyInPath(`https://host/${part}`))
      .toReversed();
  if (!("command" in location)) return parts(first);
  // The name is shown, so no secret may become it.
  const shown = hideSecrets(rest).filter((word, index) => word === rest[index]);
  return [parts(first)[0]!, ...shown.filter((word) => !/^-|=|:/.test(word) || existsSync(word)).flatMap(parts)];
}
