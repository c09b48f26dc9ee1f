import { omitUndefined } from "../../core/json.ts";
import type { ManifestLocation, ManifestOptions } from "../../core/location.ts";
import type { Definition, Item, Source } from "../../core/source.ts";
import { resolveSandboxLimits } from "../../sandbox/limits.ts";
import { Network } from "../../sandbox/net/network.ts";
import { Sandbox } from "../../sandbox/sandbox.ts";
import { scopeOrigins } from "../../sandbox/secrets.ts";
import { noTemplate } from "../listed.ts";
import { checkHeaders, isWebUrl, type LoadContext } from "../locations.ts";
import { openManifestAudit } from "./audit.ts";
import { toFileOrUrl } from "./file-or-url.ts";
import { checkHints, findWarnings, openManifest, type OpenedManifest } from "./open.ts";
import { embeddedLocations, toPrompt, toResource } from "./prompts-and-resources.ts";
import { headerOrigins, Reader } from "./reader.ts";
import { Cache, ScriptLoader } from "./scripts.ts";
import { checkSharing, gatherSecrets } from "./secrets.ts";
import { RateLimit, toTool } from "./tools.ts";
import { manifestHome } from "./trust.ts";

/** Loads a git-doc-mcp manifest. No script is fetched, and no thread is started, until a tool is called. */
export async function load(location: ManifestLocation, context: LoadContext): Promise<void> {
  const { manifests: forAll = {} } = context;
  const source = await context.through(withOverrides(location, forAll), async (merged) => {
    const network = new Network(merged.allowHosts ?? [], context.fetch);
    try {
      return await createSource(merged, context, network);
    } catch (error) {
      await network.close();
      throw error;
    }
  });
  context.add(source);
  checkSharing(source, ownSecrets(location, forAll), context.secretOrigins);
}

function withOverrides(location: ManifestLocation, forAll: ManifestOptions): ManifestLocation {
  return {
    ...location,
    ...omitUndefined(forAll),
    secrets: { ...location.secrets, ...omitUndefined(forAll.secrets ?? {}) },
    allowHosts: [location, forAll].flatMap(({ allowHosts = [] }) => allowHosts),
    revealSecrets: [location, forAll].flatMap(({ revealSecrets = [] }) => revealSecrets),
  };
}

/** Returns the secrets that are given for this manifest alone, and are not overridden by those for every manifest. */
function ownSecrets(location: ManifestLocation, forAll: ManifestOptions): ManifestOptions["secrets"] {
  const overriding = omitUndefined(forAll.secrets ?? {});
  return Object.fromEntries(Object.entries(location.secrets ?? {}).filter(([name]) => !(name in overriding)));
}

async function createSource(location: ManifestLocation, context: LoadContext, network: Network): Promise<Source> {
  const { log, isEphemeral, parents } = context;
  const limits = resolveSandboxLimits(location);
  const rateLimit = new RateLimit(location.rateLimit);
  const home = isEphemeral ? undefined : manifestHome();
  const cache = new Cache(home, log);
  // A config is code, so a local file that it names needs no trust of its own.
  const trustHome = parents.length > 0 && !isWebUrl(location.manifest) ? undefined : home;

  const opened = await openManifest(location, { network, cache, log, trustHome });
  const { manifest, document, folder } = opened;
  const { name, version, instructions } = manifest;
  checkHints(opened);
  for (const warning of findWarnings(opened)) log("warn", warning);
  const secrets = gatherSecrets(manifest, location, document, log);
  const readers = readersFor(opened, location, network);
  const declaredSecrets = manifest.secrets.map((secret) => secret.name);
  const sandbox = new Sandbox({ manifest: { name, version }, limits, secrets, declaredSecrets }, network);
  const audit = home === undefined ? undefined : openManifestAudit(home, name, log);
  const references = manifest.tools.map(({ action, actionHash }) => ({
    target: toFileOrUrl(action, folder),
    hash: actionHash,
  }));
  // Downloading ahead is of no use where nothing is kept.
  const scripts = new ScriptLoader(readers.scripts, cache, home === undefined ? [] : references);
  const deps = { manifestName: name, folder, scripts, sandbox, audit, rateLimit };

  const lists: Record<string, readonly Definition[]> = {
    tools: manifest.tools.map((tool) => toTool(tool, deps)),
    prompts: manifest.prompts.map((prompt) => toPrompt(prompt, folder, readers.resources)),
    resources: manifest.resources.map((resource) => toResource(resource, folder, readers.resources)),
  };
  const items = Object.entries(lists).flatMap(([list, definitions]) =>
    definitions.map((definition, index): Item => ({
      name: definition.name!,
      definition,
      origin: document.where([list, index]),
      template: noTemplate,
      isSandboxed: true,
      codeHash: list === "tools" ? manifest.tools[index]!.actionHash : undefined,
      annotationsTitle: list === "tools" ? manifest.tools[index]!.annotations?.title : undefined,
    })),
  );

  return {
    name,
    version,
    instructions,
    items,
    problems: [],
    secretOrigins: new Map(secrets.map((secret) => [secret.name, scopeOrigins(secret.scope).toSorted()])),
    async close() {
      scripts.close();
      await sandbox.close();
      await network.close();
    },
  };
}

function readersFor(
  { manifest, target, folder }: OpenedManifest,
  location: ManifestLocation,
  network: Network,
): Record<"scripts" | "resources", Reader> {
  const reader = (headers: ManifestLocation["headers"], locations: readonly string[], confineTo?: string): Reader =>
    new Reader(network, {
      allowHttp: location.allowHttp,
      confineTo,
      headers: checkHeaders(headers),
      origins: headerOrigins(target, locations, location.headerOrigins),
    });
  const scripts = manifest.tools.map(({ action }) => action);
  const resources = [...manifest.resources.map(({ uri }) => uri), ...embeddedLocations(manifest.prompts)];
  return {
    scripts: reader(location.actionHeaders, scripts),
    resources: reader(location.resourceHeaders, resources, folder),
  };
}
