import type { AppConfig } from "../core/app-config.ts";
import { withTimeout } from "../core/async.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import { checkFields } from "../core/fields.ts";
import { omitUndefined } from "../core/json.ts";
import type { ManifestOptions, OpenApiLocation, SourceLocation } from "../core/location.ts";
import type { Logger } from "../core/log.ts";
import { closeSources, fromValues, type Item, type Source, type SourceValues } from "../core/source.ts";
import { needsBundling } from "../core/view.ts";
import { manifestRules, sourceKindOf, toLocation } from "./kinds.ts";
import { isWebUrl, type LoadContext, type LoadSettings, type Location } from "./locations.ts";

/** The options that say what to serve. If none is given, the current folder is served. */
export interface SourceOptions extends SourceValues {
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
  const namedVariables = new Set<string>();
  const hasValues = Boolean(tools ?? prompts ?? resources);
  const named = [options.source ?? (hasValues ? [] : "."), app?.config.sources ?? []].flat();
  const allGiven = [...named];
  const sources = app || hasValues ? [fromValues(options)] : [];

  let deadline: number | undefined;
  const timeLeft = (): number => {
    deadline ??= performance.now() + START_WAIT_MS;
    return deadline - performance.now();
  };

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
      namedVariables,
      given: allGiven,
      add: (source) => sources.push(withPrefixes(source, prefixes, includers)),
      include: (given, parent) =>
        loadOne(toLocation(given, parent?.root), parent ? [...parents, parent] : parents, prefixes),
    };
    const document = asDocument(location);
    const loadIfDocument = async (): Promise<boolean> =>
      document !== undefined && (await import("./openapi/source.ts")).loadIfDocument(document, context);
    await loader.load(location, context).catch(async (error: unknown) => {
      if (!(await loadIfDocument())) throw error;
    });
    // A server that fails is added all the same, so that it can be tried again.
    const server = sources.at(-1);
    if (!document || !("url" in location) || !server?.starting) return;
    const hasFailed = await withTimeout(
      timeLeft(),
      server.starting.then(
        () => false,
        () => true,
      ),
    );
    if (!hasFailed || !(await loadIfDocument())) return;
    sources.splice(sources.indexOf(server), 1);
    await server.close?.();
  };

  try {
    for (const given of named) await loadOne(toLocation(given), [], []);
    await waitForServers(sources, timeLeft());
    const hasManifest = sources.some((source) => source.secretOrigins);
    const hasApi = sources.some((source) => source.omitted);
    const hasServer = options.serverTimeout !== undefined && sources.some((source) => source.starting !== undefined);
    const isUsed = (option: string): boolean =>
      (hasApi && option === "allowHosts") || (hasServer && option === "timeout");
    if (!hasManifest && !Object.keys(omitUndefined(manifests)).every(isUsed))
      log("warn", "Settings for manifests were given, but no source is a manifest. They have no effect.");
    const hasViews = sources.some(({ items }) => items.some(({ definition }) => needsBundling(definition)));
    if (!hasViews || options.skipViews) return sources;
    const { bundleViews } = await import("./views/index.ts");
    return await Promise.all(sources.map((source) => bundleViews(source, options.onFile)));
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

/** How long wrapped servers that are still starting hold up the other sources. */
const START_WAIT_MS = 10_000;

/** Waits for the wrapped servers, which start side by side. Throws if none is up and there is nothing else to serve. */
async function waitForServers(sources: readonly Source[], timeLeft: number): Promise<void> {
  const starts = sources.map(({ starting }) => starting).filter((starting) => starting !== undefined);
  if (starts.length === 0) return;
  await withTimeout(timeLeft, Promise.allSettled(starts));
  if (sources.some(({ items }) => items.length > 0)) return;
  await Promise.any(starts).catch(({ errors }: AggregateError) => {
    throw new SetupError(errors.map(messageOf).join("\n"), { cause: errors[0] });
  });
}

/** Puts a source under the prefixes, and behind the apps, of the configs that lead to it. */
function withPrefixes(source: Source, prefixes: Prefixes, includers: readonly AppConfig[]): Source {
  const starts = prefixes.map((_, index) =>
    prefixes
      .slice(index)
      .filter(Boolean)
      .map((prefix) => `${prefix}_`)
      .join(""),
  );
  const prefixed = (items: readonly Item[]): readonly Item[] =>
    items.map((item) => {
      const [name, ...formerNames] = [...starts, ""].map((start) => start + item.name);
      return { ...item, name: name!, formerNames };
    });
  const own = {
    includers,
    prefix: starts[0],
    get fallbacks() {
      return prefixed(source.fallbacks ?? []);
    },
    get items() {
      return prefixed(source.items);
    },
  };
  // A spread would read each getter once, and a wrapped server's values change.
  const members = { ...Object.getOwnPropertyDescriptors(source), ...Object.getOwnPropertyDescriptors(own) };
  return Object.defineProperties({}, members) as Source;
}
