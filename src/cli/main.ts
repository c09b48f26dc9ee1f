#!/usr/bin/env node
import { CommanderError } from "commander";
import { messageOf } from "../core/errors.ts";
import { createProgram } from "./program.ts";
import { complain, flush } from "./terminal.ts";
import { UsageError } from "./usage.ts";

try {
  const dashes = process.argv.indexOf("--");
  if (dashes < 0) await createProgram(undefined).parseAsync();
  else await createProgram(process.argv.slice(dashes + 1)).parseAsync(process.argv.slice(0, dashes));
} catch (error) {
  process.exitCode = report(error);
}
await flush();
// A tool may have left a timer or a connection open.
process.exit();

/** Gives the exit code. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  complain(messageOf(error));
  if (process.env["TOOLWRIGHT_DEBUG"]) console.error(error);
  return error instanceof UsageError ? 2 : 1;
}
