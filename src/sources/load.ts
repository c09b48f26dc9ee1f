import { realpathSync, statSync } from "node:fs";
import type { AppConfig } from "../core/app-config.ts";
import { kindOf } from "../core/brand.ts";
import { SetupError } from "../core/errors.ts";
import { checkFields } from "../core/fields.ts";
import { omitUndefined } from "../core/json.ts";
import type { ManifestLocation, ManifestOptions, ServerLocation, SourceLocation } from "../core/location.ts";
import type { Logger } from "../core/log.ts";
import type { Prompt } from "../core/prompt.ts";
import type { Resource } from "../core/resource.ts";
import { closeSources, type Definition, type Item, type Source } from "../core/source.ts";
import type { Tool } from "../core/tool.ts";
import type { FetchStub } from "../sandbox/net/network.ts";
import { findManifest, manifestRules, toLocation, type Location } from "./locations.ts";
import { packageOfManifest } from "./packages/manifest.ts";
import { isAgentProject } from "./plugin/layers.ts";
import { isProject } from "./project/layout.ts";
import { SCRIPT } from "./project/scan.ts";
import type { ProjectOptions } from "./project/source.ts";

/** What to serve. With none of these, the current folder. */
export interface SourceOptions extends Values {
  /** A project folder, one tool file, a manifest or another MCP server; or a list of them. */
  source?: SourceLocation | readonly SourceLocation[];
  /** For every manifest, also those that a config names. Secrets and hosts are added to a manifest's own. */
  manifests?: ManifestOptions;
}

/** What only a test client sets. */
interface TestSetting {
  /** Answers all of a manifest's requests. */
  fetch?: FetchStub;
  /** A manifest's trust record, cache and audit log are left alone. */
  isEphemeral?: boolean;
}

/** What only `toolwright dev` sets. */
export interface DevSetting {
  /** Stands between each manifest or server and its opening, so that one which is open already can be kept. */
  through?: <Target extends ManifestLocation | ServerLocation>(
    location: Target,
    open: (location: Target) => Promise<Source>,
  ) => Promise<Source>;
}

/** The options of `loadSources`, with those that users do not set. */
export type LoadOptions = SourceOptions & TestSetting & DevSetting & Pick<ProjectOptions, "ownsProcess">;

/** Loads each source, and those that a project's config names. If one fails, none is left open. */
export async function loadSources(options: LoadOptions, log: Logger): Promise<Source[]> {
  const { app, tools, prompts, resources, manifests = {}, fetch, isEphemeral, ownsProcess } = options;
  const { through = (location, open) => open(location) } = options;
  checkFields("manifests", manifests, manifestRules);
  let hasManifest = false;
  const secretOrigins = new Map<string, readonly string[]>();
  const hasValues = Boolean(tools ?? prompts ?? resources);
  const sources = app || hasValues ? [fromValues(options)] : [];

  const add = async (
    location: Location,
    parents: readonly Source[],
    outer: readonly (string | undefined)[],
  ): Promise<void> => {
    const prefixes = [...outer, location.prefix];
    const includers = parents.flatMap((parent) => parent.app ?? []);
    if ("manifest" in location) {
      hasManifest = true;
      const { loadManifest } = await import("./manifest/source.ts");
      const setting = { log, fetch, isEphemeral, isIncluded: parents.length > 0 };
      const source = await through(overridden(location, manifests), (place) => loadManifest(place, setting));
      sources.push(placed(source, prefixes, includers));
      const { checkSharing } = await import("./manifest/secrets.ts");
      return checkSharing(source, ownSecrets(location, manifests), secretOrigins);
    }
    if (!("path" in location)) {
      const { connectUpstream } = await import("./upstream/source.ts");
      const source = await through(location, (place) => connectUpstream(place, log));
      return void sources.push(placed(source, prefixes, includers));
    }
    const path = packageOfManifest(location.path) ?? location.path;
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) throw new SetupError(`There is no folder or file ${path}.`);
    if (!stats.isDirectory() && !SCRIPT.test(path)) {
      const hint = /\.json$/i.test(path) ? ' A manifest has a "schemaVersion".' : "";
      throw new SetupError(
        `${path} is neither a project folder, a manifest nor a TypeScript or JavaScript file.${hint}`,
      );
    }
    const real = realpathSync(path);
    // A folder that is no project may be a manifest's, as a repository with .mcp/manifest.yml is.
    const manifest = stats.isDirectory() && !isProject(real) && !isAgentProject(real) && findManifest(real);
    if (manifest && !location.home) return add({ manifest, prefix: location.prefix }, parents, outer);
    if (parents.some(({ root }) => root === real))
      throw new SetupError(`The sources of ${path} include that project itself.`);

    const { loadFile, loadProject } = await import("./project/source.ts");
    const load = stats.isDirectory() ? loadProject : loadFile;
    const source = await load(real, { log, home: location.home, earlier: sources, ownsProcess });
    if (app && source.app)
      throw new SetupError(`${path} has a config of its own, which is loaded with it. Leave "app" out.`);
    sources.push(placed(source, prefixes, includers));
    for (const given of (stats.isDirectory() && source.app?.config.sources) || []) {
      await add(toLocation(given, real), [...parents, source], prefixes);
    }
  };

  try {
    const named = [options.source ?? (hasValues ? [] : "."), app?.config.sources ?? []].flat();
    for (const given of named) await add(toLocation(given), [], []);
    if (!hasManifest && Object.keys(omitUndefined(manifests)).length > 0)
      log("warn", "Settings for manifests were given, but no source is a manifest. They have no effect.");
    return sources;
  } catch (error) {
    await closeSources(sources);
    throw error;
  }
}

function overridden(location: ManifestLocation, shared: ManifestOptions): ManifestLocation {
  return {
    ...location,
    ...omitUndefined(shared),
    secrets: { ...location.secrets, ...omitUndefined(shared.secrets ?? {}) },
    allowHosts: [location, shared].flatMap(({ allowHosts = [] }) => allowHosts),
    revealSecrets: [location, shared].flatMap(({ revealSecrets = [] }) => revealSecrets),
  };
}

/** The values that are given for this manifest alone, and are not overridden by those for every manifest. */
function ownSecrets(location: ManifestLocation, shared: ManifestOptions): ManifestOptions["secrets"] {
  const overriding = omitUndefined(shared.secrets ?? {});
  return Object.fromEntries(Object.entries(location.secrets ?? {}).filter(([name]) => !(name in overriding)));
}

/** A source in its place: under the prefixes, and the apps, of the configs that lead to it. */
function placed(source: Source, prefixes: readonly (string | undefined)[], includers: readonly AppConfig[]): Source {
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

/** Definitions that a program hands over itself. */
export interface Values {
  /** The app of the definitions given here. A project folder has its own config instead. */
  app?: AppConfig;
  /** The tools to serve, as a list or as an object whose keys are their default names. */
  tools?: Collection<Tool>;
  /** The prompts to serve, as a list or as an object whose keys are their default names. */
  prompts?: Collection<Prompt>;
  /** The resources to serve, as a list or as an object whose keys are their default names. */
  resources?: Collection<Resource>;
}

export function fromValues({ app, tools, prompts, resources }: Values): Source {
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
