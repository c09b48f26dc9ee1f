import { isDeepStrictEqual } from "node:util";
import type { User } from "../../core/access.ts";
import { coalesce } from "../../core/async.ts";
import type { Share } from "../../core/capacity.ts";
import { callerShareOf } from "../../core/context.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import type { Logger } from "../../core/log.ts";
import type { Change, LoneClient } from "../../core/source.ts";
import { checkHeaders, type FirstRequest } from "../locations.ts";
import type { RelayedCall } from "./calls.ts";
import { ANY_CAPABILITIES, relayedCapabilities } from "./client-requests.ts";
import { Connection } from "./connection.ts";
import { explainFailure, labelOf, reasonOf, statusOf } from "./failures.ts";
import type { ServerDescription } from "./handshake.ts";
import { fetchLists, ToolChanges, type Lists } from "./lists.ts";
import type { Login } from "./login.ts";
import type { Fields } from "./rpc.ts";
import { MAX_WATCHED, WatchedResources } from "./subscriptions.ts";

/** How many users can have a connection of their own at one time. */
const MAX_USERS = { processes: 32, sessions: 256 };
/** How long a user's connection must have been idle before it is closed to make room for another's. */
const MIN_IDLE_MS = 10 * 60_000;
/** How long a user's connection may be idle before it is closed in any case. */
const MAX_IDLE_MS = 30 * 60_000;
const IDLE_SWEEP_MS = 60_000;
/** The pause before a server that is down is tried again. It doubles each time. */
const RETRY_MS = { first: 500, most: 30_000 };
/** How long a server may wait for the client's roots before it lists its tools. The client is served after that. */
const EARLY_QUESTION_MS = 1000;
/** The key of the connection that gives the lists, and takes the calls of a server that has no users. */
const COMMON = undefined;

interface UpstreamOptions {
  readonly log: Logger;
  /** Returns the whole environment of a command. */
  environment(): NodeJS.ProcessEnv;
  /** The person's OAuth login, if the server may be given one. */
  readonly login?: Login | undefined;
  /** What the only client has said about itself, if Toolwright serves stdio. */
  readonly firstRequest?: FirstRequest | undefined;
}

interface ConnectionEntry {
  /** The user as their latest call had them, since a token of theirs may have been renewed. */
  readonly holder: { user: User | undefined };
  readonly connection: Connection;
  readonly ready: Promise<void>;
  /** Only a user's own connection has this. Its lists are never served, since they may show that user's data. */
  readonly toolChanges?: ToolChanges;
  onListChanged(): void;
}

/**
 * Another MCP server, and what it lists. Each user has a connection of their own, so that none finds the state that
 * another left. A lost connection is opened again by the next call; no call is ever resent.
 */
export class Upstream {
  readonly label: string;
  lists: Lists = { tools: [], prompts: [], resources: [], resourceTemplates: [] };
  failures: readonly string[] = [];
  /** What the server says about itself. It is undefined until the server has been reached. */
  server: ServerDescription | undefined;
  /** Why the server has not been reached yet. */
  downReason: string;
  onChange: (change: Change) => void = () => {};
  readonly #location: ServerLocation;
  readonly #options: UpstreamOptions;
  readonly #log: Logger;
  readonly #watched = new WatchedResources();
  readonly #entries = new Map<Share, ConnectionEntry>();
  /** The connections that take no more calls, and may not have ended yet. */
  readonly #retired = new Set<Connection>();
  readonly #sweep = setInterval(() => this.#closeIdle(), IDLE_SWEEP_MS).unref();
  #retry: NodeJS.Timeout | undefined;
  #capabilities: Fields;
  #lone: Promise<LoneClient> | undefined;
  #attached: LoneClient | undefined;
  #resolveLone: (client: LoneClient) => void = () => {};
  #onEarlyQuestion: () => void = () => {};
  #isClosed = false;

