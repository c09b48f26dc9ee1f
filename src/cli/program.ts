import { Command, CommanderError } from "commander";
import { messageOf } from "../core/errors.ts";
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
import { flush, printError, UsageError } from "./terminal.ts";

/** Runs a command line. Once it resolves, the exit code is set and all output is written. */
export async function runProgram(args: string[]): Promise<void> {
  try {
    const dashes = args.indexOf("--");
    // A client waits for `serve`, so that does not spend time on declaring the other commands.
    const needed = args[0] === "serve" ? { "Serve them:": [addServing] } : groups;
    const program = createProgram(dashes < 0 ? undefined : args.slice(dashes + 1), needed);
    await program.parseAsync(withCommand(dashes < 0 ? args : args.slice(0, dashes)), { from: "user" });
  } catch (error) {
    process.exitCode = report(error);
  }
  await flush();
}

/** `afterDashes` is the command that follows `--`, which starts another server. */
export function createProgram(afterDashes?: readonly string[], needed = groups): Command {
  const program = new Command("toolwright")
    .description("Write a tool for a language model as one small file, and serve it to every MCP client.")
    .version(packageJson.version)
    .configureOutput({ outputError: (text, write) => write(`${withoutValue(text).trim().replaceAll("\n", " ")}\n`) })
    .exitOverride();
  addCommands(program, afterDashes, needed);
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

/** Prints an error, and returns the exit code for it. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  printError(messageOf(error));
  if (process.env["TOOLWRIGHT_DEBUG"]) console.error(error);
  return error instanceof UsageError ? 2 : 1;
}

/** The commands, by their heading in the help. */
const groups: Readonly<Record<string, readonly ((program: Command) => void)[]>> = {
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
export function addCommands(program: Command, afterDashes: readonly string[] | undefined, needed = groups): void {
  for (const [heading, adders] of Object.entries(needed)) {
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
