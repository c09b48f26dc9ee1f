import type { Client } from "../../core/client.ts";
import { listNames } from "../../core/notify.ts";
import { CANCELLED, type Caller, type Running } from "../../runtime/call/request.ts";
import { finished } from "../../runtime/request.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Task } from "../../runtime/tasks/index.ts";
import { checkSubscriptions, toNotification } from "../changes.ts";
import { toClient, toClientRequest } from "../client.ts";
import type { Exchange, ResponseWriter, Peer } from "../exchange.ts";
import { encodeNotification, invalidParams, invalidRequest, isId, type Id, type Params } from "../jsonrpc.ts";
import { callMethod, uriParam } from "../methods.ts";
import { Reporter, toSeverity } from "../reporter.ts";
import { capabilitiesOf, serverInfo } from "../results.ts";
import { negotiate, type Revision } from "../revisions.ts";
import type { Scope } from "../scope.ts";
import { TaskStream } from "../task/stream.ts";
import { OpenQuestions } from "./questions.ts";
import { inMemory, type SessionStore, type OneWayMessage } from "./session-store.ts";

const MAX_CLIENT_LENGTH = 16_384;
const STRANGER = toClient(undefined, undefined);
const DEFAULT_SEVERITY = toSeverity("info");

/**
 * What a client of the 2025 revisions or earlier has told us, and what is under way with it.
 * A stdio connection has one too whatever its era, since there the connection carries cancellations.
 */
export class Session {
  revision: Revision = negotiate();
  /** The least severity of log to send. */
  severity = DEFAULT_SEVERITY;
  readonly #runtime: Runtime;
  readonly #sessionStore: SessionStore;
  readonly #exchanges = new Map<Id, Exchange>();
  readonly #questions: OpenQuestions;
  #client: Client = STRANGER;
  #stream: TaskStream | undefined;

  constructor(runtime: Runtime, sessionStore: SessionStore = inMemory()) {
    this.#runtime = runtime;
    this.#sessionStore = sessionStore;
    this.#questions = new OpenQuestions(runtime.store.events.node);
  }

  get isIdle(): boolean {
    return this.#exchanges.size === 0;
  }

  restore(revision: Revision, client: Client, severity: number): void {
    [this.revision, this.#client, this.severity] = [revision, client, severity];
  }

  /** Keeps an exchange until it is over, so that it can be cancelled by its id. */
  track(exchange: Exchange): void {
    const { id } = exchange.request;
    if (this.#exchanges.has(id))
      throw invalidRequest(`A request with the id ${JSON.stringify(id)} is still in progress.`);
    this.#exchanges.set(id, exchange);
    exchange.onFinish = () => void this.#exchanges.delete(id);
  }

  serve(exchange: Exchange, peer: Peer): string | Running<string> {
    const { method, params } = exchange.request;
    const runtime = this.#runtime;
    const once = (kept: Promise<void>, result = "{}"): Running<string> => finished(kept.then(() => result));
    switch (method) {
      case "initialize": {
        const result = this.#initialize(params);
        return once(this.#sessionStore.open(this.revision, this.#client, this.severity), result);
      }
      case "ping":
        return "{}";
      case "logging/setLevel":
        this.severity = toSeverity(params["level"]);
        return once(this.#sessionStore.setSeverity(this.severity));
      case "resources/subscribe": {
        const uri = uriParam(params);
        if (!runtime.watch(uri, peer)) return "{}";
        return once(this.#sessionStore.editSubscriptions((uris) => checkSubscriptions([...uris, uri])));
      }
      case "resources/unsubscribe": {
        const uri = uriParam(params);
        return once(this.#sessionStore.editSubscriptions((uris) => uris.filter((other) => other !== uri)));
      }
      default: {
        const caller = this.#callerOf(exchange, peer);
        const onTask = (task: Task): void => this.#stream?.follow(task, exchange.request, scope);
        const scope: Scope = { runtime, catalog: runtime.catalog, revision: this.revision, caller, onTask };
        return callMethod(method, params, scope);
      }
    }
  }

  receive(message: OneWayMessage): void {
    if (this.take(message)) return;
    if (message.type === "notification")
      return this.#sessionStore.passOn({ ...message, params: { requestId: message.params["requestId"] } });
    if (this.#questions.isFromElsewhere(message.id)) this.#sessionStore.passOn(message);
  }

  /** False if the remark is about a question or a request that is not open here. */
  take(message: OneWayMessage): boolean {
    if (message.type === "response") return message.id === undefined || this.#questions.settle(message.id, message);
    const id = message.params["requestId"];
    if (message.method !== "notifications/cancelled" || !isId(id)) return true;
    const exchange = this.#exchanges.get(id);
    exchange?.abandon(CANCELLED);
    return exchange !== undefined;
  }

  /** Sends notifications of changes and tasks to `writer`, in order, until the returned function is called. */
  forwardChanges(writer: ResponseWriter): () => void {
    let queue = Promise.resolve();
    const stream = (this.#stream = new TaskStream(writer));
    const unsubscribe = this.#runtime.subscribe((change) => {
      if (this.#client === STRANGER || writer.hasBackpressure) return;
      queue = queue.then(async () => {
        const uris = "resource" in change ? await this.#sessionStore.subscriptions().catch(() => []) : [];
        const notification = toNotification(change, { lists: listNames, resources: new Set(uris) });
        if (notification) writer.write(encodeNotification(notification.method, notification.params));
      });
    });
    return () => {
      unsubscribe();
      stream.close();
    };
  }

  close(why: string): void {
    for (const exchange of this.#exchanges.values()) exchange.abandon(why);
  }

  #initialize(params: Params): string {
    const client = toClient(params["clientInfo"], params["capabilities"]);
    if (JSON.stringify(client).length > MAX_CLIENT_LENGTH) {
      throw invalidParams(`The client's name and capabilities are longer than ${MAX_CLIENT_LENGTH} characters.`, 400);
    }
    this.restore(negotiate(params["protocolVersion"]), client, this.severity);
    const { catalog } = this.#runtime;
    return JSON.stringify({
      protocolVersion: this.revision.version,
      capabilities: capabilitiesOf({ revision: this.revision, catalog }),
      serverInfo: serverInfo(catalog),
      instructions: catalog.instructions,
    });
  }

  #callerOf(exchange: Exchange, { remote, user, session, address, target }: Peer): Caller {
    const reporter = new Reporter(exchange, this);
    return {
      remote,
      user,
      session,
      address,
      target,
      client: this.#client,
      progress: (update) => reporter.progress(update),
      log: (entry) => reporter.log(entry),
      ask: (question, withdrawn) => this.#questions.ask(exchange, toClientRequest(question, this.revision), withdrawn),
    };
  }
}
