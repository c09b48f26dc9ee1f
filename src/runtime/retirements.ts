import type { AppConfig } from "../core/app.ts";
import { closeSources, type Source } from "../core/source.ts";
import { until } from "../core/waiting.ts";
import type { Host } from "./host.ts";

/** Closes the services and sources that have been replaced, once the work that began before has ended. */
export class Retirements {
  readonly #host: Host;
  /** One for each task whose code is running. */
  readonly #executions = new Set<object>();
  readonly #pending = new Set<Promise<unknown>>();

  constructor(host: Host) {
    this.#host = host;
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
    const { runs, services, log } = this.#host;
    const [calls, tasks] = [new Set(runs.items), [...this.#executions]];
    await until(() => !runs.items.some((run) => calls.has(run)) && !tasks.some((task) => this.#executions.has(task)));
    await Promise.all([services.close(log, apps), closeSources(sources)]);
  }
}
