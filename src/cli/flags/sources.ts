import type { Command } from "commander";
import { UsageError } from "../usage.ts";
import { collect } from "./common.ts";
import { readingManifests } from "./manifest.ts";

export const SOURCE =
  "a project folder, a tool file or package, a manifest or an MCP server's URL, as SOURCE or PREFIX=SOURCE";
export const SOURCES = `${SOURCE} (default: ".")`;

const readers = new WeakSet<Command>();

/**
 * The flags of a command that reads tools, from its sources or from the server that `-- command…` starts. They are added
 * after the command's own, since the help keeps that order.
 */
export function readingSources(command: Command): Command {
  command
    .optionsGroup("Options for sources:")
    .option("--header <name:value>", "a header for the servers given by URL; may be repeated", collect)
    .option("--prefix <prefix>", "a prefix for the names of the server given after --")
    .option("--home", "also use the MendCode and opencode tools and settings in your home folder")
    .addHelpText("after", "\nEnd with -- and a command to use the MCP server that it starts.");
  readers.add(command);
  return readingManifests(command).hook("preAction", readHeaderVariables);
}

export function isHeaderFlag(flag: string): boolean {
  return /^--(.+-)?header$/.test(flag);
}

/** `Name: from-env:VARIABLE` keeps a header's value out of the arguments, which other users of the machine can read. */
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

/** Gives a command that is about to run the words after `--`, as its flag `command`. */
export function passAfterDashes(command: Command, words: readonly string[]): void {
  if (!readers.has(command)) throw new UsageError(`${command.name()} takes no "--".`);
  command.setOptionValue("command", words);
}
