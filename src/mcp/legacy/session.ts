import type { Principal } from "../../access/principal.ts";
import { Cancellation, type CancelReason } from "../../core/cancellation.ts";
import { listNames, type Client } from "../../core/context.ts";
import { randomId } from "../../core/crypto.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { withBareNumerals } from "../../core/numerals.ts";
import type { LoneClient } from "../../core/source.ts";
import { normalizeUri } from "../../core/uri-template.ts";
import type { CallRequest } from "../../runtime/call/request.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { serverInfo, toClient, toClientRequest } from "../convert.ts";
import type { Exchange, ResponseWriter } from "../exchange.ts";
import type { SessionStream } from "../extension.ts";
import {
  encodeNotification,
  invalidParams,
  isId,
  metaOf,
  type Id,
  type OneWayMessage,
  type Params,
} from "../jsonrpc.ts";
import { uriParam, type MethodTable } from "../methods.ts";
import { byNormalUri, checkSubscriptions, Reporter, toNotification, toSeverity } from "../notifications.ts";
import { negotiate, type Revision } from "../revisions.ts";
import { memorySessionStore, type SessionStore } from "./session-store.ts";

const MAX_CLIENT_LENGTH = 16_384;
const UNKNOWN_CLIENT = toClient(undefined, undefined);
const DEFAULT_SEVERITY = toSeverity("info");
const RUNS_APP_CODE = new Set(["tools/call", "prompts/get", "resources/read"]);

/** The parts of an exchange that carry a request to the client. */
type Carrier = Pick<Exchange, "streams" | "notify" | "write">;

/** A request to the client, which was sent ahead of the response to `exchange`. */
interface Awaited {
  readonly exchange: Carrier;
  readonly settle: (response: { result: unknown; error: unknown }) => void;
}

/**
 * The settings and open requests of a client that uses a handshake, as all do before protocol version 2026-07-28. A
 * stdio connection has a session with any version, since cancellations arrive through it.
 */
export class Session {
  revision: Revision = negotiate();
  /** The lowest severity of log message that is sent to the client. */
  severity = DEFAULT_SEVERITY;
  readonly #runtime: Runtime;
  readonly #sessionStore: SessionStore;
  /** The open requests, by id. Some clients give every request the same id. */
  readonly #exchanges = new Map<Id, Set<Exchange>>();
  /** The requests that this process has sent to the client, and that wait for its response. */
  readonly #awaited = new Map<Id, Awaited>();
  #client: Client = UNKNOWN_CLIENT;
  #stream: SessionStream | undefined;

  constructor(runtime: Runtime, sessionStore: SessionStore = memorySessionStore()) {
    this.#runtime = runtime;
    this.#sessionStore = sessionStore;
  }

  get isIdle(): boolean {
    return this.#exchanges.size === 0;
  }

  restore(revision: Revision, client: Client, severity: number): void {
    this.revision = revision;
    this.#client = client;
    this.severity = severity;
  }

  /** Keeps an exchange until it is over, so that it can be cancelled by its id. */
  track(exchange: Exchange): void {
    const { id } = exchange.request;
    const sharing = this.#exchanges.get(id) ?? new Set();
    this.#exchanges.set(id, sharing.add(exchange));
    exchange.onFinish(() => {
      sharing.delete(exchange);
      if (sharing.size === 0) this.#exchanges.delete(id);
    });
  }

