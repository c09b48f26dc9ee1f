import { existsSync } from "node:fs";
import which from "which";
import { SetupError } from "../../core/errors.ts";
import { omitUndefined } from "../../core/json.ts";
import type { ManifestLocation, ManifestOptions, SandboxLimits, SourceLocation } from "../../core/location.ts";
import { readDuration, readSize } from "../../core/units.ts";
import { isManifest, isOpenApiFile, isWebUrl } from "../../sources/locations.ts";
import { isFolder } from "../../sources/paths.ts";
import { UsageError, warn } from "../terminal.ts";

/** The flags of every command that reads tools. */
export interface SourceFlags extends ManifestFlags {
  header?: readonly string[];
  prefix?: string;
  home?: boolean;
  baseUrl?: string;
  /** The words after `--`. */
  command?: readonly string[];
}

/** Returns the sources that a command line names, or the current folder if it names none. */
export function toLocations(sources: readonly string[], flags: SourceFlags): SourceLocation[] {
  const { header = [], prefix, home, command, manifest, baseUrl } = flags;
  if (command?.length === 0) throw new UsageError('Put the command that starts the server after "--".');
  if (prefix !== undefined && !command)
    throw new UsageError('--prefix is for the server after "--". For another source, write PREFIX=SOURCE.');
  const headers = Object.fromEntries(header.map((text) => toHeader(text, "--header")));
  const locations = sources.map((source): Exclude<SourceLocation, string | URL> => {
    const [, name, target = source] = (!existsSync(source) && /^(\w+)=(.+)$/s.exec(source)) || [];
    // With --base-url, a source that stands alone is a document, whatever its name.
    const isOnlyDocument = baseUrl !== undefined && sources.length === 1 && !isFolder(target);
    if (isOnlyDocument || isOpenApiFile(target)) return { openapi: target, baseUrl, headers, prefix: name };
    if (isManifest(target)) return { manifest: target, prefix: name };
    if (isWebUrl(target)) return { url: target, headers, prefix: name };
    const hint = existsSync(target) ? undefined : hintFor(target);
    if (hint) throw new SetupError(`${target} does not exist. ${hint}`);
    return { path: target, prefix: name, home };
  });
  const documents = locations.filter((location) => "openapi" in location).map(({ openapi }) => String(openapi));
  if (baseUrl !== undefined && documents.length !== 1) {
    throw new UsageError(
      '--base-url needs exactly one OpenAPI document on the command line. In toolwright.config.ts, each of the "sources" has its own "baseUrl".',
    );
  }
  if (header.length > 0)
    checkOneServer([...documents, ...locations.filter((location) => "url" in location).map(({ url }) => String(url))]);
  if (command) locations.push({ command, prefix });
  if (manifest !== undefined) locations.push({ manifest });
  return withDownloadOptions(locations.length > 0 ? locations : [{ path: ".", home }], flags);
}

/** Gives the hash and the download headers to the command's manifest. Throws unless there is exactly one. */
function withDownloadOptions(locations: SourceLocation[], flags: ManifestFlags): SourceLocation[] {
  const options = toDownloadOptions(flags);
  if (Object.keys(options).length === 0) return locations;
  const [only, other] = locations.filter((location) => typeof location === "object" && "manifest" in location);
  if (only && !other) return locations.map((location) => (location === only ? { ...only, ...options } : location));
  throw new UsageError(
    '--manifest-hash and the headers for downloads need exactly one manifest on the command line. In toolwright.config.ts, each of the "sources" has its own.',
  );
}

/** Throws unless the URLs have one origin. A header is usually one server's token, which no other server may see. */
function checkOneServer(urls: readonly string[]): void {
  const origins = new Set(urls.map((url) => (isWebUrl(url) && URL.canParse(url) ? new URL(url).origin : url)));
  if (origins.size === 0)
    throw new UsageError(
      "--header is for a source that is a URL of a server, or an OpenAPI document. A manifest takes --manifest-header.",
    );
  if (origins.size > 1) {
    throw new UsageError(
      '--header would be sent to each of these servers. Give each its own "headers" under "sources" in toolwright.config.ts.',
    );
  }
}

