import { CallHistory } from "../../console/call-history.ts";
import { openConsole } from "../../console/index.ts";
import { keptNotes, type CallSummary, type LoadReport } from "../../console/protocol.ts";
import { isObserved } from "../../core/telemetry.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { checkExposure, startServer, type ListenOptions } from "../../server/server.ts";
import { toLocation } from "../../sources/kinds.ts";
import { loadSources } from "../../sources/load.ts";
import { Reloader, SourcePool } from "../dev/reloader.ts";
import { Watcher, type Reload } from "../dev/watcher.ts";
import type { AllowFlags } from "../flags/common.ts";
import { toLocations } from "../flags/locations.ts";
import { openSources, toLoadOptions, type OpenFlags } from "../open/sources.ts";
import { plural, printNote } from "../terminal.ts";
import { runOnStdio } from "./serve.ts";

interface Flags extends OpenFlags, AllowFlags, ListenOptions {
  stdio?: boolean;
  worker?: boolean;
  console: boolean;
  consolePort?: number;
}

export default async function dev(sources: string[], flags: Flags): Promise<void> {
  const { stdio } = flags;
  const cwd = process.cwd();
  const loadedAt = Date.now();
  const wasObserved = isObserved();
  const locations = toLocations(sources, flags);
  // The paths are made absolute, because opening an agent's project changes the working folder.
  const source = locations.map((given) => ("path" in toLocation(given) ? toLocation(given, cwd) : given));
  const { through, onFile, files } = new SourcePool();
  const runtime = await openSources(sources, flags, { stdio, through, onFile, allFeatures: true });
  const loadOptions = toLoadOptions(flags);
  const reloader = new Reloader(runtime, {
    load: () => loadSources({ ...loadOptions, source, through, onFile }, runtime.log),
    check: (config, loginRequiredBy) => {
      const allowedHosts = [...(config.allowedHosts ?? []), ...(flags.allowedHost ?? [])];
      if (!stdio) checkExposure(config, { ...flags, allowedHosts, loginRequiredBy });
    },
    sourceFiles: files,
    cwd,
    wasObserved,
  });
  const history = new CallHistory(runtime.log, (call) => logCall(runtime, call));
  runtime.observer = history;
  const server = await startServer(runtime, {
    worker: flags.worker,
    allowedHosts: flags.allowedHost,
    allowedOrigins: flags.allowedOrigin,
  });

  try {
    const endpoint = stdio ? undefined : (await server.listen(flags)).url;
    const { profile, code } = flags;
    const options = { source: locations, manifests: loadOptions.manifests, profile, code };
    const target = { runtime, history, endpoint, options, load: () => reloader.report };
    const page = flags.console ? await openConsole(target, flags.consolePort) : undefined;
    const reload: Reload = async (changed, isSuperseded) => {
      if (!(await reloader.reload(changed, isSuperseded))) return false;
      logReload(runtime, reloader.report);
      page?.refresh();
      return true;
    };
    new Watcher(() => reloader.inputs(), loadedAt, reload).start();

    const { name, tools } = runtime.catalog;
    printNote(`Serving ${name} (${plural(tools.size, "tool")}) ${endpoint ? `at ${endpoint}` : "on stdio"}`);
    if (page) printNote(`Console: ${page.url}`);
  } catch (error) {
    await server.close();
    throw error;
  }
  // Over HTTP, the server ends the process when it is signalled.
  await (stdio ? runOnStdio(server) : new Promise(() => {}));
}

function logReload({ log, catalog }: Runtime, { changed, took, problems, needRestart }: LoadReport): void {
  for (const { origin, message, lines, kept } of problems) {
    const frame = lines.map(({ number, text, isAt }) => `${isAt ? ">" : " "} ${String(number).padStart(4)} | ${text}`);
    log("error", [origin ? `${origin}: ${message}` : message, ...frame, ...(kept ? [keptNotes[kept]] : [])].join("\n"));
  }
  const cause = changed.length > 1 ? `${changed[0]} and ${changed.length - 1} more` : changed[0];
  if (problems.length === 0) log("info", `Reloaded ${cause} in ${took} ms (${plural(catalog.tools.size, "tool")})`);
  if (needRestart.length > 0) log("warn", `Restart to apply the config's ${needRestart.join(" and ")}.`);
}

function logCall({ log }: Runtime, { name, kind, outcome, took = 0, client }: CallSummary): void {
  // A resource's URI is not logged, since it can hold a secret.
  log("info", `${kind === "resource" ? "A resource" : name}: ${outcome} in ${Math.round(took)} ms, for ${client}`);
}
