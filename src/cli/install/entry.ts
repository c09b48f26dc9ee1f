import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { createMasker } from "../../core/value-search.ts";
import type { Location } from "../../sources/locations.ts";
import { secretVariable } from "../../sources/manifest/secrets.ts";
import { isFolder, packageRoot } from "../../sources/paths.ts";
import { findConfig } from "../../sources/project/layout.ts";
import { withoutComments } from "../../sources/project/scan.ts";
import { readTextFile } from "../../sources/text-file.ts";
import { toHeader } from "../flags/locations.ts";
import { isHeaderFlag } from "../flags/sources.ts";
import { HIDDEN, hideSecrets, looksSecret } from "../secrets.ts";
import { asArguments, withAbsolutePath, toAssignment, type Flag, type ServerSpec } from "../server-spec.ts";
import { UsageError } from "../terminal.ts";
import type { Launch } from "./machine.ts";

/** Matches the usual form of a variable's name. Any other word may be a secret without its name, so errors do not show it. */
const USUAL_NAME = /^[A-Z]{1,15}\d{0,2}(_[A-Z]{1,15}\d{0,2})*$/;
const SECRET_NAME =
  /(key|token|secret|pass(word|wd|phrase)?|pwd|(^|[_-])pat|auth(orization)?|credentials?|cookie)$|^GIT_MCP_SECRET_/i;
/** A shorter secret is not masked, since most texts would contain it by chance. */
const MIN_SECRET_LENGTH = 6;

export const DEPLOYMENT = "TOOLWRIGHT_DEPLOYMENT";
const STORE = "TOOLWRIGHT_STORE";

/** Returns a launch that starts this copy of Toolwright on `served`, from any folder and with any PATH. */
export function describeLaunch(served: ServerSpec, flags: readonly Flag[], variables: readonly string[]): Launch {
  const locations =
    served === "gramps" ? [] : served.toSorted((a, b) => Number("command" in a) - Number("command" in b));
  const options: string[] = [];
  const env: Record<string, string> = {};
  // A client that is started from the desktop has a short PATH, which lacks npx or the interpreter that npx looks for.
  if (locations.some(mayStartProgram)) env["PATH"] = stablePathVariable();

  // Secrets become variables, because other users of the machine can read a process's arguments but not its environment.
  const secretFlags = flags.filter(([name]) => name === "--secret");
  for (const flag of flags) {
    const [name, text = ""] = flag;
    if (name === "--secret") {
      const [variable, value] = toVariable(name, text, secretFlags.indexOf(flag), secretVariable);
      env[variable] = value;
    } else if (isHeaderFlag(name)) {
      const [header, value] = toHeader(text, name);
      const variable = `TOOLWRIGHT_${name.slice(2)}_${header}`.replaceAll("-", "_").toUpperCase();
      env[variable] = value;
      options.push(name, `${header}: from-env:${variable}`);
    } else if (name === "--store" && text.includes("://")) env[STORE] = text;
    else options.push(...withAbsolutePath(flag));
  }
  return {
    command: stableNodePath(),
    args: [
      join(packageRoot, "dist", "cli", "main.js"),
      served === "gramps" ? served : "serve",
      ...options,
      ...locations.flatMap((location) => asArguments(location)),
    ],
    env: { ...env, ...Object.fromEntries(variables.map((text, index) => toVariable("--env", text, index))) },
  };
}

/** Whether a source may start another server. A config is judged by its text, since no code runs before the trial. */
function mayStartProgram(location: Location): boolean {
  if (!("path" in location)) return "command" in location || "clientConfig" in location;
  const config = isFolder(location.path) ? findConfig(location.path) : undefined;
  return config !== undefined && /\bsources\b/.test(withoutComments(readTextFile(config)));
}

/** Returns whether `install` sets this variable itself, for its own needs or in place of a flag. */
export function isOwnVariable(name: string): boolean {
  return ["PATH", DEPLOYMENT, STORE].includes(name) || isHeaderVariable(name);
}

export function isHeaderVariable(name: string): boolean {
  return /^TOOLWRIGHT_(\w+_)?HEADER_/.test(name);
}

/** Returns whether the name of a variable, a flag or a header says that its value is a secret. */
export function isSecretName(name: string): boolean {
  return /^[\w-]+$/.test(name) && SECRET_NAME.test(name);
}

/** Returns the variables whose name or value shows them to be secrets. */
export function secretVariables({ env }: Launch): [name: string, value: string][] {
  return Object.entries(env).filter(([name, value]) => value !== "" && (isSecretName(name) || looksSecret(value)));
}

export function hasSecretArguments({ args }: Launch): boolean {
  return !isDeepStrictEqual(hideSecrets(args), args);
}

/** Any variable that the user gave may be a secret. */
export function mayHoldSecrets(launch: Launch): boolean {
  return hasSecretArguments(launch) || Object.keys(launch.env).some((name) => name !== DEPLOYMENT && name !== "PATH");
}

/** Returns the launch with its secrets hidden, for printing. */
export function withoutSecrets({ command, args, env }: Launch): Launch {
  const shown = Object.entries(env).map(([name, value]) => [name, name === DEPLOYMENT ? value : HIDDEN] as const);
  return { command, args: hideSecrets(args), env: Object.fromEntries(shown) };
}

/** Hides the launch's secrets in what its server printed. */
export function maskSecrets(text: string, launch: Launch): string {
  // A server may print only the token of "Bearer TOKEN".
  const secrets = secretVariables(launch).flatMap(([, value]) => [value, value.split(" ").at(-1)!]);
  return createMasker(secrets.filter((secret) => secret.length >= MIN_SECRET_LENGTH))(text);
}

/** Parses `NAME=value`. A name alone takes its value from the environment, which keeps the value out of the shell's history. */
function toVariable(flag: string, text: string, index: number, rename = (name: string) => name): [string, string] {
  const [name, given] = toAssignment(text, flag);
  const value = given ?? process.env[rename(name)];
  if (value !== undefined) return [rename(name), value];
  throw new UsageError(
    USUAL_NAME.test(name)
      ? `${rename(name)} is not set. Set it, or write ${flag} ${name}=value.`
      : `${flag} number ${index + 1} names a variable that is not set. Write ${flag} NAME=value.`,
  );
}

/** Returns a path to Node that survives upgrades. Homebrew and Snap delete a version's folder, but keep a link to the current one. */
function stableNodePath(): string {
  const link = process.execPath
    .replace(/\/Cellar\/(node[^/]*)\/[^/]+\//, "/opt/$1/")
    .replace(/^\/snap\/node\/\d+\//, "/snap/node/current/");
  return existsSync(link) ? link : process.execPath;
}

/** Returns PATH without the folders that npx and npm scripts add to it. */
function stablePathVariable(): string {
  const folders = new Set((process.env["PATH"] ?? "").split(delimiter));
  return [...folders].filter((folder) => folder && !folder.includes("node_modules")).join(delimiter);
}
