import type { Identity } from "../../access/principal.ts";
import { permits } from "../../access/rules.ts";
import type { Logger } from "../../core/log.ts";
import type { Target } from "../../core/target.ts";
import { decodePercents } from "../../core/uri-template.ts";
import type { PromptListing, ResourceListing, TemplateListing, ToolListing } from "../listing.ts";
import type { ListedTool } from "../view.ts";
import type { Catalog, Listed, ResourceMatch } from "./catalog.ts";
import type { Entry, PromptEntry, ResourceEntry } from "./entries.ts";

/** What decides what a caller is offered, and how it is listed. */
export interface Audience extends Identity {
  /** How its tools are listed, if not in the runtime's way. */
  readonly target?: Target | undefined;
  /** For the console, and never from the wire: these profiles in place of those that the server and the app choose. */
  readonly profiles?: readonly string[] | undefined;
}

/** The server's own choices, which a caller's cannot widen. */
export interface VisibilitySettings {
  readonly target: Target;
  readonly profile: string | undefined;
  readonly log: Logger;
}

/** Parts of lists, kept so that callers who see the same part share one array, and so one encoding of it. */
const parts = new WeakMap<readonly unknown[], Map<string, readonly unknown[]>>();
const MAX_PARTS = 64;
const NOTHING: ReadonlySet<Entry> = new Set();

/**
 * The part of a catalog that one caller sees. Every list and every look-up goes through `sees`, so what cannot be
 * listed cannot be called, completed or read either, and looks as if it did not exist.
 */
export class VisibleCatalog {
  readonly #catalog: Catalog;
  readonly #audience: Audience;
  readonly #settings: VisibilitySettings;
  /** An entry has to be in each. */
  readonly #profiles: readonly ReadonlySet<Entry>[];

  constructor(catalog: Catalog, audience: Audience, settings: VisibilitySettings) {
    this.#catalog = catalog;
    this.#audience = audience;
    this.#settings = settings;
    const names = audience.profiles ?? this.#chooseProfiles();
    this.#profiles = names.map((name) => catalog.profiles.get(name) ?? NOTHING);
  }

  /** Whether the app lets this caller have `entry`, whichever profile any one server of it is fixed to. */
  static isOpenTo(catalog: Catalog, entry: Entry, caller: Identity, log: Logger): boolean {
    if (typeof catalog.app.config.profile !== "function") return permits(entry.rules, caller.user, entry.subject, log);
    return new VisibleCatalog(catalog, caller, { target: "raw", profile: undefined, log }).#sees(entry);
  }

  get tools(): readonly ToolListing[] {
    return this.#visible(this.#view);
  }

  get prompts(): readonly PromptListing[] {
    return this.#visible(this.#catalog.listed.prompts);
  }

  get resources(): readonly ResourceListing[] {
    return this.#visible(this.#catalog.listed.resources);
  }

  get resourceTemplates(): readonly TemplateListing[] {
    return this.#visible(this.#catalog.listed.resourceTemplates);
  }

  get templates(): ResourceEntry[] {
    return this.#catalog.templates.filter((entry) => this.#sees(entry));
  }

  tool(name: string): ListedTool | undefined {
    const tool = this.#view.byName.get(name);
    return tool && this.#sees(tool.entry) ? tool : undefined;
  }

  prompt(name: string): PromptEntry | undefined {
    return this.#ifSeen(this.#catalog.prompts.get(name));
  }

  /** By its URI or URI template, as it is listed. */
  resource(uri: string): ResourceEntry | undefined {
    return this.#ifSeen(this.#catalog.resources.get(uri));
  }

  /** What may have the resource at `uri`. A hidden match is final: a wider template might serve the same thing. */
  matchResource(uri: string): ResourceMatch[] {
    const { resources, fallbacks } = this.#catalog;
    if (this.hides(uri)) return [];
    const match = this.#catalog.matchResource(uri);
    if (match) return [match];
    // Another server could take a hidden resource's URI in a spelling that we do not know.
    if (fallbacks.length === 0 || [...resources.values()].some((entry) => entry.relayed && !this.#sees(entry)))
      return [];
    return fallbacks.filter((entry) => this.#sees(entry)).map((entry) => ({ entry, variables: {} }));
  }

  /** Also in another spelling: a template decodes its variables, so `a://%73ecret` would reach it as `secret`. */
  hides(uri: string): boolean {
    const matches = [...new Set([uri, decodePercents(uri)])].map((spelling) => this.#catalog.matchResource(spelling));
    return matches.some((match) => match && !this.#sees(match.entry));
  }

  get #view(): ReturnType<Catalog["view"]> {
    return this.#catalog.view(this.#audience.target ?? this.#settings.target);
  }

  /** No profile need name the tools that carry on a task. They come with any tool that starts one. */
  #sees(entry: Entry): boolean {
    if (entry.kind === "tool" && entry.isBuiltIn) {
      if (!this.#catalog.taskTools.some((tool) => this.#sees(tool))) return false;
    } else {
      for (const profile of this.#profiles) if (!profile.has(entry)) return false;
    }
    return permits(entry.rules, this.#audience.user, entry.subject, this.#settings.log);
  }

  #ifSeen<Found extends Entry>(entry: Found | undefined): Found | undefined {
    return entry && this.#sees(entry) ? entry : undefined;
  }

  #visible<Item>({ entries, items }: Listed<Item>): readonly Item[] {
    const seen = entries.map((entry) => (this.#sees(entry) ? 1 : 0));
    if (!seen.includes(0)) return items;
    const known = parts.get(items) ?? new Map<string, readonly unknown[]>();
    const key = seen.join("");
    if (!known.has(key)) {
      if (known.size >= MAX_PARTS) known.clear();
      parts.set(
        items,
        known.set(
          key,
          items.filter((_, index) => seen[index]),
        ),
      );
    }
    return known.get(key) as readonly Item[];
  }

  /** A choice that names no profile, or that fails, offers nothing. */
  #chooseProfiles(): (string | undefined)[] {
    const { profile: fixed, log } = this.#settings;
    const choice = this.#catalog.app.config.profile;
    if (typeof choice !== "function") {
      const name = fixed ?? choice ?? this.#catalog.defaultProfile;
      return name === undefined ? [] : [name];
    }
    let chosen: string | undefined;
    try {
      chosen = choice(this.#audience.user);
    } catch (error) {
      log("error", "The app's profile() failed, so the caller is offered nothing", error);
    }
    return fixed === undefined ? [chosen] : [chosen, fixed];
  }
}
