import type { Logger } from "../../core/context.ts";
import type { ManifestLocation } from "../../core/location.ts";
import type { Definition, Item, Source } from "../../core/source.ts";
import type { UriTemplate } from "../../core/uri-template.ts";
import { resolveSandboxLimits } from "../../sandbox/limits.ts";
import { Network, type FetchStub } from "../../sandbox/net/network.ts";
import { Sandbox } from "../../sandbox/sandbox.ts";
import { isWebUrl } from "../locations.ts";
import { ManifestAudit } from "./audit.ts";
import { Cache } from "./cache.ts";
import { checkHeaders, headerOrigins } from "./headers.ts";
import { manifestHome } from "./home.ts";
import { scriptSupply } from "./obtain.ts";
import { openManifest, type OpenedManifest } from "./open.ts";
import { toPrompt } from "./prompts.ts";
import { rateLimiter } from "./rate.ts";
import { Reader } from "./reader.ts";
import { toResource } from "./resources.ts";
import { gatherSecrets } from "./secrets.ts";
import { findSlips } from "./slips.ts";
import { toTool } from "./tools.ts";

export interface ManifestSetting {
  readonly log: Logger;
  /** A config names it. A config is code, so a file that it names needs no trust of its own. */
  readonly isIncluded: boolean;
  /** Trust, the cache and the audit log are left alone. */
  readonly isEphemeral?: boolean | undefined;
  readonly fetch?: FetchStub | undefined;
}

/** A resource's URI is never a template, whatever is in it. */
const fixed: UriTemplate = { variables: [], match: () => undefined };

/** Loads a git-doc-mcp manifest. No script is fetched, and no thread started, until a tool is called. */
export async function loadManifest(location: ManifestLocation, setting: ManifestSetting): Promise<Source> {
  const network = new Network(location.allowHosts ?? [], setting.fetch);
  try {
    return await load(location, setting, network);
  } catch (error) {
    await network.close();
    throw error;
  }
}

async function load(location: ManifestLocation, setting: ManifestSetting, network: Network): Promise<Source> {
  const { log } = setting;
  const limits = resolveSandboxLimits(location);
  const countCall = rateLimiter(location.rateLimit);
  const home = setting.isEphemeral ? undefined : manifestHome();
  const cache = new Cache(home, log);
  const trustHome = setting.isIncluded && !isWebUrl(location.manifest) ? undefined : home;

  const opened = await openManifest(location, { network, cache, log, trustHome });
  const { manifest, document, folder } = opened;
  const { name, version, instructions } = manifest;
  for (const slip of findSlips(opened)) log("warn", slip);
  const secrets = gatherSecrets(manifest, location.secrets, document, log);
  const readers = readersFor(opened, location, network);
  const declaredSecrets = manifest.secrets.map((secret) => secret.name);
  const sandbox = new Sandbox({ manifest: { name, version }, limits, secrets, declaredSecrets }, network);
  const audit = home === undefined ? undefined : new ManifestAudit(home, name, log);
  const obtainScript = scriptSupply(readers.scripts, cache);
  const shop = { manifestName: name, folder, sandbox, audit, obtainScript, countCall };

  const lists: Record<string, readonly Definition[]> = {
    tools: manifest.tools.map((tool) => toTool(tool, shop)),
    prompts: manifest.prompts.map((prompt) => toPrompt(prompt, folder, readers.resources)),
    resources: manifest.resources.map((resource) => toResource(resource, folder, readers.resources)),
  };
  const items = Object.entries(lists).flatMap(([list, definitions]) =>
    definitions.map((definition, index): Item => ({
      name: definition.name!,
      definition,
      origin: document.where([list, index]),
      template: fixed,
      annotationsTitle: list === "tools" ? manifest.tools[index]!.annotations?.title : undefined,
    })),
  );

  return {
    name,
    version,
    instructions,
    items,
    problems: [],
    async close() {
      await sandbox.close();
      await network.close();
      audit?.flush();
    },
  };
}

function readersFor(
  { manifest, place }: OpenedManifest,
  location: ManifestLocation,
  network: Network,
): Record<"scripts" | "resources", Reader> {
  const reader = (headers: ManifestLocation["headers"], locations: readonly string[]): Reader =>
    new Reader(network, {
      allowHttp: location.allowHttp,
      headers: checkHeaders(headers),
      origins: headerOrigins(place, locations, location.headerOrigins),
    });
  const embedded = manifest.prompts
    .flatMap(({ messages = [] }) => messages)
    .flatMap(({ content }) =>
      content.type === "resource" && content.resource.text === undefined ? content.resource : [],
    );
  return {
    scripts: reader(
      location.actionHeaders,
      manifest.tools.map(({ action }) => action),
    ),
    resources: reader(
      location.resourceHeaders,
      [...manifest.resources, ...embedded].map(({ uri }) => uri),
    ),
  };
}
