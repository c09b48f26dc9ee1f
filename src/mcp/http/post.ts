import type { Principal } from "../../access/principal.ts";
import { getOwn, preview, type JsonSchema } from "../../core/json.ts";
import type { ResolvedLimits } from "../../core/limits.ts";
import { codes } from "../../core/protocol.ts";
import { currentSpan, isObserved } from "../../core/telemetry.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { findMirrored, repeatsValue, type MirroredArgument } from "../../schema/header-annotations.ts";
import type { Channel, Dispatcher } from "../dispatcher.ts";
import type { Exchange } from "../exchange.ts";
import type { Extension } from "../extension.ts";
import {
  claimedVersion,
  invalidRequest,
  isModern,
  parseJson,
  RpcError,
  toMessage,
  tooLarge,
  unsupportedVersion,
  type RpcRequest,
} from "../jsonrpc.ts";
import { dispatchBatch } from "../legacy/batch.ts";
import { Session } from "../legacy/session.ts";
import { negotiate, revisions } from "../revisions.ts";
import { HttpResponseWriter, SESSION_HEADER, type HttpRequest, type HttpResponse } from "./message.ts";
import { withSession, type Sessions } from "./sessions.ts";

/** The protocol version that MCP tells a server to assume for a request that names none. */
const ASSUMED_VERSION = "2025-03-26";

/** A POST whose sender has been authenticated, and whose body has been read. */
export interface Post {
  readonly request: HttpRequest;
  readonly response: HttpResponse;
  readonly value: unknown;
  /** The body's size in bytes. */
  readonly size: number;
}

export async function readPost(request: HttpRequest, response: HttpResponse, limits: ResolvedLimits): Promise<Post> {
  // A web page can send other content types to any address without a CORS preflight.
  if (!/^application\/json\s*(;|$)/i.test(request.header("content-type") ?? "")) {
    throw invalidRequest("The Content-Type must be application/json.", 415);
  }
  const declared = Number(request.header("content-length") ?? 0);
  const body = declared > limits.messageBytes ? undefined : await request.body(limits.messageBytes, response.share);
  if (!body) throw tooLarge(limits);

  if ("parsed" in body) return { request, response, value: body.parsed, size: declared || 0 };
  return { request, response, value: parseJson(body), size: body.length };
}

/** Hands a message to the dispatcher, with its session if it has one. Throws if it cannot be served at all. */
export function servePost(
  post: Post,
  principal: Principal,
  dispatcher: Dispatcher,
  sessions: Sessions,
): Promise<void> | void {
  const { request, response, value, size } = post;
  const { runtime } = dispatcher;
  const writer = new HttpResponseWriter(request, response);
  const traceHeaders = traceHeadersOf(request);
  const version = request.header("mcp-protocol-version");
  /** Runs `serve` with the session that the request names, or else with one that lasts only for this request. */
  const inSession = (serve: (channel: Channel & { session: Session }) => void): Promise<void> | void => {
    const named = withSession(request, principal);
    if (named)
      return sessions.use(named, (session) => serve({ principal: named, writer, session, traceHeaders }), size);
    const session = new Session(runtime);
    session.revision = negotiate(version ?? ASSUMED_VERSION);
    return serve({ principal, writer, session, traceHeaders });
  };
  /** Keeps the connection alive while the exchanges are open. Without a session, a disconnection cancels them. */
  const watch = (exchanges: readonly Exchange[], session?: Session): void => {
    writer.keepAlive();
    response.onDisconnect(() => {
      for (const exchange of exchanges) {
        if (session) session.disconnect(exchange);
        else exchange.abandon("client-disconnected");
      }
    });
  };

  if (Array.isArray(value))
    return inSession((channel) => watch(dispatchBatch(value, size, dispatcher, channel), channel.session));
  const message = toMessage(value, runtime.limits, size);
  if (message.type !== "request") {
    return inSession(({ session }) => {
      session.receive(message);
      response.send(202);
    });
  }

  if (message.method === "initialize" && !isModern(message)) {
    const created = sessions.create(principal, message.params);
    response.setHeader(SESSION_HEADER, created.principal.session);
    return watch([dispatcher.dispatch(message, { ...created, writer, traceHeaders })]);
  }
  if (isModern(message) || revisions.get(version)?.modern) {
    if (claimedVersion(message) !== undefined) checkMirroredHeaders(request, message, runtime, principal);
    return watch([dispatcher.dispatch(message, { principal, writer, traceHeaders })]);
  }
  if (version !== undefined && !revisions.has(version)) throw unsupportedVersion(version);
  if (message.method === "resources/subscribe" && request.header(SESSION_HEADER) === undefined)
    throw invalidRequest('A subscription needs a session. Send the Mcp-Session-Id that "initialize" returned.');
  return inSession((channel) => watch([dispatcher.dispatch(message, channel)], channel.session));
}

/** Returns the request's trace headers, unless the HTTP server is instrumented and has already continued the trace. */
function traceHeadersOf(request: HttpRequest): Channel["traceHeaders"] {
  if (!isObserved() || currentSpan()) return undefined;
  return { traceparent: request.header("traceparent"), tracestate: request.header("tracestate") };
}

/** The parameter that `Mcp-Name` repeats, by method. */
const NAME_PARAMS = { "tools/call": "name", "prompts/get": "name", "resources/read": "uri" };

const mirroredArguments = new WeakMap<JsonSchema, MirroredArgument[]>();

/**
 * With protocol version 2026-07-28, parts of the body are repeated in headers, for gateways to route by. If the two differed, a gateway
 * would judge one call and the server run another.
 */
function checkMirroredHeaders(
  http: HttpRequest,
  request: RpcRequest,
  runtime: Runtime<Extension>,
  principal: Principal,
): void {
  const expect = (header: string, expected: unknown): void => {
    const sent = http.header(header);
    if (sent === expected && !sent?.startsWith("=?")) return;
    if (sent !== undefined && repeatsValue(sent, expected)) return;
    const problem = sent === undefined ? "is missing" : `is ${preview(sent)}`;
    const body = expected === undefined ? "no such value" : preview(expected);
    throw new RpcError(codes.headerMismatch, `The header ${header} ${problem}, but the body has ${body}.`, {
      status: 400,
    });
  };

  const { method, params } = request;
  expect("mcp-protocol-version", claimedVersion(request));
  expect("mcp-method", method);
  const nameParam = runtime.extensions.reduce(
    (found, { nameParams }) => found ?? getOwn(nameParams, method),
    getOwn(NAME_PARAMS, method),
  );
  const name = typeof nameParam === "string" ? getOwn(params, nameParam) : undefined;
  if (typeof name !== "string") return;
  expect("mcp-name", name);

  const schema = method === "tools/call" && runtime.visibleTo(principal).tool(name)?.listing.inputSchema;
  if (!schema) return;
  if (!mirroredArguments.has(schema)) mirroredArguments.set(schema, findMirrored(schema));
  for (const { header, valueIn } of mirroredArguments.get(schema)!) expect(header, valueIn(params["arguments"]));
}
