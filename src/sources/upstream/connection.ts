import { AsyncLocalStorage } from "node:async_hooks";
import { ProtocolError, SdkError, type Transport } from "@modelcontextprotocol/client";
import { sleep, until } from "../../core/async.ts";
import { Cancellation } from "../../core/cancellation.ts";
import { channelOf, listNames, type Context } from "../../core/context.ts";
import { SetupError } from "../../core/errors.ts";
import { getOwn, isRecord, preview } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import type { Logger, LogLevel } from "../../core/log.ts";
import { digitsOf } from "../../core/numerals.ts";
import type { Change, LoneClient } from "../../core/source.ts";
import { currentCarrier } from "../../core/telemetry.ts";
import { isFolder } from "../paths.ts";
import {
  Attribution,
  isClientRequest,
  isStopped,
  relayClientRequest,
  relayedCapabilities,
  relayedMeta,
  TASKS,
} from "./client-requests.ts";
import { labelOf, statusOf } from "./failures.ts";
import { envelope, REQUEST_TIMEOUT_MS, shakeHands, type ServerDescription } from "./handshake.ts";
import type { Login } from "./login.ts";
import { METHOD_NOT_FOUND, Peer, protocolKey, STREAM_ENDED, type Fields, type RequestOptions } from "./rpc.ts";
import { CommandTransport } from "./stdio.ts";
import { Subscriptions } from "./subscriptions.ts";
import { answerAll, followLegacyTask, followTask, type Send } from "./tasks.ts";

export interface ConnectionOptions {
  /** The client capabilities to claim. */
  readonly capabilities: Fields;
  readonly prefersLegacy: boolean;
  readonly login: Login | undefined;
  /** Returns the whole environment of a command. */
  environment(): NodeJS.ProcessEnv;
  /** Returns the headers for the next request to a URL. */
  headers(): Promise<Record<string, string>>;
  /** Resolves with the only client, if there is one and it can be asked outside a call. */
  loneClient(): Promise<LoneClient> | undefined;
  /** Returns the only client, if it has connected. */
  attachedClient(): LoneClient | undefined;
  change(change: Change): void;
  /** Is called when the connection takes no more calls, whichever side ended it. */
  close(): void;
  readonly log: Logger;
}

/** The parts of a tool's listing that decide how it is called. */
export interface CalledTool {
  readonly name: string;
  readonly inputSchema: unknown;
  readonly isTaskOnly?: boolean;
}

const levels: Readonly<Record<string, LogLevel>> = { debug: "debug", info: "info", notice: "info", warning: "warn" };
const LOG_LEVEL = protocolKey("logLevel");
const MAX_ROUNDS = 50;
export const MISSING_CAPABILITY = -32_021;
/** A session that has not answered for this long is pinged before the next call. */
const PING_AFTER_MS = 2000;
const PING_TIMEOUT_MS = 2000;
/** How long a command may stay silent after a call was given up, before it is taken to hang. */
const SILENCE_MS = { afterTimeout: 1000, afterCancel: 10_000 };

/** How long a call waits for a server to ask for roots again, and then to apply them, which it does not confirm. */
const ROOTS_WAIT_MS = { asking: 1000, applying: 200 };

/** One connection to another MCP server. It is never reopened. */
export class Connection {
  readonly subscriptions = new Subscriptions((uri) => this.#subscribe(uri));
  server: ServerDescription = { info: {}, instructions: undefined, capabilities: {}, isModern: false };
  #onClosed: () => void = () => {};
  /** Resolves once the server's process or session has ended. */
  readonly closed = new Promise<void>((resolve) => {
    this.#onClosed = resolve;
  });
  readonly #location: ServerLocation;
  readonly #options: ConnectionOptions;
  /** The calls in flight, by their progress tokens, which rise. */
  readonly #calls = new Map<number, Context>();
  /** On Streamable HTTP, what a server sends during a call arrives on that call's own stream, and so in its async context. */
  readonly #current = new AsyncLocalStorage<Context>();
  readonly #attribution = new Attribution();
  #peer: Peer | undefined;
  #isClosing = false;
  #count = 0;
  /** Whether the server's last request for roots had to be refused. */
  #wantsRoots = false;
  /** The answer that `supplyRoots` has ready. */
  #roots: unknown;
  #isDraining = false;
  #answeredAt = performance.now();
  /** A check that the server is still there. New calls wait for it. */
  #check: Promise<void> | undefined;

  constructor(location: ServerLocation, options: ConnectionOptions) {
    this.#location = location;
    this.#options = options;
  }

  /** Whether the server can remember something for this connection alone: in its process, its event stream or a session. */
  get keepsState(): boolean {
    return !this.#hasCallStreams || this.#hasSession;
  }

  /** Returns how many milliseconds have passed since the last answer, or 0 while a call is in flight. */
  get idleTime(): number {
    return this.#calls.size > 0 ? 0 : performance.now() - this.#answeredAt;
  }

  get #hasCallStreams(): boolean {
    return this.#peer?.transport.hasPerRequestStream === true;
  }

