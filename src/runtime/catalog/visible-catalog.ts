import type { Principal } from "../../access/principal.ts";
import { permits } from "../../access/rules.ts";
import { defineApp } from "../../core/app.ts";
import type { Logger } from "../../core/log.ts";
import type { Item, Problem } from "../../core/source.ts";
import type { Target } from "../../core/target.ts";
import { decodePercents } from "../../core/uri-template.ts";
import { isViewOnly } from "../../core/view.ts";
import { lowerTools, unchanged, type Restore } from "../../schema/lower/index.ts";
import type { Validator } from "../../schema/validator.ts";
import type { Catalog, Listed, ResourceMatch } from "./catalog.ts";
import {
  toEntry,
  type Entry,
  type PromptEntry,
  type PromptListing,
  type ResourceEntry,
  type ResourceListing,
  type TemplateListing,
  type ToolEntry,
  type ToolListing,
} from "./entries.ts";

/** The server's own choices, which a caller's cannot widen. */
export interface VisibilitySettings {
  readonly target: Target;
  readonly profile: string | undefined;
  readonly log: Logger;
  /** Applies the extensions' changes to a caller's list of tools. */
  readonly transformTools?: (tools: readonly ToolListing[], catalog: VisibleCatalog) => readonly ToolListing[];
  /** Returns the tools that the extensions give to this caller alone. */
  readonly callerTools?: (catalog: VisibleCatalog, target: Target) => readonly ToolView[];
}

/** A tool as one target sees it. */
export interface ListedTool {
  readonly entry: ToolEntry;
  readonly listing: ToolListing;
  /** Maps arguments from the listed schema back to the tool's own. It is undefined if they keep their form. */
  readonly restore: Restore | undefined;
}

/** All tools as one target sees them. */
export interface ToolView {
  readonly entries: readonly ToolEntry[];
  readonly items: readonly ToolListing[];
  /** The tools by their listed name, and also by their own name where the target has changed it. */
  readonly byName: ReadonlyMap<string, ListedTool>;
  /** The schemas that could not be lowered. Their tools are still served, and their own schemas enforced. */
  readonly problems: readonly Problem[];
}

interface ListFilter {
  /** The entries whose visibility depends on more than the caller's profiles and on whether it is a user. */
  readonly undecided: readonly Entry[];
  /** The filtered lists, so that callers who see the same items share one array and its encoded JSON. */
  readonly lists: Map<string, readonly unknown[]>;
}

const listFilters = new WeakMap<readonly Entry[], ListFilter>();
const MAX_FILTERED_LISTS = 64;
const NOTHING: ReadonlySet<Entry> = new Set();

/**
 * The part of a catalog that one caller sees. Every list and every look-up goes through `isVisible`, so what cannot be
 * listed cannot be called, completed or read either, and looks as if it did not exist.
 */
export class VisibleCatalog {
  readonly #catalog: Catalog;
  readonly #principal: Principal;
  readonly #settings: VisibilitySettings;
  /** The caller sees only the entries that are in every one of these profiles. */
  readonly #profiles: readonly ReadonlySet<Entry>[];
  readonly #profileNames: readonly (string | undefined)[];

  constructor(catalog: Catalog, principal: Principal, settings: VisibilitySettings) {
    this.#catalog = catalog;
    this.#principal = principal;
    this.#settings = settings;
    this.#profileNames = principal.profiles ?? this.#chooseProfiles();
    this.#profiles = this.#profileNames.map((name) => catalog.profiles.get(name) ?? NOTHING);
  }

  /** Whether the app lets this caller have `entry`, whichever profile any one server of it is fixed to. */
  static isOpenTo(catalog: Catalog, entry: Entry, caller: Principal, log: Logger): boolean {
    if (typeof catalog.app.config.profile !== "function") return permits(entry.rules, caller.user, entry.subject, log);
    return new VisibleCatalog(catalog, caller, { target: "raw", profile: undefined, log }).#isVisible(entry);
  }

  /** The whole catalog, including what this caller cannot see. */
  get whole(): Catalog {
    return this.#catalog;
  }

  get principal(): Principal {
    return this.#principal;
  }

  /** The names of the profiles that limit this caller. A name is undefined if the app's function gave none. */
  get profileNames(): readonly (string | undefined)[] {
    return this.#profileNames;
  }

