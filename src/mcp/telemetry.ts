import { getOwn } from "../core/json.ts";
import { begin, type Attributes, type Observation } from "../core/telemetry.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { requestOperation, TOOL_ERROR } from "../runtime/telemetry.ts";
import type { Exchange, Peer } from "./exchange.ts";
import type { Session } from "./legacy/session.ts";
import { claimedVersion } from "./modern/envelope.ts";
import { revisions } from "./revisions.ts";

/** A method that a client has made up must not become a metric's label. */
const KNOWN =
  /^(initialize|ping|server\/discover|subscriptions\/listen|logging\/setLevel|completion\/complete|tools\/(list|call)|prompts\/(list|get)|resources\/(list|read|templates\/list|subscribe|unsubscribe)|tasks\/(get|list|result|update|resume|cancel))$/;

/** Begins a request's span, which ends with its exchange. A resource's URI and a session's id are left out, as either can be a secret. */
export function observeRequest(
  runtime: Runtime,
  exchange: Exchange,
  peer: Peer,
  session: Session | undefined,
): Observation {
  const { request } = exchange;
  const { id, method, params } = request;
  const name = typeof params["name"] === "string" ? params["name"] : "";
  const offer = runtime.offer(peer);
  const target =
    method === "tools/call" ? offer.tool(name)?.entry : method === "prompts/get" ? offer.prompt(name) : undefined;
  const operation = requestOperation(KNOWN.test(method) ? method : "_OTHER", target?.name);
  const observation = begin({
    ...operation,
    attributes: {
      ...operation.attributes,
      ...(peer.remote
        ? { "network.transport": "tcp", "network.protocol.name": "http" }
        : { "network.transport": "pipe" }),
    },
    details: { "jsonrpc.request.id": String(id).slice(0, 200), "client.address": peer.address },
    carrier: getOwn(params["_meta"], "traceparent") === undefined ? peer.traceHeaders : params["_meta"],
  });
  exchange.onResponse = (response) => {
    const revision = revisions.get(claimedVersion(request)) ?? session?.revision;
    observation.end({ "mcp.protocol.version": revision?.version, ...outcomeOf(response) });
  };
  return observation;
}

function outcomeOf(response: string | undefined): Attributes {
  if (response === undefined) return { "error.type": "cancelled" };
  if (!response.includes('"error":') && !response.includes('"isError":true')) return {};
  const { error, result } = JSON.parse(response) as { error?: { code: number }; result?: { isError?: boolean } };
  if (error) return { "error.type": String(error.code), "rpc.response.status_code": String(error.code) };
  return result?.isError ? TOOL_ERROR : {};
}
