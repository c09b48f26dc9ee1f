import { globMatcher } from "../../access/glob.ts";
import type { Profile } from "../../core/access.ts";
import { defineApp, type AppConfig } from "../../core/app.ts";
import { brand } from "../../core/brand.ts";
import { messageOf, SetupError } from "../../core/errors.ts";
import { listNames } from "../../core/notify.ts";
import type { Item, Problem, Source } from "../../core/source.ts";
import type { Target } from "../../core/target.ts";
import type { PromptListing, ResourceListing, TemplateListing } from "../listing.ts";
import { taskTools } from "../tasks/tools.ts";
import { createView, type ToolView } from "../view.ts";
import { namesOf, toEntry, type Entry, type PromptEntry, type ResourceEntry, type ToolEntry } from "./entries.ts";
import {
  findUnmatchedPolicies,
  findUnmatchedProfileNames,
  refuseUnmatched,
  type UnmatchedGuard,
} from "./guard-check.ts";

/** A whole list, with the entry behind each of its items. */
export interface Listed<Listing> {
  readonly entries: readonly Entry[];
  readonly items: readonly Listing[];
}

export interface ResourceMatch {
  readonly entry: ResourceEntry;
  readonly variables: Record<string, string>;
}

/** Everything that a server has, for any caller. It never changes, so whatever is derived from it can be cached on it. */
export class Catalog {
  readonly sources: readonly Source[];
  /** The app that names the server, knows its users and sets its limits: the first that the sources give. */
  readonly app: AppConfig;
  /** Every app that has a say in some entry. */
  readonly apps: ReadonlySet<AppConfig>;
  /** The folder of the first project, if there is one. */
  readonly root: string | undefined;
  /** Where a source's settings demand a login, if any do. */
  readonly loginRequiredBy: string | undefined;
  readonly name: string;
  readonly isNamed: boolean;
  readonly version: string;
  readonly instructions: string | undefined;
  readonly problems: Problem[];
  readonly tools = new Map<string, ToolEntry>();
  readonly taskTools: readonly ToolEntry[];
  readonly prompts = new Map<string, PromptEntry>();
  /** By URI or URI template. */
  readonly resources = new Map<string, ResourceEntry>();
  /** In the order of matching: more literal text first, so that `a://{id}/raw` wins over `a://{+path}`. */
  readonly templates: readonly ResourceEntry[];
  readonly fallbacks: readonly ResourceEntry[];
  readonly profiles: ReadonlyMap<string | undefined, ReadonlySet<Entry>>;
  readonly defaultProfile: string | undefined;
  /** All but the tools, whose listing depends on the target. */
  readonly listed: {
    readonly prompts: Listed<PromptListing>;
    readonly resources: Listed<ResourceListing>;
    readonly resourceTemplates: Listed<TemplateListing>;
  };
  /** Says what is held back and why, if a source's change has left a policy matching nothing. */
  readonly holdBackNotice: string | undefined;
  readonly #views = new Map<Target, ToolView>();
  /** For each app, the entries that its policies apply to. */
  readonly #governed = new Map<AppConfig, Entry[]>();
  /** The names of the items that became problems. */
  readonly #rejected: string[] = [];
  readonly #unmatchedPolicies: readonly UnmatchedGuard[];

