import { Approvals } from "../access/approvals.ts";
import { openAudit } from "../access/audit.ts";
import { sessionOf, type Identity } from "../access/identity.ts";
import { listNames, type Logger, type Notify } from "../core/context.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import { resolveLimits, type Limits } from "../core/limits.ts";
import { closeSources, type Change, type Source } from "../core/source.ts";
import { didYouMean } from "../core/spelling.ts";
import type { Target } from "../core/target.ts";
import { locateStore } from "../store/location.ts";
import { Store } from "../store/store.ts";
import { Tasks } from "../tasks/tasks.ts";
import { audited } from "./audited.ts";
import { callTool, type ToolOutcome } from "./call-tool.ts";
import type { Caller, Running } from "./caller.ts";
import { Catalogue } from "./catalogue.ts";
import { complete, type CompletionRequest } from "./complete.ts";
import { RequestError } from "./failure.ts";
import { getPrompt, type PromptResult } from "./get-prompt.ts";
import type { Host } from "./host.ts";
import type { ResourceListing } from "./listing.ts";
import { stderrLogger } from "./logger.ts";
import { Offer, type Audience, type OfferSettings } from "./offer.ts";
import { Overflow } from "./overflow.ts";
import { listResources, readResource, type ResourceResult } from "./resources.ts";
import { Services } from "./services.ts";
import type { Waiting } from "./tasks/follow.ts";
import { runTask } from "./tasks/run.ts";
import { TaskService } from "./tasks/service.ts";
import type { TaskRequest } from "./tasks/start.ts";
import { Users } from "./users.ts";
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

/** The catalogue and the calls on it. Transports, the command line and the test client all go through this. */
export class Runtime {
  readonly target: Target;
  readonly limits: Limits;
  readonly log: Logger;
  readonly store: Store;
  readonly users: Users;
  readonly approvals: Approvals;
  readonly tasks: TaskService;
  /** All tasks, whoever they belong to, and the worker that runs them. */
  readonly allTasks: Tasks;
  readonly notify: Notify = {
    listChanged: (list) => this.#broadcast({ list }),
    resourceUpdated: (uri) => this.#broadcast({ resource: uri }),
  };
  readonly #sources: readonly Source[];
  readonly #settings: OfferSettings;
  readonly #host: Host;
  readonly #listeners = new Set<(change: Change) => void>();
  #catalogue: Catalogue;

