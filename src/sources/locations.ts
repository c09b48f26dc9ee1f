import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { AppConfig } from "../core/app-config.ts";
import type { Client } from "../core/context.ts";
import { SetupError } from "../core/errors.ts";
import type {
  ClientConfigLocation,
  ManifestLocation,
  ManifestOptions,
  OpenApiLocation,
  PathLocation,
  ServerLocation,
  SourceLocation,
} from "../core/location.ts";
import type { Logger } from "../core/log.ts";
import type { Source } from "../core/source.ts";
import type { Duration } from "../core/units.ts";
import type { FetchStub } from "../sandbox/net/network.ts";
import { packageOfManifest } from "./packages/manifest.ts";
import { readBytes, readTextFile, textOrUndefined } from "./text-file.ts";

/** What a client on stdio says about itself in its first request. */
export interface FirstRequest {
  readonly isModern: boolean;
  readonly capabilities: Client["capabilities"];
}

export type Location = { readonly prefix?: string } & (
  | PathLocation
  | ServerLocation
  | ClientConfigLocation
  | ManifestLocation
  | OpenApiLocation
);

/** The settings for loading that users do not set themselves. */
export interface LoadSettings {
  /** Answers all of a manifest's requests. Only the test client sets this. */
  fetch?: FetchStub;
  /** Leaves a manifest's trust record, cache and audit log alone. Only the test client sets this. */
  isEphemeral?: boolean;
  /** Whether the process is ours, so that its working directory may change while an agent's files load. */
  ownsProcess?: boolean | undefined;
  /** Waits for the first request on stdio, so that a wrapped server can be told what its only client is capable of. */
  firstRequest?: (() => Promise<FirstRequest | undefined>) | undefined;
  /** The store's location, which a wrapped command must not learn. */
  store?: string | undefined;
  /** The time-out of the wrapped servers that set none. */
  serverTimeout?: Duration | undefined;
  /** Is told of each local file of an OpenAPI document or a view, so that `toolwright dev` can watch it. */
  onFile?: ((path: string) => void) | undefined;
  /** Leaves the tools' views unbundled, for a caller that shows none. */
  skipViews?: boolean | undefined;
  /** Wraps the opening of each manifest and server, so that `toolwright dev` can reuse one that is open already. */
  through?: <Target extends ManifestLocation | ServerLocation>(
    location: Target,
    open: (location: Target) => Promise<Source>,
  ) => Promise<Source>;
}

/** What the loader of a source kind is given, besides the location. */
export interface LoadContext extends LoadSettings {
  readonly through: NonNullable<LoadSettings["through"]>;
  readonly log: Logger;
  readonly app?: AppConfig | undefined;
  readonly manifests?: ManifestOptions | undefined;
  /** The sources that were named outside any app's config. */
  readonly given: SourceLocation[];
  /** The projects whose configs lead to this source, outermost first. */
  readonly parents: readonly Source[];
  /** The sources that have been added so far. */
  readonly earlier: readonly Source[];
  /** The origins to which the manifests so far may send each shared secret, by the secret's variable. */
  readonly secretOrigins: Map<string, readonly string[]>;
  /** The variables that clients' files of servers name. A wrapped command does not inherit those of other servers. */
  readonly namedVariables: Set<string>;
  /** Serves a source under the location's prefix. It is closed if a later step fails. */
  add(source: Source): void;
  /** Loads another location under this one's prefix. `parent` is the project whose config names it, if one does. */
  include(location: SourceLocation, parent?: Source): Promise<void>;
}

export function isWebUrl(value: unknown): boolean {
  return (typeof value === "string" || value instanceof URL) && /^https?:\/\//i.test(String(value));
}

/** Whether a text has the fields that begin an OpenAPI document. It is not parsed, since it may have megabytes. */
export function declaresOpenApi(text: string): boolean {
  if (!/^\s*[{[]/.test(text)) return /^["']?(openapi|swagger)["']?[ \t]*:\s*["']?\d/m.test(text);
  return /"(openapi|swagger)"\s*:\s*"?\d/.test(text) && /"(info|paths)"\s*:\s*\{/.test(text);
}

/** Whether a path names an OpenAPI document. What a URL holds is known only when it is loaded. */
export function isOpenApiFile(target: string): boolean {
  if (isWebUrl(target) || /\.[cm]?[jt]sx?$/i.test(target) || !existsSync(target)) return false;
  return statSync(target).isFile() && declaresOpenApi(textOrUndefined(readBytes(target)) ?? "");
}

/** Whether a path or URL names a manifest. Other JSON files are sources too, so a local one is looked into. */
export function isManifest(target: string): boolean {
  if (isWebUrl(target)) return /^https?:\/\/[^/]+\/[^?#]*\.(ya?ml|json)([?#]|$)/i.test(target);
  if (!/\.(ya?ml|json)$/i.test(target) || packageOfManifest(target) !== undefined) return false;
  const stats = statSync(target, { throwIfNoEntry: false });
  if (!/\.json$/i.test(target)) return !stats?.isDirectory();
  return stats?.isFile() === true && readTextFile(target).includes('"schemaVersion"');
}

/** Whether a path names a client's file of servers. */
export function isClientConfig(target: string): boolean {
  if (!/\.jsonc?$/i.test(target) || isWebUrl(target) || !statSync(target, { throwIfNoEntry: false })?.isFile())
    return false;
  if (packageOfManifest(target) !== undefined || isManifest(target)) return false;
  return /"(mcpServers|servers|context_servers)"\s*:\s*\{/.test(readTextFile(target));
}

const usualNames = [".", ".mcp"].flatMap((folder) => ["yml", "yaml"].map((end) => join(folder, `manifest.${end}`)));

export function findManifest(folder: string): string | undefined {
  return usualNames.map((name) => join(folder, name)).find((path) => existsSync(path));
}

/** A user's headers, by lower-case name. The error for a bad one leaves out its value, which is usually a token. */
export function checkHeaders(given: Readonly<Record<string, unknown>> = {}): Record<string, string> {
  const headers = new Headers();
  for (const [name, value] of Object.entries(given)) {
    // A value is undefined if it comes from an environment variable that is not set.
    if (typeof value !== "string") throw new SetupError(`The header "${name}" needs text as its value.`);
    try {
      headers.set(name, value);
    } catch {
      throw new SetupError(`The header "${name}" has a character that HTTP does not allow.`);
    }
  }
  return Object.fromEntries(headers);
}
