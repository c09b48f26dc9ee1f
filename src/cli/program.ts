import { Command, CommanderError } from "commander";
import { messageOf } from "../core/errors.ts";
import { packageJson } from "../sources/own-package.ts";
import { addCommands } from "./flags/index.ts";
import { complain, flush } from "./terminal.ts";
import { UsageError } from "./usage.ts";

/** Runs a command line. Once it resolves, the exit code is set and all output is written. */
export async function runProgram(args: string[]): Promise<void> {
  try {
    const dashes = args.indexOf("--");
    const program = createProgram(dashes < 0 ? undefined : args.slice(dashes + 1));
    await program.parseAsync(withCommand(dashes < 0 ? args : args.slice(0, dashes)), { from: "user" });
  } catch (error) {
    process.exitCode = report(error);
  }
  await flush();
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

/** A misspelt flag may hold a secret, as in `--secrets=NAME=value`, and clients keep a server's stderr in their logs. */
function withoutValue(error: string): string {
  return error.replace(/^(error: unknown option '[^=]*)=.*'(?=[.\s])/s, "$1'");
}

/** git-doc-mcp is run with flags alone, and its users should have to change only the program's name. */
function withCommand(args: string[]): string[] {
  if (args.length === 0) return ["--help"];
  const isServe = args[0]?.startsWith("-") && args.some((arg) => /^--manifest(=|$)/.test(arg));
  return isServe ? ["serve", ...args] : args;
}

/** Gives the exit code. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  complain(messageOf(error));
  if (process.env["TOOLWRIGHT_DEBUG"]) console.error(error);
  return error instanceof UsageError ? 2 : 1;
}