  constructor(sources: readonly Source[], options: RuntimeOptions = {}) {
    const catalogue = new Catalogue(sources);
    const { config } = catalogue.app;
    const log = options.log ?? stderrLogger;
    const limits = resolveLimits(config.limits, options.limits);
    const auditSetting = options.audit ?? config.audit;
    const audit = auditSetting ? openAudit(auditSetting, catalogue, log) : undefined;
    const store = new Store(locateStore(options.store, config.store, catalogue), log);
    checkProfile(catalogue, options.profile ?? config.profile ?? catalogue.defaultProfile);

    [this.#sources, this.#catalogue, this.limits, this.log, this.store] = [sources, catalogue, limits, log, store];
    this.target = options.target ?? config.target ?? "portable";
    this.#settings = { target: this.target, profile: options.profile, log };
    this.allTasks = new Tasks(store, limits, log, (assignment) => runTask(this.#host, this.#catalogue, assignment));
    this.#host = {
      limits,
      log,
      store,
      tasks: this.allTasks,
      audit,
      notify: this.notify,
      services: new Services(options.services),
      overflow: new Overflow(limits),
      runs: new Set(),
      questions: new Set(),
    };
    this.tasks = new TaskService(this.#host);
    this.users = new Users(catalogue, this.#host);
    this.approvals = new Approvals(store, limits, audit);
    for (const source of sources) source.onChange?.((change) => this.#onSourceChange(change));
    store.events.on<Change>("change", (change) => this.#announce(change));
  }

  /** The current one. A call keeps the entry that it started with. */
  get catalogue(): Catalogue {
    return this.#catalogue;
  }

  /** Opens now what calls will need, so that a server that cannot work does not start. Otherwise the first call does. */
  async start(): Promise<void> {
    const { apps, tools } = this.catalogue;
    const needsStore = [...tools.values()].some(({ rules }) => rules.consent || rules.rateLimits.length > 0);
    if (needsStore && this.store.isExpected) await this.store.open();
    try {
      for (const app of apps) await this.#host.services.of(app);
    } catch (error) {
      throw new SetupError(`The app's services failed to start: ${messageOf(error)}`, { cause: error });
    }
    if (this.catalogue.taskTools.length > 0 && this.store.isExpected) await this.allTasks.open();
  }

  offer(audience: Audience): Offer {
    return new Offer(this.#catalogue, audience, this.#settings);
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
    options?: TaskRequest & Partial<Waiting>,
  ): Running<ToolOutcome> {
    const { name, task, isBuiltIn } = tool.entry;
    const call = audited(
      this.#host.audit,
      { kind: "tool", name },
      caller,
      callTool(this.#host, tool, args, caller, options),
    );
    if (!task && !isBuiltIn) return call;
    const waiting = { wait: this.limits.taskWait, questions: "ask", cancelsTask: !isBuiltIn, ...options } as const;
    return this.tasks.attend(call, tool, caller, waiting);
  }

  getPrompt(name: string, args: Record<string, unknown>, caller: Caller): Running<PromptResult> {
    const offer = this.offer(caller);
    const entry = offer.prompt(name) ?? this.#refuse("prompt", name, offer.prompts, caller);
    return audited(this.#host.audit, { kind: "prompt", name }, caller, getPrompt(this.#host, entry, args, caller));
  }

  listResources(caller: Caller): Running<readonly ResourceListing[]> {
    return listResources(this.#host, this.offer(caller), caller);
  }

  readResource(uri: string, caller: Caller): Running<ResourceResult> {
    const matches = this.offer(caller).matchResource(uri);
    // By its name, since a URI can hold a secret.
    const what = { kind: "resource", name: matches[0]?.entry.name };
    return audited(this.#host.audit, what, caller, readResource(this.#host, matches, uri, caller));
  }

  complete(request: CompletionRequest, caller: Caller): Running<string[]> {
    const offer = this.offer(caller);
    const { of } = request;
    const entry =
      "prompt" in of
        ? (offer.prompt(of.prompt) ?? this.#refuse("prompt", of.prompt, offer.prompts, caller))
        : (offer.resource(of.resource) ?? this.#refuse("resource", of.resource, [], caller));
    return complete(this.#host, entry, request, caller);
  }

  /** Returns a function that ends the subscription. */
  subscribe(listener: (change: Change) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** A caller wants to hear of changes to a resource. False if it has no such resource, and so must hear nothing. */
  watch(uri: string, audience: Audience): boolean {
    const [match] = this.offer(audience).matchResource(uri);
    if (match?.entry.relayed) for (const source of this.#sources) source.watch?.(uri);
    return match !== undefined;
  }

  /** A session or connection is over, and what was remembered for it goes. */
  async endSession(identity: Identity): Promise<void> {
    const holder = sessionOf(identity);
    if (holder !== undefined && this.store.isOpen) await this.store.consents.release(holder);
  }

  cancelAll(why: string): void {
    for (const run of this.#host.runs) run.cancel(why);
  }

  /** Cancels what still runs, and shuts the services down. */
  async close(): Promise<void> {
    this.cancelAll("the server is shutting down");
    await this.allTasks.close();
    this.#host.overflow.clear();
    await Promise.all([this.#host.services.close(this.log), closeSources(this.#sources), this.store.close()]);
  }

  /** The message is the same whether the thing is hidden or absent. */
  #refuse(kind: string, name: string, offered: readonly { name: string }[], audience: Audience): never {
    this.#host.audit?.(
      { event: "refusal", kind, name: kind === "resource" ? undefined : name, outcome: "not-found" },
      audience,
    );
    const names = offered.map((item) => item.name);
    const isFew = names.length > 0 && names.length <= FEW_NAMES;
    const hint = didYouMean(name, names) || (isFew ? ` The ${kind}s are: ${names.join(", ")}.` : "");
    throw new RequestError("invalid", `Unknown ${kind} ${preview(name)}.${hint}`);
  }

  #onSourceChange(change: Change): void {
    try {
      if ("list" in change) this.#catalogue = new Catalogue(this.#sources);
      this.#announce(change);
    } catch (error) {
      this.log("error", `A source has changed, but its old lists are kept: ${messageOf(error)}`);
    }
  }

  /** A client's stream may be held by another replica. */
  #broadcast(change: Change): void {
    if ("list" in change && !listNames.includes(change.list)) {
      throw new TypeError(`listChanged() takes one of ${listNames.join(", ")}, not ${preview(change.list)}.`);
    }
    this.#announce(change);
    if (this.store.events.isStarted) this.store.events.publish("change", change);
  }

  #announce(change: Change): void {
    for (const listener of this.#listeners) listener(change);
  }
}

function checkProfile({ profiles }: Catalogue, name: unknown): void {
  if (typeof name !== "string" || profiles.has(name)) return;
  const known = profiles.size > 0 ? `The profiles are: ${[...profiles.keys()].join(", ")}.` : "None is defined.";
  throw new SetupError(`There is no profile "${name}". ${known}`);
}