  /**
   * Handles the loss of a request's connection, which is no cancellation before protocol version 2026-07-28. A request
   * that only waits, for a task or for the client's answer, ends here, since a stream cannot be resumed.
   */
  disconnect(exchange: Exchange): void {
    const isAsking = [...this.#awaited.values()].some((awaited) => awaited.exchange === exchange);
    if (isAsking || !RUNS_APP_CODE.has(exchange.request.method)) exchange.abandon("client-disconnected");
    else exchange.detach();
  }

  /** Handles the methods that concern the session itself, and passes the others on to `methods`. */
  async serve(exchange: Exchange, principal: Principal, methods: MethodTable): Promise<object> {
    const { method, params } = exchange.request;
    const runtime = this.#runtime;
    switch (method) {
      case "initialize":
        return this.#initialize(params, methods);
      case "ping":
        return {};
      case "logging/setLevel":
        this.severity = toSeverity(params["level"]);
        await this.#sessionStore.setSeverity(this.severity);
        return {};
      case "resources/subscribe": {
        const uri = uriParam(params);
        const exists = runtime.watch(uri, principal);
        if (exists) await this.#sessionStore.editSubscriptions((uris) => checkSubscriptions([...uris, uri]));
        return {};
      }
      case "resources/unsubscribe": {
        const uri = normalizeUri(uriParam(params));
        await this.#sessionStore.editSubscriptions((uris) => uris.filter((other) => normalizeUri(other) !== uri));
        return {};
      }
      default: {
        const request = this.#toCallRequest(exchange, principal);
        const { revision } = this;
        const context = { runtime, catalog: runtime.catalog, revision, request, sessionStream: this.#stream };
        return methods.call(method, params, context);
      }
    }
  }

  /** Handles a response or a cancellation. One that is for another replica is forwarded. */
  receive(message: OneWayMessage): void {
    if (this.take(message)) return;
    if (message.type === "notification")
      return this.#sessionStore.forward({ ...message, params: { requestId: message.params["requestId"] } });
    const asker = /^([\da-f]+)\.[\da-f]{32}$/.exec(String(message.id))?.[1];
    if (asker !== undefined && asker !== this.#runtime.store.events.node) this.#sessionStore.forward(message);
  }

  /** Applies a response or a cancellation. Returns false if it is for a request that is not open in this process. */
  take(message: OneWayMessage): boolean {
    if (message.type === "response") {
      if (message.id === undefined) return true;
      this.#awaited.get(message.id)?.settle(message);
      return this.#awaited.delete(message.id);
    }
    const id = message.params["requestId"];
    if (message.method !== "notifications/cancelled" || !isId(id)) return true;
    const [exchange, ...others] = this.#exchanges.get(id) ?? [];
    // An id that several requests share does not say which of them is meant.
    if (others.length === 0) exchange?.abandon("client-cancelled");
    return exchange !== undefined;
  }

  /** Sends notifications that belong to no request to `writer`, in order, until the returned function is called. */
  forwardChanges(writer: ResponseWriter): () => void {
    let queue = Promise.resolve();
    const closed = new Cancellation();
    const notify = (method: string, params?: object): void => {
      if (!writer.hasBackpressure && !closed.reason) writer.write(encodeNotification(method, params));
    };
    this.#stream = { notify, closed };
    const unsubscribe = this.#runtime.subscribe((change) => {
      if (this.#client === UNKNOWN_CLIENT || writer.hasBackpressure) return;
      queue = queue.then(async () => {
        const uris = "resource" in change ? await this.#sessionStore.subscriptions().catch(() => []) : [];
        const notification = toNotification(change, { lists: listNames, resources: byNormalUri(uris) });
        if (notification) writer.write(encodeNotification(notification.method, notification.params));
      });
    });
    return () => {
      unsubscribe();
      closed.cancel("client-disconnected");
    };
  }

  /** Returns this session's client as a wrapped server may reach it, if it has shaken hands. Only stdio has one such client. */
  asLoneClient(writer: ResponseWriter): LoneClient | undefined {
    if (this.#client === UNKNOWN_CLIENT) return undefined;
    const notify = (method: string, params?: object): void => this.#stream?.notify(method, params);
    const channel = { streams: true, notify, write: (message: string) => writer.write(message) };
    return {
      capabilities: this.#client.capabilities,
      request: (method, params) => this.#send(channel, { method, params }, new AbortController().signal),
      notify,
      log: (entry) => new Reporter(channel, undefined, this).log(entry),
    };
  }

  close(reason: CancelReason): void {
    for (const sharing of this.#exchanges.values()) for (const exchange of sharing) exchange.abandon(reason);
  }

  async #initialize(params: Params, methods: MethodTable): Promise<object> {
    const client = toClient(params["clientInfo"], params["capabilities"]);
    if (JSON.stringify(client).length > MAX_CLIENT_LENGTH) {
      throw invalidParams(`The client's name and capabilities are longer than ${MAX_CLIENT_LENGTH} characters.`, 400);
    }
    const revision = negotiate(params["protocolVersion"]);
    this.restore(revision, client, this.severity);
    await this.#sessionStore.open(revision, client, this.severity);
    const { catalog } = this.#runtime;
    return {
      protocolVersion: revision.version,
      capabilities: methods.capabilities(revision, catalog),
      serverInfo: serverInfo(catalog),
      instructions: catalog.instructions,
    };
  }

  #toCallRequest(exchange: Exchange, principal: Principal): CallRequest {
    const meta = metaOf(exchange.request);
    let reporter: Reporter | undefined;
    const getReporter = (): Reporter => (reporter ??= new Reporter(exchange, meta, this));
    return {
      principal,
      client: this.#client,
      meta,
      cancellation: exchange.cancellation,
      progress: (update) => getReporter().progress(update),
      log: (entry) => getReporter().log(entry),
      completeLink: (elicitationId) => exchange.notify("notifications/elicitation/complete", { elicitationId }),
      ask: (input, withdrawn) => {
        if (exchange.isDetached) exchange.abandon("client-disconnected");
        return this.#send(exchange, toClientRequest(input, this.revision), withdrawn);
      },
    };
  }

  /** Sends `request` ahead of the exchange's own response, and resolves with the client's result. */
  #send(exchange: Carrier, request: { method: string; params: object }, withdrawn: AbortSignal): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (!exchange.streams) throw new Error("it does not accept text/event-stream, so a question cannot reach it.");
      if (this.#runtime.isStateless && !this.#runtime.store.isShared) {
        const message =
          "This server has no store, so it cannot ask a question of a client that is older than MCP 2026-07-28.";
        throw new ToolError(message, { reason: "unsupported" });
      }
      // The id names this process, and is random so that a client cannot send an answer ahead of its question.
      const id = `${this.#runtime.store.events.node}.${randomId()}`;
      const settle: Awaited["settle"] = ({ result, error }) => {
        if (error === undefined) resolve(result);
        else reject(new Error(messageOf(getOwn(error, "message") ?? "it gave no reason.")));
      };
      this.#awaited.set(id, { exchange, settle });
      withdrawn.addEventListener("abort", () => {
        const wasOpen = this.#awaited.delete(id);
        if (wasOpen) exchange.notify("notifications/cancelled", { requestId: id });
      });
      exchange.write(withBareNumerals(JSON.stringify({ jsonrpc: "2.0", id, ...request })));
    });
  }
}
