import { preview } from "../../core/json.ts";
import { targets } from "../../core/target.ts";
import { currentSpan, isObserved } from "../../core/telemetry.ts";
import type { Peer } from "../exchange.ts";
import { invalidRequest } from "../jsonrpc.ts";
import type { HttpRequest } from "./message.ts";

export const SESSION_HEADER = "mcp-session-id";

/** A peer that has named its session. */
export type SessionPeer = Peer & { readonly session: string };

/** The sender of a request. The session that it names is left out, since that has yet to be checked. */
export function peerOf(http: HttpRequest, user: Peer["user"]): Peer {
  return { remote: true, user, address: http.address, target: targetOf(http), traceHeaders: traceHeadersOf(http) };
}

/** Undefined if the request names none. Written out, since a spread here costs as much as the rest of a call. */
export function withSession(
  http: HttpRequest,
  { remote, user, address, target, traceHeaders }: Peer,
): SessionPeer | undefined {
  const session = http.header(SESSION_HEADER);
  return session === undefined ? undefined : { remote, user, address, target, traceHeaders, session };
}

function targetOf({ url }: HttpRequest): Peer["target"] {
  const asked = url.includes("?") ? new URLSearchParams(url.slice(url.indexOf("?"))).get("target") : null;
  if (asked === null) return undefined;
  const target = targets.find((name) => name === asked);
  if (target) return target;
  throw invalidRequest(`The URL's target ${preview(asked)} is not one of ${targets.join(", ")}.`);
}

/** None if the HTTP server is traced itself, and has continued the trace already. */
function traceHeadersOf(http: HttpRequest): Peer["traceHeaders"] {
  if (!isObserved() || currentSpan()) return undefined;
  return { traceparent: http.header("traceparent"), tracestate: http.header("tracestate") };
}
