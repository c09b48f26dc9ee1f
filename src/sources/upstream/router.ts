import { AsyncLocalStorage } from "node:async_hooks";
import { ProtocolError } from "@modelcontextprotocol/client";
import { sleep, until } from "../../core/async.ts";
import { InFlight } from "../../core/capacity.ts";
import { callerOf, channelOf, listNames, type Context } from "../../core/context.ts";
import { getOwn, preview } from "../../core/json.ts";
import type { Logger, LogLevel } from "../../core/log.ts";
import { codes } from "../../core/protocol.ts";
import type { Change, LoneClient } from "../../core/source.ts";
import { isClientRequest, isStopped, relayClientRequest } from "./client-requests.ts";
import type { Fields, PeerHandlers } from "./rpc.ts";

export interface RouterOptions {
  /** The server's name in messages. */
  readonly label: string;
  readonly log: Logger;
  /** Resolves with the only client, if there is one and it can be asked outside a call. */
  loneClient(): Promise<LoneClient> | undefined;
  /** Returns the only client, if it has connected. */
  attachedClient(): LoneClient | undefined;
  change(change: Change): void;
}

const levels: Readonly<Record<string, LogLevel>> = { debug: "debug", info: "info", notice: "info", warning: "warn" };
/** How long a server is assumed to keep working on a cancelled call. It never says when it has stopped. */
const ABANDONED_CALL_MS = 60_000;
/** How long a call waits for a server to ask for roots again, and then to apply them, which it does not confirm. */
const ROOTS_WAIT_MS = { asking: 1000, applying: 200 };

/**
 * Passes the progress, logs, questions and changes that arrive on one connection to the call or client that they are
 * for. One caller must never see what was meant for another, so a message that names no call is passed on only if there
 * is no doubt.
 */
export class Router implements PeerHandlers {
  /** Whether each call has a stream of its own, as on Streamable HTTP. */
  hasCallStreams = false;
  /** Whether the server's last request for roots had to be refused. */
  wantsRoots = false;
  readonly #options: RouterOptions;
  /** The calls in flight, by their progress tokens. */
  readonly #calls = new InFlight<{ readonly ctx: Context; readonly caller: unknown }>();
  /** What a server sends on a call's own stream arrives in that call's async context. */
  readonly #current = new AsyncLocalStorage<Context>();
  /** The last two callers to abandon a call. Two are enough to tell whether anyone but the next caller did. */
  #abandoned: { caller: unknown; until: number }[] = [];
  #firstCaller: unknown;
  #isShared = false;
  #questions = 0;
  /** The answer that `supplyRoots` has ready. */
  #roots: unknown;

  constructor(options: RouterOptions) {
    this.#options = options;
  }

  get isIdle(): boolean {
    return this.#calls.size === 0;
  }

  /** Registers a call, and returns its progress token. */
  begin(ctx: Context): number {
    const caller = callerOf(ctx) ?? Symbol("anonymous");
    this.#firstCaller ??= caller;
    this.#isShared ||= this.#firstCaller !== caller;
    return this.#calls.add({ ctx, caller });
  }

  /** Runs `send`, so that whatever arrives on the streams of its requests goes to `ctx`. */
  within<Result>(ctx: Context, send: () => Result): Result {
    return this.hasCallStreams ? this.#current.run(ctx, send) : send();
  }

  end(progressToken: number): void {
    const { ctx, caller } = this.#calls.get(progressToken)!;
    this.#calls.delete(progressToken);
    if (!isStopped(ctx)) return;
    const others = this.#abandoned.filter((other) => other.caller !== caller);
    this.#abandoned = [...others.slice(-1), { caller, until: performance.now() + ABANDONED_CALL_MS }];
  }

  hasCallBefore(progressToken: number): boolean {
    const [oldest = Infinity] = this.#calls.ids();
    return oldest < progressToken;
  }

