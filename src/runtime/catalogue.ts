import { defineApp, type AppConfig } from "../core/app.ts";
import { brand } from "../core/brand.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import type { Problem, Source } from "../core/source.ts";
import type { Target } from "../core/target.ts";
import { toEntry, type Entry, type PromptEntry, type ResourceEntry, type ToolEntry } from "./entries.ts";
import type { PromptListing, ResourceListing, TemplateListing } from "./listing.ts";
import { createView, type ToolView } from "./view.ts";

/** Everything that a server offers. It never changes, so whatever is derived from it can be cached on it. */
export class Catalogue {
  /** The app that names the server and sets its limits: the first that the sources give. */
  readonly app: AppConfig;
  readonly name: string;
  readonly version: string;
  readonly instructions: string | undefined;
  readonly problems: readonly Problem[];
  readonly tools = new Map<string, ToolEntry>();
  readonly prompts = new Map<string, PromptEntry>();
  /** By URI or URI template. */
  readonly resources = new Map<string, ResourceEntry>();
  /** In the order of matching: more literal text first, so that `a://{id}/raw` wins over `a://{+path}`. */
  readonly templates: readonly ResourceEntry[];
  /** All but the tools, whose listing depends on the target. */
  readonly listed: {
    readonly prompts: readonly PromptListing[];
    readonly resources: readonly ResourceListing[];
    readonly resourceTemplates: readonly TemplateListing[];
  };
  readonly #fallbacks: readonly ResourceEntry[];
  readonly #views = new Map<Target, ToolView>();

  /** An item that cannot be served becomes a problem. Two with one name are an error, as neither can be preferred. */
  constructor(sources: readonly Source[]) {
    const apps = [...sources, ...sources.flatMap(({ items }) => items.map((item) => item.definition))];
    this.app = apps.find(({ app }) => app)?.app ?? defineApp();
    this.name = this.app.config.name ?? sources.find(({ name }) => name)?.name ?? "toolwright";
    this.version = this.app.config.version ?? "0.0.0";
    const told = [this.app.config, ...sources].flatMap(({ instructions }) => instructions ?? []);
    this.instructions = told.length > 0 ? told.join("\n\n") : undefined;

    const problems = sources.flatMap((source) => source.problems);
    for (const source of sources) {
      for (const item of source.items) {
        let entry: Entry;
        try {
          entry = toEntry(item, item.definition.app ?? source.app ?? this.app, this.app);
        } catch (error) {
          problems.push({
            origin: item.origin,
            message: `${item.definition[brand]} "${item.name}": ${messageOf(error)}`,
          });
          continue;
        }
        if (entry.kind === "tool") add(this.tools, entry.name, entry);
        else if (entry.kind === "prompt") add(this.prompts, entry.name, entry);
        // Two servers may well have one URI, and no prefix could tell them apart. The first keeps it.
        else if (!entry.relayed || !this.resources.has(entry.definition.uri))
          add(this.resources, entry.definition.uri, entry);
      }
    }
    this.problems = problems;
    this.#fallbacks = sources.flatMap(({ fallbacks = [] }) =>
      fallbacks.map((item) => toEntry(item, this.app, this.app) as ResourceEntry),
    );

    const resources = [...this.resources.values()];
    const templates = resources.filter(isTemplate);
    this.templates = templates.toSorted((a, b) => literalLength(b) - literalLength(a));
    this.listed = {
      prompts: [...this.prompts.values()].map(({ listing }) => listing),
      resources: resources.flatMap((entry) =>
        isTemplate(entry) ? [] : { uri: entry.definition.uri, ...entry.listing },
      ),
      resourceTemplates: templates.map((entry) => ({ uriTemplate: entry.definition.uri, ...entry.listing })),
    };
  }

  /** Every app whose services some entry uses. */
  get apps(): Set<AppConfig> {
    const entries = [...this.tools.values(), ...this.prompts.values(), ...this.resources.values()];
    return new Set([this.app, ...entries.map(({ app }) => app)]);
  }

  /** The tools as `target` takes them, worked out on first use. */
  view(target: Target): ToolView {
    let view = this.#views.get(target);
    if (!view) this.#views.set(target, (view = createView([...this.tools.values()], target)));
    return view;
  }

  /** What may have the resource at `uri`: the one entry that matches it, or else each fallback. */
  matchResource(uri: string): ResourceMatch[] {
    const fixed = this.resources.get(uri);
    if (fixed && !isTemplate(fixed)) return [{ entry: fixed, variables: {} }];
    for (const entry of this.templates) {
      const variables = entry.template.match(uri);
      if (variables) return [{ entry, variables }];
    }
    return this.#fallbacks.map((entry) => ({ entry, variables: {} }));
  }
}

export interface ResourceMatch {
  readonly entry: ResourceEntry;
  readonly variables: Record<string, string>;
}

function add<Value extends Entry>(entries: Map<string, Value>, key: string, entry: Value): void {
  const other = entries.get(key);
  if (other) {
    const fix = "Rename one, or give its source a prefix.";
    throw new SetupError(`${other.origin} and ${entry.origin} both define the ${entry.kind} "${key}". ${fix}`);
  }
  entries.set(key, entry);
}

function isTemplate({ template }: ResourceEntry): boolean {
  return template.variables.length > 0;
}

function literalLength({ definition }: ResourceEntry): number {
  return definition.uri.replace(/\{.*?\}/g, "").length;
}