  constructor(location: ServerLocation, options: UpstreamOptions) {
    const { log, firstRequest } = options;
    this.label = labelOf(location);
    this.downReason = `The server ${this.label} is still starting.`;
    this.#location = location;
    this.#options = options;
    this.#log = log;
    this.#capabilities = firstRequest ? relayedCapabilities(firstRequest.capabilities) : ANY_CAPABILITIES;
    if (firstRequest?.isModern !== false) return;
    this.#lone = new Promise((resolve) => {
      this.#resolveLone = resolve;
    });
  }

  /** Makes the first attempt to connect. If that fails, this rejects, and further attempts follow until one succeeds. */
  start(): Promise<void> {
    const waitsForClient = new Promise<void>((resolve) => {
      this.#onEarlyQuestion = () => void setTimeout(resolve, EARLY_QUESTION_MS).unref();
    });
    return Promise.race([this.#attempt(RETRY_MS.first, () => this.#connectOrLogIn()), waitsForClient]);
  }

  /** Lets the server ask the only client outside calls. It is connected again if we have claimed other capabilities. */
  attach(client: LoneClient): void {
    this.#attached = client;
    this.#resolveLone(client);
    this.#lone = Promise.resolve(client);
    const capabilities = relayedCapabilities(client.capabilities);
    const common = this.#entries.get(COMMON);
    if (isDeepStrictEqual(capabilities, this.#capabilities)) {
      if (common?.connection.wantsRoots) common.connection.notifyRootsChanged();
      return;
    }
    this.#capabilities = capabilities;
    if (!common || !this.server || this.server.isModern) return;
    common.connection.drain();
    this.connect().catch((error: unknown) => this.#log("warn", messageOf(error)));
  }

  notifyRootsChanged(): void {
    for (const { connection } of this.#entries.values()) connection.notifyRootsChanged();
  }

  /** Returns the common connection. Throws an error whose message says why the server cannot be reached. */
  async connect(): Promise<Connection> {
    return (await this.#entry(COMMON)).connection;
  }

  /** Throws a `ToolError` for whatever goes wrong on the way. If the server refused, its error is the `cause`. */
  async relay(call: RelayedCall): Promise<Fields> {
    const { ctx } = call;
    const connection = await this.#connectionFor(call).catch((error: unknown) => {
      throw new ToolError(`${messageOf(error)} The call was not sent.`);
    });
    try {
      if (this.#options.firstRequest?.isModern) await connection.supplyRoots(ctx);
      return await connection.relay(call);
    } catch (error) {
      if (ctx.signal.aborted || error instanceof ToolError) throw error;
      const failure = explainFailure(error, this.label, (cause) => connection.isSessionLost(cause));
      if (failure.warning !== undefined) this.#log("warn", failure.warning);
      // On HTTP each call has a stream of its own, so the other calls in flight may still be answered.
      if (failure.endsConnection) connection.drain();
      throw failure.error;
    }
  }

  /** Subscribes to a resource on every connection. Past the limit, the caller who watches the most loses their oldest. */
  watch(uri: string, share: Share): void {
    const dropped = this.#watched.add(uri, share);
    if (dropped.length > 0)
      this.#log("warn", `A subscription to the server ${this.label} was dropped, because the limit is ${MAX_WATCHED}.`);
    for (const { connection } of this.#entries.values()) {
      for (const old of dropped) connection.subscriptions.delete(old);
      if (!dropped.includes(uri)) connection.subscriptions.add(uri);
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#sweep);
    clearTimeout(this.#retry);
    const open = [...this.#entries.values()].map(({ connection }) => connection);
    await Promise.all([...open, ...this.#retired].map((connection) => this.#drop(connection)));
  }

  /** The browser is opened only at the start, when a person has just asked for this server. */
  async #connectOrLogIn(): Promise<void> {
    const { login } = this.#options;
    try {
      await this.connect();
    } catch (error) {
      if (!login || process.env["CI"] || statusOf(getOwn(error, "cause")) !== 401) throw error;
      this.downReason = `The server ${this.label} is waiting for your login.`;
      const isLoggedIn = await login.logIn(this.label, this.#log).catch((failure: unknown) => {
        throw new Error(`Cannot log in to the server ${this.label}: ${reasonOf(failure)}`, { cause: failure });
      });
      if (!isLoggedIn) throw error;
      await this.connect();
    }
  }

  async #attempt(pause: number, connect: () => Promise<unknown>): Promise<void> {
    try {
      await connect();
    } catch (error) {
      this.downReason = messageOf(error);
      const retry = (): void =>
        void this.#attempt(Math.min(2 * pause, RETRY_MS.most), () => this.connect()).then(
          () => this.#log("info", `The server ${this.label} has been reached.`),
          () => {},
        );
      if (!this.#isClosed) this.#retry = setTimeout(retry, pause).unref();
      throw error;
    }
  }

  async #connectionFor({ ctx, tool }: RelayedCall): Promise<Connection> {
    const location = this.#location;
    const hasOwnHeaders = "url" in location && typeof location.headers === "function";
    // On stdio nothing is shared out, but the local user may still have headers of their own.
    const share = callerShareOf(ctx) ?? (hasOwnHeaders && ctx.user ? String(ctx.user.id) : COMMON);
    if (share === COMMON || location.shared) return (await this.#liveEntry(COMMON)).connection;
    if (!hasOwnHeaders) {
      const common = await this.#liveEntry(COMMON);
      if (!common.connection.keepsState) return common.connection;
    }
    const { connection, toolChanges } = await this.#liveEntry(share, ctx.user);
    if (!tool) return connection;
    const isRedefined = await toolChanges?.isRedefined(tool.name, this.lists).catch((error: unknown) => {
      if (connection.isSessionLost(error)) connection.drain();
      throw new Error(`Cannot list the tools of the server ${this.label}: ${reasonOf(error)}`, { cause: error });
    });
    // The call's arguments and its consent were judged by the definition that is served.
    if (isRedefined) throw new Error(`The server ${this.label} has changed this tool on your connection alone.`);
    return connection;
  }

  /** A call cannot be sent twice, so a server that has restarted is best found out before it is sent. */
  async #liveEntry(share: Share, user?: User): Promise<ConnectionEntry> {
    const entry = await this.#entry(share, user);
    return (await entry.connection.isLive()) ? entry : this.#entry(share, user);
  }

  async #entry(share: Share, user?: User): Promise<ConnectionEntry> {
    if (this.#isClosed) throw new Error("Toolwright is shutting down.");
    const entry = this.#entries.get(share) ?? (share === COMMON ? this.#openCommon() : this.#openOwn(user));
    entry.holder.user = user;
    this.#entries.set(share, entry);
    try {
      await entry.ready;
      return entry;
    } catch (error) {
      await this.#drop(entry.connection);
      throw new Error(`Cannot connect to the server ${this.label}: ${reasonOf(error)}`, { cause: error });
    }
  }

  #openCommon(): ConnectionEntry {
    const holder = { user: undefined };
    // Some programs cannot run twice at a time, so one that is stopping goes first.
    const stopping = "url" in this.#location ? [] : [...this.#retired].filter((old) => old.idleTime > 0);
    const connection = this.#createConnection(holder, () => void refreshSoon());
    const ready = Promise.all(stopping.map((old) => old.close())).then(async () => {
      await connection.open();
      await this.#refresh(connection);
      for (const uri of this.#watched.uris) connection.subscriptions.add(uri);
    });
    const refreshSoon = coalesce(async () => {
      // The first listing must not overtake one that the server asks for meanwhile.
      await ready;
      await this.#refresh(connection).catch((error: unknown) => {
        if (!this.#isClosed) this.#log("warn", `Could not list ${this.label} again: ${reasonOf(error)}`);
      });
    });
    return { holder, connection, ready, onListChanged: () => void refreshSoon() };
  }

  #openOwn(user: User | undefined): ConnectionEntry {
    const holder = { user };
    this.#evictIdle();
    const onListChanged = (): void => {
      toolChanges.onListChanged();
      // The change may hold for everyone, although only this session was told.
      this.#entries.get(COMMON)?.onListChanged();
    };
    const connection = this.#createConnection(holder, onListChanged);
    const toolChanges = new ToolChanges(connection);
    const ready = connection.open().then(() => {
      for (const uri of this.#watched.uris) connection.subscriptions.add(uri);
    });
    return { holder, connection, ready, toolChanges, onListChanged };
  }

  /** Closes a long-idle connection if the limit on users is reached. Throws if none is idle. */
  #evictIdle(): void {
    const limit = "url" in this.#location ? MAX_USERS.sessions : MAX_USERS.processes;
    const own = [...this.#entries].filter(([share]) => share !== COMMON).map(([, { connection }]) => connection);
    if (own.length < limit) return;
    const idlest = own.reduce((one, other) => (other.idleTime > one.idleTime ? other : one));
    if (idlest.idleTime < MIN_IDLE_MS)
      throw new Error(`The server ${this.label} is in use by ${limit} users, which is the limit. Try again later.`);
    void this.#drop(idlest);
  }

  #closeIdle(): void {
    for (const [share, { connection }] of this.#entries)
      if (share !== COMMON && connection.idleTime > MAX_IDLE_MS) void this.#drop(connection);
  }

  async #headersFor(user: User | undefined): Promise<Record<string, string>> {
    const { headers } = this.#location as Extract<ServerLocation, { url: unknown }>;
    if (typeof headers !== "function") return checkHeaders(headers);
    try {
      return checkHeaders(await headers(user));
    } catch (error) {
      if (error instanceof ToolError) throw error;
      // The error's text may hold a token, so only the operator sees it.
      this.#log("error", `The "headers" function of the server ${this.label} failed`, error);
      const hint = user ? "" : " It is called without a user for the lists, and for anonymous callers.";
      throw new ToolError(`Its "headers" function failed.${hint}`);
    }
  }

  #createConnection(holder: ConnectionEntry["holder"], onListChanged: () => void): Connection {
    const connection: Connection = new Connection(this.#location, {
      label: this.label,
      log: this.#log,
      login: this.#options.login,
      capabilities: this.#capabilities,
      prefersLegacy: (this.server ?? this.#options.firstRequest)?.isModern === false,
      environment: () => this.#options.environment(),
      headers: () => this.#headersFor(holder.user),
      attachedClient: () => this.#attached,
      loneClient: () => {
        if (this.#lone && !this.server) this.#onEarlyQuestion();
        return this.#lone;
      },
      change: (change) => ("list" in change ? onListChanged() : this.onChange(change)),
      close: () => this.#forget(connection),
    });
    return connection;
  }

  #forget(connection: Connection): void {
    for (const [share, entry] of this.#entries) if (entry.connection === connection) this.#entries.delete(share);
    this.#retired.add(connection);
    void connection.closed.then(() => this.#retired.delete(connection));
  }

  #drop(connection: Connection): Promise<void> {
    this.#forget(connection);
    return connection.close();
  }

  async #refresh(connection: Connection): Promise<void> {
    const before = this.lists;
    const { lists: after, failures } = await fetchLists(connection, before);
    const differs = (field: keyof Lists): boolean => JSON.stringify(before[field]) !== JSON.stringify(after[field]);
    const isFirst = this.server === undefined;
    this.server = connection.server;
    this.lists = after;
    this.failures = failures;
    if (differs("tools")) this.onChange({ list: "tools" });
    if (differs("prompts")) this.onChange({ list: "prompts" });
    if (differs("resources") || differs("resourceTemplates") || isFirst) this.onChange({ list: "resources" });
  }
}
