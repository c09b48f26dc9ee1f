import type { AppConfig } from "../core/app-config.ts";
import { kindOf } from "../core/brand.ts";
import { SetupError } from "../core/errors.ts";
import { checkFields } from "../core/fields.ts";
import { omitUndefined } from "../core/json.ts";
import type { ManifestOptions, OpenApiLocation, SourceLocation } from "../core/location.ts";
import type { Logger } from "../core/log.ts";
import type { Prompt } from "../core/prompt.ts";
import type { Resource } from "../core/resource.ts";
import { closeSources, type Definition, type Item, type Source } from "../core/source.ts";
import type { Tool } from "../core/tool.ts";
import { manifestRules, sourceKindOf, toLocation } from "./kinds.ts";
import { isWebUrl, type LoadContext, type LoadSettings, type Location } from "./locations.ts";

/** The options that say what to serve. If none is given, the current folder is served. */
export interface SourceOptions {
  /** The app of the definitions given here. A project folder has its own config instead. */
  app?: AppConfig;
  /** The tools to serve, as a list or as an object whose keys are their default names. */
  tools?: Collection<Tool>;
  /** The prompts to serve, as a list or as an object whose keys are their default names. */
  prompts?: Collection<Prompt>;
  /** The resources to serve, as a list or as an object whose keys are their default names. */
  resources?: Collection<Resource>;
  /** A project folder, one tool file, a manifest or another MCP server; or a list of them. */
  source?: SourceLocation | readonly SourceLocation[];
  /** Options for every manifest, including those that a config names. Secrets and hosts add to a manifest's own. */
  manifests?: ManifestOptions;
}

export type LoadOptions = SourceOptions & LoadSettings;

type Prefixes = readonly (string | undefined)[];

/** Loads each source, and those that a project's config names. If one fails, none is left open. */
export async function loadSources(options: LoadOptions, log: Logger): Promise<Source[]> {
  const { app, tools, prompts, resources, manifests = {} } = options;
  const { through = (location, open) => open(location) } = options;
  checkFields("manifests", manifests, manifestRules);
  const secretOrigins = new Map<string, readonly string[]>();
  const hasValues = Boolean(tools ?? prompts ?? resources);
  const sources = app || hasValues ? [fromValues(options)] : [];

  const loadOne = async (location: Location, parents: readonly Source[], outer: Prefixes): Promise<void> => {
    const prefixes = [...outer, location.prefix];
    const includers = parents.map((parent) => parent.app!);
    const loader = await sourceKindOf(location).importLoader();
    const context: LoadContext = {
      ...options,
      through,
      log,
      parents,
      earlier: sources,
      secretOrigins,
      add: (source) => sources.push(withPrefixes(source, prefixes, includers)),
      include: (given, parent) =>
        loadOne(toLocation(given, parent?.root), parent ? [...parents, parent] : parents, prefixes),
    };
    await loader.load(location, context).catch(async (error: unknown) => {
      const document = asDocument(location);
      const isDocument = document && (await (await import("./openapi/source.ts")).loadIfDocument(document, context));
      if (!isDocument) throw error;
    });
  };

  try {
    const named = [options.source ?? (hasValues ? [] : "."), app?.config.sources ?? []].flat();
    for (const given of named) await loadOne(toLocation(given), [], []);
    const hasManifest = sources.some((source) => source.secretOrigins);
    const hasApi = sources.some((source) => source.omitted);
    const unused = Object.keys(omitUndefined(manifests)).filter((option) => !(hasApi && option === "allowHosts"));
    if (!hasManifest && unused.length > 0)
      log("warn", "Settings for manifests were given, but no source is a manifest. They have no effect.");
    return sources;
  } catch (error) {
    await closeSources(sources);
    throw error;
  }
}

/**
 * A URL does not show what it holds, so one that fails as a manifest or a server may be an OpenAPI document. A location
 * with settings that only its own kind has, such as a manifest's hash, is never read as one.
 */
function asDocument(location: Location): (OpenApiLocation & { prefix?: string }) | undefined {
  const { prefix, url, manifest, headers, ...others } = location as {
    prefix?: string;
    url?: string;
    manifest?: string;
    headers?: Record<string, string>;
  };
  const openapi = url ?? manifest;
  const isBare = Object.keys(omitUndefined(others)).length === 0;
  return isBare && isWebUrl(openapi) ? { openapi: openapi!, prefix, headers } : undefined;
}

/** Puts a source under the prefixes, and behind the apps, of the configs that lead to it. */
function withPrefixes(source: Source, prefixes: Prefixes, includers: readonly AppConfig[]): Source {
  const prefixed = (items: readonly Item[]): readonly Item[] =>
    items.map((item) => {
      const names = prefixes.map((_, index) => [...prefixes.slice(index), item.name].filter(Boolean).join("_"));
      return { ...item, name: names[0]!, formerNames: [...names.slice(1), item.name] };
    });
  return {
    ...source,
    includers,
    fallbacks: prefixed(source.fallbacks ?? []),
    get items() {
      return prefixed(source.items);
    },
    get problems() {
      return source.problems;
    },
  };
}

/** In an object, each key is the default name. In a list, each has to have a `name`. */
type Collection<Value> = Readonly<Record<string, Value>> | readonly Value[];

function fromValues({ app, tools, prompts, resources }: SourceOptions): Source {
  if (app !== undefined && kindOf(app) !== "app") throw new SetupError('"app" must be made with defineApp().');
  const items = [...toItems("tool", tools), ...toItems("prompt", prompts), ...toItems("resource", resources)];
  return { app, items, problems: [] };
}

function toItems(kind: string, collection: Collection<Definition> = []): Item[] {
  const isList = Array.isArray(collection);
  return Object.entries<Definition>(collection).map(([key, definition]) => {
    const origin = isList ? `${kind}s[${key}]` : `${kind}s.${key}`;
    if (kindOf(definition) !== kind) throw new SetupError(`${origin} must be made with ${kind}().`);
    const name = definition.name ?? (isList ? (definition as Partial<Resource>).uri : key);
    if (name === undefined) throw new SetupError(`${origin} has no name. Give it one, or pass { name: ${kind} }.`);
    return { name, definition, origin };
  });
}
