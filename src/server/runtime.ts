import { checkFields, is, type FieldRule } from "../core/fields.ts";
import type { Limits } from "../core/limits.ts";
import type { Logger } from "../runtime/logger.ts";
import { Runtime } from "../runtime/runtime.ts";
import { loadSources, type SourceOptions } from "../sources/load.ts";

/** The options that a server and a test client have in common. */
export interface CommonOptions extends SourceOptions {
  /** Overrides the app's limits. */
  limits?: Partial<Limits>;
  /** Receives the server's own log. */
  log?: Logger;
}

const isLocation = (value: unknown): boolean => typeof value === "string" || value instanceof URL;
const collection: FieldRule = ["an object or a list", (value) => typeof value === "object" && value !== null];

const commonRules: Readonly<Record<string, FieldRule>> = {
  source: ["a path or a list of paths", (value) => [value].flat().every(isLocation)],
  app: is.object,
  tools: collection,
  prompts: collection,
  resources: collection,
  limits: is.object,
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
export async function createRuntime(options: CommonOptions & { services?: unknown }): Promise<Runtime> {
  return new Runtime(await loadSources(options), options);
}
