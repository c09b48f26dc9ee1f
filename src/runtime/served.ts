import { messageOf } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import { listNames } from "../core/notify.ts";
import { closeSources, type Change } from "../core/source.ts";
import { Catalogue } from "./catalogue.ts";
import type { Host } from "./host.ts";
import type { OfferSettings } from "./offer.ts";
import { Retirements } from "./retirements.ts";
import { Users } from "./users.ts";

type Overrides = Partial<Pick<OfferSettings, "profile" | "target">>;

/** A catalogue with what follows from it. They change together. */
interface Version {
  readonly catalogue: Catalogue;
  readonly settings: OfferSettings;
  readonly users: Users;
}

/** Is given the opening of a new catalogue's services, and settles when to go on. It throws to call the change off. */
export type Gate = (opening: Promise<void>) => Promise<void>;

/** What a runtime serves now, and who hears when that changes. */
export class Served {
  readonly retirements: Retirements;
  readonly #host: Host;
  readonly #overrides: Overrides;
  readonly #listeners = new Set<(change: Change) => void>();
  #current: Version;
  /** The catalogue as it was loaded, before any of its sources changed. */
  #initial: Catalogue;

  constructor(catalogue: Catalogue, host: Host, { profile, target }: Overrides) {
    [this.#host, this.#overrides, this.retirements] = [host, { profile, target }, new Retirements(host)];
    this.#current = this.#versionOf(catalogue);
    this.#initial = catalogue;
    this.#followSources();
    host.store.events.on<Change>("change", (change) => this.#announce(change));
  }

  get current(): Version {
    return this.#current;
  }

  /** If it throws, nothing has changed, and the sources of `next` are still the caller's to close. */
  async replace(next: Catalogue, gate: Gate): Promise<void> {
    const { services, log } = this.#host;
    const version = this.#versionOf(next);
    const attempt = new AbortController();
    try {
      await gate(services.open(next.apps, attempt.signal));
    } catch (error) {
      attempt.abort();
      // Not waited for, since one may still be opening. It is shut down if it ever has.
      for (const app of next.appsNotIn(this.#current.catalogue)) void services.close(log, [app]);
      throw error;
    }
    const { catalogue: last } = this.#current;
    this.retirements.add(last.appsNotIn(next), last.sources);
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
    const { events } = this.#host.store;
    if (events.isStarted) events.publish("change", change);
  }

  /** Shuts down the services, and closes the sources. */
  async close(): Promise<void> {
    const { services, log } = this.#host;
    await Promise.all([services.close(log), closeSources(this.#current.catalogue.sources), this.retirements.settled()]);
  }

  #versionOf(catalogue: Catalogue): Version {
    const [{ config }, { profile, target }] = [catalogue.app, this.#overrides];
    catalogue.checkProfile(profile ?? config.profile ?? catalogue.defaultProfile);
    const settings = { target: target ?? config.target ?? "portable", profile, log: this.#host.log };
    return { catalogue, settings, users: new Users(catalogue, this.#host) };
  }

  #followSources(): void {
    for (const source of this.#current.catalogue.sources) source.onChange?.((change) => this.#onSourceChange(change));
  }

  #onSourceChange(change: Change): void {
    try {
      if ("list" in change) this.#rebuild();
      this.#announce(change);
    } catch (error) {
      this.#host.log("error", `A source has changed, but its old lists are kept: ${messageOf(error)}`);
    }
  }

  #rebuild(): void {
    const { sources, holdBackNotice: earlierNotice } = this.#current.catalogue;
    const catalogue = new Catalogue(sources, this.#initial);
    const notice = catalogue.holdBackNotice;
    if (notice !== undefined && notice !== earlierNotice) this.#host.log("error", notice);
    this.#current = { ...this.#current, catalogue };
  }

  #announce(change: Change): void {
    for (const listener of this.#listeners) listener(change);
  }
}
