import { fullFormats } from "ajv-formats/dist/formats.js";
import { addressBehind } from "../access/addresses.ts";
import { logUnwritten } from "../access/audit.ts";
import { builtInCheck } from "../access/credentials.ts";
import type { AppConfig, Env } from "../core/app-config.ts";
import { Quota } from "../core/capacity.ts";
import type { ApprovalApi } from "../core/consent-api.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import { resolveLimits, type Limits, type ResolvedLimits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import { codes } from "../core/protocol.ts";
import { accountsExtension } from "../core/provider.ts";
import { fromValues, valueRules, type SourceValues } from "../core/source.ts";
import { needsBundling } from "../core/view.ts";
import { accountsProblem } from "../features/accounts/setup.ts";
import { AdmissionControl } from "../mcp/exchange.ts";
import type { Extension } from "../mcp/extension.ts";
import { AuthQueues } from "../mcp/http/authentication.ts";
import { Endpoint } from "../mcp/http/endpoint.ts";
import { fetchHandler } from "../mcp/http/fetch.ts";
import { RpcError } from "../mcp/jsonrpc.ts";
import { Catalog } from "../runtime/catalog/catalog.ts";
import { viewOf } from "../runtime/catalog/visible-catalog.ts";
import { Runtime } from "../runtime/runtime.ts";
import { Services } from "../runtime/services.ts";
import { createInterpreter } from "../schema/interpreter.ts";
import { parseSecrets } from "../store/encryption.ts";
import {
  acceptRequest,
  consoleLogger,
  environmentVariables,
  isWorkerd,
  secretsIn,
  type ExecutionContext,
} from "./host.ts";
import { checkStore, Databases, RequestStore } from "./store.ts";
import type { Views } from "./views.ts";
import { declareCapabilities, RequestDispatcher, SelfContainedSessions, StoredSessions } from "./wire.ts";

/** The options that `createHandler()` takes. `HostEnv` is the type of the host's `env`. */
export interface HandlerOptions<HostEnv = Env> extends SourceValues {
  /** The server's name, if the app gives it none. */
  name?: string;
  /**
   * A D1 binding or a `postgres://` URL, or a function that picks one from each request's `env`. Consent and rate limits
   * need it. It overrides the app's `store`.
   */
  store?: string | { prepare(sql: string): unknown } | ((env: HostEnv) => unknown);
  /** Pass `files` from this entry, for `file()` and `ctx.upload`. It needs a store. */
  files?: (runtime: never) => unknown;
  /** Pass `views` from this entry, if a tool has a view. */
  views?: object;
  /** Receives each record of the audit log as a line of JSON, and may return a promise. `false` overrides the app's `audit`. */
  audit?: false | ((line: string, env: HostEnv) => unknown);
  /** Keeps the host alive for the writes that follow a response. It is for a host that passes `fetch` no context, as Vercel. */
  waitUntil?: (work: Promise<unknown>) => void;
  /** Overrides the app's limits. */
  limits?: Partial<Limits>;
  /** Receives the server's own log. The default is the console. */
  log?: Logger;
}

/** An MCP server as one function. Every member may be destructured. */
export interface Handler {
  /** Answers a request, whatever its path. Without an `env`, the environment variables take its place. */
  readonly fetch: (request: Request, env?: object, context?: ExecutionContext) => Promise<Response>;
  /** Manages consent, as a server's does. It takes the environment variables as `env`, so a Worker uses a route's instead. */
  readonly consent: ApprovalApi;
  /** Shuts down the services and the connections to PostgreSQL, on a host that has an end. */
  readonly close: () => Promise<void>;
}

const rules: Record<keyof HandlerOptions, FieldRule> = {
  ...valueRules,
  name: is.name,
  store: ["a D1 binding, a postgres:// URL or a function", (value) => typeof value !== "boolean"],
  audit: ["a function, or false", (value) => value === false || typeof value === "function"],
  files: ['the value "files", imported from "toolwright/web"', is.function[1]],
  views: ['the value "views", imported from "toolwright/web"', is.object[1]],
  waitUntil: is.function,
  limits: is.object,
  log: is.function,
};

