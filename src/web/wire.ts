// The wire as a handler serves it: nothing in memory outlives its request, so no stream waits for notifications.
import { decode, encodeURL } from "js-base64";
import { personOf, type Principal } from "../access/principal.ts";
import { digest, randomId } from "../core/crypto.ts";
import { getOwn } from "../core/json.ts";
import { codes } from "../core/protocol.ts";
import { toClient } from "../mcp/convert.ts";
import { Dispatcher, type Channel } from "../mcp/dispatcher.ts";
import { Exchange } from "../mcp/exchange.ts";
import type { Extension } from "../mcp/extension.ts";
import type { HttpResponse } from "../mcp/http/message.ts";
import { Sessions, unknownSession, type SessionPrincipal } from "../mcp/http/sessions.ts";
import { invalidParams, invalidRequest, RpcError, type Params, type RpcRequest } from "../mcp/jsonrpc.ts";
import { Session } from "../mcp/legacy/session.ts";
import { negotiate } from "../mcp/revisions.ts";
import type { Runtime } from "../runtime/runtime.ts";

/** Proxies refuse a header that is much longer. */
const MAX_SESSION_ID_LENGTH = 6000;
const SUBSCRIPTION_METHODS = new Set(["subscriptions/listen", "resources/subscribe", "resources/unsubscribe"]);

/** Takes back the capabilities that a handler lacks. */
export function declareCapabilities({ store }: Runtime): Extension {
  return {
    capabilities: ({ modern }) => ({
      tools: {},
      prompts: {},
      resources: {},
      logging: modern || store.exists ? {} : undefined,
    }),
  };
}

/** Dispatches the messages of one HTTP request. */
export class RequestDispatcher extends Dispatcher {
  /** Each resolves when one of the messages has been answered, or its client has left. */
  readonly answers: Promise<unknown>[] = [];
  readonly #exchanges: Exchange[] = [];
  #isSendingBody = false;

  /** Whether no message of this request is still being served. */
  get isAnswered(): boolean {
    return !this.#isSendingBody && this.#exchanges.every((exchange) => exchange.isOver);
  }

  /** The request's services are shut down when it ends, and a streamed body may be reading from them until then. */
  override watchBody(response: Response): Response {
    if (!response.body || !this.runtime.catalog.app.config.shutdown) return response;
    const { readable, writable } = new TransformStream();
    this.#isSendingBody = true;
    // The body's reader is the one to report a failure.
    this.answers.push(response.body.pipeTo(writable).catch(() => {}));
    return new Response(readable, response);
  }

  override dispatch(request: RpcRequest, channel: Channel): Exchange {
    const reason = this.#whyUnavailable(request.method, channel.principal);
    const exchange = reason === undefined ? super.dispatch(request, channel) : this.#refuse(request, channel, reason);
    this.#exchanges.push(exchange);
    if (!exchange.isOver) this.answers.push(new Promise((resolve) => exchange.onFinish(resolve)));
    return exchange;
  }

  #whyUnavailable(method: string, { urlParams }: Principal): string | undefined {
    const asksForSearch = !["false", "off", "0"].includes(urlParams?.get("search") ?? "false");
    if (method === "tools/list" && asksForSearch) return "the URL asks for search, which it lacks";
    if (SUBSCRIPTION_METHODS.has(method)) return "it keeps no stream open for notifications";
    if (method === "logging/setLevel" && !this.runtime.store.exists) return "it has no store to keep the level in";
    return undefined;
  }

  #refuse(request: RpcRequest, { writer, principal }: Channel, reason: string): Exchange {
    const exchange = new Exchange(request, writer, this.admission, this.runtime.shareOf(principal));
    const error = new RpcError(codes.methodNotFound, `This server cannot serve ${request.method}, because ${reason}.`);
    void exchange.respond(() => Promise.reject(error));
    return exchange;
  }
}

/** The sessions of a handler that has a store. */
export class StoredSessions extends Sessions {
  override stream(_principal: SessionPrincipal, _writer: unknown, response: HttpResponse): Promise<void> {
    response.setHeader("allow", "POST");
    return Promise.reject(invalidRequest("This server keeps no stream open for notifications.", 405));
  }
}

/**
 * The sessions of a handler without a store. A session's id holds its handshake, so any instance can read it. The id
 * needs no signature: it says only what its client could say in a new handshake, and grants nothing.
 */
export class SelfContainedSessions extends StoredSessions {
  override create(principal: Principal, params: Params): { principal: SessionPrincipal; session: Session } {
    const { version } = negotiate(params["protocolVersion"]);
    const client = toClient(params["clientInfo"], params["capabilities"]);
    const payload = `${randomId()}.${encodeURL(JSON.stringify([version, client]))}`;
    const id = `${payload}.${checksum(payload, principal)}`;
    if (id.length > MAX_SESSION_ID_LENGTH)
      throw invalidParams("The client's name and capabilities are too long for a server without a store.", 400);
    return { principal: { ...principal, session: id }, session: new Session(this.runtime) };
  }

  override async use(principal: SessionPrincipal, work: (session: Session) => Promise<void> | void): Promise<void> {
    const [version, client] = readHandshake(principal);
    const session = new Session(this.runtime);
    // No log message is sent, since the client could not set their level.
    session.restore(negotiate(version), toClient(client, getOwn(client, "capabilities")), Infinity);
    return work(session);
  }

  override end(): Promise<void> {
    return Promise.reject(invalidRequest("This server keeps no sessions, so there is none to end.", 405));
  }
}

function checksum(payload: string, principal: Principal): string {
  return digest([payload, personOf(principal)]);
}

function readHandshake(principal: SessionPrincipal): [version: unknown, client: unknown] {
  const [nonce, handshake = "", given] = principal.session.split(".");
  const isIntact =
    principal.session.length <= MAX_SESSION_ID_LENGTH && given === checksum(`${nonce}.${handshake}`, principal);
  if (!isIntact) throw unknownSession();
  try {
    const [version, client] = JSON.parse(decode(handshake)) as unknown[];
    return [version, client];
  } catch {
    throw unknownSession();
  }
}
