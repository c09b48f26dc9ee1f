import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { secretVariable } from "../../sources/manifest/secrets.ts";
import { packageRoot } from "../package.ts";
import { UsageError } from "../usage.ts";
import type { Launch } from "./clients.ts";
import { isHeaderFlag, toAssignment, type Flag } from "./passed-flags.ts";
import { asArguments, wordsOf, type Served } from "./served.ts";

const HIDDEN = "***";

/** How to start this copy of Toolwright on `served`, from any folder and with any PATH. */
export function describeLaunch(served: Served, flags: readonly Flag[], variables: readonly string[]): Launch {
  const options = flags.filter(([name]) => name !== "--secret").flatMap(withAbsolutePath);
  // Other users of the machine can read a process's arguments, but not its environment.
  const secrets = flags
    .filter(([name]) => name === "--secret")
    .map(([flag, text = ""]) => toAssignment(text, flag))
    .map(([name, value]) => withValue(secretVariable(name), value));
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
      ...variables.map((text) => withValue(...toAssignment(text, "--env"))),
    ]),
  };
}

/** Whether an entry is Toolwright's for the same sources, whatever its flags and wherever Toolwright was then. */
export function serves(launch: Launch | undefined, served: Served): boolean {
  const args = launch ? [launch.command, ...launch.args] : [];
  if (served === "gramps") return /(toolwright|cli[\\/]main\.js)$/.test(args[args.indexOf(served) - 1] ?? "");
  const has = (word: string): boolean => args.some((arg) => arg === word || arg.endsWith(`=${word}`));
  return args.includes("serve") && served.flatMap(wordsOf).every(has);
}

/** For showing. Any variable, header, login or query may be a secret. */
export function withoutSecrets({ command, args, env }: Launch): Launch {
  const hide = (arg: string, before = ""): string => {
    if (isHeaderFlag(before)) return arg.replace(/^([\w-]+:)?.*/s, `$1 ${HIDDEN}`);
    if (/^-[\w-]*(key|token|secret|password)$/i.test(before)) return HIDDEN;
    return arg
      .replace(/^([\w-]*(?:key|token|secret|password)=).*/is, `$1${HIDDEN}`)
      .replace(/:\/\/.*@/s, `://${HIDDEN}@`)
      .replace(/(:\/\/[^?]*\?).*/s, `$1${HIDDEN}`);
  };
  return {
    command,
    args: args.map((arg, index) => hide(arg, args[index - 1])),
    env: Object.fromEntries(Object.keys(env).map((name) => [name, HIDDEN])),
  };
}

/** A name alone takes the value that it has now, which keeps that out of the shell's history. */
function withValue(name: string, value = process.env[name]): readonly [string, string] {
  if (value === undefined)
    throw new UsageError("A variable that was named with no value is not set. Write NAME=value.");
  return [name, value];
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