  /** The tools that are listed for this caller. */
  get tools(): readonly ToolListing[] {
    const tools = this.#callerViews.reduce((list, view) => joinLists(list, view.items), this.allowedTools);
    return this.#settings.transformTools?.(tools, this) ?? tools;
  }

  /** The catalog's tools that this caller may call, whether or not they are listed. */
  get allowedTools(): readonly ToolListing[] {
    return this.#visible(this.#view);
  }

  /** The allowed tools that a model may be told of, which leaves out those that are for views alone. */
  get modelTools(): readonly ToolListing[] {
    return forModel(this.allowedTools);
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
    return this.#catalog.templates.filter((entry) => this.#isVisible(entry));
  }

  tool(name: string): ListedTool | undefined {
    const tool = this.#view.byName.get(name);
    if (tool && this.#isVisible(tool.entry)) return tool;
    return this.#callerViews.find(({ byName }) => byName.has(name))?.byName.get(name);
  }

  prompt(name: string): PromptEntry | undefined {
    return this.#ifVisible(this.#catalog.prompts.get(name));
  }

  /** Finds a resource by its URI or URI template, as it is listed. */
  resource(uri: string): ResourceEntry | undefined {
    return this.#ifVisible(this.#catalog.resources.get(uri));
  }

  /** Returns the entries that may serve `uri`. A hidden match gives none, since a wider template might serve the same thing. */
  matchResource(uri: string): ResourceMatch[] {
    const { resources, fallbacks } = this.#catalog;
    if (this.hides(uri)) return [];
    const match = this.#catalog.matchResource(uri);
    if (match) return [match];
    // Another server could take a hidden resource's URI in a spelling that we do not know.
    if (fallbacks.length === 0 || [...resources.values()].some((entry) => entry.relayed && !this.#isVisible(entry)))
      return [];
    return fallbacks.filter((entry) => this.#isVisible(entry)).map((entry) => ({ entry, variables: {} }));
  }

  /** Whether `uri` matches a hidden resource. Its decoded form counts too, since a template reads `%73ecret` as `secret`. */
  hides(uri: string): boolean {
    // An escaped "/", "?" or "#" can be a part of one variable, so one spelling keeps those escapes.
    const spellings = new Set([uri, decodePercents(uri), decodePercents(uri.replace(/%(?=2f|3f|23)/gi, "%25"))]);
    const matches = [...spellings].map((spelling) => this.#catalog.matchResource(spelling));
    return matches.some((match) => match && !this.#isVisible(match.entry));
  }

  get #view(): ToolView {
    return viewOf(this.#catalog, this.#principal.target ?? this.#settings.target);
  }

  get #callerViews(): readonly ToolView[] {
    return this.#settings.callerTools?.(this, this.#principal.target ?? this.#settings.target) ?? [];
  }

  #isVisible(entry: Entry): boolean {
    if (entry.kind === "tool" && entry.accompanies) {
      if (!entry.accompanies.some((tool) => this.#isVisible(tool))) return false;
    } else {
      for (const profile of this.#profiles) if (!profile.has(entry)) return false;
    }
    const { rules, subject } = entry;
    return !rules.needsUser || permits(rules, this.#principal.user, subject, this.#settings.log);
  }

  #ifVisible<Found extends Entry>(entry: Found | undefined): Found | undefined {
    return entry && this.#isVisible(entry) ? entry : undefined;
  }

  /** Filters a list. Only the entries that have to be asked about each caller are looked at, unless the outcome is new. */
  #visible<Listing>({ entries, items }: Listed<Listing>): readonly Listing[] {
    const filter = listFilterOf(entries);
    const verdicts = filter.undecided.map((entry) => (this.#isVisible(entry) ? 1 : 0));
    // The app's function may have returned anything, and all that is not a profile's name hides the same.
    const profiles = this.#profileNames.map((name) => (this.#catalog.profiles.has(name) ? name : null));
    const key = JSON.stringify([profiles, Boolean(this.#principal.user), verdicts.join("")]);
    if (!filter.lists.has(key)) {
      if (filter.lists.size >= MAX_FILTERED_LISTS) filter.lists.clear();
      const decided = new Map(filter.undecided.map((entry, index) => [entry, verdicts[index] === 1]));
      const visible = items.filter((_, index) => decided.get(entries[index]!) ?? this.#isVisible(entries[index]!));
      filter.lists.set(key, visible.length === items.length ? items : visible);
    }
    return filter.lists.get(key) as readonly Listing[];
  }

  /** Returns the caller's profiles. If the app's function fails or names no profile, the caller sees nothing. */
  #chooseProfiles(): (string | undefined)[] {
    const { profile: fixed, log } = this.#settings;
    const choice = this.#catalog.app.config.profile;
    if (typeof choice !== "function") {
      const name = fixed ?? choice ?? this.#catalog.defaultProfile;
      return name === undefined ? [] : [name];
    }
    let chosen: string | undefined;
    try {
      chosen = choice(this.#principal.user);
    } catch (error) {
      log("error", "The app's profile() failed, so the caller is offered nothing", error);
    }
    return fixed === undefined ? [chosen] : [chosen, fixed];
  }
}

function listFilterOf(entries: readonly Entry[]): ListFilter {
  if (!listFilters.has(entries)) {
    const undecided = entries.filter(
      (entry) => entry.rules.allows.length > 0 || (entry.kind === "tool" && entry.accompanies),
    );
    listFilters.set(entries, { undecided, lists: new Map() });
  }
  return listFilters.get(entries)!;
}

const modelLists = new WeakMap<readonly ToolListing[], readonly ToolListing[]>();

/** Leaves out the tools that are for views alone. The same list always gives the same array. */
export function forModel(tools: readonly ToolListing[]): readonly ToolListing[] {
  if (!modelLists.has(tools))
    modelLists.set(tools, tools.some(isViewOnly) ? tools.filter((tool) => !isViewOnly(tool)) : tools);
  return modelLists.get(tools)!;
}

const joinedLists = new WeakMap<object, WeakMap<object, readonly ToolListing[]>>();

/** Joins two lists. The same two always give the same array, so that its JSON stays cached. */
function joinLists(first: readonly ToolListing[], second: readonly ToolListing[]): readonly ToolListing[] {
  const known = joinedLists.get(first) ?? new WeakMap<object, readonly ToolListing[]>();
  if (!known.has(second)) joinedLists.set(first, known.set(second, [...first, ...second]));
  return known.get(second)!;
}

const callerViews = new WeakMap<readonly Item[], Map<Target, ToolView>>();

/** Returns an extension's `callerTools` as `target` takes them. They belong to no app, so no policy or middleware applies. */
export function callerViewOf(items: readonly Item[], target: Target, validator: Validator): ToolView {
  const byTarget = callerViews.get(items) ?? new Map<Target, ToolView>();
  if (!byTarget.has(target)) {
    const apps = [defineApp()];
    const builtIn = items.map((item) => ({ ...item, accompanies: [], isClientOnly: true }));
    const entries = builtIn.map((item) => toEntry(item, apps, validator) as ToolEntry);
    callerViews.set(items, byTarget.set(target, createView(entries, target)));
  }
  return byTarget.get(target)!;
}

const views = new WeakMap<Catalog, Map<Target, ToolView>>();

/** Returns all of a catalog's tools as `target` takes them. They are lowered on first use. */
export function viewOf(catalog: Catalog, target: Target): ToolView {
  const byTarget = views.get(catalog) ?? new Map<Target, ToolView>();
  if (!byTarget.has(target)) views.set(catalog, byTarget.set(target, createView([...catalog.tools.values()], target)));
  return byTarget.get(target)!;
}

export function createView(entries: readonly ToolEntry[], target: Target): ToolView {
  const lowered = lowerTools(
    entries.map(({ listing }) => listing),
    target,
  );
  const tools = lowered.map(({ tool, restore }, index): ListedTool => ({
    entry: entries[index]!,
    listing: tool,
    restore: restore === unchanged ? undefined : restore,
  }));
  const problems: Problem[] = [];
  for (const [index, { error }] of lowered.entries()) {
    const { origin, name } = entries[index]!;
    if (error !== undefined)
      problems.push({ origin, message: `tool "${name}" cannot be listed for ${target}. ${error}` });
  }
  return {
    entries,
    items: tools.map(({ listing }) => listing),
    byName: new Map([
      ...tools.map((tool) => [tool.entry.name, tool] as const),
      ...tools.map((tool) => [tool.listing.name, tool] as const),
    ]),
    problems,
  };
}