  /**
   * Gives a server the roots that it asked for when nobody could be asked. With protocol version 2026-07-28 a client
   * answers only during a call, so this runs ahead of one. `announce` tells the server to ask again.
   */
  async supplyRoots(ctx: Context, announce: () => void): Promise<void> {
    if (!this.wantsRoots || !ctx.client.capabilities.roots) return;
    this.#roots = await relayClientRequest("roots", { method: "roots/list" }, ctx).catch(() => undefined);
    if (this.#roots === undefined) return;
    announce();
    await until(() => !this.wantsRoots, ROOTS_WAIT_MS.asking);
    this.wantsRoots = false;
    await sleep(ROOTS_WAIT_MS.applying);
    this.#roots = undefined;
  }

  close(): void {
    // Before Node 24, a storage that is not disabled is kept for good, and slows down every promise.
    this.#current.disable();
  }

  async request(method: string, params: Fields): Promise<unknown> {
    if (method === "ping") return {};
    if (!isClientRequest(method)) throw new ProtocolError(codes.methodNotFound, "Method not found");
    const ctx = this.#current.getStore() ?? this.#callThatAsks();
    // Roots belong to the client and not to a call, which may end before they arrive.
    const lone = !ctx || method === "roots/list" ? this.#options.loneClient() : undefined;
    if (method === "roots/list") this.wantsRoots = !lone && !ctx && this.#roots === undefined;
    if (method === "roots/list" && this.#roots !== undefined) return this.#roots;
    if (lone) return (await lone).request(method, params);
    if (ctx) return relayClientRequest(`question-${++this.#questions}`, { method, params }, ctx);
    const fix = this.hasCallStreams
      ? "Send it on the stream of its call: in the official SDKs, with relatedRequestId."
      : "On stdio, only MCP 2026-07-28 says which call is asking.";
    throw new Error(`Toolwright cannot tell which of its callers this request is for. ${fix}`);
  }

  notification(method: string, params: Fields): void {
    const list = listNames.find((name) => method === `notifications/${name}/list_changed`);
    if (list) return this.#options.change({ list });
    switch (method) {
      case "notifications/resources/updated":
        return this.#options.change({ resource: String(params["uri"]) });
      case "notifications/progress":
        return this.#onProgress(params);
      case "notifications/message":
        return this.#onLog(params);
      case "notifications/elicitation/complete":
        this.#options.attachedClient()?.notify(method, params);
    }
  }

  #onProgress({ progressToken, progress, total, message }: Fields): void {
    const ctx = this.#calls.get(Number(progressToken))?.ctx;
    if (!ctx) return;
    const text = typeof message === "string" ? message : undefined;
    if (typeof progress !== "number") return ctx.progress({ message: text });
    const relayed = { progress, total: typeof total === "number" ? total : undefined };
    const percent = relayed.total ? Math.min(100, (100 * progress) / relayed.total) : undefined;
    channelOf(ctx).progress({ percent, message: text, relayed });
  }

  #onLog(params: Fields): void {
    const { level, data } = params;
    const ours = (getOwn(levels, String(level)) as LogLevel | undefined) ?? "error";
    const message = typeof data === "string" ? data : preview(data, 10_000);
    // A log may be about any past call, so there must have been only one caller.
    const ctx = this.#current.getStore() ?? (this.#isShared ? undefined : this.#latestCall());
    const source = ctx ? channelOf(ctx).name : this.#options.label;
    const entry = { level: ours, source, message, relayed: params };
    if (ctx) return channelOf(ctx).log(entry);
    this.#options.log(ours, `${source}: ${message}`);
    this.#options.attachedClient()?.log(entry);
  }

  /** Returns the call that a request belongs to, if the server can be working for only one caller. */
  #callThatAsks(): Context | undefined {
    const lingering = this.#abandoned.filter((call) => call.until > performance.now());
    const callers = new Set([...this.#calls.items(), ...lingering].map(({ caller }) => caller));
    return callers.size === 1 ? this.#latestCall() : undefined;
  }

  #latestCall(): Context | undefined {
    return this.#calls.items().at(-1)?.ctx;
  }
}
