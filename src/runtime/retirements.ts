import type { AppConfig } from "../core/app.ts";
import { until } from "../core/async.ts";
import { closeSources, type Source } from "../core/source.ts";
import type { RuntimeDeps } from "./deps.ts";

/** Closes the services and sources that have been replaced, once the work that began before has ended. */
export class DeferredDisposer {
  readonly #deps: RuntimeDeps;
  /** One for each task whose code is running. */
  readonly #executions = new Set<object>();
  readonly #pending = new Set<Promise<unknown>>();

  constructor(deps: RuntimeDeps) {
    this.#deps = deps;
  }

  /** The host knows the calls in flight, but not all of a task's work. */
  waitFor(execution: Promise<unknown>): void {
    const done = (): boolean => this.#executions.delete(execution);
    this.#executions.add(execution);
    execution.then(done, done);
  }

  /** Each goes by itself, so that a shutdown that hangs holds up no other. */
  add(apps: readonly AppConfig[], sources: readonly Source[]): void {
    // A project's source has nothing to close, and holding it would keep its code alive for as long as any call lasts.
    const open = sources.filter((source) => source.close !== undefined);
    if (apps.length + open.length === 0) return;
    const closing = this.#close(apps, open).finally(() => this.#pending.delete(closing));
    this.#pending.add(closing);
  }

  async settled(): Promise<void> {
    await Promise.all(this.#pending);
  }

  async #close(apps: readonly AppConfig[], sources: readonly Source[]): Promise<void> {
    const { runs, services, log } = this.#deps;
    const [calls, tasks] = [new Set(runs.items), [...this.#executions]];
    await until(() => !runs.items.some((run) => calls.has(run)) && !tasks.some((task) => this.#executions.has(task)));
    await Promise.all([services.close(log, apps), closeSources(sources)]);
  }
}
