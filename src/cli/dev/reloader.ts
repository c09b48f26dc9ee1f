import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { LoadReport } from "../../console/protocol.ts";
import type { AppDefinition } from "../../core/app-config.ts";
import { messageOf, SetupError } from "../../core/errors.ts";
import type { ManifestLocation, ServerLocation } from "../../core/location.ts";
import { closeSources, type Problem, type Source } from "../../core/source.ts";
import { isObserved } from "../../core/telemetry.ts";
import type { AwaitServices } from "../../runtime/catalog/live-catalog.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { toFileOrUrl } from "../../sources/manifest/file-or-url.ts";
import { displayPath } from "../../sources/paths.ts";
import { forgetImports, importedFiles } from "../../sources/project/watched-modules.ts";
import { explainProblems, parseOrigin, withLastGood } from "./load-problems.ts";
import { possibleHelpers, projectFiles, stampOf, type Inputs } from "./watcher.ts";

export interface ReloadOptions {
  /** Loads the sources as the command line names them. */
  load(): Promise<Source[]>;
  /** Throws if an app with these settings must not be served. */
  check(config: AppDefinition, loginRequiredBy: string | undefined): void;
  /** The local manifests and OpenAPI documents. */
  readonly sourceFiles: ReadonlySet<string>;
  /** The working folder at the time of the first load. */
  readonly cwd: string;
  /** True if an OpenTelemetry SDK was registered before the first load, which means that no config registered it. */
  readonly wasObserved: boolean;
}

/** Settings that are read once, as the server starts. */
const STARTUP_SETTINGS = ["store", "audit", "limits", "allowedOrigins", "allowedHosts", "trustProxy"] as const;

/** At most this many loads in a row are dropped, so that files that never stop changing are still served. */
const MAX_DROPS = 3;

/** Reloads a runtime's catalog from the files that it was made from. */
export class Reloader {
  /** The outcome of the last load. */
  report: LoadReport;
  readonly #runtime: Runtime;
  readonly #options: ReloadOptions;
  readonly #firstConfig: Pick<AppDefinition, (typeof STARTUP_SETTINGS)[number]>;
  #cwd: string;
  /** The number of loads in a row that were dropped because of a newer save. */
  #drops = 0;
  /** True once a config has shut down its OpenTelemetry SDK. A process cannot register a second one. */
  #hasLostSdk = false;