  /** Only HTTP servers of the 2025 protocol versions have sessions. */
  get #hasSession(): boolean {
    return this.#peer?.transport.sessionId !== undefined;
  }

  async open(): Promise<void> {
    const { capabilities, prefersLegacy } = this.#options;
    const isHttp = "url" in this.#location;
    this.server = await shakeHands({ open: (kind) => this.#openPeer(kind), isHttp, capabilities, prefersLegacy });
    this.#peer!.onClose = () => this.drain();
    const changing = listNames.filter((list) => getOwn(this.server.capabilities[list], "listChanged"));
    if (!this.server.isModern || changing.length === 0) return;
    // Without a connection of its own, the end of this stream is the only sign that an HTTP server has gone.
    this.#listen(Object.fromEntries(changing.map((list) => [`${list}ListChanged`, true]))).then(
      () => {
        if (this.#hasCallStreams) this.drain();
      },
      (error: unknown) => {
        if (getOwn(error, "code") === STREAM_ENDED) this.drain();
      },
    );
  }

  /** The specification says 404 for a session that is not known; servers built on the official SDKs often say 400. */
  isSessionLost(error: unknown): boolean {
    return this.#hasSession && [400, 404].includes(statusOf(error) ?? 0);
  }

  /** Whether this connection can take a call. A session that has been idle is pinged first. */
  async isLive(): Promise<boolean> {
    if (this.#hasSession && performance.now() - this.#answeredAt > PING_AFTER_MS) this.#startCheck(() => this.#ping());
    await this.#check;
    return !this.#isDraining;
  }

  /** Sends a request that belongs to no call. */
  request(
    method: string,
    params: Fields = {},
    options: RequestOptions = { timeout: REQUEST_TIMEOUT_MS },
  ): Promise<Fields> {
    const sent = this.server.isModern ? { ...params, _meta: envelope(this.#options.capabilities) } : params;
    return this.#peer!.request(method, sent, options);
  }

  /**
   * Gives a server the roots that it asked for when nobody could be asked. With protocol version 2026-07-28 a client
   * answers only during a call, so this runs ahead of one, and only for the client on stdio.
   */
  async supplyRoots(ctx: Context): Promise<void> {
    if (!this.#wantsRoots || !ctx.client.capabilities.roots) return;
    this.#roots = await relayClientRequest("roots", { method: "roots/list" }, ctx).catch(() => undefined);
    if (this.#roots === undefined) return;
    this.notifyRootsChanged();
    await until(() => !this.#wantsRoots, ROOTS_WAIT_MS.asking);
    this.#wantsRoots = false;
    await sleep(ROOTS_WAIT_MS.applying);
    this.#roots = undefined;
  }

  get wantsRoots(): boolean {
    return this.#wantsRoots;
  }

  notifyRootsChanged(): void {
    if (!this.server.isModern) void this.#peer?.notify("notifications/roots/list_changed");
  }

  /** Sends a call once, and passes its progress, logs, questions and cancellation between the server and `ctx`. */
  async relay(method: string, params: Fields, ctx: Context, tool?: CalledTool): Promise<Fields> {
    if (isStopped(ctx)) throw ctx.signal.reason;
    const progressToken = ++this.#count;
    this.#calls.set(progressToken, ctx);
    this.#attribution.begin(ctx);
    try {
      const meta = { ...relayedMeta(ctx.meta), ...currentCarrier(), progressToken };
      const call = (): Promise<Fields> =>
        this.server.isModern
          ? this.#callModern(method, params, meta, ctx, tool)
          : this.#callLegacy(method, params, meta, ctx, tool);
      return await (this.#hasCallStreams ? this.#current.run(ctx, call) : call());
    } finally {
      this.#answeredAt = performance.now();
      this.#calls.delete(progressToken);
      this.#attribution.end(ctx);
      if (this.#isDraining) this.drain();
      // A server that does one thing at a time may only be busy with an earlier call.
      if (isStopped(ctx) && [...this.#calls.keys()].every((token) => token > progressToken))
        this.#startCheck(() => this.#stopIfHung(ctx.signal.reason));
    }
  }

  close(): Promise<void> {
    this.#isDraining = true;
    if (!this.#isClosing) {
      this.#isClosing = true;
      void Promise.resolve(this.#peer?.close()).then(() => {
        // Before Node 24, a storage that is not disabled is kept for good, and slows down every promise.
        this.#current.disable();
        this.#onClosed();
      });
    }
    return this.closed;
  }

  /** Stops taking calls, and closes after the last one, since a server that is shutting down still finishes those. */
  drain(): void {
    this.#isDraining = true;
    this.#options.close();
    if (this.#calls.size === 0) void this.close();
  }

  async #callLegacy(method: string, params: Fields, _meta: Fields, ctx: Context, tool?: CalledTool): Promise<Fields> {
    const send: Send = (name, fields, isLast) => this.#peer!.request(name, fields, optionsFor(ctx, isLast));
    const first = await send(method, { ...params, _meta, ...(tool?.isTaskOnly && { task: {} }) });
    const taskId = tool?.isTaskOnly ? getOwn(first["task"], "taskId") : undefined;
    const result = taskId === undefined ? first : await followLegacyTask(taskId, send, ctx);
    return { ...result, structuredContent: result["structuredContent"] ?? undefined };
  }

  async #callModern(method: string, params: Fields, meta: Fields, ctx: Context, tool?: CalledTool): Promise<Fields> {
    // Each request declares what its own caller is able to answer.
    let capabilities = relayedCapabilities(ctx.client.capabilities);
    const headers = tool && this.#hasCallStreams ? mirroredHeaders(tool.inputSchema, params["arguments"]) : undefined;
    const send: Send = (name, fields, isLast) => {
      const _meta = { [LOG_LEVEL]: "debug", ...meta, ...envelope(capabilities) };
      return this.#peer!.request(name, { _meta, ...fields }, { headers, ...optionsFor(ctx, isLast) });
    };
    let retry = {};
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const result = await send(method, { ...params, ...retry }).catch((error: unknown) => {
        if (!demandsTasks(error)) throw error;
        // This refusal says that the call has not run.
        capabilities = { ...capabilities, extensions: { ...(capabilities["extensions"] as object), [TASKS]: {} } };
        return send(method, { ...params, ...retry });
      });
      if (result["resultType"] === "task") return followTask(result, send, ctx);
      if (result["resultType"] !== "input_required") return result;
      const inputResponses = await answerAll(Object.entries(result["inputRequests"] ?? {}), ctx);
      retry = { requestState: result["requestState"], inputResponses };
    }
    throw new Error(`The server asked more than ${MAX_ROUNDS} rounds of questions.`);
  }

  async #openPeer(kind: "streamable" | "sse"): Promise<Peer> {
    await this.#peer?.close();
    const transport = await this.#createTransport(kind);
    if (this.#isClosing) throw new Error("the connection was closed.");
    this.#peer = new Peer(transport, {
      request: (method, params) => this.#answer(method, params),
      notification: (method, params) => this.#onNotification(method, params),
    });
    await transport.start();
    return this.#peer;
  }

  async #createTransport(kind: "streamable" | "sse"): Promise<Transport> {
    const location = this.#location;
    if ("url" in location) {
      const { createHttpTransport } = await import("./http.ts");
      return createHttpTransport(
        { url: location.url, login: this.#options.login, headers: () => this.#options.headers() },
        kind,
      );
    }
    const { command, cwd } = location;
    // Node would report that the program is missing.
    if (cwd !== undefined && !isFolder(cwd)) throw new SetupError(`there is no folder ${cwd} to start it in.`);
    return new CommandTransport({ command, cwd, env: this.#options.environment() });
  }

  #startCheck(check: () => Promise<void>): void {
    this.#check ??= check().finally(() => {
      this.#check = undefined;
    });
  }

  async #ping(): Promise<void> {
    try {
      await this.request("ping", {}, { timeout: PING_TIMEOUT_MS });
    } catch (error) {
      // A server that is busy, or that does not know `ping`, is still there.
      const isUnreachable = !(error instanceof SdkError || error instanceof ProtocolError);
      if (isUnreachable || this.isSessionLost(error)) this.drain();
    }
    this.#answeredAt = performance.now();
  }

  /** Stops a command that says nothing at all. It is asked for its tools, since not every server answers a ping. */
  async #stopIfHung(reason: unknown): Promise<void> {
    const peer = this.#peer!;
    if (!(peer.transport instanceof CommandTransport) || this.#isClosing) return;
    const timeout =
      reason instanceof Error && reason.name === "TimeoutError" ? SILENCE_MS.afterTimeout : SILENCE_MS.afterCancel;
    const askedAt = performance.now();
    await this.request("tools/list", {}, { timeout }).catch(() => {});
    if (peer.heardAt > askedAt || peer.isClosed) return;
    this.#options.log("warn", `The server ${labelOf(this.#location)} has stopped answering, and is restarted.`);
    await peer.transport.terminate();
    await this.close();
  }

  #listen(notifications: Fields, cancellation?: Cancellation): Promise<unknown> {
    return this.request("subscriptions/listen", { notifications }, { cancellation });
  }

  /** Nothing waits for a subscription, so a refusal is ignored. */
  #subscribe(uri: string): (() => void) | undefined {
    if (!getOwn(this.server.capabilities["resources"], "subscribe")) return undefined;
    if (this.server.isModern) {
      const cancellation = new Cancellation();
      this.#listen({ resourceSubscriptions: [uri] }, cancellation).catch(() => {});
      return () => cancellation.cancel("client-cancelled");
    }
    this.request("resources/subscribe", { uri }).catch(() => {});
    return () => void this.request("resources/unsubscribe", { uri }).catch(() => {});
  }

  async #answer(method: string, params: Fields): Promise<unknown> {
    if (method === "ping") return {};
    if (!isClientRequest(method)) throw new ProtocolError(METHOD_NOT_FOUND, "Method not found");
    const ctx = this.#current.getStore() ?? this.#attribution.forQuestion();
    // Roots belong to the client and not to a call, which may end before they arrive.
    const lone = !ctx || method === "roots/list" ? this.#options.loneClient() : undefined;
    if (method === "roots/list") this.#wantsRoots = !lone && !ctx && this.#roots === undefined;
    if (method === "roots/list" && this.#roots !== undefined) return this.#roots;
    if (lone) return (await lone).request(method, params);
    if (ctx) return relayClientRequest(`question-${++this.#count}`, { method, params }, ctx);
    const fix = this.#hasCallStreams
      ? "Send it on the stream of its call: in the official SDKs, with relatedRequestId."
      : "On stdio, only MCP 2026-07-28 says which call is asking.";
    throw new Error(`Toolwright cannot tell which of its callers this request is for. ${fix}`);
  }

  #onNotification(method: string, params: Fields): void {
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
    const ctx = this.#calls.get(Number(progressToken));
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
    const ctx = this.#current.getStore() ?? this.#attribution.forLog();
    const source = ctx ? channelOf(ctx).name : labelOf(this.#location);
    const entry = { level: ours, source, message, relayed: params };
    if (ctx) return channelOf(ctx).log(entry);
    this.#options.log(ours, `${source}: ${message}`);
    this.#options.attachedClient()?.log(entry);
  }
}

/** Our own time-out, if one is set, applies through the cancellation. */
function optionsFor(ctx: Context, isLast = false): RequestOptions {
  return isLast ? { timeout: REQUEST_TIMEOUT_MS } : { cancellation: channelOf(ctx).cancellation };
}

function demandsTasks(error: unknown): boolean {
  if (!(error instanceof ProtocolError) || error.code !== MISSING_CAPABILITY) return false;
  return getOwn(getOwn(getOwn(error.data, "requiredCapabilities"), "extensions"), TASKS) !== undefined;
}

/** Returns the headers that repeat the arguments which a schema marks with `x-mcp-header`. */
function mirroredHeaders(schema: unknown, args: unknown): Record<string, string> {
  const properties = getOwn(schema, "properties");
  const headers: Record<string, string> = {};
  for (const [key, value] of Object.entries(isRecord(args) ? args : {})) {
    const property = getOwn(properties, key);
    const name = getOwn(property, "x-mcp-header");
    if (typeof name !== "string") {
      if (property !== undefined) Object.assign(headers, mirroredHeaders(property, value));
      continue;
    }
    const text = digitsOf(value) ?? (typeof value === "object" ? undefined : String(value as string));
    if (text === undefined) continue;
    const isSafe = /^[!-~]([ -~]*[!-~])?$/.test(text) && !text.startsWith("=?base64?");
    headers[`mcp-param-${name}`] = isSafe ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
  }
  return headers;
}