const validator = createInterpreter(fullFormats);

/** workerd may end a request without running any more of its code, so there the counts of open requests start afresh this often. */
const RECOUNT_MS = 60_000;

/**
 * Creates a server that needs only `fetch`, for Cloudflare Workers, Deno, Bun and the like. It starts nothing, and throws
 * if something that it is given cannot work there.
 *
 * @example
 * ```ts
 * export default createHandler({ app, tools: { greet }, store: (env) => env.DB });
 * ```
 */
export function createHandler<HostEnv = Env>(options: HandlerOptions<HostEnv>): Handler {
  checkFields("createHandler()", options, rules);
  const instance = new Instance(options as HandlerOptions);
  return {
    fetch: (request, env, context) => instance.fetch(request, env, context),
    consent: instance.consent,
    close: () => instance.close(),
  };
}

/** The counts of an instance's open requests, questions and transfers, and when they were begun. */
interface Admission {
  readonly control: AdmissionControl;
  readonly authQueues: AuthQueues;
  readonly openInputs: Quota;
  readonly fileTransfers: Quota;
  readonly since: number;
}

/**
 * What one copy of the program keeps between requests. Each request gets a runtime of its own, because a host may stop
 * a request's timers with its response, and forbids one request to use another's streams.
 */
class Instance {
  readonly #options: HandlerOptions;
  readonly #log: Logger;
  readonly #catalog: Catalog;
  readonly #limits: ResolvedLimits;
  readonly #databases = new Databases();
  /** The locations of the stores whose accounts this instance has encrypted anew, or is encrypting. */
  readonly #reencrypted = new WeakSet<object>();
  #services: Services | undefined;
  #admission: Admission | undefined;

