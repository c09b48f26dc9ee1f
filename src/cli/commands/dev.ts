import { openConsole } from "../../console/index.ts";
import { Journal } from "../../console/journal.ts";
import { isObserved } from "../../core/telemetry.ts";
import { checkExposure, startServer, type ListenOptions } from "../../server/server.ts";
import { loadSources } from "../../sources/load.ts";
import { toLocation } from "../../sources/locations.ts";
import { KeptSources } from "../dev/kept-sources.ts";
import { countTools, logCall, logReload } from "../dev/log.ts";
import { Reloader } from "../dev/reloader.ts";
import { Watcher, type Reload } from "../dev/watcher.ts";
import { toManifestOptions } from "../flags/manifest-options.ts";
import { toLocations } from "../locations.ts";
import { openSources, type OpenFlags } from "../open.ts";
import { remark } from "../terminal.ts";

interface Options extends OpenFlags, ListenOptions {
  stdio?: boolean;
  worker?: boolean;
  console: boolean;
  consolePort?: number;
}

export default async function dev(sources: string[], options: Options): Promise<void> {
  const { stdio } = options;
  const [cwd, loadedAt, wasObserved] = [process.cwd(), Date.now(), isObserved()];
  // Opening an agent's project moves the process there.
  const source = toLocations(sources, options).map((given) =>
    "path" in toLocation(given) ? toLocation(given, cwd) : given,
  );
  const { through, files } = new KeptSources();
  const runtime = await openSources(sources, options, { stdio, through });
  const reloader = new Reloader(runtime, {
    load: () => loadSources({ source, manifests: toManifestOptions(options), through, ownsProcess: true }, runtime.log),
    check: (config) => stdio || checkExposure(config, options),
    manifests: files,
    cwd,
    wasObserved,
  });
  const journal = (runtime.observer = new Journal(runtime.log, (call) => logCall(runtime, call)));
  const server = await startServer(runtime, { worker: options.worker });

  try {
    const endpoint = stdio ? undefined : (await server.listen(options)).url;
    const setting = { runtime, journal, endpoint, sources, load: () => reloader.report };
    const page = options.console ? await openConsole(setting, options.consolePort) : undefined;
    const reload: Reload = async (changed, isOvertaken) => {
      if (!(await reloader.reload(changed, isOvertaken))) return false;
      logReload(runtime, reloader.report);
      page?.refresh();
      return true;
    };
    new Watcher(() => reloader.inputs(), loadedAt, reload).start();

    remark(`Serving ${runtime.catalogue.name} (${countTools(runtime)}) ${endpoint ? `at ${endpoint}` : "on stdio"}`);
    if (page) remark(`Console: ${page.url}`);
  } catch (error) {
    await server.close();
    throw error;
  }
  // Over HTTP, the server ends the process when it is signalled.
  await (stdio ? server.stdio() : new Promise(() => {}));
}
