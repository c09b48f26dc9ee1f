import { SetupError } from "../../core/errors.ts";
import { startServer, type ListenOptions, type Server } from "../../server/server.ts";
import type { AllowFlags } from "../flags/common.ts";
import { openSources, type OpenFlags } from "../open/sources.ts";
import { plural, printNote, reportProblems } from "../terminal.ts";

export default async function serve(
  sources: string[],
  flags: OpenFlags & AllowFlags & ListenOptions & { http?: boolean; worker?: boolean; strict?: boolean },
): Promise<void> {
  const runtime = await openSources(sources, flags, { stdio: !flags.http });
  if (flags.strict && reportProblems(runtime.catalog.problems)) {
    await runtime.close();
    throw new SetupError("Nothing is served, since not all of the source loads.");
  }
  const server = await startServer(runtime, {
    worker: flags.worker,
    allowedHosts: flags.allowedHost,
    allowedOrigins: flags.allowedOrigin,
  });
  const { name, tools } = runtime.catalog;
  await runServer(server, name, tools.size, flags.http ? flags : undefined);
}

/** Serves on HTTP if `listening` is given, and otherwise on stdio, until the process is to end. */
export async function runServer(server: Server, name: string, tools: number, listening?: ListenOptions): Promise<void> {
  const serving = `Serving ${name} (${plural(tools, "tool")})`;
  if (!listening) {
    if (process.stdin.isTTY) printNote(`${serving} on stdio. An MCP client starts this command itself; or add --http.`);
    return runOnStdio(server);
  }
  try {
    printNote(`${serving} at ${(await server.listen(listening)).url}`);
  } catch (error) {
    await server.close();
    throw error;
  }
  // The server ends the process when it is signalled.
  await new Promise(() => {});
}

export async function runOnStdio(server: Server): Promise<void> {
  await server.stdio();
  // The client has had time to read the remaining output, so the process exits without waiting for it again.
  if (process.stdout.writableLength > 0) process.exit();
}
