import { Option, type Command } from "commander";
import { UsageError } from "../terminal.ts";
import { collect, lazyAction } from "./common.ts";

export const SOURCE =
  "a project folder, a tool file or package, a manifest, an OpenAPI document or an MCP server's URL, as SOURCE or PREFIX=SOURCE";
export const SOURCES = `${SOURCE} (default: ".")`;

/**
 * Adds the flags of a command that reads tools, from its sources or from the server that `-- command…` starts. Call it
 * after adding the command's own flags, since the help keeps that order.
 */
export function addSourceFlags(command: Command): Command {
  command
    .optionsGroup("Options for sources:")
    .option("--header <name:value>", "a header for the servers given by URL, or for an API; may be repeated", collect)
    .option("--base-url <url>", "the address of the API that an OpenAPI document describes")
    .option("--prefix <prefix>", "a prefix for the names of the server given after --")
    .option("--home", "also use the MendCode and opencode tools and settings in your home folder")
    .addHelpText("after", "\nEnd with -- and a command to use the MCP server that it starts.");
  for (const flag of allFlags) command.addOption(toOption(flag).helpGroup("Options for manifests:"));
  return command.hook("preAction", readHeaderVariables);
}

export function isHeaderFlag(flag: string): boolean {
  return /^--(.+-)?header$/.test(flag);
}

/** Parses `Name: from-env:VARIABLE`. That form keeps a header's value out of the arguments, which other users can read. */
export function headerVariableIn(text: string): { header: string; variable: string } | undefined {
  const [, header, variable = ""] = /^\s*([^:\s]+)\s*:\s*from-env:(\w+)\s*$/.exec(text) ?? [];
  return header === undefined ? undefined : { header, variable };
}

function readHeaderVariables(command: Command): void {
  const read = (text: string): string => {
    const reference = headerVariableIn(text);
    if (!reference) return text;
    const { header, variable } = reference;
    const value = process.env[variable];
    if (value === undefined) throw new UsageError(`The header ${header} is read from ${variable}, which is not set.`);
    return `${header}: ${value}`;
  };
  for (const option of command.options.filter(({ long }) => isHeaderFlag(long!))) {
    const given = command.getOptionValue(option.attributeName()) as string[] | undefined;
    if (given) command.setOptionValue(option.attributeName(), given.map(read));
  }
}

/** Passes the words after `--` to the command that is about to run, as its option `command`. */
export function passAfterDashes(command: Command, words: readonly string[]): void {
  const readsSources = command.options.some(({ long }) => long === "--prefix");
  if (!readsSources) throw new UsageError(`${command.name()} takes no "--".`);
  command.setOptionValue("command", words);
}

const REPEATS = "; may be repeated";

type FlagSpec = readonly [flags: string, description: string];

/** The flags for downloading a manifest's scripts. `rehash` takes these too. */
const scriptFlags: readonly FlagSpec[] = [
  ["--action-code-header <name:value>", `a header for downloading its scripts${REPEATS}`],
  ["--header-origin <origin>", `another origin that may get the headers for scripts and resources${REPEATS}`],
  ["--allow-host <host[:port]>", `a private or plain-http host that may be reached${REPEATS}`],
  ["--allow-http", "permit downloads, but not ctx.fetch, over plain http"],
];

/** The flags for manifests, which include all of git-doc-mcp's. */
const allFlags: readonly FlagSpec[] = [
  ["--manifest <location>", "a git-doc-mcp manifest, by path or URL"],
  ["--manifest-hash <hash>", "refuse it unless it has this sha256:… hash"],
  ["--trust-changed", "accept it although it has changed since it was last used"],
  ["--secret <name=value>", `a secret's value (default: GIT_MCP_SECRET_NAME)${REPEATS}`],
  ["--reveal-secret <name>", `give scripts this secret's value and not a stand-in, so that they can sign${REPEATS}`],
  ["--manifest-header <name:value>", `a header for downloading it${REPEATS}`],
  ["--resource-header <name:value>", `a header for downloading its resources${REPEATS}`],
  ...scriptFlags,
  ["--rate-limit <calls>", "tool calls a minute, or 0 for no limit (default: 60)"],
  ["--timeout <duration>", "how long an action (default: 60s) or a wrapped server's call (default: no limit) may take"],
  ["--cpu-limit <duration>", "how long an action may compute, in milliseconds or with a unit (default: 30s)"],
  ["--memory-limit <size>", "an action's memory, from 8MB to 1GB, in bytes or with a unit (default: 128MB)"],
  ["--max-response <size>", "the largest reply to ctx.fetch, in bytes or with a unit (default: 10MB)"],
  ["--max-concurrent <calls>", "actions that run at one time (default: 32)"],
  ["--max-queued <calls>", "actions that wait for those (default: 256)"],
];

export function addManifestCommands(program: Command): void {
  const rehash = program
    .command("rehash")
    .description("bring the script hashes in a manifest up to date")
    .argument("[manifest]", "its path (default: manifest.yml, here or in .mcp/)")
    .option("--check", "change nothing; exit 1 if a hash is out of date")
    .option("--remote", "also download the scripts that are given by URL, and hash those")
    .action(lazyAction(() => import("../commands/rehash.ts")));
  for (const flag of scriptFlags) rehash.addOption(toOption(flag));

  program.addHelpText("after", "\nWith no command, --manifest <location> serves a git-doc-mcp manifest on stdio.");
}

function toOption([flags, description]: FlagSpec): Option {
  const option = new Option(flags, description);
  return description.endsWith(REPEATS) ? option.argParser<string[]>(collect) : option;
}
