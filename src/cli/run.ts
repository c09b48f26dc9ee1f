import { messageOf } from "../core/errors.ts";
import serve from "./commands/serve.ts";
import { flush, printError, UsageError } from "./terminal.ts";

/** Runs a command line. Once it resolves, the exit code is set and all output is written. */
export async function runProgram(args: string[]): Promise<void> {
  try {
    await runCommand(args);
  } catch (error) {
    printError(messageOf(error));
    if (process.env["TOOLWRIGHT_DEBUG"]) console.error(error);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
  await flush();
}

/** A client waits for the usual `serve SOURCE…`, which has nothing to parse. So that does not load the parser. */
async function runCommand(args: string[]): Promise<void> {
  const [command, ...words] = args;
  const sources = words.filter((word) => word !== "--strict");
  if (command === "serve" && !sources.some((word) => word.startsWith("-")))
    return serve(sources, { strict: words.includes("--strict") });
  const { parseAndRun } = await import("./program.ts");
  return parseAndRun(args);
}
