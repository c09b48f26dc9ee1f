import { ProtocolError } from "@modelcontextprotocol/client";
import { callerOf, channelOf, type Client, type Context } from "../../core/context.ts";
import { getOwn, isRecord, omitUndefined } from "../../core/json.ts";
import { METHOD_NOT_FOUND, protocolKey, type Fields } from "./rpc.ts";

export const TASKS = protocolKey("tasks");

/** What is claimed for callers who are not known yet. A request that its caller cannot answer is refused then. */
export const ANY_CAPABILITIES: Fields = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };

/** Returns the capabilities of a client that hold for a wrapped server too. Tasks do not, since we follow those ourselves. */
export function relayedCapabilities(capabilities: Client["capabilities"]): Fields {
  const { elicitation, sampling, roots, experimental, extensions } = capabilities;
  return omitUndefined({ elicitation, sampling, roots, experimental, extensions: withoutTasks(extensions) });
}

export function withoutTasks(extensions: unknown): Fields | undefined {
  if (!isRecord(extensions)) return undefined;
  const others = Object.entries(extensions).filter(([name]) => name !== TASKS);
  return others.length > 0 ? Object.fromEntries(others) : undefined;
}

/** The keys of `_meta` that describe one connection, and so mean nothing on the next. */
const connectionKeys = new Set([
  "progressToken",
  ..."protocolVersion clientInfo clientCapabilities serverInfo logLevel related-task subscriptionId"
    .split(" ")
    .map(protocolKey),
]);

/** Returns the part of a `_meta` that is passed on, if there is any. */
export function relayedMeta(meta: unknown): Fields | undefined {
  const kept = Object.entries(isRecord(meta) ? meta : {}).filter(([key]) => !connectionKeys.has(key));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

export function isClientRequest(method: unknown): boolean {
  return method === "elicitation/create" || method === "sampling/createMessage" || method === "roots/list";
}

/** Passes an elicitation, sampling or roots request to our own caller as it is. The server judges the answer. */
export async function relayClientRequest(key: string, request: unknown, ctx: Context): Promise<unknown> {
  const method = getOwn(request, "method");
  if (!isClientRequest(method)) throw new ProtocolError(METHOD_NOT_FOUND, `${String(method)} cannot be passed on.`);
  const { _meta, task: _task, ...params } = (getOwn(request, "params") ?? {}) as Fields;
  return channelOf(ctx).request({ key, method: String(method), params, meta: relayedMeta(_meta) });
}

/** Whether a call has been cancelled or has timed out. Unlike `ctx.signal.aborted`, this creates no signal. */
export function isStopped(ctx: Context): boolean {
  return channelOf(ctx).cancellation.reason !== undefined;
}

/** How long a server is assumed to keep working on a cancelled call. It never says when it has stopped. */
const ABANDONED_CALL_MS = 60_000;

/**
 * Finds the call for a message that names none. One caller must never see what was meant for another, so wherever
 * there is doubt there is no answer.
 */
export class Attribution {
  /** The calls in flight, each with its caller. */
  readonly #calls = new Map<Context, unknown>();
  /** The last two callers to abandon a call. Two are enough to tell whether anyone but the next caller did. */
  #abandoned: { caller: unknown; until: number }[] = [];
  #firstCaller: unknown;
  #isShared = false;

  begin(ctx: Context): void {
    const caller = callerOf(ctx) ?? Symbol("anonymous");
    this.#calls.set(ctx, caller);
    this.#firstCaller ??= caller;
    this.#isShared ||= this.#firstCaller !== caller;
  }

  end(ctx: Context): void {
    const caller = this.#calls.get(ctx);
    this.#calls.delete(ctx);
    if (!isStopped(ctx)) return;
    const others = this.#abandoned.filter((other) => other.caller !== caller);
    this.#abandoned = [...others.slice(-1), { caller, until: performance.now() + ABANDONED_CALL_MS }];
  }

  /** Returns the call that a request belongs to, if the server can be working for only one caller. */
  forQuestion(): Context | undefined {
    const lingering = this.#abandoned.filter(({ until }) => until > performance.now()).map(({ caller }) => caller);
    return new Set([...this.#calls.values(), ...lingering]).size === 1 ? this.#latest : undefined;
  }

  /** Returns the call that a log belongs to. It may be about any past call, so there must have been only one caller. */
  forLog(): Context | undefined {
    return this.#isShared ? undefined : this.#latest;
  }

  get #latest(): Context | undefined {
    return [...this.#calls.keys()].at(-1);
  }
}
