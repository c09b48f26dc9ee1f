// The table of source kinds. A new kind is one row here, its location's type, and a folder that loads it.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { SetupError } from "../core/errors.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import { getOwn, isRecord } from "../core/json.ts";
import type { ManifestOptions, SourceLocation } from "../core/location.ts";
import { isClientConfig, isManifest, isOpenApiFile, isWebUrl, type LoadContext, type Location } from "./locations.ts";
import { load as loadPath } from "./project/source.ts";

/** How one kind of source is recognised, checked and loaded. */
interface SourceKind<Given extends Location> {
  /** The field that marks a location as being of this kind. */
  readonly field: string;
  /** Whether a plain path or URL is of this kind. One that no kind recognises is a project or an MCP server. */
  recognises?(pathOrUrl: string): boolean;
  /** The fields that a location may have, besides `prefix`. */
  readonly rules: Readonly<Record<string, FieldRule>>;
  /** Makes the location's paths start at `base`, the folder of the config that names it. */
  resolve?(location: Given, base: string): Given;
  /** Imports the code for this kind, which costs nothing until a source needs it. */
  importLoader(): Promise<{ load(location: Given, context: LoadContext): Promise<void> }>;
}

type KindWith<Field extends string> = SourceKind<Extract<Location, Record<Field, unknown>>>;

const prefix: FieldRule = ["letters, digits and _", (value) => typeof value === "string" && /^\w+$/.test(value)];
const number: FieldRule = ["a number", (value) => typeof value === "number"];
const texts: FieldRule = [
  "an object whose values are strings",
  (value) => isRecord(value) && Object.values(value).every((item) => item === undefined || typeof item === "string"),
];

const serverRules = { shared: is.boolean, timeout: is.positiveDuration };

const pathOrUrl: FieldRule = [
  "a path or a URL",
  (value) => (isWebUrl(value) ? URL.canParse(String(value)) : value instanceof URL || is.name[1](value)),
];
const filters: FieldRule = ["an object or a list of objects", (value) => [value].flat().every(isRecord)];
const perUserTexts: FieldRule = [
  "an object whose values are strings or functions",
  (value) =>
    isRecord(value) && Object.values(value).every((item) => ["undefined", "string", "function"].includes(typeof item)),
];

function resolveUnlessUrl(target: string | URL, base: string): string | URL {
  return /^(https?|file):/i.test(String(target)) ? target : resolve(base, String(target));
}

/** The rules for the options that can also be given for all manifests at once. */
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

const kinds: readonly SourceKind<Location>[] = [
  {
    field: "path",
    rules: { path: is.name, home: is.boolean },
    resolve: (location, base) => ({ ...location, path: resolve(base, location.path) }),
    // Nearly every start needs this one.
    importLoader: async () => ({ load: loadPath }),
  } satisfies KindWith<"path">,
  {
    field: "url",
    rules: {
      url: ["an http or https URL", (value) => isWebUrl(value) && URL.canParse(String(value))],
      headers: ["an object or a function", (value) => isRecord(value) || typeof value === "function"],
      ...serverRules,
    },
    importLoader: () => import("./upstream/source.ts"),
  } satisfies KindWith<"url">,
  {
    field: "command",
    rules: {
      command: ["a list of a program and its arguments", (value) => is.strings[1](value) && Boolean(getOwn(value, 0))],
      env: is.object,
      cwd: is.name,
      ...serverRules,
    },
    resolve: (location, base) => ({ ...location, cwd: resolve(base, location.cwd ?? ".") }),
    importLoader: () => import("./upstream/source.ts"),
  } satisfies KindWith<"command">,
  {
    field: "openapi",
    recognises: isOpenApiFile,
    rules: {
      openapi: pathOrUrl,
      baseUrl: pathOrUrl,
      origins: is.strings,
      allowHosts: is.strings,
      credentials: perUserTexts,
      headers: perUserTexts,
      fixed: is.object,
      include: filters,
      exclude: filters,
      operations: is.object,
      maxResponse: is.positiveSize,
    },
    resolve: (location, base) => ({ ...location, openapi: resolveUnlessUrl(location.openapi, base) }),
    importLoader: () => import("./openapi/source.ts"),
  } satisfies KindWith<"openapi">,
  {
    field: "clientConfig",
    recognises: isClientConfig,
    rules: { clientConfig: is.name },
    resolve: (location, base) => ({ ...location, clientConfig: resolve(base, location.clientConfig) }),
    importLoader: () => import("./upstream/client-config.ts"),
  } satisfies KindWith<"clientConfig">,
  {
    field: "manifest",
    recognises: isManifest,
    rules: {
      manifest: pathOrUrl,
      hash: is.name,
      headers: texts,
      actionHeaders: texts,
      resourceHeaders: texts,
      headerOrigins: is.strings,
      ...manifestRules,
    },
    resolve: (location, base) => ({ ...location, manifest: resolveUnlessUrl(location.manifest, base) }),
    importLoader: () => import("./manifest/source.ts"),
  } satisfies KindWith<"manifest">,
];

/** Returns the row for a location, and throws if there is none. */
export function sourceKindOf(location: Location): SourceKind<Location> {
  const kind = kinds.find(({ field }) => getOwn(location, field) !== undefined);
  if (kind) return kind;
  const fields = kinds.map(({ field }) => `${field === "openapi" ? "an" : "a"} "${field}"`);
  throw new SetupError(`A source needs ${fields.slice(0, -1).join(", ")} or ${fields.at(-1)}.`);
}

/** Writes a location out as an object, and checks it. With a `base`, its paths start at that folder. */
export function toLocation(given: SourceLocation, base?: string): Location {
  const location = typeof given === "string" || given instanceof URL ? fromPathOrUrl(given) : given;
  const kind = sourceKindOf(location);
  checkFields("A source", location, { prefix, ...kind.rules });
  const resolved = base !== undefined && kind.resolve ? kind.resolve(location, base) : location;
  const recognised = "path" in resolved ? recognise(resolved.path) : undefined;
  return recognised ? { prefix: resolved.prefix, ...recognised } : resolved;
}

function fromPathOrUrl(given: string | URL): Location {
  if (isWebUrl(given)) return recognise(given) ?? { url: given };
  return { path: given instanceof URL ? fileURLToPath(given) : given };
}

function recognise(target: string | URL): Location | undefined {
  const kind = kinds.find((candidate) => candidate.recognises?.(String(target)));
  return kind && ({ [kind.field]: target } as unknown as Location);
}
