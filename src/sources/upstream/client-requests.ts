import { ProtocolError } from "@modelcontextprotocol/client";
import { channelOf, type Client, type Context } from "../../core/context.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { codes, metaKeys } from "../../core/protocol.ts";
import type { Fields } from "./rpc.ts";

export const TASKS = "io.modelcontextprotocol/tasks";

/** What is claimed for callers who are not known yet. A request that its caller cannot answer is refused then. */
export const ANY_CAPABILITIES: Fields = relayedCapabilities({
  elicitation: { form: {}, url: {} },
  sampling: {},
  roots: {},
});

/** Returns the capabilities of a client that hold for a wrapped server too. Tasks do not, since we follow those ourselves. */
export function relayedCapabilities(capabilities: Client["capabilities"]): Fields {
  const { elicitation, sampling, roots, experimental, extensions } = capabilities;
  return { elicitation, sampling, roots, experimental, extensions: withoutTasks(extensions) };
}

export function withoutTasks(extensions: unknown): Fields | undefined {
  if (!isRecord(extensions)) return undefined;
  const others = Object.entries(extensions).filter(([name]) => name !== TASKS);
  return others.length > 0 ? Object.fromEntries(others) : undefined;
}

/** The keys of `_meta` that describe one connection, and so mean nothing on the next. */
const connectionKeys = new Set(["progressToken", "io.modelcontextprotocol/related-task", ...Object.values(metaKeys)]);

/** Returns the part of a `_meta` that is passed on, if there is any. */
export function relayedMeta(meta: unknown): Fields | undefined {
  if (!isRecord(meta)) return undefined;
  const kept = Object.keys(meta).filter((key) => !connectionKeys.has(key));
  return kept.length > 0 ? Object.fromEntries(kept.map((key) => [key, meta[key]])) : undefined;
}

export function isClientRequest(method: unknown): boolean {
  return method === "elicitation/create" || method === "sampling/createMessage" || method === "roots/list";
}

/** Passes an elicitation, sampling or roots request to our own caller as it is. The server judges the answer. */
export async function relayClientRequest(key: string, request: unknown, ctx: Context): Promise<unknown> {
  const method = getOwn(request, "method");
  if (!isClientRequest(method)) throw new ProtocolError(codes.methodNotFound, `${String(method)} cannot be passed on.`);
  const { _meta, task: _task, ...params } = (getOwn(request, "params") ?? {}) as Fields;
  return channelOf(ctx).request({ key, method: String(method), params, meta: relayedMeta(_meta) });
}

/** Whether a call has been cancelled or has timed out. Unlike `ctx.signal.aborted`, this creates no signal. */
export function isStopped(ctx: Context): boolean {
  return channelOf(ctx).cancellation.reason !== undefined;
}

/** Puts a server's input requests to the caller together, and returns the answers by the same keys. */
export async function answerAll(requests: readonly [string, unknown][], ctx: Context): Promise<Fields> {
  const answers = requests.map(async ([key, request]) => [key, await relayClientRequest(key, request, ctx)] as const);
  return Object.fromEntries(await Promise.all(answers));
}
