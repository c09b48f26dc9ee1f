import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { SetupError } from "../../core/errors.ts";
import { defaultName, wordsOf, type Flag, type ServerSpec } from "../server-spec.ts";
import { clients, toLaunch, type ClientSpec } from "./clients.ts";
import { ConfigFile } from "./config-file.ts";
import { thisMachine, type Launch } from "./machine.ts";

/** An entry's name, and who has that name now: nobody, an entry for the same sources, or another server. */
export interface Slot {
  readonly name: string;
  readonly state: "free" | "own" | "foreign";
}

interface ServerArguments {
  readonly verb: string;
  readonly flags: readonly Flag[];
  /** The words of each source, without its prefix. */
  readonly sources: readonly (readonly string[])[];
}

const PROGRAM = /(^|[\\/])(toolwright(\.cmd|@[\w.-]+)?|dist[\\/]cli[\\/]main\.js)$/;

/** Chooses the entry's name. An existing entry for the same sources is found under any name. */
export function findSlot(
  { servers, path }: ConfigFile,
  served: ServerSpec,
  flags: { name?: string; remove?: boolean },
  valued: readonly string[],
): Slot {
  const own = Object.keys(servers).filter((key) => serves(toLaunch(servers[key]), served, valued));
  const name = flags.name ?? (own.length === 1 ? own[0]! : defaultName(served));
  const state = own.includes(name) ? "own" : Object.hasOwn(servers, name) ? "foreign" : "free";
  if (flags.name !== undefined || state === "own") return { name, state };
  if (own.length > 1) throw new SetupError(`${path} has this server as ${own.join(" and ")}. Choose one with --name.`);
  if (state === "free") return { name, state };
  const fix = flags.remove ? "to remove it all the same" : "to replace it, or another name to keep both";
  throw new SetupError(`"${name}" in ${path} is another server. Pass --name ${name} ${fix}.`);
}

/** Returns all entries except `name` in `file`, from every client's files for the user and for the current folder. */
export function otherEntries(file: ConfigFile, name: string): Launch[] {
  const entriesIn = (path: string, client: ClientSpec): unknown[] => {
    try {
      return path === file.path ? [] : Object.values(new ConfigFile(path, client).servers);
    } catch (error) {
      // A client starts nothing from a file that it cannot read.
      if (error instanceof SetupError) return [];
      throw error;
    }
  };
  const { [name]: _, ...beside } = file.servers;
  const elsewhere = Object.values(clients).flatMap((client) =>
    [...client.userFiles(thisMachine()), ...client.projectFiles].flatMap((path) => entriesIn(resolve(path), client)),
  );
  return [...Object.values(beside), ...elsewhere].map(toLaunch).filter((launch) => launch !== undefined);
}

/** Returns whether an entry starts Toolwright on exactly these sources, whatever its flags and prefixes. */
export function serves(launch: Launch | undefined, served: ServerSpec, valued: readonly string[]): boolean {
  const parsed = launch && parseServerArguments(launch, valued);
  if (served === "gramps") return parsed?.verb === "gramps";
  if (parsed?.verb !== "serve") return false;
  const asSet = (sources: readonly (readonly string[])[]): Set<string> =>
    new Set(sources.map((source) => source.join("\0")));
  return isDeepStrictEqual(asSet(parsed.sources), asSet(served.map(wordsOf)));
}

/**
 * Reads the command line of an entry, wherever Toolwright was when it was written. It is undefined for an entry of
 * another program. `valued` are the flags that take a value.
 */
export function parseServerArguments(
  { command, args }: Launch,
  valued: readonly string[],
): ServerArguments | undefined {
  const words = [command, ...args];
  const at = words.findIndex(
    (word, index) => ["serve", "gramps"].includes(word) && PROGRAM.test(words[index - 1] ?? ""),
  );
  if (at < 0) return undefined;
  const flags: Flag[] = [];
  const sources: string[][] = [];
  const rest = words.slice(at + 1);
  while (rest.length > 0) {
    const word = rest.shift()!;
    const [, flag, attached] = /^(-[\w-]+)(?:=(.*))?$/s.exec(word) ?? [];
    if (word === "--") sources.push(rest.splice(0));
    else if (flag === undefined) sources.push([word.replace(/^\w+=/, "")]);
    else {
      const value = attached ?? (valued.includes(flag) ? rest.shift() : undefined);
      if (flag === "--manifest") sources.push([value ?? ""]);
      else flags.push([flag, value]);
    }
  }
  return { verb: words[at]!, flags, sources };
}
