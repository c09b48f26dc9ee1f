import { ProtocolError, SdkError, type Transport } from "@modelcontextprotocol/client";
import { Cancellation } from "../../core/cancellation.ts";
import { listNames, type Context } from "../../core/context.ts";
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import { isFolder } from "../paths.ts";
import { callLegacy, callModern, type RelayedCall } from "./calls.ts";
import { isStopped } from "./client-requests.ts";
import { statusOf } from "./failures.ts";
import { envelope, REQUEST_TIMEOUT_MS, shakeHands, type ServerDescription } from "./handshake.ts";
import type { Login } from "./login.ts";
import { Router, type RouterOptions } from "./router.ts";
import { Peer, STREAM_ENDED, type Fields, type RequestOptions } from "./rpc.ts";
import { CommandTransport } from "./stdio.ts";
import { Subscriptions } from "./subscriptions.ts";

export interface ConnectionOptions extends RouterOptions {
  /** The client capabilities to claim. */
  readonly capabilities: Fields;
  readonly prefersLegacy: boolean;
  readonly login: Login | undefined;
  /** Returns the whole environment of a command. */
  environment(): NodeJS.ProcessEnv;
  /** Returns the headers for the next request to a URL. */
  headers(): Promise<Record<string, string>>;
  /** Is called when the connection takes no more calls, whichever side ended it. */
  close(): void;
}

/** The log says so if a command takes longer than this to start. */
const SLOW_START_MS = 30_000;
/** A session that has not answered for this long is pinged before the next call. */
const PING_AFTER_MS = 2000;
const PING_TIMEOUT_MS = 2000;
/** How long a command may stay silent after a call was given up, before it is taken to hang. */
const SILENCE_MS = { afterTimeout: 1000, afterCancel: 10_000 };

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
  readonly #router: Router;
  #peer: Peer | undefined;
  #isClosing = false;
  #isDraining = false;
  #answeredAt = performance.now();
  /** A check that the server is still there. New calls wait for it. */
  #check: Promise<void> | undefined;

  constructor(location: ServerLocation, options: ConnectionOptions) {
    this.#location = location;
    this.#options = options;
    this.#router = new Router(options);
  }

  /** Whether the server can remember something for this connection alone: in its process, its event stream or a session. */
  get keepsState(): boolean {
    return !this.#router.hasCallStreams || this.#hasSession;
  }

  /** Returns how many milliseconds have passed since the last answer, or 0 while a call is in flight. */
  get idleTime(): number {
    return this.#router.isIdle ? performance.now() - this.#answeredAt : 0;
  }

  /** Only HTTP servers of the 2025 protocol versions have sessions. */
  get #hasSession(): boolean {
    return this.#peer?.transport.sessionId !== undefined;
  }

  async open(): Promise<void> {
    const { capabilities, prefersLegacy, label, log } = this.#options;
    const warn = (): void => log("warn", `The server ${label} has not answered yet. It may still be downloading.`);
    const isHttp = "url" in this.#location;
    const warning = isHttp ? undefined : setTimeout(warn, SLOW_START_MS).unref();
    this.server = await shakeHands({
      open: (kind) => this.#openPeer(kind),
      endInput: () => (this.#peer!.transport as CommandTransport).endInput(),
      isHttp,
      capabilities,
      prefersLegacy,
    }).finally(() => clearTimeout(warning));
    this.#peer!.onClose = () => this.drain();
    const changing = listNames.filter((list) => getOwn(this.server.capabilities[list], "listChanged"));
    if (!this.server.isModern || changing.length === 0) return;
    // Without a connection of its own, the end of this stream is the only sign that an HTTP server has gone.
    this.#listen(Object.fromEntries(changing.map((list) => [`${list}ListChanged`, true]))).then(
      () => {
        if (this.#router.hasCallStreams) this.drain();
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

  /** Fetches the caller's roots for a server that has asked for them in vain. It is only for the client on stdio. */
  supplyRoots(ctx: Context): Promise<void> {
    return this.#router.supplyRoots(ctx, () => this.notifyRootsChanged());
  }

  get wantsRoots(): boolean {
    return this.#router.wantsRoots;
  }

  notifyRootsChanged(): void {
    if (!this.server.isModern) void this.#peer?.notify("notifications/roots/list_changed");
  }

  /** Sends a call once, and passes its progress, logs, questions and cancellation between the server and `ctx`. */
  async relay(call: RelayedCall): Promise<Fields> {
    const { ctx } = call;
    if (isStopped(ctx)) throw ctx.signal.reason;
    const router = this.#router;
    const progressToken = router.begin(ctx);
    const send = this.server.isModern ? callModern : callLegacy;
    try {
      return await router.within(ctx, () => send(this.#peer!, call, progressToken));
    } finally {
      this.#answeredAt = performance.now();
      router.end(progressToken);
      if (this.#isDraining) this.drain();
      // A server that does one thing at a time may only be busy with an earlier call.
      if (isStopped(ctx) && !router.hasCallBefore(progressToken))
        this.#startCheck(() => this.#stopIfHung(ctx.signal.reason));
    }
  }

  close(): Promise<void> {
    this.#isDraining = true;
    if (!this.#isClosing) {
      this.#isClosing = true;
      void Promise.resolve(this.#peer?.close()).then(() => {
        this.#router.close();
        this.#onClosed();
      });
    }
    return this.closed;
  }

  /** Stops taking calls, and closes after the last one, since a server that is shutting down still finishes those. */
  drain(): void {
    this.#isDraining = true;
    this.#options.close();
    if (this.#router.isIdle) void this.close();
  }

  async #openPeer(kind: "streamable" | "sse"): Promise<Peer> {
    await this.#peer?.close();
    const transport = await this.#createTransport(kind);
    if (this.#isClosing) throw new Error("the connection was closed.");
    this.#router.hasCallStreams = transport.hasPerRequestStream === true;
    this.#peer = new Peer(transport, this.#router);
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
    this.#options.log("warn", `The server ${this.#options.label} has stopped answering, and is restarted.`);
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
}
