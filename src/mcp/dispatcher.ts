import type { Principal } from "../access/principal.ts";
import { sleep, until } from "../core/async.ts";
import type { Share } from "../core/capacity.ts";
import type { MaybePromise } from "../core/infer.ts";
import { getOwn } from "../core/json.ts";
import { begin, isObserved, type Attributes, type Observation } from "../core/telemetry.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { requestOperation, TOOL_ERROR } from "../runtime/telemetry.ts";
import { AdmissionControl, Exchange, type Outcome, type ResponseWriter } from "./exchange.ts";
import type { Extension } from "./extension.ts";
import { claimedVersion, isModern, overloaded, shuttingDown, type RpcRequest } from "./jsonrpc.ts";
import type { Session } from "./legacy/session.ts";
import { MethodTable } from "./methods.ts";
import { ModernHandler } from "./modern/handler.ts";
import { revisions } from "./revisions.ts";

/** What a transport hands in with a request. */
export interface Channel {
  readonly principal: Principal;
  readonly writer: ResponseWriter;
  /** The session that the request belongs to. Without one, the request is served with protocol version 2026-07-28. */
  readonly session?: Session | undefined;
  /** The `traceparent` and `tracestate` headers of the request. They are read only if an SDK is registered. */
  readonly traceHeaders?: object | undefined;
}

/** Receives every transport's requests. It refuses those over a limit, and routes the rest by protocol version. */
export class Dispatcher {
  isDraining = false;
  readonly runtime: Runtime<Extension>;
  readonly admission: AdmissionControl;
  readonly #methods: MethodTable;
  readonly #modern: ModernHandler;

  constructor(
    runtime: Runtime<Extension>,
    admission: AdmissionControl = new AdmissionControl(runtime.limits, runtime.log),
  ) {
    this.runtime = runtime;
    this.admission = admission;
    this.#methods = new MethodTable(runtime.extensions);
    this.#modern = new ModernHandler(runtime, this.#methods, this.admission);
  }

  /** Serves a request, and sends its response to the channel's writer. The transport abandons the exchange if the client leaves. */
  dispatch(request: RpcRequest, channel: Channel): Exchange {
    const { principal, writer, session } = channel;
    const legacySession = isModern(request) ? undefined : session;
    const share = this.runtime.shareOf(principal);
    const refusal = this.#refusalOf(request, share, legacySession !== undefined);
    const exchange = new Exchange(request, writer, this.admission, share);

    const serve = (): MaybePromise<object> => {
      if (refusal) throw refusal;
      session?.track(exchange);
      return legacySession?.serve(exchange, principal, this.#methods) ?? this.#modern.serve(exchange, principal);
    };
    if (isObserved())
      void traceRequest(this.runtime, this.#methods, exchange, channel).within(() => exchange.respond(serve));
    else void exchange.respond(serve);
    return exchange;
  }

  /** Returns the response of one of the app's routes, as it is to be sent. A handler has to see when its body ends. */
  watchBody(response: Response): Response {
    return response;
  }

  /** Refuses new work, gives what is in flight `grace` milliseconds to finish, and fails whatever is left. */
  async drain(grace: number): Promise<void> {
    this.isDraining = true;
    this.#modern.endListeners();
    await until(() => this.admission.requests.isEmpty && !this.#modern.expectsRetry, grace);
    this.runtime.cancelAll();
    this.#modern.close();
    // This lets the failed results reach their writers.
    await sleep(0);
  }

  /**
   * Returns the error to refuse a request with, if any. A retry that answers a suspended call is not new work. An
   * overloaded server also answers pings, since a client uses them to tell a busy server from a dead one.
   */
  #refusalOf(request: RpcRequest, share: Share, isLegacy: boolean): Error | undefined {
    if (!this.isDraining && this.admission.hasRoomFor(request, share)) return undefined;
    const isRetry = !isLegacy && this.#modern.holds(request.params["requestState"]);
    if (isRetry && !this.admission.requests.isOverdrawn(share)) return undefined;
    if (this.isDraining) return shuttingDown();
    return request.method === "ping" ? undefined : overloaded();
  }
}

/** The methods that are handled outside the method table. A made-up method must not become a metric's label. */
const PROTOCOL_METHODS =
  /^(initialize|ping|server\/discover|subscriptions\/listen|logging\/setLevel|resources\/(un)?subscribe)$/;

/** Begins a request's span, which ends with its exchange. A resource's URI and a session's id are left out, as either can be a secret. */
function traceRequest(
  runtime: Runtime,
  methods: MethodTable,
  exchange: Exchange,
  { principal, session, traceHeaders }: Channel,
): Observation {
  const { request } = exchange;
  const { id, method, params } = request;
  const name = typeof params["name"] === "string" ? params["name"] : "";
  const visible = runtime.visibleTo(principal);
  const target =
    method === "tools/call" ? visible.tool(name)?.entry : method === "prompts/get" ? visible.prompt(name) : undefined;
  const operation = requestOperation(
    methods.has(method) || PROTOCOL_METHODS.test(method) ? method : "_OTHER",
    target?.name,
  );
  const observation = begin({
    ...operation,
    attributes: {
      ...operation.attributes,
      ...(principal.remote
        ? { "network.transport": "tcp", "network.protocol.name": "http" }
        : { "network.transport": "pipe" }),
    },
    details: { "jsonrpc.request.id": String(id).slice(0, 200), "client.address": principal.address },
    carrier: getOwn(params["_meta"], "traceparent") === undefined ? traceHeaders : params["_meta"],
  });
  exchange.onFinish((outcome) => {
    const revision = revisions.get(claimedVersion(request)) ?? session?.revision;
    observation.end({ "mcp.protocol.version": revision?.version, ...attributesOf(outcome) });
  });
  return observation;
}

/** OpenTelemetry's conventions for MCP count these codes as the caller's mistakes, and not as errors of the server. */
const CALLER_ERRORS: ReadonlySet<number> = new Set([-32_700, -32_600, -32_601, -32_602, -32_002]);

function attributesOf({ result, error }: Outcome): Attributes {
  if (error) {
    const code = String(error.code);
    return { "rpc.response.status_code": code, ...(!CALLER_ERRORS.has(error.code) && { "error.type": code }) };
  }
  if (!result) return { "error.type": "cancelled" };
  return getOwn(result, "isError") ? TOOL_ERROR : {};
}
