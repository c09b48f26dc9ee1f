import { getOwn } from "../core/json.ts";
import { begin, type Attributes, type Observation } from "../core/telemetry.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { requestOperation, TOOL_ERROR } from "../runtime/telemetry.ts";
import type { Channel } from "./dispatcher.ts";
import type { Exchange, Outcome } from "./exchange.ts";
import { claimedVersion } from "./jsonrpc.ts";
import type { MethodTable } from "./methods.ts";
import { revisions } from "./revisions.ts";

/** The methods that are handled outside the method table. A made-up method must not become a metric's label. */
const PROTOCOL_METHODS =
  /^(initialize|ping|server\/discover|subscriptions\/listen|logging\/setLevel|resources\/(un)?subscribe)$/;

/** Begins a request's span, which ends with its exchange. A resource's URI and a session's id are left out, as either can be a secret. */
export function traceRequest(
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

function attributesOf({ result, error }: Outcome): Attributes {
  if (error) return { "error.type": String(error.code), "rpc.response.status_code": String(error.code) };
  if (!result) return { "error.type": "cancelled" };
  return getOwn(result, "isError") ? TOOL_ERROR : {};
}
