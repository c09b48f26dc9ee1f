import { isDeepStrictEqual } from "node:util";
import type { LoadReport } from "../../console/protocol.ts";
import type { AppDefinition } from "../../core/app.ts";
import { messageOf, SetupError } from "../../core/errors.ts";
import { closeSources, type Problem, type Source } from "../../core/source.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { displayPath } from "../../sources/display-path.ts";
import { forgetImports, importedFiles } from "../../sources/watched-modules.ts";
import { explainProblems } from "./explain.ts";
import { possibleHelpers, projectFiles } from "./inputs.ts";
import { withLastGood } from "./last-good.ts";
import type { Inputs } from "./watcher.ts";

export interface Recipe {
  /** Loads the sources as the command line names them. */
  load(): Promise<Source[]>;
  /** Throws if an app with these settings must not be served. */
  check(config: AppDefinition): void;
  readonly manifests: ReadonlySet<string>;
  /** Where the process was when it first loaded them. */
  readonly cwd: string;
}

/** Settings that are read once, as the server starts. */
const FIXED = ["store", "audit", "limits", "allowedOrigins", "allowedHosts"] as const;

const LOAD_TIMEOUT = 60_000;

/** Keeps a runtime in step with the files that it was made from. */
export class Reloader {
  readonly #runtime: Runtime;
  readonly #recipe: Recipe;
  readonly #firstConfig: Pick<AppDefinition, (typeof FIXED)[number]>;
  #cwd: string;
  #report: LoadReport;

  constructor(runtime: Runtime, recipe: Recipe) {
    const { app, problems } = runtime.catalogue;
    [this.#runtime, this.#recipe, this.#cwd] = [runtime, recipe, recipe.cwd];
    this.#firstConfig = Object.fromEntries(FIXED.map((name) => [name, app.config[name]]));
    this.#report = { at: Date.now(), changed: [], problems: explainProblems(problems, this.#cwd), needRestart: [] };
  }

  /** How the last load went. */
  get report(): LoadReport {
    return this.#report;
  }

  inputs(): Inputs {
    const roots = this.#runtime.catalogue.sources.flatMap(({ root }) => root ?? []);
    const helpers = this.#report.problems.length > 0 ? roots.flatMap((root) => possibleHelpers(root)) : [];
    return { found: roots.flatMap(projectFiles), used: [...importedFiles(), ...this.#recipe.manifests, ...helpers] };
  }

  /** Never rejects: what cannot be loaded is in the report, and stays as it was. */
  async reload(changed: readonly string[]): Promise<void> {
    const began = performance.now();
    forgetImports(changed);
    const problems = await this.#replace().catch((error: unknown) =>
      explainProblems([toProblem(error)], process.cwd(), () => "everything"),
    );
    const { config } = this.#runtime.catalogue.app;
    this.#report = {
      at: Date.now(),
      took: Math.round(performance.now() - began),
      changed: changed.map(displayPath),
      problems,
      needRestart: FIXED.filter((name) => !isDeepStrictEqual(config[name], this.#firstConfig[name])),
    };
  }

  async #replace(): Promise<LoadReport["problems"]> {
    const sources = await inTime(this.#recipe.load());
    try {
      const last = { catalogue: this.#runtime.catalogue, cwd: this.#cwd };
      const { catalogue, problems, stale } = withLastGood(sources, last);
      this.#recipe.check(catalogue.app.config);
      await this.#runtime.replace(catalogue);
      this.#cwd = process.cwd();
      return explainProblems(problems, this.#cwd, ({ affects = "" }) => (stale.has(affects) ? "file" : undefined));
    } catch (error) {
      await closeSources(sources);
      throw error;
    }
  }
}

/** A top-level `await` that never ends must not hold up the save that mends it. */
function inTime(loading: Promise<Source[]>): Promise<Source[]> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      loading.then(closeSources, () => {});
      reject(
        new SetupError(`Loading took over ${LOAD_TIMEOUT / 1000} s. Does a file await something at its top level?`),
      );
    }, LOAD_TIMEOUT);
    void loading.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** An error that stops a whole load starts with its place, if it has one. */
function toProblem(error: unknown): Problem {
  const text = messageOf(error);
  const [, origin = "", message = text] = /^(.+?:\d+)(?::\d+)?: (.+)$/s.exec(text) ?? [];
  return { origin, message };
}
