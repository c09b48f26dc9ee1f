import type { AppConfig } from "../../core/app-config.ts";
import { listNames } from "../../core/context.ts";
import { messageOf } from "../../core/errors.ts";
import { preview } from "../../core/json.ts";
import { closeSources, type Change, type Source } from "../../core/source.ts";
import type { RuntimeDeps } from "../deps.ts";
import { Users } from "../users.ts";
import type { Catalog } from "./catalog.ts";
import type { VisibilitySettings } from "./visible-catalog.ts";

interface LiveCatalogOptions extends Partial<Omit<VisibilitySettings, "log">> {
  /** Returns a promise that resolves once all the work that is in flight now has ended. */
  readonly currentWork: () => Promise<unknown>;
}

/** A catalog and the values that are derived from it. They are replaced together. */
interface Version {
  readonly catalog: Catalog;
  readonly settings: VisibilitySettings;
  readonly users: Users;
}

/** Waits for a new catalog's services to open. If it rejects, the catalog is not replaced. */
export type AwaitServices = (opening: Promise<void>) => Promise<void>;

/** Holds the catalog that a runtime serves now, replaces it, and tells subscribers when it changes. */
export class LiveCatalog {
  current: Version;
  readonly #deps: RuntimeDeps;
  readonly #options: LiveCatalogOptions;
  /** The replaced services and sources that are being closed. */
  readonly #closing = new Set<Promise<unknown>>();
  readonly #listeners = new Set<(change: Change) => void>();
  /** The catalog as it was loaded, before any of its sources changed. */
  #initial: Catalog;

  constructor(catalog: Catalog, deps: RuntimeDeps, options: LiveCatalogOptions) {
    this.#deps = deps;
    this.#options = options;
    this.current = this.#versionOf(catalog);
    this.#initial = catalog;
    this.#followSources();
    deps.store.events.on<Change>("change", (change) => this.#announce(change));
  }

  /** Switches to `next`. If this throws, nothing has changed, and the caller still has to close the sources of `next`. */
  async replace(next: Catalog, awaitServices: AwaitServices): Promise<void> {
    const { services, log } = this.#deps;
    const version = this.#versionOf(next);
    const attempt = new AbortController();
    try {
      await awaitServices(services.open(next.apps, attempt.signal));
    } catch (error) {
      attempt.abort();
      // This is not awaited, since a service may still be opening. It is shut down once it has opened.
      for (const app of next.appsNotIn(this.current.catalog)) void services.close(log, [app]);
      throw error;
    }
    const { catalog: last } = this.current;
    this.#closeWhenIdle(last.appsNotIn(next), last.sources);
    this.current = version;
    this.#initial = next;
    this.#followSources();
    for (const list of listNames) this.#announce({ list });
    for (const { uri } of next.listed.resources.items) this.#announce({ resource: uri });
  }

  subscribe(listener: (change: Change) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Announces a change here and to the other replicas, since any of them may hold a client's stream. */
  broadcast(change: Change): void {
    if ("list" in change && !listNames.includes(change.list)) {
      throw new TypeError(`listChanged() takes one of ${listNames.join(", ")}, not ${preview(change.list)}.`);
    }
    this.#announce(change);
    const { events } = this.#deps.store;
    if (events.isStarted) events.publish("change", change);
  }

  /** Shuts down the services, and closes the sources. */
  async close(): Promise<void> {
    const { services, log } = this.#deps;
    await Promise.all([services.close(log), closeSources(this.current.catalog.sources), ...this.#closing]);
  }

  /** Closes replaced services and sources, once the work that began before has ended. */
  #closeWhenIdle(apps: readonly AppConfig[], sources: readonly Source[]): void {
    const { services, log } = this.#deps;
    // A project's source has nothing to close, and holding it would keep its code alive for as long as any call lasts.
    const open = sources.filter((source) => source.close !== undefined);
    if (apps.length + open.length === 0) return;
    const closing = this.#options
      .currentWork()
      .then(() => Promise.all([services.close(log, apps), closeSources(open)]))
      .finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }

  #versionOf(catalog: Catalog): Version {
    const { config } = catalog.app;
    const { profile, target, transformTools, callerTools } = this.#options;
    catalog.checkProfile(profile ?? config.profile ?? catalog.defaultProfile);
    const settings = {
      target: target ?? config.target ?? "portable",
      profile,
      log: this.#deps.log,
      transformTools,
      callerTools,
    };
    return { catalog, settings, users: new Users(catalog, this.#deps) };
  }

  #followSources(): void {
    for (const source of this.current.catalog.sources) source.onChange?.((change) => this.#onSourceChange(change));
  }

  #onSourceChange(change: Change): void {
    try {
      if ("list" in change) this.#rebuild();
      this.#announce(change);
    } catch (error) {
      this.#deps.log("error", `A source has changed, but its old lists are kept: ${messageOf(error)}`);
    }
  }

  #rebuild(): void {
    const earlierNotice = this.current.catalog.holdBackNotice;
    const catalog = this.current.catalog.rebuild(this.#initial);
    const notice = catalog.holdBackNotice;
    if (notice !== undefined && notice !== earlierNotice) this.#deps.log("error", notice);
    this.current = { ...this.current, catalog };
  }

  #announce(change: Change): void {
    for (const listener of this.#listeners) listener(change);
  }
}
