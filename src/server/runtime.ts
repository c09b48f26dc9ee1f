import { join, resolve } from "node:path";
import type { AuditSink } from "../access/audit.ts";
import type { AuditOptions } from "../core/app-config.ts";
import { kindOf } from "../core/brand.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import { resolveLimits, type Limits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import { closeSources, valueRules, type Source } from "../core/source.ts";
import { targets, type Target } from "../core/target.ts";
import { readSize } from "../core/units.ts";
import type { GivenAccounts } from "../features/accounts/given.ts";
import { createFilesExtension } from "../features/files/extension.ts";
import { createSearchExtension } from "../features/search/extension.ts";
import type { Extension } from "../mcp/extension.ts";
import { describeServer } from "../runtime/catalog/catalog.ts";
import { viewOf } from "../runtime/catalog/visible-catalog.ts";
import type { StartOptions } from "../runtime/extension.ts";
import { Runtime } from "../runtime/runtime.ts";
import { loadSources, type LoadOptions, type SourceOptions } from "../sources/load.ts";
import type { StoreLocation } from "../store/database.ts";
import { locateStore, stateFolder, type AppIdentity, type Home } from "../store/drivers/location.ts";
import { openLogFile } from "../store/drivers/log-file.ts";
import { createStore } from "../store/drivers/open.ts";
import { ajvValidator } from "./ajv.ts";
import { stderrLogger } from "./logger.ts";

/** The options that a server and a test client have in common. */
export interface CommonOptions extends SourceOptions {
  /** Overrides the app's limits. */
  limits?: Partial<Limits>;
  /** Overrides the app's `target`, which is the dialect in which schemas are listed. */
  target?: Target;
  /** Serves only this profile. */
  profile?: string;
  /** Switches tool search on or off, whatever the app says. */
  search?: boolean;
  /** Switches `run_code` on or off, whatever the app says. */
  code?: boolean;
  /** A SQLite file or a `postgres://` URL. It overrides TOOLWRIGHT_STORE and the app's `store`. */
  store?: string;
  /** The audit log's file, or `false` for no audit log. It overrides the app's `audit`. */
  audit?: string | false;
  /** Receives the server's own log. */
  log?: Logger;
}

const commonRules: Readonly<Record<string, FieldRule>> = {
  source: ["a source or a list of them", (value) => typeof value === "string" || typeof value === "object"],
  ...valueRules,
  manifests: is.object,
  limits: is.object,
  target: is.oneOf(targets),
  profile: is.name,
  search: is.boolean,
  code: is.boolean,
  store: is.name,
  audit: ["a file's path, or false", (value) => value === false || is.name[1](value)],
  log: is.function,
};

/** Validates the options, and returns them as an object. A bare path is short for `{ source }`. */
export function toOptions<Options extends CommonOptions>(
  what: string,
  given: Options | string | URL,
  ownRules: Readonly<Record<string, FieldRule>>,
): Partial<Options> {
  if (typeof given === "string" || given instanceof URL) return { source: given } as Partial<Options>;
  checkFields(what, given, { ...commonRules, ...ownRules });
  return given;
}

/** A feature, which is loaded only for the sources that use it. */
interface Feature {
  isUsed(sources: readonly Source[], options: CreateRuntimeOptions): boolean;
  load(options: CreateRuntimeOptions): Promise<(runtime: Runtime) => Extension>;
}

const FEATURES: readonly Feature[] = [
  {
    isUsed: (sources, { accounts }) => accounts !== undefined || sources.some(({ app }) => app?.config.accounts),
    async load({ accounts }) {
      if (!accounts) return (await import("../features/accounts/extension.ts")).createAccountsExtension;
      const { createGivenAccountsExtension } = await import("../features/accounts/given.ts");
      return () => createGivenAccountsExtension(accounts);
    },
  },
  {
    isUsed: (sources) =>
      sources.some(({ items }) => items.some(({ definition }) => "task" in definition && definition.task)),
    async load() {
      const { TasksExtension } = await import("../features/tasks/extension.ts");
      return (runtime) => new TasksExtension(runtime);
    },
  },
  {
    isUsed: (sources, { code }) => code ?? describeServer(sources).app.config.code ?? false,
    async load({ code }) {
      const { createCodeExtension } = await import("../features/code/extension.ts");
      return (runtime) => createCodeExtension(runtime, code);
    },
  },
  {
    isUsed: (sources) =>
      sources.some(({ items }) => items.some(({ definition }) => "view" in definition && definition.view)),
    load: async () => (await import("../features/views/extension.ts")).createViewsExtension,
  },
  {
    // Any client can ask for search in its URL. The extension loads the rest of its folder when one of its tools is called.
    isUsed: () => true,
    load: async (options) => (runtime) => createSearchExtension(runtime, options),
  },
  {
    // Nothing shows beforehand whether a tool makes a file or asks for one, so this too is loaded only then.
    isUsed: () => true,
    load: async (options) => (runtime) =>
      createFilesExtension(async () => {
        const { createFilesOnMachine } = await import("../features/files/machine.ts");
        return createFilesOnMachine(runtime, options.isEphemeral ?? false);
      }),
  },
];

