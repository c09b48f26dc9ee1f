import type { Notify } from "../core/context.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import { resolveLimits, type Limits } from "../core/limits.ts";
import { closeSources, type Change, type Source } from "../core/source.ts";
import { didYouMean } from "../core/spelling.ts";
import type { Target } from "../core/target.ts";
import { callTool, type ToolOutcome } from "./call-tool.ts";
import type { Caller, Running } from "./caller.ts";
import { Catalogue } from "./catalogue.ts";
import { complete, type CompletionRequest } from "./complete.ts";
import { RequestError } from "./failure.ts";
import { getPrompt, type PromptResult } from "./get-prompt.ts";
import type { Host } from "./host.ts";
import type { ResourceListing } from "./listing.ts";
import type { Logger } from "../core/context.ts";
import { stderrLogger } from "./logger.ts";
import { Overflow } from "./overflow.ts";
import { listResources, readResource, type ResourceResult } from "./resources.ts";
import { Services } from "./services.ts";
import type { ListedTool, ToolView } from "./view.ts";

export interface RuntimeOptions {
  /** Override the app's. */
  readonly limits?: Partial<Limits>;
  readonly log?: Logger;
  /** Overrides the app's. */
  readonly target?: Target;
  /** Used instead of the apps' own. */
  readonly services?: unknown;
}

/** What decides how a list looks to a caller. */
export type Audience = Pick<Caller, "target">;

/** The catalogue and the calls on it. Transports, the command line and the test client all go through this. */
export class Runtime {
  readonly target: Target;
  readonly limits: Limits;
  readonly log: Logger;
  readonly notify: Notify = {
    listChanged: (list) => this.#announce({ list }),
    resourceUpdated: (uri) => this.#announce({ resource: uri }),
  };
  readonly #sources: readonly Source[];
  #catalogue: Catalogue;
  readonly #host: Host;
  readonly #listeners = new Set<(change: Change) => void>();

  constructor(sources: readonly Source[], options: RuntimeOptions = {}) {
    this.#sources = sources;
    this.#catalogue = new Catalogue(sources);
    this.target = options.target ?? this.catalogue.app.config.target ?? "portable";
    this.limits = resolveLimits(this.catalogue.app.config.limits, options.limits);
    this.log = options.log ?? stderrLogger;
    this.#host = {
      limits: this.limits,
      log: this.log,
      notify: this.notify,
      services: new Services(options.services),
      overflow: new Overflow(this.limits),
      runs: new Set(),
      questions: new Set(),
    };
    for (const source of sources) source.onChange?.((change) => this.#onSourceChange(change));
  }

  /** The current one. A call keeps the entry that it started with. */
  get catalogue(): Catalogue {
    return this.#catalogue;
  }

  /** Opens the services now, so that a server that cannot work does not start. Otherwise the first call opens them. */
  async start(): Promise<void> {
    try {
      for (const app of this.catalogue.apps) await this.#host.services.of(app);
    } catch (error) {
      await this.close();
      throw new SetupError(`The app's services failed to start: ${messageOf(error)}`, { cause: error });
    }
  }

  /** The tools as they are listed to a caller. */
  tools({ target = this.target }: Audience = {}): ToolView {
    return this.#catalogue.view(target);
  }

  /** Throws a `RequestError` if there is no such tool. */
  findTool(name: string, audience: Audience = {}): ListedTool {
    return find(this.tools(audience).byName, "tool", name);
  }

  callTool(name: string, args: Record<string, unknown>, caller: Caller): Running<ToolOutcome> {
    return callTool(this.#host, this.findTool(name, caller), args, caller);
  }

  getPrompt(name: string, args: Record<string, unknown>, caller: Caller): Running<PromptResult> {
    return getPrompt(this.#host, find(this.catalogue.prompts, "prompt", name), args, caller);
  }

  listResources(caller: Caller): Running<readonly ResourceListing[]> {
    return listResources(this.#host, this.catalogue, caller);
  }

  readResource(uri: string, caller: Caller): Running<ResourceResult> {
    return readResource(this.#host, this.catalogue, uri, caller);
  }

  complete(request: CompletionRequest, caller: Caller): Running<string[]> {
    const { prompts, resources } = this.catalogue;
    const { of } = request;
    const entry = "prompt" in of ? find(prompts, "prompt", of.prompt) : find(resources, "resource", of.resource);
    return complete(this.#host, entry, request, caller);
  }

  /** Returns a function that ends the subscription. */
  subscribe(listener: (change: Change) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Passes on that a client wants to hear of changes to a resource. */
  watch(uri: string): void {
    for (const source of this.#sources) source.watch?.(uri);
  }

  cancelAll(why: string): void {
    for (const run of this.#host.runs) run.cancel(why);
  }

  /** Cancels what still runs, and shuts the services down. */
  async close(): Promise<void> {
    this.cancelAll("the server is shutting down");
    this.#host.overflow.clear();
    await Promise.all([this.#host.services.close(this.log), closeSources(this.#sources)]);
  }

  #onSourceChange(change: Change): void {
    try {
      if ("list" in change) this.#catalogue = new Catalogue(this.#sources);
      this.#announce(change);
    } catch (error) {
      this.log("error", `A source has changed, but its old lists are kept: ${messageOf(error)}`);
    }
  }

  #announce(change: Change): void {
    if ("list" in change && !["tools", "prompts", "resources"].includes(change.list)) {
      throw new TypeError(`listChanged() takes "tools", "prompts" or "resources", not ${preview(change.list)}.`);
    }
    for (const listener of this.#listeners) listener(change);
  }
}

function find<Entry>(entries: ReadonlyMap<string, Entry>, kind: string, name: string): Entry {
  const entry = entries.get(name);
  if (entry) return entry;
  throw new RequestError("invalid", `Unknown ${kind} ${preview(name)}.${didYouMean(name, entries.keys())}`);
}
