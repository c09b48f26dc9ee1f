import { startServer, type ListenOptions } from "../../server/server.ts";
import { openSources, type OpenFlags } from "../open.ts";
import { remark } from "../terminal.ts";

export default async function serve(
  sources: string[],
  options: OpenFlags & ListenOptions & { http?: boolean; worker?: boolean },
): Promise<void> {
  const runtime = await openSources(sources, options, { stdio: !options.http });
  const server = await startServer(runtime, { worker: options.worker });
  const { name, tools } = runtime.catalogue;
  const serving = `Serving ${name} (${tools.size} ${tools.size === 1 ? "tool" : "tools"})`;

  if (!options.http) {
    if (process.stdin.isTTY) remark(`${serving} on stdio. An MCP client starts this command itself; or add --http.`);
    return server.stdio();
  }
  try {
    remark(`${serving} at ${(await server.listen(options)).url}`);
  } catch (error) {
    await server.close();
    throw error;
  }
  // The server ends the process when it is signalled.
  await new Promise(() => {});
}
