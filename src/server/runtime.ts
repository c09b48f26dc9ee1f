import { resolve } from "node:path";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import type { Limits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import { closeSources } from "../core/source.ts";
import { targets, type Target } from "../core/target.ts";
import { stderrLogger } from "../runtime/logger.ts";
import { Runtime } from "../runtime/runtime.ts";
import { loadSources, type LoadOptions, type SourceOptions } from "../sources/load.ts";

/** The options that a server and a test client have in common. */
export interface CommonOptions extends SourceOptions {
  /** Overrides the app's limits. */
  limits?: Partial<Limits>;
  /** Overrides the app's way of listing schemas. */
  target?: Target;
  /** Serves only this profile. */
  profile?: string;
  /** A SQLite file or a `postgres://` URL. Overrides TOOLWRIGHT_STORE and the app's. */
  store?: string;
  /** The audit log's file, or `false` for none. Overrides the app's. */
  audit?: string | false;
  /** Receives the server's own log. */
  log?: Logger;
}

const collection: FieldRule = ["an object or a list", (value) => typeof value === "object" && value !== null];

const commonRules: Readonly<Record<string, FieldRule>> = {
  source: ["a source or a list of them", (value) => typeof value === "string" || typeof value === "object"],
  app: is.object,
  tools: collection,
  prompts: collection,
  resources: collection,
  manifests: is.object,
  limits: is.object,
  target: is.oneOf(targets),
  profile: is.name,
  store: is.name,
  audit: ["a file's path, or false", (value) => value === false || is.name[1](value)],
  log: is.function,
};

/** The options as an object, checked. A bare path stands for `{ source }`. */
export function toOptions<Options extends CommonOptions>(
  what: string,
  given: Options | string | URL,
  ownRules: Readonly<Record<string, FieldRule>>,
): Partial<Options> {
  if (typeof given === "string" || given instanceof URL) return { source: given } as Partial<Options>;
  checkFields(what, given, { ...commonRules, ...ownRules });
  return given;
}

/** Loads the sources into a runtime. No service is opened yet. */
export async function createRuntime(options: CommonOptions & LoadOptions & { services?: unknown }): Promise<Runtime> {
  const sources = await loadSources(options, options.log ?? stderrLogger);
  try {
    return new Runtime(sources, { ...options, audit: options.audit && resolve(options.audit) });
  } catch (error) {
    await closeSources(sources);
    throw error;
  }
}
