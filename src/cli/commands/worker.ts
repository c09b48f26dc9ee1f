import { SetupError } from "../../core/errors.ts";
import { closeOnSignal } from "../../server/process.ts";
import { startServer } from "../../server/server.ts";
import { openSources, type OpenFlags } from "../open/sources.ts";
import { count } from "../print/words.ts";
import { remark } from "../terminal.ts";

export default async function worker(sources: string[], flags: OpenFlags): Promise<void> {
  const runtime = await openSources(sources, flags);
  const { name, tools, taskTools } = runtime.catalog;
  const server = await startServer(runtime, {});
  try {
    if (tools.size === 0) throw new SetupError("There are no tools to run tasks with.");
    await runtime.taskQueue.open();
  } catch (error) {
    await server.close();
    throw error;
  }
  closeOnSignal(server.close);
  remark(`Running the tasks of ${name} (${count(taskTools.length, "task tool")}) from ${runtime.store.location.label}`);
  // An idle worker has nothing open that would keep the process alive.
  await new Promise(() => setInterval(() => {}, 2 ** 30));
}