  constructor(runtime: Runtime, options: ReloadOptions) {
    const { app, problems } = runtime.catalog;
    this.#runtime = runtime;
    this.#options = options;
    this.#cwd = options.cwd;
    this.#firstConfig = Object.fromEntries(STARTUP_SETTINGS.map((name) => [name, app.config[name]]));
    this.report = { at: Date.now(), changed: [], problems: explainProblems(problems, this.#cwd), needRestart: [] };
  }

  inputs(): Inputs {
    const roots = this.#runtime.catalog.sources.map(({ root }) => root).filter((root) => root !== undefined);
    const { problems } = this.report;
    const isComplete = problems.length === 0;
    // A module that failed is not among the imported ones.
    const suspects = [
      ...problems.filter(({ origin }) => origin).map(({ origin }) => resolve(this.#cwd, parseOrigin(origin).file)),
      ...(isComplete ? [] : roots.flatMap((root) => possibleHelpers(root))),
    ];
    const used = [...importedFiles(), ...this.#options.sourceFiles, ...suspects];
    return { found: roots.flatMap(projectFiles), used, isComplete };
  }

  /**
   * Loads the sources again, and never rejects. What fails to load is reported, and keeps its last good version. A load
   * that a newer save supersedes may mix old and new files, so it is neither served nor reported, and the result is
   * false.
   */
  async reload(changed: readonly string[], isSuperseded: () => boolean): Promise<boolean> {
    const began = performance.now();
    const shouldDrop = (): boolean => this.#drops < MAX_DROPS && isSuperseded();
    const awaitServices: AwaitServices = async (opening) => {
      await withLoadTimeout(opening, "Opening the services", "Does services() wait for something?", shouldDrop);
      if (shouldDrop()) throw new Error(SUPERSEDED);
    };
    const { app: last } = this.#runtime.catalog;
    const mayStopSdk = last.config.shutdown && isObserved() && !this.#options.wasObserved;
    forgetImports(changed);
    const problems = await this.#replace(awaitServices).catch((error: unknown) =>
      shouldDrop() ? undefined : explainProblems([toProblem(error)], process.cwd(), () => "everything"),
    );
    this.#drops = problems ? 0 : this.#drops + 1;
    if (!problems) return false;

    const { app } = this.#runtime.catalog;
    if (mayStopSdk && app !== last) this.#hasLostSdk = true;
    const unapplied = STARTUP_SETTINGS.filter((name) => !isDeepStrictEqual(app.config[name], this.#firstConfig[name]));
    this.report = {
      at: Date.now(),
      took: Math.round(performance.now() - began),
      changed: changed.map(displayPath),
      problems,
      needRestart: this.#hasLostSdk ? [...unapplied, "OpenTelemetry SDK"] : unapplied,
    };
    return true;
  }

  async #replace(awaitServices: AwaitServices): Promise<LoadReport["problems"]> {
    const loading = this.#options.load();
    // A newer save does not end this wait, because loads share one module cache and two at once would mix their versions.
    const sources = await withLoadTimeout(loading, "Loading", "Does a file await something at its top level?").catch(
      (error: unknown) => {
        loading.then(closeSources, () => {});
        throw error;
      },
    );
    try {
      const { catalog, problems, stale } = withLastGood(this.#runtime, sources, this.#cwd);
      this.#options.check(catalog.app.config, catalog.loginRequiredBy);
      await this.#runtime.replace(catalog, awaitServices);
      this.#cwd = process.cwd();
      return explainProblems(problems, this.#cwd, ({ affects = "" }) => (stale.has(affects) ? "file" : undefined));
    } catch (error) {
      await closeSources(sources);
      throw error;
    }
  }
}

/** Converts an error that stopped a whole load. Its message may start with a file and a line. */
function toProblem(error: unknown): Problem {
  const text = messageOf(error);
  const [, origin = "", message = text] = /^(.+?:\d+)(?::\d+)?: (.+)$/s.exec(text) ?? [];
  return { origin, message };
}

const SUPERSEDED = "The files have been saved again.";
const LOAD_TIMEOUT_MS = 60_000;
const POLL_INTERVAL_MS = 1000;

/** Waits for the user's code, but gives up after a timeout or a newer save, so that code that hangs cannot block its own fix. */
function withLoadTimeout<Result>(
  work: Promise<Result>,
  what: string,
  hint: string,
  isSuperseded = (): boolean => false,
): Promise<Result> {
  const deadline = performance.now() + LOAD_TIMEOUT_MS;
  let timer: NodeJS.Timeout;
  return new Promise<Result>((resolve, reject) => {
    timer = setInterval(() => {
      if (isSuperseded()) reject(new Error(SUPERSEDED));
      else if (performance.now() > deadline)
        reject(new SetupError(`${what} took over ${LOAD_TIMEOUT_MS / 1000} s. ${hint}`));
    }, POLL_INTERVAL_MS);
    work.then(resolve, reject);
  }).finally(() => clearInterval(timer));
}

/** Keeps manifests and other servers open from one load to the next, so that saving a tool does not restart them. */
export class SourcePool {
  /** The paths of the local manifests and OpenAPI documents that have been opened. */
  readonly files = new Set<string>();
  readonly #open = new Map<string, { source: Source; holders: number }>();

  readonly onFile = (path: string): void => void this.files.add(path);

  /** Opens a source, or reuses the open one. Each load closes its own sources, and the last to do so really closes it. */
  readonly through = async <Given extends ManifestLocation | ServerLocation>(
    location: Given,
    open: (location: Given) => Promise<Source>,
  ): Promise<Source> => {
    const target = "manifest" in location ? toFileOrUrl(String(location.manifest), process.cwd()) : undefined;
    const file = typeof target === "string" ? target : undefined;
    const key = JSON.stringify([location, file && stampOf(file)], (_name, value: unknown) =>
      typeof value === "function" ? String(value) : value,
    );
    // The manifest was trusted when the server started, and later edits are its author's own.
    const isEdited = file !== undefined && this.files.has(file);
    if (file) this.files.add(file);

    const kept =
      this.#open.get(key) ?? this.#keep(key, await open(isEdited ? { ...location, trustChanged: true } : location));
    kept.holders++;
    return kept.source;
  };

  #keep(key: string, source: Source): { source: Source; holders: number } {
    const kept = { source, holders: 0 };
    const close = source.close?.bind(source);
    source.close = async () => {
      kept.holders--;
      if (kept.holders > 0) return;
      this.#open.delete(key);
      await close?.();
    };
    this.#open.set(key, kept);
    return kept;
  }
}