  /**
   * An item that cannot be served becomes a problem. Two with one name are an error, as neither can be preferred, and so
   * is a guard that matches nothing. When a source changes while it is served, `initial` is the catalog that the server
   * started with. A policy that has lost its match then holds back whatever is new since, which may be its tool renamed.
   */
  constructor(sources: readonly Source[], initial?: Catalog) {
    this.sources = sources;
    const holders = [...sources, ...sources.flatMap(({ items }) => items.map((item) => item.definition))];
    this.app = holders.find(({ app }) => app)?.app ?? defineApp();
    this.apps = new Set([this.app, ...holders.flatMap(({ app }) => app ?? [])]);
    const { config } = this.app;
    const [project, ...later] = sources.filter(({ root }) => root);
    this.root = project?.root;
    this.loginRequiredBy = sources.find((source) => source.loginRequiredBy)?.loginRequiredBy;
    const named = config.name === undefined ? sources.find((source) => source.name) : undefined;
    const name = config.name ?? named?.name;
    [this.name, this.isNamed] = [name ?? "toolwright", name !== undefined];
    this.version = config.version ?? named?.version ?? "0.0.0";
    const told = [config, ...sources].flatMap(({ instructions }) => instructions ?? []);
    this.instructions = told.length > 0 ? told.join("\n\n") : undefined;

    this.problems = sources.flatMap((source) => source.problems);
    for (const source of sources) for (const item of source.items) this.#add(item, source);
    this.taskTools = [...this.tools.values()].filter(({ task }) => task);
    for (const item of this.taskTools.length > 0 ? taskTools() : []) {
      addOnce(this.tools, item.name, this.#toEntry({ ...item, isBuiltIn: true }, {}) as ToolEntry);
    }
    this.fallbacks = sources.flatMap((source) =>
      (source.fallbacks ?? []).map((item) => this.#toEntry(item, source) as ResourceEntry),
    );
    this.#unmatchedPolicies = [...this.apps].flatMap((app) => {
      const source = sources.find((candidate) => candidate.app === app);
      return findUnmatchedPolicies(app, this.#governed.get(app) ?? [], source);
    });
    this.holdBackNotice = initial && this.#holdBackSince(initial);

    const resources = [...this.resources.values()];
    const templates = resources.filter(isTemplate);
    this.templates = templates.toSorted((a, b) => literalLength(b) - literalLength(a));
    this.listed = {
      prompts: list([...this.prompts.values()], ({ listing }) => listing),
      resources: list(
        resources.filter((entry) => !isTemplate(entry)),
        ({ definition, listing }) => ({ uri: definition.uri, ...listing }),
      ),
      resourceTemplates: list(templates, ({ definition, listing }) => ({ uriTemplate: definition.uri, ...listing })),
    };

    const entries = [...this.tools.values(), ...this.prompts.values(), ...resources, ...this.fallbacks];
    const narrowed = later.find((source) => defaultProfileOf(source) !== undefined && source.root !== this.root);
    if (narrowed) {
      throw new SetupError(
        `Only the first project of a server can have a default profile, but ${narrowed.root} has. Serve it first, or alone.`,
      );
    }
    const profiles = { ...project?.profiles, ...config.profiles };
    this.profiles = new Map(Object.entries(profiles).map(([key, profile]) => [key, membersOf(profile, entries)]));
    this.defaultProfile = defaultProfileOf({ ...project, app: this.app });
    if (initial) return;
    const unmatched = [...this.#unmatchedPolicies, ...findUnmatchedProfileNames(profiles, entries, project)];
    refuseUnmatched(unmatched, sources, this.#rejected, this.problems);
  }

  /** All tools as `target` takes them, worked out on first use. */
  view(target: Target): ToolView {
    let view = this.#views.get(target);
    if (!view) this.#views.set(target, (view = createView([...this.tools.values()], target)));
    return view;
  }

  matchResource(uri: string): ResourceMatch | undefined {
    const fixed = this.resources.get(uri);
    if (fixed && !isTemplate(fixed)) return { entry: fixed, variables: {} };
    for (const entry of this.templates) {
      const variables = entry.template.match(uri);
      if (variables) return { entry, variables };
    }
    return undefined;
  }

  /** Throws if `choice` is a name that no profile has. */
  checkProfile(choice: unknown): void {
    const { profiles } = this;
    if (typeof choice !== "string" || profiles.has(choice)) return;
    const known = profiles.size > 0 ? `The profiles are: ${[...profiles.keys()].join(", ")}.` : "None is defined.";
    const project = this.sources.find(({ root }) => root);
    const isConfigured = choice === (this.app.config.profile ?? this.defaultProfile);
    const origin = isConfigured ? project?.locate?.(["profile"]) : undefined;
    throw new SetupError(`${origin ? `${origin}: ` : ""}There is no profile "${choice}". ${known}`);
  }

  appsNotIn(other: Catalog): AppConfig[] {
    return [...this.apps].filter((app) => !other.apps.has(app));
  }

  /** Removes the entries that `initial` lacks, if a policy that matched there no longer does. Gives the notice for the log. */
  #holdBackSince(initial: Catalog): string | undefined {
    const known = new Set(initial.#unmatchedPolicies.map(({ glob }) => glob));
    const lost = this.#unmatchedPolicies.find(({ glob }) => !known.has(glob));
    if (!lost) return undefined;
    const held: string[] = [];
    for (const list of listNames) {
      const added = [...this[list].keys()].filter((key) => !initial[list].has(key));
      for (const key of added) this[list].delete(key);
      held.push(...added);
    }
    const consequence = `Until it matches again or is corrected, nothing new is served: ${held.join(", ") || "none so far"}.`;
    return `${lost.origin}: after a source's change, ${lost.message} ${consequence}`;
  }

  #toEntry(item: Item, { includers = [], app }: Pick<Source, "includers" | "app">): Entry {
    const apps = [this.app, ...includers, app, item.definition.app].filter((given) => given !== undefined);
    const entry = toEntry(item, apps);
    for (const governor of new Set(apps)) {
      if (!this.#governed.has(governor)) this.#governed.set(governor, []);
      this.#governed.get(governor)!.push(entry);
    }
    return entry;
  }

  #add(item: Item, source: Source): void {
    let entry: Entry;
    try {
      entry = this.#toEntry(item, source);
    } catch (error) {
      this.#rejected.push(item.name, ...(item.formerNames ?? []));
      this.problems.push({
        origin: item.origin,
        message: `${item.definition[brand]} "${item.name}": ${messageOf(error)}`,
        affects: item.origin,
      });
      return;
    }
    if (entry.kind === "tool") return addOnce(this.tools, entry.name, entry);
    if (entry.kind === "prompt") return addOnce(this.prompts, entry.name, entry);
    // Two servers may well have one URI, and no prefix could tell them apart. The first keeps it.
    if (!entry.relayed || !this.resources.has(entry.definition.uri))
      addOnce(this.resources, entry.definition.uri, entry);
  }
}

/** A profile named `primary` is served unless another is chosen, wherever it is defined. */
function defaultProfileOf({ defaultProfile, app }: Pick<Source, "defaultProfile" | "app">): string | undefined {
  return defaultProfile ?? (app?.config.profiles?.["primary"] && "primary");
}

function addOnce<Value extends Entry>(entries: Map<string, Value>, key: string, entry: Value): void {
  const other = entries.get(key);
  if (other) {
    const fix = 'Give one another "name", or its source a prefix.';
    throw new SetupError(`${other.origin} and ${entry.origin} both define the ${entry.kind} "${key}". ${fix}`);
  }
  entries.set(key, entry);
}

function list<Kind extends Entry, Listing>(entries: Kind[], describe: (entry: Kind) => Listing): Listed<Listing> {
  return { entries, items: entries.map(describe) };
}

function membersOf({ tools = [], prompts = [], resources = [] }: Profile, entries: readonly Entry[]): Set<Entry> {
  const matchers = { tool: globMatcher(tools), prompt: globMatcher(prompts), resource: globMatcher(resources) };
  return new Set(entries.filter(({ kind, name, definition }) => namesOf(name, definition).some(matchers[kind])));
}

function isTemplate({ template }: ResourceEntry): boolean {
  return template.variables.length > 0;
}

function literalLength({ definition }: ResourceEntry): number {
  return definition.uri.replace(/\{.*?\}/g, "").length;
}
