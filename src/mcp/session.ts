import type { Client } from "../core/context.ts";
import { messageOf } from "../core/errors.ts";
import { member } from "../core/json.ts";
import type { Caller, Question, Running } from "../runtime/caller.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { checkSubscriptions, listNames, toNotification } from "./changes.ts";
import { toClient, toClientRequest } from "./client.ts";
import { capabilities, serverInfo } from "./encode.ts";
import type { Exchange, Outlet, Peer } from "./exchange.ts";
import {
  encodeNotification,
  invalidParams,
  invalidRequest,
  isId,
  type Id,
  type Message,
  type Params,
} from "./jsonrpc.ts";
import { callMethod, uriParam } from "./methods.ts";
import { Reporter, toSeverity } from "./reporter.ts";
import { negotiate, type Revision } from "./revisions.ts";

const MAX_CLIENT_LENGTH = 16_384;
const STRANGER = toClient(undefined, undefined);

/**
 * What a client of the 2025 revisions or earlier has told us, and what is under way with it.
 * A stdio connection has one too whatever its era, since there the connection carries cancellations.
 */
export class Session {
  revision: Revision = negotiate();
  /** The least severity of log to send. */
  severity = toSeverity("info");
  readonly #runtime: Runtime;
  #client: Client = STRANGER;
  // Made on first use, since most sessions that a server holds are idle or abandoned.
  #exchanges: Map<Id, Exchange> | undefined;
  #awaited: Map<Id, (response: { result: unknown; error: unknown }) => void> | undefined;
  #subscribed: Set<string> | undefined;
  #lastId = 0;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  get initialized(): boolean {
    return this.#client !== STRANGER;
  }

  /** Keeps an exchange until it is over, so that it can be cancelled by its id. */
  track(exchange: Exchange): void {
    const { id } = exchange.request;
    this.#exchanges ??= new Map();
    const exchanges = this.#exchanges;
    if (exchanges.has(id)) throw invalidRequest(`A request with the id ${JSON.stringify(id)} is still in progress.`);
    exchanges.set(id, exchange);
    exchange.onFinish = () => exchanges.delete(id);
  }

  serve(exchange: Exchange, peer: Peer): string | Running<string> {
    const { method, params } = exchange.request;
    switch (method) {
      case "initialize":
        return this.#initialize(params);
      case "ping":
        return "{}";
      case "logging/setLevel":
        this.severity = toSeverity(params["level"]);
        return "{}";
      case "resources/subscribe": {
        const subscribed = new Set(this.#subscribed).add(uriParam(params));
        checkSubscriptions(subscribed);
        this.#subscribed = subscribed;
        this.#runtime.watch(uriParam(params));
        return "{}";
      }
      case "resources/unsubscribe":
        this.#subscribed?.delete(uriParam(params));
        return "{}";
      default: {
        const runtime = this.#runtime;
        const caller = this.#callerOf(exchange, peer);
        return callMethod(method, params, { runtime, catalogue: runtime.catalogue, revision: this.revision, caller });
      }
    }
  }

  /** Takes a message that needs no answer. A response that nobody waits for is ignored. */
  receive(message: Exclude<Message, { type: "request" }>): void {
    if (message.type === "response") {
      if (message.id !== undefined) this.#awaited?.get(message.id)?.(message);
    } else if (message.method === "notifications/cancelled") {
      const id = message.params["requestId"];
      if (isId(id)) this.#exchanges?.get(id)?.abandon("the client cancelled it");
    }
  }

  /** Sends change notifications to `outlet` until the returned function is called. */
  forwardChanges(outlet: Outlet): () => void {
    return this.#runtime.subscribe((change) => {
      if (!this.initialized || outlet.congested) return;
      const notification = toNotification(change, { lists: listNames, resources: this.#subscribed ?? new Set() });
      if (notification) outlet.write(encodeNotification(notification.method, notification.params));
    });
  }

  close(why: string): void {
    for (const exchange of this.#exchanges?.values() ?? []) exchange.abandon(why);
  }

  #initialize(params: Params): string {
    const client = toClient(params["clientInfo"], params["capabilities"]);
    if (JSON.stringify(client).length > MAX_CLIENT_LENGTH) {
      throw invalidParams(`The client's name and capabilities are longer than ${MAX_CLIENT_LENGTH} characters.`, 400);
    }
    this.#client = client;
    this.revision = negotiate(params["protocolVersion"]);
    const { catalogue } = this.#runtime;
    return JSON.stringify({
      protocolVersion: this.revision.version,
      capabilities,
      serverInfo: serverInfo(catalogue),
      instructions: catalogue.instructions,
    });
  }

  #callerOf(exchange: Exchange, peer: Peer): Caller {
    const reporter = new Reporter(exchange, this);
    return {
      ...peer,
      client: this.#client,
      progress: (update) => reporter.progress(update),
      log: (entry) => reporter.log(entry),
      ask: (question, withdrawn) => this.#ask(exchange, question, withdrawn),
    };
  }

  #ask(exchange: Exchange, question: Question, withdrawn: AbortSignal): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (!exchange.streams) throw new Error("it does not accept text/event-stream, so a question cannot reach it.");
      const id = ++this.#lastId;
      this.#awaited ??= new Map();
      const awaited = this.#awaited;
      awaited.set(id, ({ result, error }) => {
        awaited.delete(id);
        if (error === undefined) resolve(result);
        else reject(new Error(messageOf(member(error, "message") ?? "it gave no reason.")));
      });
      withdrawn.addEventListener("abort", () => {
        if (awaited.delete(id)) exchange.notify("notifications/cancelled", { requestId: id });
      });
      exchange.write(JSON.stringify({ jsonrpc: "2.0", id, ...toClientRequest(question, this.revision) }));
    });
  }
}
