import type { Client } from "../../core/client.ts";
import { listNames } from "../../core/notify.ts";
import { CANCELLED, type Caller, type Running } from "../../runtime/caller.ts";
import { finished } from "../../runtime/request.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Task } from "../../runtime/tasks/index.ts";
import { checkSubscriptions, toNotification } from "../changes.ts";
import { toClient, toClientRequest } from "../client.ts";
import { capabilitiesOf, serverInfo } from "../encode.ts";
import type { Exchange, Outlet, Peer } from "../exchange.ts";
import { encodeNotification, invalidParams, invalidRequest, isId, type Id, type Params } from "../jsonrpc.ts";
import { callMethod, uriParam } from "../methods.ts";
import { Reporter, toSeverity } from "../reporter.ts";
import { negotiate, type Revision } from "../revisions.ts";
import type { Scope } from "../scope.ts";
import { TaskStream } from "../task/stream.ts";
import { inMemory, type Keeper, type Remark } from "./keeper.ts";
import { OpenQuestions } from "./questions.ts";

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
  readonly #keeper: Keeper;
  readonly #exchanges = new Map<Id, Exchange>();
  readonly #questions: OpenQuestions;
  #client: Client = STRANGER;
  #stream: TaskStream | undefined;

  constructor(runtime: Runtime, keeper: Keeper = inMemory()) {
    this.#runtime = runtime;
    this.#keeper = keeper;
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
        return once(this.#keeper.open(this.revision, this.#client, this.severity), result);
      }
      case "ping":
        return "{}";
      case "logging/setLevel":
        this.severity = toSeverity(params["level"]);
        return once(this.#keeper.setSeverity(this.severity));
      case "resources/subscribe": {
        const uri = uriParam(params);
        if (!runtime.watch(uri, peer)) return "{}";
        return once(this.#keeper.editSubscriptions((uris) => checkSubscriptions([...uris, uri])));
      }
      case "resources/unsubscribe": {
        const uri = uriParam(params);
        return once(this.#keeper.editSubscriptions((uris) => uris.filter((other) => other !== uri)));
      }
      default: {
        const caller = this.#callerOf(exchange, peer);
        const onTask = (task: Task): void => this.#stream?.follow(task, exchange.request, scope);
        const scope: Scope = { runtime, catalogue: runtime.catalogue, revision: this.revision, caller, onTask };
        return callMethod(method, params, scope);
      }
    }
  }

  receive(remark: Remark): void {
    if (this.take(remark)) return;
    if (remark.type === "notification")
      return this.#keeper.passOn({ ...remark, params: { requestId: remark.params["requestId"] } });
    if (this.#questions.isFromElsewhere(remark.id)) this.#keeper.passOn(remark);
  }

  /** False if the remark is about a question or a request that is not open here. */
  take(remark: Remark): boolean {
    if (remark.type === "response") return remark.id === undefined || this.#questions.settle(remark.id, remark);
    const id = remark.params["requestId"];
    if (remark.method !== "notifications/cancelled" || !isId(id)) return true;
    const exchange = this.#exchanges.get(id);
    exchange?.abandon(CANCELLED);
    return exchange !== undefined;
  }

  /** Sends notifications of changes and tasks to `outlet`, in order, until the returned function is called. */
  forwardChanges(outlet: Outlet): () => void {
    let queue = Promise.resolve();
    const stream = (this.#stream = new TaskStream(outlet));
    const unsubscribe = this.#runtime.subscribe((change) => {
      if (this.#client === STRANGER || outlet.congested) return;
      queue = queue.then(async () => {
        const uris = "resource" in change ? await this.#keeper.subscriptions().catch(() => []) : [];
        const notification = toNotification(change, { lists: listNames, resources: new Set(uris) });
        if (notification) outlet.write(encodeNotification(notification.method, notification.params));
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
    const { catalogue } = this.#runtime;
    return JSON.stringify({
      protocolVersion: this.revision.version,
      capabilities: capabilitiesOf({ revision: this.revision, catalogue }),
      serverInfo: serverInfo(catalogue),
      instructions: catalogue.instructions,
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
