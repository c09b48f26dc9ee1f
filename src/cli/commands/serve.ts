import { startServer, type ListenOptions } from "../../server/server.ts";
import { runServer } from "../open/server.ts";
import { openSources, type OpenFlags } from "../open/sources.ts";

export default async function serve(
  sources: string[],
  flags: OpenFlags & ListenOptions & { http?: boolean; worker?: boolean },
): Promise<void> {
  const runtime = await openSources(sources, flags, { stdio: !flags.http });
  const server = await startServer(runtime, { worker: flags.worker });
  const { name, tools } = runtime.catalog;
  await runServer(server, name, tools.size, flags.http ? flags : undefined);
}
