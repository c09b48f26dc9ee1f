import { startServer, type ListenOptions } from "../../server/server.ts";
import { openSources, type OpenFlags } from "../open.ts";
import { runServer } from "../run-server.ts";

export default async function serve(
  sources: string[],
  options: OpenFlags & ListenOptions & { http?: boolean; worker?: boolean },
): Promise<void> {
  const runtime = await openSources(sources, options, { stdio: !options.http });
  const server = await startServer(runtime, { worker: options.worker });
  const { name, tools } = runtime.catalogue;
  await runServer(server, name, tools.size, options.http ? options : undefined);
}
