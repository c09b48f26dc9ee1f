import { Approvals } from "../access/approvals.ts";
import { openAudit } from "../access/audit.ts";
import { sessionOf, shareOf, type Identity } from "../access/principal.ts";
import { messageOf } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import { resolveLimits, type Limits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import type { Notify } from "../core/notify.ts";
import { Roster } from "../core/roster.ts";
import type { Change, Source } from "../core/source.ts";
import { didYouMean } from "../core/spelling.ts";
import type { Target } from "../core/target.ts";
import type { AppIdentity } from "../store/apps.ts";
import { locateStore, type StoreLocation } from "../store/location.ts";
import { Store } from "../store/store.ts";
import { TaskQueue } from "../tasks/task-queue.ts";
import type { Job } from "../tasks/task-runner.ts";
import type { TaskResult } from "../tasks/task.ts";
import { audited } from "./audited.ts";
import { callTool, type ToolOutcome } from "./call/call-tool.ts";
import { grantableTools } from "./call/consent.ts";
import { Overflow } from "./call/overflow.ts";
import { getPrompt, type PromptResult } from "./call/prompts.ts";
import type { Caller, Running } from "./call/request.ts";
import { listResources, readResource, type ResourceResult } from "./call/resources.ts";
import { Catalog } from "./catalog/catalog.ts";
import { LiveCatalog, type Gate } from "./catalog/live-catalog.ts";
import { VisibleCatalog, type Audience } from "./catalog/visible-catalog.ts";
import { complete, type CompletionRequest } from "./complete.ts";
import type { RuntimeDeps } from "./deps.ts";
import { RequestError } from "./errors.ts";
import type { ResourceListing } from "./listing.ts";
import { stderrLogger } from "./logger.ts";
import type { Call, Observer } from "./observer.ts";
import { Services } from "./services.ts";
import { runTask } from "./tasks/run.ts";
import { TaskService } from "./tasks/service.ts";
import type { TaskRequest } from "./tasks/start.ts";
import type { TaskAdmin } from "./tasks/task-admin.ts";
import type { WaitOptions } from "./tasks/task-waiter.ts";
import type { Users } from "./users.ts";
import type { ListedTool } from "./view.ts";

/** Each overrides the app's. */
export interface RuntimeOptions {
  readonly limits?: Partial<Limits>;
  readonly log?: Logger;
  readonly target?: Target;
  readonly profile?: string;
  readonly store?: string;
  readonly audit?: string | false;
  readonly services?: unknown;
}

const FEW_NAMES = 12;

/** The catalog and the calls on it. Transports, the command line and the test client all go through this. */
export class Runtime {
  observer: Observer | undefined;
  readonly limits: Limits;
  readonly log: Logger;
  readonly store: Store;
  readonly approvals: Approvals;
  readonly tasks: TaskService;
  /** All tasks, whoever they belong to, and the worker that runs them. */
  readonly taskQueue: TaskQueue;
  readonly notify: Notify = {
    listChanged: (list) => this.#live.broadcast({ list }),
    resourceUpdated: (uri) => this.#live.broadcast({ resource: uri }),
  };
  readonly #deps: RuntimeDeps;
  readonly #live: LiveCatalog;

  constructor(sources: readonly Source[], options: RuntimeOptions = {}) {
    const catalog = new Catalog(sources);
    const { config } = catalog.app;
    const log = options.log ?? stderrLogger;
    const limits = resolveLimits(config.limits, options.limits);
    const auditSetting = options.audit ?? config.audit;
    const audit = auditSetting ? openAudit(auditSetting, catalog, log) : undefined;
    const location = locateStore(options.store, config.store, catalog);
    const store = new Store(location, log, { app: identityOf(catalog, location), fallsBackToMemory: true });

    [this.limits, this.log, this.store] = [limits, log, store];
    this.taskQueue = new TaskQueue(store, limits, log, (job) => this.#runTask(job));
    this.#deps = {
      limits,
      log,
      store,
      tasks: this.taskQueue,
      audit,
      notify: this.notify,
      services: new Services(options.services),
      overflow: new Overflow(limits),
      shareOf: (identity) => this.shareOf(identity),
      runs: new Roster(),
      questions: new Set(),
    };
    this.tasks = new TaskService(this.#deps);
    this.#live = new LiveCatalog(catalog, this.#deps, options);
    this.approvals = new Approvals(
      store,
      limits,
      audit,
      grantableTools(() => this.catalog, log),
    );
  }

  /** The current one. A call keeps the entry that it started with. */
  get catalog(): Catalog {
    return this.#live.current.catalog;
  }

  get target(): Target {
    return this.#live.current.settings.target;
  }

  get users(): Users {
    return this.#live.current.users;
  }

  /** What an operator needs to answer a task. */
  get admin(): TaskAdmin {
    return this.#deps;
  }

  /** Opens now what calls will need, so that a server that cannot work does not start. Otherwise the first call does. */
  async start(): Promise<void> {
    const { apps, tools } = this.catalog;
    const needsStore = [...tools.values()].some(({ rules }) => rules.consent || rules.rateLimits.length > 0);
    if (needsStore && this.store.isExpected) await this.store.open();
    await this.#deps.services.open(apps);
    if (this.catalog.taskTools.length > 0) await this.taskQueue.resume();
  }

  /**
   * Serves `next` from now on, and tells the clients. If that throws, nothing has changed. The old sources and services
   * are closed once the calls in flight have ended. The store, the audit log and the limits stay as they were.
   */
  async replace(next: Catalog, gate: Gate): Promise<void> {
    await this.#live.replace(next, gate);
    await this.start().catch((error: unknown) => this.log("error", messageOf(error)));
  }

  /** The caller whose share of a limit a call counts against. Undefined if limits are not shared out. */
  shareOf(identity: Identity): string | undefined {
    return shareOf(identity, this.users.authenticator !== undefined);
  }

  offer(audience: Audience): VisibleCatalog {
    const { catalog, settings } = this.#live.current;
    return new VisibleCatalog(catalog, audience, settings);
  }

  /** Throws a `RequestError` if the caller has no such tool. */
  findTool(name: string, audience: Audience): ListedTool {
    const offer = this.offer(audience);
    return offer.tool(name) ?? this.#refuse("tool", name, offer.tools, audience);
  }

  /** `options` count only for a call that starts a task, or carries one on. */
  callTool(
    tool: ListedTool,
    args: Record<string, unknown>,
    caller: Caller,
    options?: TaskRequest & Partial<WaitOptions>,
  ): Running<ToolOutcome> {
    const { name, task, isBuiltIn } = tool.entry;
    return this.#observed({ kind: "tool", name, args }, caller, (deps, caller) => {
      const call = audited(deps.audit, { kind: "tool", name }, caller, callTool(deps, tool, args, caller, options));
      if (!task && !isBuiltIn) return call;
      const waiting = { wait: this.limits.taskWait, questions: "ask", cancelsTask: !isBuiltIn, ...options } as const;
      return this.tasks.waitFor(call, tool, caller, waiting);
    });
  }

  getPrompt(name: string, args: Record<string, unknown>, caller: Caller): Running<PromptResult> {
    const offer = this.offer(caller);
    const entry = offer.prompt(name) ?? this.#refuse("prompt", name, offer.prompts, caller);
    return this.#observed({ kind: "prompt", name, args }, caller, (deps, caller) =>
      audited(deps.audit, { kind: "prompt", name }, caller, getPrompt(deps, entry, args, caller)),
    );
  }

  listResources(caller: Caller): Running<readonly ResourceListing[]> {
    return listResources(this.#deps, this.offer(caller), caller);
  }

  readResource(uri: string, caller: Caller): Running<ResourceResult> {
    const matches = this.offer(caller).matchResource(uri);
    // By its name, since a URI can hold a secret.
    const what = { kind: "resource", name: matches[0]?.entry.name };
    return this.#observed({ kind: "resource", name: uri, args: {} }, caller, (deps, caller) =>
      audited(deps.audit, what, caller, readResource(deps, matches, uri, caller)),
    );
  }

  complete(request: CompletionRequest, caller: Caller): Running<string[]> {
    const offer = this.offer(caller);
    const { of } = request;
    const entry =
      "prompt" in of
        ? (offer.prompt(of.prompt) ?? this.#refuse("prompt", of.prompt, offer.prompts, caller))
        : (offer.resource(of.resource) ?? this.#refuse("resource", of.resource, [], caller));
    return complete(this.#deps, entry, request, caller);
  }

  /** Returns a function that ends the subscription. */
  subscribe(listener: (change: Change) => void): () => void {
    return this.#live.subscribe(listener);
  }

  /** A caller wants to hear of changes to a resource. False if it has no such resource, and so must hear nothing. */
  watch(uri: string, audience: Audience): boolean {
    const [match] = this.offer(audience).matchResource(uri);
    if (match?.entry.relayed) for (const source of this.catalog.sources) source.watch?.(uri);
    return match !== undefined;
  }

  /** A session or connection is over, and what was remembered for it goes. */
  async endSession(identity: Identity): Promise<void> {
    const holder = sessionOf(identity);
    if (holder !== undefined && this.store.isOpen) await this.store.consents.release(holder);
  }

  cancelAll(why: string): void {
    for (const run of this.#deps.runs.items) run.cancel(why);
  }

  /** Cancels what still runs, and shuts the services down. */
  async close(): Promise<void> {
    this.cancelAll("the server is shutting down");
    await this.taskQueue.close();
    this.#deps.overflow.clear();
    await Promise.all([this.#live.close(), this.store.close()]);
  }

  #observed<Result>(call: Call, caller: Caller, start: (deps: RuntimeDeps, caller: Caller) => Running<Result>) {
    if (!this.observer) return start(this.#deps, caller);
    return this.observer.call(call, caller, (tapped, log) => start({ ...this.#deps, log }, tapped));
  }

  #runTask(job: Job): Promise<TaskResult> {
    const { id, interrupted } = job.execution;
    const deps = this.observer ? { ...this.#deps, log: this.observer.taskLog(id) } : this.#deps;
    const ending = runTask(deps, this.catalog, job);
    this.#live.disposer.waitFor(Promise.race([ending, interrupted]));
    return ending;
  }

  /** The message is the same whether the thing is hidden or absent. */
  #refuse(kind: Call["kind"], name: string, offered: readonly { name: string }[], audience: Audience): never {
    this.#deps.audit?.(
      { event: "refusal", kind, name: kind === "resource" ? undefined : name, outcome: "not-found" },
      audience,
    );
    const names = offered.map((item) => item.name);
    const isFew = names.length > 0 && names.length <= FEW_NAMES;
    const hint = didYouMean(name, names) || (isFew ? ` The ${kind}s are: ${names.join(", ")}.` : "");
    const error = new RequestError("invalid", `Unknown ${kind} ${preview(name)}.${hint}`);
    this.observer?.refused({ kind, name, args: {} }, audience, error);
    throw error;
  }
}

/** What the store tells this app from others by. */
function identityOf(catalog: Catalog, location: StoreLocation): AppIdentity {
  const { app, root, sources, problems } = catalog;
  const isWhole = problems.length === 0 && !sources.some(({ isPartial }) => isPartial);
  const tools = isWhole ? [...catalog.tools.keys()] : undefined;
  const { name } = app.config;
  if (name !== undefined || root !== undefined) return { name, folder: root, tools };
  const folder = sources.find((source) => source.name)?.folder;
  // Lone tool files in folders with the same name have the same default store, so there the whole path names them.
  if (folder !== undefined) return { name: location.isDefault ? folder : undefined, folder, tools };
  // A wrapped server or a manifest has a name of its own.
  return { name: catalog.isNamed ? catalog.name : undefined, folder, tools };
}
