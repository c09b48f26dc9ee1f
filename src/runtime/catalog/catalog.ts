import type { Profile } from "../../core/access.ts";
import type { AppConfig } from "../../core/app-config.ts";
import { defineApp } from "../../core/app.ts";
import { brand } from "../../core/brand.ts";
import { listNames } from "../../core/context.ts";
import { messageOf, SetupError } from "../../core/errors.ts";
import { globMatcher } from "../../core/glob.ts";
import type { Item, Problem, Source } from "../../core/source.ts";
import { normalizeUri } from "../../core/uri-template.ts";
import type { Validator } from "../../schema/validator.ts";
import {
  namesOf,
  toEntry,
  type BuiltInResource,
  type BuiltInTool,
  type Entry,
  type PromptEntry,
  type PromptListing,
  type ResourceEntry,
  type ResourceListing,
  type TemplateListing,
  type ToolEntry,
} from "./entries.ts";
import {
  findUnmatchedPolicies,
  findUnmatchedProfileNames,
  mayBeForDownServer,
  refuseUnmatched,
  type UnmatchedGuard,
} from "./guard-check.ts";

/** A whole list, with the entry behind each of its items. */
export interface Listed<Listing> {
  readonly entries: readonly Entry[];
  readonly items: readonly Listing[];
}

export interface ResourceMatch {
  /** A fixed resource's own spelling of its URI. */
  readonly uri?: string;
  readonly entry: ResourceEntry;
  readonly variables: Record<string, string>;
}

interface CatalogOptions {
  readonly validator: Validator;
  /** Returns the tools that the extensions add to the sources' own. */
  readonly builtInTools: (tools: readonly ToolEntry[], app: AppConfig) => readonly BuiltInTool[];
  readonly builtInResources?: (tools: readonly ToolEntry[], app: AppConfig) => readonly BuiltInResource[];
}

/** Returns what the sources say about the server as a whole. A store can be chosen by this before any catalog exists. */
export function describeServer(
  sources: readonly Source[],
): Pick<Catalog, "app" | "root" | "name" | "isNamed" | "version"> {
  const app = appsIn(sources)[0] ?? defineApp();
  const named = app.config.name === undefined ? sources.find((source) => source.name) : undefined;
  const name = app.config.name ?? named?.name;
  return {
    app,
    root: sources.find((source) => source.root)?.root,
    name: name ?? "toolwright",
    isNamed: name !== undefined,
    version: app.config.version ?? named?.version ?? "0.0.0",
  };
}

function appsIn(sources: readonly Source[]): AppConfig[] {
  const holders = [...sources, ...sources.flatMap(({ items }) => items.map((item) => item.definition))];
  return holders.map(({ app }) => app).filter((app) => app !== undefined);
}

/** Everything that a server has, for any caller. It never changes, so whatever is derived from it can be cached on it. */
export class Catalog {
  readonly sources: readonly Source[];
  /** The app that names the server, knows its users and sets its limits: the first that the sources give. */
  readonly app: AppConfig;
  /** Every app whose settings apply to some entry. */
  readonly apps: ReadonlySet<AppConfig>;
  /** The folder of the first project, if there is one. */
  readonly root: string | undefined;
  /** The file and line of a source's setting that demands a login, if there is one. */
  readonly loginRequiredBy: string | undefined;
  readonly name: string;
  readonly isNamed: boolean;
  readonly version: string;
  readonly instructions: string | undefined;
  readonly problems: Problem[];
  readonly tools = new Map<string, ToolEntry>();
  readonly prompts = new Map<string, PromptEntry>();
  /** The resources and templates, by URI or URI template. */
  readonly resources = new Map<string, ResourceEntry>();
  /** The templates in the order of matching. More literal text comes first, so `a://{id}/raw` wins over `a://{+path}`. */
  readonly templates: readonly ResourceEntry[];
  readonly fallbacks: readonly ResourceEntry[];
  /** Those of `resources` that the extensions have added. Each may match other URIs than the one that it is listed under. */
  readonly builtInResources: readonly ResourceEntry[];
  readonly profiles: ReadonlyMap<string | undefined, ReadonlySet<Entry>>;
  readonly defaultProfile: string | undefined;
  /** The lists that clients get. Tools are not here, because their listing depends on the target. */
  readonly listed: {
    readonly prompts: Listed<PromptListing>;
    readonly resources: Listed<ResourceListing>;
    readonly resourceTemplates: Listed<TemplateListing>;
  };
  /** Says what is held back and why, if a source's change has left a policy matching nothing. */
  readonly holdBackNotice: string | undefined;
  readonly #options: CatalogOptions;
  /** The fixed resources by the normal form of their URI. It is built on first use. */
  #byNormalUri: Map<string, ResourceEntry> | undefined;
  /** For each app, the entries that its policies apply to. */
  readonly #governed = new Map<AppConfig, Entry[]>();
  /** The source that each entry comes from. A built-in entry has none. */
  readonly #sourceOf = new Map<Entry, Source>();
  /** The names of the items that became problems. */
  readonly #rejected: string[] = [];
  /** The policies that match nothing, apart from those that may be for a server which is down. */
  readonly #unmatchedPolicies: readonly UnmatchedGuard[];