/** Suggests what the user may have meant by a path that does not exist. */
function hintFor(target: string): string | undefined {
  if (/^(localhost|[\w.-]+:\d+|\[[\da-f:]+\](:\d+)?|\d+(\.\d+){3})(\/|$)|^\w[\w-]*(\.[\w-]+)+\//i.test(target)) {
    return "For a server's URL, start with http:// or https://.";
  }
  const [program = ""] = target.split(" ");
  // The usual launchers count even where they are not installed.
  const isLauncher = /^(python3?|uvx?|npx|node|deno|bunx?|docker)$/.test(program);
  const isProgram = isLauncher || (/^[\w.-]+$/.test(program) && which.sync(program, { nothrow: true }) !== null);
  return isProgram ? `To start a server, put its command after "--", as in: -- ${program} …` : undefined;
}

/** Splits `Name: value`. An error does not show the text, which may be a bare token. */
export function toHeader(text: string, flag: string): [name: string, value: string] {
  const [, name, value] = /^\s*([\w-]+)\s*:\s*(.*?)\s*$/.exec(text) ?? [];
  if (name === undefined) throw new UsageError(`Write a header as ${flag} "Name: value".`);
  return [name, value!];
}

export interface ManifestFlags extends Partial<Record<keyof SandboxLimits | "rateLimit", string>> {
  manifest?: string;
  manifestHash?: string;
  trustChanged?: boolean;
  manifestHeader?: string[];
  actionCodeHeader?: string[];
  resourceHeader?: string[];
  headerOrigin?: string[];
  secret?: string[];
  revealSecret?: string[];
  allowHost?: string[];
  allowHttp?: boolean;
}

/** Reads the flags that apply to every manifest. The loader checks the range of each number. */
export function toManifestOptions(flags: ManifestFlags): ManifestOptions {
  return {
    secrets: toPairs(flags.secret, /^([^=]+)=(.*)$/s, "--secret NAME=value"),
    revealSecrets: flags.revealSecret,
    allowHosts: flags.allowHost,
    allowHttp: flags.allowHttp,
    trustChanged: flags.trustChanged,
    rateLimit: toAmount(flags.rateLimit),
    timeout: toAmount(flags.timeout, readDuration),
    cpuLimit: toAmount(flags.cpuLimit, readDuration),
    memoryLimit: toAmount(flags.memoryLimit, readSize),
    maxResponse: toAmount(flags.maxResponse, readSize),
    maxConcurrent: toAmount(flags.maxConcurrent),
    maxQueued: toAmount(flags.maxQueued),
  };
}

/** Reads a plain number, or one with a unit that `readUnit` knows. Any other text is NaN, which the loader refuses. */
function toAmount(text: string | undefined, readUnit?: (text: string) => number | undefined): number | undefined {
  if (text === undefined) return undefined;
  return readUnit?.(text.trim()) ?? Number(text.trim() || NaN);
}

/** Reads the flags for one manifest's downloads. */
export function toDownloadOptions(flags: ManifestFlags): Partial<ManifestLocation> {
  const header = /^\s*([^:\s]+)\s*:\s*(.*\S|)\s*$/s;
  return omitUndefined({
    hash: flags.manifestHash,
    headers: toPairs(flags.manifestHeader, header, '--manifest-header "Name: value"'),
    actionHeaders: toPairs(flags.actionCodeHeader, header, '--action-code-header "Name: value"'),
    resourceHeaders: toPairs(flags.resourceHeader, header, '--resource-header "Name: value"'),
    headerOrigins: flags.headerOrigin,
  });
}

/** Parses names and values. A malformed pair is skipped, as in git-doc-mcp. It is not shown, since it may be a bare token. */
function toPairs(texts: string[] | undefined, pattern: RegExp, form: string): Record<string, string> | undefined {
  if (texts === undefined) return undefined;
  const pairs = new Map<string, string>();
  for (const text of texts) {
    const [, name, value = ""] = pattern.exec(text) ?? [];
    if (name === undefined) warn(`Ignored a flag that is not of the form ${form}.`);
    else pairs.set(name, value);
  }
  return Object.fromEntries(pairs);
}
