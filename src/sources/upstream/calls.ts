// The requests that make up one call to a wrapped server, in each protocol version.
import { ProtocolError } from "@modelcontextprotocol/client";
import { channelOf, type Context } from "../../core/context.ts";
import { getOwn } from "../../core/json.ts";
import { codes, metaKeys } from "../../core/protocol.ts";
import { currentCarrier } from "../../core/telemetry.ts";
import { headersFor } from "../../schema/header-annotations.ts";
import { answerAll, relayedCapabilities, relayedMeta, TASKS } from "./client-requests.ts";
import { envelope, REQUEST_TIMEOUT_MS } from "./handshake.ts";
import type { Fields, Peer, RequestOptions } from "./rpc.ts";
import { followLegacyTask, followTask, type Send } from "./tasks.ts";

const MAX_ROUNDS = 50;

/** A request that one of our callers makes of a wrapped server. */
export interface RelayedCall {
  readonly method: string;
  readonly params: Fields;
  readonly ctx: Context;
  /** The parts of a tool's listing that decide how it is called. */
  readonly tool?: { readonly name: string; readonly inputSchema: object; readonly isTaskOnly: boolean };
}

/** Makes a call with a protocol version before 2026-07-28. The server's questions arrive meanwhile as requests. */
export async function callLegacy(peer: Peer, call: RelayedCall, progressToken: number): Promise<Fields> {
  const { method, params, ctx, tool } = call;
  const send: Send = (name, fields, isLast) => peer.request(name, fields, optionsFor(ctx, isLast));
  const _meta = { progressToken, ...passedMeta(ctx) };
  const first = await send(method, { _meta, task: tool?.isTaskOnly ? {} : undefined, ...params });
  const taskId = tool?.isTaskOnly ? getOwn(first["task"], "taskId") : undefined;
  const result = taskId === undefined ? first : await followLegacyTask(taskId, send, ctx);
  // In these protocol versions, null is not a value that structured content can have.
  return result["structuredContent"] === null ? { ...result, structuredContent: undefined } : result;
}

/** Makes a call with protocol version 2026-07-28, and repeats it with the caller's answers while the server asks. */
export async function callModern(peer: Peer, call: RelayedCall, progressToken: number): Promise<Fields> {
  const { method, ctx, tool } = call;
  let { params } = call;
  // Each request declares what its own caller is able to answer.
  let capabilities = relayedCapabilities(ctx.client.capabilities);
  const passed = passedMeta(ctx);
  const hasHeaders = tool && peer.transport.hasPerRequestStream;
  const headers = hasHeaders ? headersFor(tool.inputSchema, params["arguments"]) : undefined;
  const send: Send = (name, fields, isLast) => {
    const own = envelope(capabilities);
    own[metaKeys.logLevel] = "debug";
    own["progressToken"] = progressToken;
    const _meta = passed ? { ...passed, ...own } : own;
    return peer.request(name, { _meta, ...fields }, optionsFor(ctx, isLast, headers));
  };
  const retryAsTask = (error: unknown): Promise<Fields> => {
    if (!demandsTasks(error)) throw error;
    // This refusal says that the call has not run.
    capabilities = { ...capabilities, extensions: { ...(capabilities["extensions"] as object), [TASKS]: {} } };
    return send(method, params);
  };

  for (let round = 0; round < MAX_ROUNDS; round++) {
    const result = await send(method, params).catch(retryAsTask);
    if (result["resultType"] === "task") return followTask(result, send, ctx);
    if (result["resultType"] !== "input_required") return result;
    const inputResponses = await answerAll(Object.entries(result["inputRequests"] ?? {}), ctx);
    params = { ...params, requestState: result["requestState"], inputResponses };
  }
  throw new Error(`The server asked more than ${MAX_ROUNDS} rounds of questions.`);
}

/** Returns the caller's own `_meta` and the trace to continue, or undefined if there is neither. */
function passedMeta(ctx: Context): Fields | undefined {
  const meta = relayedMeta(ctx.meta);
  const carrier = currentCarrier();
  return carrier ? { ...meta, ...carrier } : meta;
}

/** Our own time-out, if one is set, applies through the cancellation. */
function optionsFor(ctx: Context, isLast = false, headers?: Record<string, string>): RequestOptions {
  return isLast ? { timeout: REQUEST_TIMEOUT_MS, headers } : { cancellation: channelOf(ctx).cancellation, headers };
}

function demandsTasks(error: unknown): boolean {
  if (!(error instanceof ProtocolError) || error.code !== codes.missingCapability) return false;
  return getOwn(getOwn(getOwn(error.data, "requiredCapabilities"), "extensions"), TASKS) !== undefined;
}
