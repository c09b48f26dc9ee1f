import { ProtocolError } from "@modelcontextprotocol/client";
import { coalesce } from "../../core/async.ts";
import type { Share } from "../../core/capacity.ts";
import { callerShareOf, type Context } from "../../core/context.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import type { ServerLocation } from "../../core/location.ts";
import type { Logger } from "../../core/log.ts";
import type { Change } from "../../core/source.ts";
import { Connection, type Fields } from "./connection.ts";
import { fetchLists, ToolChanges, type Lists } from "./lists.ts";
import { MAX_WATCHED, WatchedResources } from "./subscriptions.ts";
import { isConnectionFault, labelOf, reasonOf, statusOf, STREAM_ENDED } from "./transport.ts";

/** How many users can have a connection of their own at one time. */
const MAX_USERS = { processes: 32, sessions: 256 };
/** How long a user's connection must have been idle before it is closed to make room for another's. */
const MIN_IDLE_MS = 10 * 60_000;
/** The key of the connection that gives the lists, and takes the calls of a server that has no users. */
const COMMON = undefined;
const NOT_RUN = "The call did not run.";
const MAY_HAVE_RUN = "The call may or may not have run, and was not sent again.";
const RECONNECTS = "The next call reconnects.";

interface ConnectionEntry {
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
  onChange: (change: Change) => void = () => {};
  readonly #location: ServerLocation;
  readonly #log: Logger;
  readonly #watched = new WatchedResources();
  readonly #entries = new Map<Share, ConnectionEntry>();
  #isClosed = false;

  constructor(location: ServerLocation, log: Logger) {
    this.label = labelOf(location);
    this.#location = location;
    this.#log = log;
  }

  /** Returns the common connection. Throws an error whose message says why the server cannot be reached. */
  async connect(): Promise<Connection> {
    return (await this.#entry(COMMON)).connection;
  }

  /** Throws a `ToolError` for whatever goes wrong on the way. If the server refused, its error is the `cause`. */
  async relay(method: string, params: Fields, ctx: Context, tool?: Fields): Promise<Fields> {
    const connection = await this.#connectionFor(callerShareOf(ctx), tool).catch((error: unknown) => {
      throw new ToolError(`${messageOf(error)} The call was not sent.`);
    });
    try {
      return await connection.relay(method, params, ctx, tool);
    } catch (error) {
      throw ctx.signal.aborted || error instanceof ToolError ? error : this.#handleFailure(error, connection);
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
    await Promise.all([...this.#entries.values()].map(({ connection }) => this.#drop(connection)));
  }

  /** Drops a connection that is at fault, and returns an error that says whether the call may have run. */
  #handleFailure(error: unknown, connection: Connection): unknown {
    if (error instanceof ProtocolError && error.code !== STREAM_ENDED)
      return new ToolError(error.message, { cause: error });
    const server = `server ${this.label}`;
    const reason = reasonOf(error);
    if (connection.isSessionLost(error)) {
      connection.drain();
      return new ToolError(`The ${server} no longer knows this session: ${reason} ${NOT_RUN} ${RECONNECTS}`);
    }
    // A status answers one request. The connection, and other callers' calls on it, are as good as before.
    const status = statusOf(error);
    if (status !== undefined)
      return new ToolError(`The ${server} failed this call: ${reason} ${status < 500 ? NOT_RUN : MAY_HAVE_RUN}`);
    if (!isConnectionFault(error)) return error;
    this.#log("warn", `Lost the ${server}: ${reason}`);
    void this.#drop(connection);
    return new ToolError(
      `The connection to the ${server} was lost during this call: ${reason} ${MAY_HAVE_RUN} ${RECONNECTS}`,
    );
  }

  async #connectionFor(share: Share, tool: Fields | undefined): Promise<Connection> {
    const common = await this.#liveEntry(COMMON);
    if (share === COMMON || !common.connection.keepsState) return common.connection;
    const { connection, toolChanges } = await this.#liveEntry(share);
    if (!tool) return connection;
    const isRedefined = await toolChanges?.isRedefined(tool["name"], this.lists).catch((error: unknown) => {
      if (connection.isSessionLost(error)) connection.drain();
      throw new Error(`Cannot list the tools of the server ${this.label}: ${reasonOf(error)}`, { cause: error });
    });
    // The call's arguments and its consent were judged by the definition that is served.
    if (isRedefined) throw new Error(`The server ${this.label} has changed this tool on your connection alone.`);
    return connection;
  }

  /** A call cannot be sent twice, so a server that has restarted is best found out before it is sent. */
  async #liveEntry(share: Share): Promise<ConnectionEntry> {
    const entry = await this.#entry(share);
    return (await entry.connection.isLive()) ? entry : this.#entry(share);
  }

  async #entry(share: Share): Promise<ConnectionEntry> {
    if (this.#isClosed) throw new Error("Toolwright is shutting down.");
    const entry = this.#entries.get(share) ?? (share === COMMON ? this.#openCommon() : this.#openOwn());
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
    const connection = this.#createConnection(() => void refreshSoon());
    const ready = connection.open().then(async () => {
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
    return { connection, ready, onListChanged: () => void refreshSoon() };
  }

  #openOwn(): ConnectionEntry {
    this.#evictIdle();
    const onListChanged = (): void => {
      toolChanges.onListChanged();
      // The change may hold for everyone, although only this session was told.
      this.#entries.get(COMMON)?.onListChanged();
    };
    const connection = this.#createConnection(onListChanged);
    const toolChanges = new ToolChanges(connection);
    const ready = connection.open().then(() => {
      for (const uri of this.#watched.uris) connection.subscriptions.add(uri);
    });
    return { connection, ready, toolChanges, onListChanged };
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

  #createConnection(onListChanged: () => void): Connection {
    const connection: Connection = new Connection(this.#location, {
      log: this.#log,
      change: (change) => ("list" in change ? onListChanged() : this.onChange(change)),
      close: () => this.#forget(connection),
    });
    return connection;
  }

  #forget(connection: Connection): void {
    for (const [share, entry] of this.#entries) if (entry.connection === connection) this.#entries.delete(share);
  }

  #drop(connection: Connection): Promise<void> {
    this.#forget(connection);
    return connection.close();
  }

  async #refresh(connection: Connection): Promise<void> {
    const before = this.lists;
    const { lists: after, failures } = await fetchLists(connection, before);
    const differs = (field: keyof Lists): boolean => JSON.stringify(before[field]) !== JSON.stringify(after[field]);
    this.lists = after;
    this.failures = failures;
    if (differs("tools")) this.onChange({ list: "tools" });
    if (differs("prompts")) this.onChange({ list: "prompts" });
    if (differs("resources") || differs("resourceTemplates")) this.onChange({ list: "resources" });
  }
}
