import { messageOf } from "../../core/errors.ts";
import { preview } from "../../core/json.ts";
import { listNames } from "../../core/notify.ts";
import { closeSources, type Change } from "../../core/source.ts";
import type { RuntimeDeps } from "../deps.ts";
import { DeferredDisposer } from "../retirements.ts";
import { Users } from "../users.ts";
import { Catalog } from "./catalog.ts";
import type { VisibilitySettings } from "./visible-catalog.ts";

type Overrides = Partial<Pick<VisibilitySettings, "profile" | "target">>;

/** A catalog with what follows from it. They change together. */
interface Version {
  readonly catalog: Catalog;
  readonly settings: VisibilitySettings;
  readonly users: Users;
}

/** Is given the opening of a new catalog's services, and settles when to go on. It throws to call the change off. */
export type Gate = (opening: Promise<void>) => Promise<void>;

/** What a runtime serves now, and who hears when that changes. */
export class LiveCatalog {
  readonly disposer: DeferredDisposer;
  readonly #deps: RuntimeDeps;
  readonly #overrides: Overrides;
  readonly #listeners = new Set<(change: Change) => void>();
  #current: Version;
  /** The catalog as it was loaded, before any of its sources changed. */
  #initial: Catalog;

  constructor(catalog: Catalog, deps: RuntimeDeps, { profile, target }: Overrides) {
    [this.#deps, this.#overrides, this.disposer] = [deps, { profile, target }, new DeferredDisposer(deps)];
    this.#current = this.#versionOf(catalog);
    this.#initial = catalog;
    this.#followSources();
    deps.store.events.on<Change>("change", (change) => this.#announce(change));
  }

  get current(): Version {
    return this.#current;
  }

  /** If it throws, nothing has changed, and the sources of `next` are still the caller's to close. */
  async replace(next: Catalog, gate: Gate): Promise<void> {
    const { services, log } = this.#deps;
    const version = this.#versionOf(next);
    const attempt = new AbortController();
    try {
      await gate(services.open(next.apps, attempt.signal));
    } catch (error) {
      attempt.abort();
      // Not waited for, since one may still be opening. It is shut down if it ever has.
      for (const app of next.appsNotIn(this.#current.catalog)) void services.close(log, [app]);
      throw error;
    }
    const { catalog: last } = this.#current;
    this.disposer.add(last.appsNotIn(next), last.sources);
    this.#current = version;
    this.#initial = next;
    this.#followSources();
    for (const list of listNames) this.#announce({ list });
    for (const { uri } of next.listed.resources.items) this.#announce({ resource: uri });
  }

  subscribe(listener: (change: Change) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** A client's stream may be held by another replica. */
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
    await Promise.all([services.close(log), closeSources(this.#current.catalog.sources), this.disposer.settled()]);
  }

  #versionOf(catalog: Catalog): Version {
    const [{ config }, { profile, target }] = [catalog.app, this.#overrides];
    catalog.checkProfile(profile ?? config.profile ?? catalog.defaultProfile);
    const settings = { target: target ?? config.target ?? "portable", profile, log: this.#deps.log };
    return { catalog, settings, users: new Users(catalog, this.#deps) };
  }

  #followSources(): void {
    for (const source of this.#current.catalog.sources) source.onChange?.((change) => this.#onSourceChange(change));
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
    const { sources, holdBackNotice: earlierNotice } = this.#current.catalog;
    const catalog = new Catalog(sources, this.#initial);
    const notice = catalog.holdBackNotice;
    if (notice !== undefined && notice !== earlierNotice) this.#deps.log("error", notice);
    this.#current = { ...this.#current, catalog };
  }

  #announce(change: Change): void {
    for (const listener of this.#listeners) listener(change);
  }
}
