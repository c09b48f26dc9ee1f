import type { ListName, Notify } from "../core/context.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import { resolveLimits, type Limits } from "../core/limits.ts";
import type { Source } from "../core/source.ts";
import { didYouMean } from "../core/spelling.ts";
import { callTool, type ToolOutcome } from "./call-tool.ts";
import type { Caller, Running } from "./caller.ts";
import { Catalogue } from "./catalogue.ts";
import { complete, type CompletionRequest } from "./complete.ts";
import { RequestError } from "./failure.ts";
import { getPrompt, type PromptResult } from "./get-prompt.ts";
import type { Host } from "./host.ts";
import type { ResourceListing, ToolListing } from "./listing.ts";
import { stderrLogger, type Logger } from "./logger.ts";
import { Overflow } from "./overflow.ts";
import { listResources, readResource, type ResourceResult } from "./resources.ts";
import { Services } from "./services.ts";

export interface RuntimeOptions {
  /** Override the app's. */
  readonly limits?: Partial<Limits>;
  readonly log?: Logger;
  /** Used instead of the apps' own. */
  readonly services?: unknown;
}

export type Change = { readonly list: ListName } | { readonly resource: string };

/** The catalogue and the calls on it. Transports, the command line and the test client all go through this. */
export class Runtime {
  readonly catalogue: Catalogue;
  readonly limits: Limits;
  readonly log: Logger;
  readonly notify: Notify = {
    listChanged: (list) => this.#announce({ list }),
    resourceUpdated: (uri) => this.#announce({ resource: uri }),
  };
  readonly #host: Host;
  readonly #listeners = new Set<(change: Change) => void>();

  constructor(sources: readonly Source[], options: RuntimeOptions = {}) {
    this.catalogue = new Catalogue(sources);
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

  /** Throws a `RequestError` if there is no such tool. */
  describeTool(name: string): ToolListing {
    return find(this.catalogue.tools, "tool", name).listing;
  }

  callTool(name: string, args: Record<string, unknown>, caller: Caller): Running<ToolOutcome> {
    return callTool(this.#host, find(this.catalogue.tools, "tool", name), args, caller);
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

  cancelAll(why: string): void {
    for (const run of this.#host.runs) run.cancel(why);
  }

  /** Cancels what still runs, and shuts the services down. */
  async close(): Promise<void> {
    this.cancelAll("the server is shutting down");
    this.#host.overflow.clear();
    await this.#host.services.close(this.log);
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
