import type { Limits } from "../../core/limits.ts";
import type { Dispatcher } from "../dispatcher.ts";
import type { Exchange, Peer } from "../exchange.ts";
import { invalidRequest, parseJson, toMessage, tooLarge } from "../jsonrpc.ts";
import { dispatchBatch } from "../legacy/batch.ts";
import type { Session } from "../legacy/session.ts";
import { claimedVersion, isModern, unsupportedVersion } from "../modern/envelope.ts";
import { revisions } from "../revisions.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";
import { checkMirroredHeaders } from "./mirrored-headers.ts";
import { SESSION_HEADER, withSession } from "./peer.ts";
import { HttpResponseWriter } from "./response-writer.ts";
import type { Sessions } from "./sessions.ts";
import { endOfTurn } from "./turn.ts";

/** A POST whose sender has been let in, and whose body has been read. */
export interface Post {
  readonly request: HttpRequest;
  readonly response: HttpResponse;
  /** The body's JSON. */
  readonly value: unknown;
  /** The body's size in bytes. */
  readonly size: number;
}

export async function readPost(request: HttpRequest, response: HttpResponse, limits: Limits): Promise<Post> {
  // A web page can send other types to any address without asking the browser's leave.
  if (!/^application\/json\s*(;|$)/i.test(request.header("content-type") ?? "")) {
    throw invalidRequest("The Content-Type must be application/json.", 415);
  }
  const declared = Number(request.header("content-length") ?? 0);
  const body = declared > limits.messageBytes ? undefined : await request.body(limits.messageBytes, response.share);
  if (!body) throw tooLarge(limits);
  await endOfTurn();
  if ("parsed" in body) return { request, response, value: body.parsed, size: declared || 0 };
  return { request, response, value: parseJson(body), size: body.length };
}

/** Hands a message to the dispatcher, with its session if its era has one. Throws if it cannot be served at all. */
export function servePost(post: Post, peer: Peer, dispatcher: Dispatcher, sessions: Sessions): Promise<void> | void {
  const { request, response, value, size } = post;
  const writer = new HttpResponseWriter(request, response);
  const named = withSession(request, peer);
  // Streams cannot be resumed, so nobody could ever receive the result.
  const watch = (...exchanges: Exchange[]): void =>
    response.onLeave(() => exchanges.forEach((exchange) => exchange.abandon("the client disconnected")));

  if (Array.isArray(value)) {
    const serve = (session?: Session): void =>
      watch(...dispatchBatch(value, writer, { dispatcher, peer: named ?? peer, session, size }));
    return named ? sessions.use(named, serve, size) : serve();
  }

  const message = toMessage(value, dispatcher.runtime.limits, size);
  if (message.type !== "request") {
    const accept = (session?: Session): void => {
      session?.receive(message);
      response.send(202);
    };
    return named ? sessions.use(named, accept, size) : accept();
  }

  const isClaimed = isModern(message);
  if (message.method === "initialize" && !isClaimed) {
    const created = sessions.create(peer);
    response.setHeader(SESSION_HEADER, created.peer.session);
    return watch(dispatcher.dispatch(message, writer, created.peer, created.session));
  }

  const version = request.header("mcp-protocol-version");
  if (isClaimed || revisions.get(version)?.modern) {
    if (claimedVersion(message) !== undefined) checkMirroredHeaders(request, message, dispatcher.runtime.offer(peer));
    return watch(dispatcher.dispatch(message, writer, peer));
  }

  if (version !== undefined && !revisions.has(version)) throw unsupportedVersion(version);
  if (!named) {
    throw invalidRequest(
      'The request has no session. Send "initialize" and then its Mcp-Session-Id, or use MCP 2026-07-28.',
    );
  }
  return sessions.use(named, (session) => watch(dispatcher.dispatch(message, writer, named, session)), size);
}
