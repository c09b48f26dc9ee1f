import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { secretVariable } from "../../sources/manifest/secrets.ts";
import { packageRoot } from "../../sources/own-package.ts";
import { HIDDEN, hideSecrets } from "../secrets/hide.ts";
import { toAssignment, type Flag } from "../served/flags.ts";
import { asArguments, type Served } from "../served/sources.ts";
import { UsageError } from "../usage.ts";
import type { Launch } from "./clients.ts";

/** Any other word may be a secret that was given without its name, and is not shown. */
const USUAL_NAME = /^[A-Z]{1,15}\d{0,2}(_[A-Z]{1,15}\d{0,2})*$/;

/** How to start this copy of Toolwright on `served`, from any folder and with any PATH. */
export function describeLaunch(served: Served, flags: readonly Flag[], variables: readonly string[]): Launch {
  const options = flags.filter(([name]) => name !== "--secret").flatMap(withAbsolutePath);
  // Other users of the machine can read a process's arguments, but not its environment.
  const secrets = flags
    .filter(([name]) => name === "--secret")
    .map(([flag, text = ""], index) => toVariable(flag, text, index, secretVariable));
  const locations =
    served === "gramps" ? [] : served.toSorted((a, b) => Number("command" in a) - Number("command" in b));
  return {
    command: lastingNode(),
    args: [
      join(packageRoot, "dist", "cli", "main.js"),
      served === "gramps" ? served : "serve",
      ...options,
      ...locations.flatMap((location) => asArguments(location)),
    ],
    env: Object.fromEntries([
      // Launchers such as npx look for their interpreter there.
      ...(locations.some((location) => "command" in location) ? [["PATH", lastingPath()] as const] : []),
      ...secrets,
      ...variables.map((text, index) => toVariable("--env", text, index)),
    ]),
  };
}

/** For showing. Any variable may be a secret. */
export function withoutSecrets({ command, args, env }: Launch): Launch {
  return { command, args: hideSecrets(args), env: Object.fromEntries(Object.keys(env).map((name) => [name, HIDDEN])) };
}

export function mayHoldSecrets(launch: Launch): boolean {
  return !isDeepStrictEqual(withoutSecrets(launch), launch);
}

/** A name alone takes the value that it has now, which keeps that out of the shell's history. */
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

function withAbsolutePath([name, value]: Flag): string[] {
  if (value === undefined) return [name];
  const isPath = ["--store", "--audit", "--settings"].includes(name) && !/^(\w{2,}:|:memory:$)/.test(value);
  return [name, isPath ? resolve(value) : value];
}

/** Homebrew and Snap delete a version's folder at the next upgrade, but keep a link to the current one. */
function lastingNode(): string {
  const link = process.execPath
    .replace(/\/Cellar\/(node[^/]*)\/[^/]+\//, "/opt/$1/")
    .replace(/^\/snap\/node\/\d+\//, "/snap/node/current/");
  return existsSync(link) ? link : process.execPath;
}

/** Without what npx and npm scripts add to it. */
function lastingPath(): string {
  const folders = new Set((process.env["PATH"] ?? "").split(delimiter));
  return [...folders].filter((folder) => folder && !folder.includes("node_modules")).join(delimiter);
}
