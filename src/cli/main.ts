#!/usr/bin/env node
import { CommanderError } from "commander";
import { messageOf } from "../core/errors.ts";
import { createProgram } from "./program.ts";
import { complain, flush } from "./terminal.ts";
import { UsageError } from "./usage.ts";

try {
  const args = process.argv.slice(2);
  const dashes = args.indexOf("--");
  const program = createProgram(dashes < 0 ? undefined : args.slice(dashes + 1));
  await program.parseAsync(withCommand(dashes < 0 ? args : args.slice(0, dashes)), { from: "user" });
} catch (error) {
  process.exitCode = report(error);
}
await flush();
// A tool may have left a timer or a connection open.
process.exit();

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
