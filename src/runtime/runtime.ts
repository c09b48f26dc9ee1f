import { Approvals } from "../access/approvals.ts";
import { createAudit, type AuditSink, type Requester } from "../access/audit.ts";
import { PendingApprovals } from "../access/pending-approvals.ts";
import { sessionOf, shareOf, type Principal } from "../access/principal.ts";
import type { Env } from "../core/app-config.ts";
import type { Cancellation } from "../core/cancellation.ts";
import { InFlight, Quota, type Share } from "../core/capacity.ts";
import type { PromptResult } from "../core/content.ts";
import { messageOf, ToolError } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import type { ResolvedLimits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import type { Change, Source } from "../core/source.ts";
import { didYouMean } from "../core/spelling.ts";
import type { Target } from "../core/target.ts";
import { isViewOnly } from "../core/view.ts";
import type { Validator } from "../schema/validator.ts";
import type { Store } from "../store/store.ts";
import { audited } from "./call/audit.ts";
import { callTool } from "./call/call-tool.ts";
import { grantableTools } from "./call/consent.ts";
import { Overflow } from "./call/overflow.ts";
import { complete, getPrompt, type CompletionRequest } from "./call/prompts.ts";
import type { CallRequest, ToolOutcome } from "./call/request.ts";
import { listResources, readResource, type ResourceResult } from "./call/resources.ts";
import { Run } from "./call/run.ts";
import { withoutTextLimits } from "./call/tool-result.ts";
import { Catalog } from "./catalog/catalog.ts";
import type { Entry, ResourceListing } from "./catalog/entries.ts";
import { LiveCatalog, type AwaitServices } from "./catalog/live-catalog.ts";
import { callerViewOf, forModel, VisibleCatalog, type ListedTool } from "./catalog/visible-catalog.ts";
import type { RuntimeDeps } from "./deps.ts";
import { RequestError } from "./errors.ts";
import type { RuntimeHooks, StartOptions } from "./extension.ts";
import { Services } from "./services.ts";
import type { Users } from "./users.ts";

/** What a runtime is handed. It opens no file, port or database by itself. */
interface RuntimeOptions<Extension extends RuntimeHooks> {
  readonly store: Store;
  readonly validator: Validator;
  readonly limits: ResolvedLimits;
  readonly isTimeoutSet?: boolean;
  readonly log: Logger;
  readonly auditSink?: AuditSink | undefined;
  /** Each creates one extension. It may keep the runtime, but must not read its catalog yet. */
  readonly extensions?: readonly ((runtime: Runtime) => Extension)[];
  /** Overrides the app's way of listing schemas. */
  readonly target?: Target | undefined;
  /** Serves only this profile. */
  readonly profile?: string | undefined;
  /** Replaces the app's services, as in a test. */
  readonly services?: unknown;
  /** What the apps' `services` are called with. */
  readonly env?: Env | undefined;
  /** Makes a runtime for one request, of which nothing outlives that request. It is given what its instance keeps. */
  readonly instance?:
    | {
        readonly catalog: Catalog;
        readonly services: Services;
        readonly openInputs: Quota;
        readonly fileTransfers: Quota;
      }
    | undefined;
}

/** What a caller has asked for. A resource's `name` is its URI. */
export interface ObservedCall {
  readonly kind: Entry["kind"];
  readonly name: string;
  readonly args: Record<string, unknown>;
}

/** Sees every call of a runtime, with its arguments, results and errors. Only `toolwright dev` sets one. */
export interface Observer {
  /** Starts the call. It may wrap the request and the log, to see what passes through them. */
  call<Result>(
    call: ObservedCall,
    request: CallRequest,
    start: (request: CallRequest, log: Logger) => Promise<Result>,
  ): Promise<Result>;
  /** Is called when the caller can see nothing of that name. */
  refused(call: ObservedCall, requester: Requester, error: Error): void;
  /** Returns what a task reports to, since it goes on after its call. */
  followTask(id: string): { readonly log: Logger } & Pick<CallRequest, "onBrowserAction">;
}

/** An error for an unknown name lists the known names, if there are at most this many. */
const MAX_LISTED_NAMES = 12;

/** The catalog and the calls on it. Transports, the command line and the test client all go through this. */
export class Runtime<Extension extends RuntimeHooks = RuntimeHooks> {
  observer: Observer | undefined;
  readonly limits: ResolvedLimits;
  readonly log: Logger;
  readonly store: Store;
  readonly deps: RuntimeDeps;
  readonly extensions: readonly Extension[];
  readonly approvals: Approvals;
  readonly pendingApprovals: PendingApprovals;
  /** Whether it serves only one request, so that no call can wait here for a later one. */
  readonly isStateless: boolean;
  readonly #live: LiveCatalog;
  #startOptions: StartOptions = { isWorker: true };
  /** The work in flight, each with the token that cancels it if it has one. */
  readonly #inFlight = new InFlight<{ work: Promise<unknown>; cancellation: Cancellation | undefined }>();

  constructor(sources: readonly Source[], options: RuntimeOptions<Extension>) {
    const { store, validator, limits, log, auditSink, extensions = [], instance } = options;
    this.isStateless = instance !== undefined;
    this.limits = limits;
    this.log = log;
    this.store = store;
    this.deps = {
      limits,
      isTimeoutSet: options.isTimeoutSet,
      log,
      store,
      validator,
      audit: auditSink && createAudit(auditSink, log),
      notify: {
        listChanged: (list) => this.#live.broadcast({ list }),
        resourceUpdated: (uri) => this.#live.broadcast({ resource: uri }),
      },
      services: new Services(options.services, options.env, instance?.services),
      overflow: new Overflow(limits, store, log, this.isStateless),
      files: () => this.extensions.find(({ files }) => files)?.files,
      accounts: () => this.extensions.find((extension) => extension.account !== undefined),
      openInputs: instance?.openInputs ?? new Quota(limits.openQuestions),
      fileTransfers: instance?.fileTransfers ?? new Quota(limits.fileTransfers),
      shareOf: (principal) => this.shareOf(principal),
      pendingApprovals: () => this.pendingApprovals,
      approvalUrl: (id, principal) => this.users.approvalUrl(id, principal),
      callByName: (name, args, request) => this.#callByName(name, args, request),
    };
    this.extensions = extensions.map((create) => create(this));
    this.#live = new LiveCatalog(instance?.catalog ?? this.createCatalog(sources), this.deps, {
      target: options.target,
      profile: options.profile,
      transformTools: (tools, catalog) =>
        this.extensions.reduce((list, extension) => extension.transformTools?.(list, catalog) ?? list, tools),
      callerTools: (catalog, target) =>
        this.extensions
          .map((extension) => extension.callerTools?.(catalog))
          .filter((items) => items !== undefined)
          .map((items) => callerViewOf(items, target, validator)),
      currentWork: () => Promise.allSettled(this.#inFlight.items().map(({ work }) => work)),
    });
    const tools = grantableTools(() => this.catalog, log);
    this.approvals = new Approvals(store, limits, this.deps.audit, tools);
    this.pendingApprovals = new PendingApprovals(store, this.approvals, async (id) => {
      const found = await Promise.all(this.extensions.map(async (extension) => extension.waitingRequests?.(id)));
      return found.flatMap((requests) => requests ?? []);
    });
  }

  /** The current catalog. A call keeps the entry that it started with. */
  get catalog(): Catalog {
    return this.#live.current.catalog;
  }

  get target(): Target {
    return this.#live.current.settings.target;
  }

  get users(): Users {
    return this.#live.current.users;
  }

  /** Builds a catalog of `sources`, with the extensions' built-in tools. */
  createCatalog(sources: readonly Source[]): Catalog {
    return new Catalog(sources, {
      validator: this.deps.validator,
      builtInTools: (tools, app) => this.extensions.flatMap((extension) => extension.builtInTools?.(tools, app) ?? []),
      builtInResources: (tools, app) =>
        this.extensions.flatMap((extension) => extension.builtInResources?.(tools, app) ?? []),
    });
  }

  /** Opens the store and the services now, so that a server which cannot work fails at its start and not at its first call. */
  async start(options: StartOptions = this.#startOptions): Promise<void> {
    this.#startOptions = options;
    const { apps, tools } = this.catalog;
    const needsStore = [...tools.values()].some(({ rules }) => rules.consent || rules.rateLimits.length > 0);
    if (needsStore && this.store.isExpected) await this.store.open();
    await this.deps.services.open(apps);
    for (const extension of this.extensions) await extension.start?.(options);
  }

  /**
   * Serves `next` from now on, and tells the clients. If this throws, nothing has changed. The old sources and services
   * are closed once the calls in flight have ended. The store, the audit log and the limits stay as they were.
   */
  async replace(next: Catalog, awaitServices: AwaitServices): Promise<void> {
    await this.#live.replace(next, awaitServices);
    await this.start().catch((error: unknown) => this.log("error", messageOf(error)));
  }

  shareOf(principal: Principal): Share {
    return shareOf(principal, this.users.authenticator !== undefined);
  }

  /** Returns the part of the catalog that a caller may see and use. */
  visibleTo(principal: Principal): VisibleCatalog {
    const { catalog, settings } = this.#live.current;
    return new VisibleCatalog(catalog, principal, settings);
  }

  /** Finds a tool. Throws a `RequestError` if the caller cannot see one of that name. */
  findTool(name: string, requester: Requester, principal: Principal = requester.principal): ListedTool {
    const visible = this.visibleTo(principal);
    const tool = visible.tool(name);
    return tool ?? this.#refuse("tool", name, [...visible.modelTools, ...forModel(visible.tools)], requester);
  }

  /**
   * Finds a tool that another tool wants to call, by its own name or its listed one. Code knows a tool by its own
   * schema, whichever way the client has it listed. Throws a `ToolError` if there is none.
   */
  findInnerTool(name: string, requester: Requester): ListedTool {
    const raw = this.visibleTo({ ...requester.principal, target: "raw" });
    let tool: ListedTool;
    try {
      tool = raw.tool(name) ?? raw.tool(this.findTool(name, requester).entry.name)!;
    } catch (error) {
      throw new ToolError(messageOf(error));
    }
    if (isViewOnly(tool.listing)) throw new ToolError(`${name} is for views alone, so no other tool can call it.`);
    if (tool.entry.isClientOnly)
      throw new ToolError(`${name} cannot be called through another tool. Call it directly.`);
    return tool;
  }

  callTool(tool: ListedTool, args: Record<string, unknown>, request: CallRequest): Promise<ToolOutcome> {
    return this.#run({ kind: "tool", name: tool.entry.name, args }, request, (deps, observed) =>
      callTool(deps, this.extensions, tool, args, observed),
    );
  }

  async getPrompt(name: string, args: Record<string, unknown>, request: CallRequest): Promise<PromptResult> {
    const visible = this.visibleTo(request.principal);
    const entry = visible.prompt(name) ?? this.#refuse("prompt", name, visible.prompts, request);
    return this.#run({ kind: "prompt", name, args }, request, (deps, observed) =>
      audited(deps.audit, { kind: "prompt", name }, observed, () => getPrompt(new Run(deps, observed, entry), args)),
    );
  }

  listResources(request: CallRequest): Promise<readonly ResourceListing[]> {
    return this.track(listResources(this.deps, this.visibleTo(request.principal), request), request.cancellation);
  }

  readResource(uri: string, request: CallRequest): Promise<ResourceResult> {
    const matches = this.visibleTo(request.principal).matchResource(uri);
    // The audit log has the resource's name, since its URI can hold a secret.
    const subject = { kind: "resource", name: matches[0]?.entry.name };
    return this.#run({ kind: "resource", name: uri, args: {} }, request, (deps, observed) =>
      audited(deps.audit, subject, observed, () => readResource(deps, matches, uri, observed)),
    );
  }

  async complete(completion: CompletionRequest, request: CallRequest): Promise<string[]> {
    const visible = this.visibleTo(request.principal);
    const { of } = completion;
    const entry =
      "prompt" in of
        ? (visible.prompt(of.prompt) ?? this.#refuse("prompt", of.prompt, visible.prompts, request))
        : (visible.resource(of.resource) ?? this.#refuse("resource", of.resource, [], request));
    return this.track(complete(new Run(this.deps, request, entry), completion), request.cancellation);
  }

  /** Tells `listener` of each change to a list or resource. Returns a function that ends the subscription. */
  subscribe(listener: (change: Change) => void): () => void {
    return this.#live.subscribe(listener);
  }

  /** Starts watching a resource for a caller. Returns false if the caller has no such resource, and must hear nothing. */
  watch(uri: string, principal: Principal): boolean {
    const matches = this.visibleTo(principal).matchResource(uri);
    // A URI can hold a secret, so only a source that may have the resource is told of it.
    for (const { entry, uri: own = uri } of matches)
      this.catalog.sourceOf(entry)?.watch?.(own, this.shareOf(principal));
    return matches.length > 0;
  }

  /** Forgets the consent that was remembered for a session or connection, once that is over. */
  async endSession(principal: Principal): Promise<void> {
    const holder = sessionOf(principal);
    if (holder !== undefined && this.store.isOpen) await this.store.consents.release(holder);
  }

  /** Registers work in flight. A reload keeps the old services open for it, and a shutdown cancels its token. */
  track<Result>(work: Promise<Result>, cancellation?: Cancellation): Promise<Result> {
    const id = this.#inFlight.add({ work, cancellation });
    const forget = (): void => this.#inFlight.delete(id);
    work.then(forget, forget);
    return work;
  }

  cancelAll(): void {
    for (const { cancellation } of this.#inFlight.items()) cancellation?.cancel("shutdown");
  }

  /** Gives the extensions `grace` milliseconds to finish their work, and stops them. */
  async closeExtensions(grace = 0): Promise<void> {
    for (const extension of this.extensions) await extension.close?.(grace);
  }

  /** Cancels what still runs, shuts the services down and closes the store. */
  async close(): Promise<void> {
    this.cancelAll();
    await this.closeExtensions();
    this.deps.overflow.clear();
    await Promise.all([this.#live.close(), this.store.close()]);
  }

  async #callByName(name: string, args: Record<string, unknown>, request: CallRequest): Promise<ToolOutcome> {
    const tool = this.findInnerTool(name, request);
    return this.#run({ kind: "tool", name: tool.entry.name, args }, request, (deps, observed) =>
      callTool({ ...deps, limits: withoutTextLimits(deps.limits) }, this.extensions, tool, args, observed),
    );
  }

  #run<Result>(
    call: ObservedCall,
    request: CallRequest,
    start: (deps: RuntimeDeps, request: CallRequest) => Promise<Result>,
  ): Promise<Result> {
    const work = this.observer
      ? this.observer.call(call, request, (observed, log) => start({ ...this.deps, log }, observed))
      : start(this.deps, request);
    return this.track(work, request.cancellation);
  }

  /** Throws the same error whether the thing is hidden or absent. */
  #refuse(kind: Entry["kind"], name: string, visible: readonly { name: string }[], requester: Requester): never {
    const auditedName = kind === "resource" ? undefined : name;
    this.deps.audit?.({ event: "refusal", kind, name: auditedName, outcome: "not-found" }, requester);
    const names = [...new Set(visible.map((item) => item.name))];
    const isFew = names.length > 0 && names.length <= MAX_LISTED_NAMES;
    const hint = didYouMean(name, names) || (isFew ? ` The ${kind}s are: ${names.join(", ")}.` : "");
    const error = new RequestError("invalid", `Unknown ${kind} ${preview(name)}.${hint}`);
    this.observer?.refused({ kind, name, args: {} }, requester, error);
    throw error;
  }
}
