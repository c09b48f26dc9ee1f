import { isDeepStrictEqual } from "node:util";
import type { Command } from "commander";
import { SetupError } from "../../core/errors.ts";
import { defaultName } from "../served/name.ts";
import { wordsOf, type Served } from "../served/sources.ts";
import { toLaunch, type Launch } from "./clients.ts";
import type { ConfigFile } from "./config-file.ts";

/** An entry's name, and what has that name now: nothing, an entry for the same sources, or another server. */
interface Slot {
  readonly name: string;
  readonly state: "free" | "own" | "foreign";
}

const PROGRAM = /(^|[\\/])(toolwright(\.cmd|@[\w.-]+)?|dist[\\/]cli[\\/]main\.js)$/;

/** An entry for these sources is found again, whatever it was called. */
export function findSlot(
  { servers, path }: ConfigFile,
  served: Served,
  flags: { name?: string; remove?: boolean },
  { options }: Command,
): Slot {
  const valued = options.flatMap(({ required, long }) => (required ? long! : []));
  const own = Object.keys(servers).filter((key) => serves(toLaunch(servers[key]), served, valued));
  const name = flags.name ?? (own.length === 1 ? own[0]! : defaultName(served));
  const state = own.includes(name) ? "own" : Object.hasOwn(servers, name) ? "foreign" : "free";
  if (flags.name !== undefined || state === "own") return { name, state };
  if (own.length > 1) throw new SetupError(`${path} has this server as ${own.join(" and ")}. Choose one with --name.`);
  if (state === "free") return { name, state };
  const fix = flags.remove ? "to remove it all the same" : "to replace it, or another name to keep both";
  throw new SetupError(`"${name}" in ${path} is another server. Pass --name ${name} ${fix}.`);
}

/**
 * Whether an entry is Toolwright's for just these sources, whatever its flags and prefixes, and wherever Toolwright was
 * then. `valued` are the flags that take a value.
 */
export function serves(launch: Launch | undefined, served: Served, valued: readonly string[]): boolean {
  const words = launch ? [launch.command, ...launch.args] : [];
  const verb = served === "gramps" ? served : "serve";
  const at = words.findIndex((word, index) => word === verb && PROGRAM.test(words[index - 1] ?? ""));
  if (at < 0 || served === "gramps") return at >= 0;
  const [found, wanted] = [sourcesIn(words.slice(at + 1), valued), served.map(wordsOf)].map(
    (sources) => new Set(sources.map((source) => source.join("\0"))),
  );
  return isDeepStrictEqual(found, wanted);
}

/** The words of each source among `serve`'s arguments. */
function sourcesIn([arg, ...rest]: readonly string[], valued: readonly string[]): (readonly string[])[] {
  if (arg === undefined) return [];
  if (arg === "--") return [rest];
  const source = arg.replace(/^(\w+|--manifest)=/, "");
  if (!source.startsWith("-")) return [[source], ...sourcesIn(rest, valued)];
  return sourcesIn(arg !== "--manifest" && valued.includes(arg) ? rest.slice(1) : rest, valued);
}
