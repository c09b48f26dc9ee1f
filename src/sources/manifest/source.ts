import { getOwn, omitUndefined } from "../../core/json.ts";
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
import { checkMistakes, openManifest } from "./open.ts";
import { embeddedLocations, toPrompt, toResource } from "./prompts-and-resources.ts";
import { RateLimit } from "./rate-limit.ts";
import { headerOrigins, Reader } from "./reader.ts";
import { Cache, ScriptLoader } from "./scripts.ts";
import { checkSharing, gatherSecrets } from "./secrets.ts";
import { toTool } from "./tools.ts";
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
  // A secret that is given for every manifest overrides this one's own, and so is shared.
  const isOwn = (name: string): boolean =>
    getOwn(location.secrets, name) !== undefined && getOwn(forAll.secrets, name) === undefined;
  checkSharing(source, isOwn, context.secretOrigins);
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

async function createSource(location: ManifestLocation, context: LoadContext, network: Network): Promise<Source> {
  const { log, isEphemeral, parents } = context;
  const limits = resolveSandboxLimits(location);
  const rateLimit = new RateLimit(location.rateLimit);
  const home = isEphemeral ? undefined : manifestHome();
  const cache = new Cache(home, log);
  // A config is code, so a local file that it names needs no trust of its own.
  const trustHome = parents.length > 0 && !isWebUrl(location.manifest) ? undefined : home;

  const opened = await openManifest(location, { network, cache, log, trustHome });
  const { manifest, document, target, folder } = opened;
  const { name, version, instructions } = manifest;
  checkMistakes(opened, log);
  const secrets = gatherSecrets(manifest, location, document, log);
  const readerFor = (headers: ManifestLocation["headers"], locations: readonly string[], confineTo?: string): Reader =>
    new Reader(network, {
      allowHttp: location.allowHttp,
      confineTo,
      headers: checkHeaders(headers),
      origins: headerOrigins(target, locations, location.headerOrigins),
    });
  const actions = manifest.tools.map(({ action }) => action);
  const scriptReader = readerFor(location.actionHeaders, actions);
  const uris = [...manifest.resources.map(({ uri }) => uri), ...embeddedLocations(manifest.prompts)];
  const resourceReader = readerFor(location.resourceHeaders, uris, folder);
  const declaredSecrets = manifest.secrets.map((secret) => secret.name);
  const sandbox = new Sandbox({ manifest: { name, version }, limits, secrets, declaredSecrets }, network);
  const audit = home === undefined ? undefined : openManifestAudit(home, name, log);
  const references = manifest.tools.map(({ action, actionHash }) => ({
    target: toFileOrUrl(action, folder),
    hash: actionHash,
  }));
  // Downloading ahead is of no use where nothing is kept.
  const scripts = new ScriptLoader(scriptReader, cache, home === undefined ? [] : references);
  const deps = { manifestName: name, folder, scripts, sandbox, audit, rateLimit };

  const lists: Record<string, readonly Definition[]> = {
    tools: manifest.tools.map((tool) => toTool(tool, deps)),
    prompts: manifest.prompts.map((prompt) => toPrompt(prompt, folder, resourceReader)),
    resources: manifest.resources.map((resource) => toResource(resource, folder, resourceReader)),
  };
  const items = Object.entries(lists).flatMap(([list, definitions]) =>
    definitions.map((definition, index): Item => ({
      name: definition.name!,
      definition,
      origin: document.where([list, index]),
      template: noTemplate,
      isSandboxed: true,
      codeHash: list === "tools" ? manifest.tools[index]!.actionHash : undefined,
      annotations: list === "tools" ? { title: manifest.tools[index]!.annotations?.title } : undefined,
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
