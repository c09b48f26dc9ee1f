import type { ListenOptions, Server } from "../../server/server.ts";
import { count } from "../print/words.ts";
import { remark } from "../terminal.ts";

/** Serves on HTTP if `listening` is given, and otherwise on stdio, until the process is to end. */
export async function runServer(server: Server, name: string, tools: number, listening?: ListenOptions): Promise<void> {
  const serving = `Serving ${name} (${count(tools, "tool")})`;
  if (!listening) {
    if (process.stdin.isTTY) remark(`${serving} on stdio. An MCP client starts this command itself; or add --http.`);
    return runOnStdio(server);
  }
  try {
    remark(`${serving} at ${(await server.listen(listening)).url}`);
  } catch (error) {
    await server.close();
    throw error;
  }
  // The server ends the process when it is signalled.
  await new Promise(() => {});
}

export async function runOnStdio(server: Server): Promise<void> {
  await server.stdio();
  // The client has had its time to read, and the command must not wait for it again as it ends.
  if (process.stdout.writableLength > 0) process.exit();
}