  /**
   * An item that cannot be served becomes a problem. Two with one name are an error, as neither can be preferred, and so
   * is a guard that matches nothing. When a source changes while it is served, `initial` is the catalog that the server
   * started with. A policy that has lost its match then holds back whatever is new since, which may be its tool renamed.
   */
  constructor(sources: readonly Source[], options: CatalogOptions, initial?: Catalog) {
    this.sources = sources;
    this.#options = options;
    const { app, root, name, isNamed, version } = describeServer(sources);
    const { config } = app;
    this.app = app;
    this.root = root;
    this.name = name;
    this.isNamed = isNamed;
    this.version = version;
    this.apps = new Set([app, ...appsIn(sources)]);
    this.loginRequiredBy = sources.find((source) => source.loginRequiredBy)?.loginRequiredBy;
    const instructions = [config, ...sources].map((holder) => holder.instructions).filter((text) => text !== undefined);
    this.instructions = instructions.length > 0 ? instructions.join("\n\n") : undefined;

    this.problems = sources.flatMap((source) => source.problems);
    for (const source of sources) for (const item of source.items) this.#add(item, source);
    for (const item of options.builtInTools([...this.tools.values()], app)) {
      addOnce(this.tools, item.name, this.#toEntry(item) as ToolEntry);
    }
    const fallbacks = sources.flatMap((source) =>
      (source.fallbacks ?? []).map((item) => this.#toEntry(item, source) as ResourceEntry),
    );
    const unmatchedPolicies = [...this.apps].flatMap((app) => {
      const source = sources.find((candidate) => candidate.app === app);
      return findUnmatchedPolicies(app, this.#governed.get(app) ?? [], source);
    });
    this.#unmatchedPolicies = unmatchedPolicies.filter((guard) => !mayBeForDownServer(guard, sources));
    this.holdBackNotice = initial && this.#holdBackSince(initial);
    const isKnown = ({ name }: ResourceEntry): boolean => initial!.fallbacks.some((known) => known.name === name);
    this.fallbacks = this.holdBackNotice === undefined ? fallbacks : fallbacks.filter(isKnown);

    const builtIn = options.builtInResources?.([...this.tools.values()], app) ?? [];
    this.builtInResources = builtIn.map((item) => this.#addBuiltInResource(item));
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
    const [project, ...later] = sources.filter((source) => source.root);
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
    const unmatched = [...unmatchedPolicies, ...findUnmatchedProfileNames(profiles, entries, project)];
    refuseUnmatched(unmatched, sources, this.#rejected, this.problems);
  }

  /** Builds a new catalog from the same sources, after one of them has changed. */
  rebuild(initial: Catalog): Catalog {
    return new Catalog(this.sources, this.#options, initial);
  }

  matchResource(uri: string): ResourceMatch | undefined {
    const fixed = this.resources.get(uri) ?? this.#findEquivalent(uri);
    if (fixed && !isTemplate(fixed)) return { entry: fixed, variables: {}, uri: fixed.definition.uri };
    for (const entry of [...this.builtInResources, ...this.templates]) {
      const variables = entry.template.match(uri);
      if (variables) return { entry, variables };
    }
    return undefined;
  }

  sourceOf(entry: Entry): Source | undefined {
    return this.#sourceOf.get(entry);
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

  #findEquivalent(uri: string): ResourceEntry | undefined {
    this.#byNormalUri ??= new Map(
      [...this.resources].filter(([, entry]) => !isTemplate(entry)).map(([own, entry]) => [normalizeUri(own), entry]),
    );
    return this.#byNormalUri.get(normalizeUri(uri));
  }

  /** Removes the entries that `initial` lacks, if a policy that matched there no longer does. Returns a notice for the log. */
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

  #toEntry(item: Item, source?: Source): Entry {
    const { includers = [], app } = source ?? {};
    const apps = [this.app, ...includers, app, item.definition.app].filter((given) => given !== undefined);
    const entry = toEntry(item, apps, this.#options.validator);
    if (source) this.#sourceOf.set(entry, source);
    for (const governor of new Set(apps)) {
      if (!this.#governed.has(governor)) this.#governed.set(governor, []);
      this.#governed.get(governor)!.push(entry);
    }
    return entry;
  }

  #addBuiltInResource(item: BuiltInResource): ResourceEntry {
    const { tool } = item;
    const own = toEntry(item, [defineApp()], this.#options.validator) as ResourceEntry;
    const entry = { ...own, tool, rules: { ...own.rules, needsUser: tool.rules.needsUser, allows: tool.rules.allows } };
    addOnce(this.resources, entry.definition.uri, entry);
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
    // Two wrapped servers can have the same URI, and a prefix does not change URIs, so the first server keeps it.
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
  const isNamed = ({ kind, name, definition }: Entry): boolean => namesOf(name, definition).some(matchers[kind]);
  return new Set(entries.filter((entry) => isNamed((entry.kind === "resource" && entry.tool) || entry)));
}

function isTemplate({ template }: ResourceEntry): boolean {
  return template.variables.length > 0;
}

function literalLength({ definition }: ResourceEntry): number {
  return definition.uri.replace(/\{.*?\}/g, "").length;
}
