import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { SetupError } from "../core/errors.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import { getOwn, isRecord } from "../core/json.ts";
import type {
  ManifestLocation,
  ManifestOptions,
  PathLocation,
  ServerLocation,
  SourceLocation,
} from "../core/location.ts";
import { packageOfManifest } from "./packages/manifest.ts";
import { readTextFile } from "./text-file.ts";

export type Location = { readonly prefix?: string } & (PathLocation | ServerLocation | ManifestLocation);

const prefix = ["letters, digits and _", (value: unknown) => typeof value === "string" && /^\w+$/.test(value)] as const;

const number: FieldRule = ["a number", (value) => typeof value === "number"];
const texts: FieldRule = [
  "an object whose values are strings",
  (value) => isRecord(value) && Object.values(value).every((item) => item === undefined || typeof item === "string"),
];

export const manifestRules: Readonly<Record<keyof ManifestOptions, FieldRule>> = {
  secrets: texts,
  revealSecrets: is.strings,
  allowHosts: is.strings,
  allowHttp: is.boolean,
  trustChanged: is.boolean,
  rateLimit: number,
  memoryLimit: is.positiveSize,
  cpuLimit: is.positiveDuration,
  timeout: is.positiveDuration,
  maxConcurrent: number,
  maxQueued: number,
  maxResponse: is.positiveSize,
};

const rules = {
  path: { prefix, path: is.name, home: is.boolean },
  url: {
    prefix,
    url: ["an http or https URL", (value: unknown) => isWebUrl(value) && URL.canParse(String(value))],
    headers: is.object,
  },
  command: {
    prefix,
    command: [
      "a list of a program and its arguments",
      (value: unknown) => is.strings[1](value) && Boolean(getOwn(value, 0)),
    ],
    env: is.object,
    cwd: is.name,
  },
  manifest: {
    prefix,
    manifest: [
      "a path or a URL",
      (value: unknown) => (isWebUrl(value) ? URL.canParse(String(value)) : value instanceof URL || is.name[1](value)),
    ],
    hash: is.name,
    headers: texts,
    actionHeaders: texts,
    resourceHeaders: texts,
    headerOrigins: is.strings,
    ...manifestRules,
  },
} as const;

export function isWebUrl(value: unknown): boolean {
  return (typeof value === "string" || value instanceof URL) && /^https?:\/\//i.test(String(value));
}

/** Whether a path or URL names a manifest. Other JSON files are sources too, so a local one is looked into. */
export function isManifest(target: string): boolean {
  if (isWebUrl(target)) return /^https?:\/\/[^/]+\/[^?#]*\.(ya?ml|json)([?#]|$)/i.test(target);
  if (!/\.(ya?ml|json)$/i.test(target) || packageOfManifest(target) !== undefined) return false;
  const stats = statSync(target, { throwIfNoEntry: false });
  if (!/\.json$/i.test(target)) return !stats?.isDirectory();
  return stats?.isFile() === true && readTextFile(target).includes('"schemaVersion"');
}

const usualNames = [".", ".mcp"].flatMap((folder) => ["yml", "yaml"].map((end) => join(folder, `manifest.${end}`)));

export function findManifest(folder: string): string | undefined {
  return usualNames.map((name) => join(folder, name)).find((path) => existsSync(path));
}

/** A location written out and checked. With a `base`, paths and commands are taken from that folder. */
export function toLocation(given: SourceLocation, base?: string): Location {
  const location = typeof given === "string" || given instanceof URL ? expand(given) : given;
  const kind = (["path", "url", "command", "manifest"] as const).find((name) => getOwn(location, name) !== undefined);
  if (!kind) throw new SetupError('A source needs a "path", a "url", a "command" or a "manifest".');
  checkFields("A source", location, rules[kind]);
  const placed = base === undefined ? location : within(base, location);
  return "path" in placed && isManifest(placed.path) ? { prefix: placed.prefix, manifest: placed.path } : placed;
}

function within(base: string, location: Location): Location {
  if ("url" in location) return location;
  if ("path" in location) return { ...location, path: resolve(base, location.path) };
  if ("command" in location) return { ...location, cwd: resolve(base, location.cwd ?? ".") };
  const isUrl = /^(https?|file):/i.test(String(location.manifest));
  return isUrl ? location : { ...location, manifest: resolve(base, String(location.manifest)) };
}

function expand(given: string | URL): Location {
  if (isWebUrl(given)) return isManifest(String(given)) ? { manifest: given } : { url: given };
  return { path: given instanceof URL ? fileURLToPath(given) : given };
}

/** A user's headers, by lower-case name. The error for a bad one leaves out its value, which is usually a token. */
export function checkHeaders(given: Readonly<Record<string, unknown>> = {}): Record<string, string> {
  const headers = new Headers();
  for (const [name, value] of Object.entries(given)) {
    // As when it comes from an environment variable that is not set.
    if (typeof value !== "string") throw new SetupError(`The header "${name}" needs text as its value.`);
    try {
      headers.set(name, value);
    } catch {
      throw new SetupError(`The header "${name}" has a character that HTTP does not allow.`);
    }
  }
  return Object.fromEntries(headers);
}