export interface CreateRuntimeOptions extends CommonOptions, LoadOptions {
  readonly services?: unknown;
  /** Replaces the app's `accounts`. */
  readonly accounts?: GivenAccounts | undefined;
  /** Loads the features that no source uses yet, for a runtime that reloads or that operates a store. */
  readonly allFeatures?: boolean;
  /** Extensions to add to those of the features. */
  readonly extensions?: readonly ((runtime: Runtime) => Extension)[];
}

/** Loads the sources, picks the drivers and features, and puts a runtime together. No service is opened yet. */
export async function createRuntime(options: CreateRuntimeOptions): Promise<Runtime<Extension>> {
  const { log = stderrLogger, target, profile, services } = options;
  const sources = await loadSources(options, log);
  try {
    const features = FEATURES.filter((feature) => options.allFeatures || feature.isUsed(sources, options));
    const extensions = await Promise.all(features.map((feature) => feature.load(options)));

    const server = describeServer(sources);
    const { config } = server.app;
    const location = locateStore(options.store, config.store, server);
    const audit = options.audit ? resolve(options.audit) : (options.audit ?? config.audit);
    return new Runtime(sources, {
      store: createStore(location, log, { app: appIdentityOf(sources, location), fallsBackToMemory: true }),
      validator: ajvValidator,
      limits: resolveLimits(config.limits, options.limits),
      isTimeoutSet: (options.limits?.timeout ?? config.limits?.timeout) !== undefined,
      auditSink: audit ? openAuditFile(audit, server) : undefined,
      log,
      extensions: [...extensions, ...(options.extensions ?? [])],
      target,
      profile,
      services,
      env: process.env,
    });
  } catch (error) {
    await closeSources(sources);
    throw error;
  }
}

/** Logs what could not be loaded, and opens the store and the services. If that fails, the runtime is closed. */
export async function startRuntime(runtime: Runtime, options: StartOptions): Promise<void> {
  const { catalog, log } = runtime;
  for (const { origin, message } of catalog.problems) log("error", `${origin}: ${message}`);
  for (const { origin, message } of viewOf(catalog, runtime.target).problems) log("warn", `${origin}: ${message}`);
  await runtime.start(options).catch(async (error: unknown) => {
    await runtime.close();
    throw error;
  });
}

/** Opens the audit log that a setting names. Throws now if it cannot be written. */
export function openAuditFile(setting: true | string | AuditOptions, home: Home): AuditSink {
  const options = setting === true ? {} : typeof setting === "string" ? { file: setting } : setting;
  const { maxBytes = "10MB", keep = 5 } = options;
  const file =
    options.file === undefined ? join(stateFolder(home), "audit.jsonl") : resolve(home.root ?? ".", options.file);
  try {
    return openLogFile(file, { maxBytes: readSize(maxBytes)!, keep });
  } catch (error) {
    throw new SetupError(`Cannot write the audit log ${file}: ${messageOf(error)}`);
  }
}

/** Returns the identity that separates this app from others in the same store. */
function appIdentityOf(sources: readonly Source[], location: StoreLocation): AppIdentity {
  const server = describeServer(sources);
  const isWhole = sources.every(({ problems, isPartial }) => problems.length === 0 && !isPartial);
  const items = sources.flatMap((source) => source.items).filter(({ definition }) => kindOf(definition) === "tool");
  const tools = isWhole ? items.map((item) => item.name) : undefined;
  const { name } = server.app.config;
  if (name !== undefined || server.root !== undefined) return { name, folder: server.root, tools };
  const folder = sources.find((source) => source.name)?.folder;
  // Lone tool files in folders with the same name have the same default store, so there the whole path names them.
  if (folder !== undefined) return { name: location.isDefault ? folder : undefined, folder, tools };
  // A wrapped server or a manifest has a name of its own.
  return { name: server.isNamed ? server.name : undefined, folder, tools };
}
