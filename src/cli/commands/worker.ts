import { SetupError } from "../../core/errors.ts";
import { tasksOf } from "../../features/tasks/extension.ts";
import { taskOptionsOf } from "../../features/tasks/stored-call.ts";
import { startServer } from "../../server/server.ts";
import { closeOnSignal } from "../../server/shutdown.ts";
import { openSources, type OpenFlags } from "../open/sources.ts";
import { plural, printNote } from "../terminal.ts";

export default async function worker(sources: string[], flags: OpenFlags): Promise<void> {
  const runtime = await openSources(sources, flags, { allFeatures: true });
  const { name, tools } = runtime.catalog;
  const taskTools = [...tools.values()].filter(taskOptionsOf);
  const server = await startServer(runtime, {});
  try {
    if (tools.size === 0) throw new SetupError("There are no tools to run tasks with.");
    await tasksOf(runtime).queue.open();
  } catch (error) {
    await server.close();
    throw error;
  }
  closeOnSignal(server.close);
  printNote(
    `Running the tasks of ${name} (${plural(taskTools.length, "task tool")}) from ${runtime.store.location.label}`,
  );
  // An idle worker has nothing open that would keep the process alive.
  await new Promise(() => setInterval(() => {}, 2 ** 30));
}
