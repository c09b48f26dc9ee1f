import { Command, CommanderError } from "commander";
import { packageJson } from "../sources/paths.ts";
import {
  addAuthoring,
  addBundle,
  addInspecting,
  addInstall,
  addOperating,
  addPackages,
  addServing,
} from "./flags/commands.ts";
import { addManifestCommands, passAfterDashes } from "./flags/sources.ts";
import { UsageError } from "./terminal.ts";

/** Parses a command line, and runs its command. */
export async function parseAndRun(args: string[]): Promise<void> {
  try {
    const dashes = args.indexOf("--");
    const program = createProgram(dashes < 0 ? undefined : args.slice(dashes + 1));
    await program.parseAsync(withCommand(dashes < 0 ? args : args.slice(0, dashes)), { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    // Commander has printed the message, or the help.
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  }
}

/** `afterDashes` is the command that follows `--`, which starts another server. */
export function createProgram(afterDashes?: readonly string[]): Command {
  const program = new Command("toolwright")
    .description("Write a tool for a language model as one small file, and serve it to every MCP client.")
    .version(packageJson.version)
    .configureOutput({ outputError: (text, write) => write(`${withoutValue(text).trim().replaceAll("\n", " ")}\n`) })
    .exitOverride();
  addCommands(program, afterDashes);
  return program;
}

/** Removes the value from an error about an unknown flag. It may be a secret, and clients keep a server's stderr in their logs. */
function withoutValue(error: string): string {
  return error.replace(/^(error: unknown option '[^=]*)=.*'(?=[.\s])/s, "$1'");
}

/** Adds `serve` to a command line of flags alone, so that users of git-doc-mcp have to change only the program's name. */
function withCommand(args: string[]): string[] {
  if (args.length === 0) return ["--help"];
  const isServe = args[0]?.startsWith("-") && args.some((arg) => /^--manifest(=|$)/.test(arg));
  return isServe ? ["serve", ...args] : args;
}

/** The commands, by their heading in the help. */
const groups = {
  "Write tools:": [addAuthoring, addManifestCommands],
  "Try them:": [addInspecting],
  "Serve them:": [addServing],
  "Share them:": [addInstall, addBundle, addPackages],
  "Operate a store:": [addOperating],
};

/**
 * Dropping an earlier value of these flags could do harm. A second `--args` would lose the `dry_run` of the first, a
 * second `--profile` could offer more tools, and a second `--user` would leave the first user's grant in force.
 */
const UNREPEATABLE_FLAGS = ["--args", "--profile", "--manifest-hash", "--audit", "--settings", "--user", "--app"];

/** Declares every command with its flags. A command's code is loaded only when it runs. */
export function addCommands(program: Command, afterDashes: readonly string[] | undefined): void {
  for (const [heading, adders] of Object.entries(groups)) {
    program.commandsGroup(heading);
    for (const add of adders) add(program);
  }
  refuseRepeatedValues(program);
  program.commandsGroup("Get help:").helpCommand(true);
  program.hook("preAction", (_, command) => {
    if (afterDashes) passAfterDashes(command, afterDashes);
    refuseEmptyValues(command);
  });
}

/** An empty value usually comes from an unset shell variable. Treating it as an absent flag could switch a safeguard off. */
function refuseEmptyValues(command: Command): void {
  const empty = command.options.find((option) => command.getOptionValue(option.attributeName()) === "");
  if (empty) throw new UsageError(`${empty.long} is empty. Give it a value, or leave it out.`);
}

/** When a flag that takes one value is repeated, the last value wins, unless the flag is one of `UNREPEATABLE_FLAGS`. */
function refuseRepeatedValues(command: Command): void {
  for (const option of command.options.filter(({ long }) => UNREPEATABLE_FLAGS.includes(long!))) {
    let first: string | undefined;
    command.on(`option:${option.name()}`, (value: string) => {
      first ??= value;
      if (value !== first) throw new UsageError(`${option.long} is given twice, but takes one value. Give it once.`);
    });
  }
  command.commands.forEach(refuseRepeatedValues);
}