  constructor(options: HandlerOptions) {
    this.#options = options;
    this.#log = options.log ?? consoleLogger;
    this.#catalog = new Catalog([{ ...fromValues(options), name: options.name }], {
      validator,
      builtInTools: () => [],
      builtInResources: (options.views as Views | undefined)?.resources,
    });
    const { config } = this.#catalog.app;
    this.#limits = resolveLimits(config.limits, options.limits);
    refuseUnsupported(this.#catalog, options, this.#limits);
    this.#catalog.checkProfile(config.profile);
    if (config.trustProxy) addressBehind(config.trustProxy);
    if (typeof options.store !== "function") this.#storeFor({});
    const { problems } = viewOf(this.#catalog, config.target ?? "portable");
    for (const { origin, message } of problems) this.#log("warn", `${origin}: ${message}`);
  }

  async fetch(
    request: Request,
    argument: object | undefined,
    context: ExecutionContext | undefined,
  ): Promise<Response> {
    const { env, address } = acceptRequest(request, argument);
    const lateWrites: Promise<unknown>[] = [];
    let server: { dispatcher: RequestDispatcher; endpoint: Endpoint };
    let secrets: readonly string[];
    try {
      secrets = this.#catalog.app.config.accounts ? parseSecrets(secretsIn(env)) : [];
      server = this.#createServer(env, lateWrites);
    } catch (error) {
      return this.#misconfigured(error);
    }
    const { dispatcher, endpoint } = server;
    const answered = fetchHandler(endpoint)(request, { address });
    const finished = answered
      .then(async () => {
        await Promise.all(dispatcher.answers);
        await dispatcher.drain(0);
        if (secrets.length > 1) await this.#reencrypt(dispatcher.runtime);
        await dispatcher.runtime.close();
        await Promise.all(lateWrites);
      })
      .catch((error: unknown) => this.#log("error", "A request's late work failed", error));

    const waitUntil = this.#options.waitUntil ?? context?.waitUntil?.bind(context);
    waitUntil?.(finished);
    const response = await answered;
    // A host that cannot be told of late work may stop as soon as it has a whole response.
    if (!waitUntil && dispatcher.isAnswered) await finished;
    return response;
  }

  get consent(): ApprovalApi {
    return {
      list: (filter) => this.#withConsent((api) => api.list(filter)),
      show: (id, filter) => this.#withConsent((api) => api.show(id, filter)),
      approve: (id, filter) => this.#withConsent((api) => api.approve(id, filter)),
      deny: (id, filter) => this.#withConsent((api) => api.deny(id, filter)),
      grant: (tool, options) => this.#withConsent((api) => api.grant(tool, options)),
      revoke: (tool, options) => this.#withConsent((api) => api.revoke(tool, options)),
      check: (tool, options) => this.#withConsent((api) => api.check(tool, options)),
    };
  }

  async close(): Promise<void> {
    await Promise.all([this.#services?.close(this.#log), this.#databases.close()]);
  }

  /** Finishes a rotation of the key. The accounts extension does that when it starts, and a handler has no other start. */
  async #reencrypt({ store, extensions }: Runtime): Promise<void> {
    if (this.#reencrypted.has(store.location)) return;
    this.#reencrypted.add(store.location);
    try {
      await extensions.find((extension) => extension.account !== undefined)?.start?.({ isWorker: false });
    } catch (error) {
      this.#reencrypted.delete(store.location);
      this.#log("error", `Cannot encrypt the accounts under the first key: ${messageOf(error)}`);
    }
  }

  async #withConsent<Result>(use: (api: ApprovalApi) => Promise<Result>): Promise<Result> {
    const lateWrites: Promise<unknown>[] = [];
    const { runtime } = this.#createServer(environmentVariables(), lateWrites).dispatcher;
    try {
      return await use(runtime.pendingApprovals.api);
    } finally {
      await runtime.close();
      await Promise.all(lateWrites);
    }
  }

  #createServer(env: Env, lateWrites: Promise<unknown>[]): { dispatcher: RequestDispatcher; endpoint: Endpoint } {
    const { audit, files, views } = this.#options;
    const catalog = this.#catalog;
    const log = this.#log;
    const setting = this.#storeFor(env);
    const store = new RequestStore(setting ? this.#databases.get(setting, log) : undefined, catalog, log, env);
    const writeAudit = (line: string): void => {
      const write = Promise.resolve(audit && audit(line, env));
      lateWrites.push(write.catch((error: unknown) => logUnwritten(log, line, error)));
    };
    this.#services ??= new Services(undefined, env);
    const { control, authQueues, openInputs, fileTransfers } = this.#currentAdmission();
    const runtime = new Runtime<Extension>(catalog.sources, {
      store,
      validator,
      limits: this.#limits,
      log,
      env,
      auditSink: audit ? writeAudit : undefined,
      extensions: [
        declareCapabilities,
        ...(files ? [files as CreateExtension] : []),
        ...accountsOf(catalog),
        ...(views ? [(views as Views).createExtension] : []),
      ],
      instance: { catalog, services: this.#services, openInputs, fileTransfers },
    });
    const dispatcher = new RequestDispatcher(runtime, control);
    const { allowedOrigins, allowedHosts } = catalog.app.config;
    const sessions = store.exists ? StoredSessions : SelfContainedSessions;
    return { dispatcher, endpoint: new Endpoint(dispatcher, { allowedOrigins, allowedHosts, sessions, authQueues }) };
  }

  #storeFor(env: Env): ReturnType<typeof checkStore> | undefined {
    const { store } = this.#options;
    const ofApp = this.#catalog.app.config.store;
    if (typeof store === "function") return checkStore(store(env), 'the value that "store" returns');
    if (store !== undefined) return checkStore(store, '"store"');
    return ofApp === undefined ? undefined : checkStore(ofApp, 'the app\'s "store"');
  }

  #currentAdmission(): Admission {
    const now = Date.now();
    if (!this.#admission || (isWorkerd && now > this.#admission.since + RECOUNT_MS)) {
      this.#admission = {
        control: new AdmissionControl(this.#limits, this.#log),
        authQueues: new AuthQueues(this.#limits),
        openInputs: new Quota(this.#limits.openQuestions),
        fileTransfers: new Quota(this.#limits.fileTransfers),
        since: now,
      };
    }
    return this.#admission;
  }

  /** Answers a request whose `env` does not fit the settings. Only a `SetupError` is known to hold no secret. */
  #misconfigured(error: unknown): Response {
    const isKnown = error instanceof SetupError;
    const message = isKnown ? error.message : "The server is not set up correctly. Its log says why.";
    this.#log("error", message, isKnown ? undefined : error);
    const body = new RpcError(codes.internal, message).encode(undefined);
    return new Response(body, { status: 500, headers: { "content-type": "application/json" } });
  }
}

type CreateExtension = (runtime: Runtime) => Extension;

function accountsOf({ app }: Catalog): CreateExtension[] {
  const [provider] = Object.values(app.config.accounts ?? {});
  return provider ? [Reflect.get(provider, accountsExtension) as CreateExtension] : [];
}

/** Throws one error that names everything which a handler cannot serve. */
function refuseUnsupported(catalog: Catalog, options: HandlerOptions, limits: ResolvedLimits): void {
  const problems = catalog.problems.map(({ origin, message }) => `${origin}: ${message}`);
  const hasStore = (options.store ?? catalog.app.config.store) !== undefined;
  const addStore = 'Pass "store": a D1 binding or a postgres:// URL.';
  for (const tool of catalog.tools.values()) {
    const { name, rules: own, definition } = tool;
    if (definition.task)
      problems.push(`The tool "${name}" is a task, which needs a worker. Serve it with createServer().`);
    if (needsBundling(definition))
      problems.push(`The view of "${name}" is a file. Pass the index that "toolwright build --for index" writes.`);
    else if (definition.view && !options.views)
      problems.push(`The tool "${name}" has a view. Pass "views", imported from "toolwright/web".`);
    const tooLarge = (options.views as Views | undefined)?.whyTooLarge(tool, limits.contentBytes);
    if (tooLarge) problems.push(tooLarge);
    if (own.consent && !hasStore) problems.push(`The tool "${name}" needs consent, which needs a store. ${addStore}`);
    if (own.rateLimits.length > 0 && !hasStore)
      problems.push(`The tool "${name}" has a rateLimit, which needs a store. ${addStore}`);
  }
  if (options.files && !hasStore) problems.push(`"files" needs a store. ${addStore}`);
  for (const app of catalog.apps) problems.push(...unsupportedIn(app, options));
  const { auth, authenticate, url } = catalog.app.config;
  if (builtInCheck(authenticate)?.needsStore && !hasStore) problems.push(`signIn() needs a store. ${addStore}`);
  const ofAccounts = accountsProblem(catalog);
  if (ofAccounts !== undefined) problems.push(ofAccounts);
  if (builtInCheck(authenticate)?.needsStore && !url) problems.push('signIn() needs the app\'s "url".');
  if (auth && !authenticate) problems.push('The app needs a user for everything, but has no "authenticate".');
  if (problems.length > 0) throw new SetupError(`createHandler() cannot serve this:\n- ${problems.join("\n- ")}`);
}

function unsupportedIn({ config }: AppConfig, options: HandlerOptions): string[] {
  const problems: string[] = [];
  if (config.sources?.length)
    problems.push('The app\'s "sources" are read from files and processes. Import the tools, or use createServer().');
  for (const feature of ["search", "code"] as const)
    if (config[feature]) problems.push(`The app's "${feature}" is not part of a handler. Use createServer().`);
  if (config.audit && options.audit === undefined)
    problems.push('The app\'s "audit" is a file. Pass "audit": a function that stores each line, or false.');
  return problems;
}
