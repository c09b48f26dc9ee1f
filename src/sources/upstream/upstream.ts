import { ProtocolError } from "@modelcontextprotocol/client";
import type { Context, Logger } from "../../core/context.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import type { ServerLocation } from "../../core/location.ts";
import type { Change } from "../../core/source.ts";
import { Connection, type Fields } from "./connection.ts";
import { isConnectionFault, reasonOf, statusOf } from "./faults.ts";
import { fetchLists, type Lists } from "./lists.ts";
import { labelOf, STREAM_ENDED } from "./transport.ts";

const MAX_WATCHED = 200;

/** Another MCP server, and what it lists. A lost connection is opened again by the next call; no call is ever resent. */
export class Upstream {
  readonly label: string;
  lists: Lists = { tools: [], prompts: [], resources: [], resourceTemplates: [] };
  /** Why some of `lists` could not be fetched. */
  failures: readonly string[] = [];
  onChange: (change: Change) => void = () => {};
  readonly #location: ServerLocation;
  readonly #log: Logger;
  readonly #watched = new Set<string>();
  #current: { connection: Connection; ready: Promise<void> } | undefined;
  #refreshing: Promise<void> = Promise.resolve();
  #isRefreshQueued = false;
  #isClosed = false;

  constructor(location: ServerLocation, log: Logger) {
    this.label = labelOf(location);
    this.#location = location;
    this.#log = log;
  }

  /** Throws an error whose message says why the server cannot be reached. */
  async connect(): Promise<Connection> {
    if (this.#isClosed) throw new Error("Toolwright is shutting down.");
    const { connection, ready } = (this.#current ??= this.#open());
    try {
      await ready;
      return connection;
    } catch (error) {
      await this.#drop(connection);
      throw new Error(`Cannot connect to the server ${this.label}: ${reasonOf(error)}`, { cause: error });
    }
  }

  /** Throws a `ToolError` for whatever goes wrong on the way. If the server refused, its error is the `cause`. */
  async relay(method: string, params: Fields, ctx: Context, tool?: Fields): Promise<Fields> {
    const connection = await this.#connectLive().catch((error: unknown) => {
      throw new ToolError(`${messageOf(error)} The call was not sent.`);
    });
    try {
      return await connection.relay(method, params, ctx, tool);
    } catch (error) {
      if (ctx.signal.aborted || error instanceof ToolError) throw error;
      if (error instanceof ProtocolError && error.code !== STREAM_ENDED)
        throw new ToolError(error.message, { cause: error });
      if (connection.isSessionLost(error)) {
        connection.retire();
        throw new ToolError(
          `The server ${this.label} no longer knows this session: ${reasonOf(error)} ` +
            "The call did not run. The next call reconnects.",
        );
      }
      // A status answers one request. The connection, and other callers' calls on it, are as good as before.
      const status = statusOf(error);
      if (status !== undefined) {
        const fate = status < 500 ? "did not run" : "may or may not have run, and was not sent again";
        throw new ToolError(`The server ${this.label} failed this call: ${reasonOf(error)} The call ${fate}.`);
      }
      if (!isConnectionFault(error)) throw error;
      this.#log("warn", `Lost the server ${this.label}: ${reasonOf(error)}`);
      void this.#drop(connection);
      throw new ToolError(
        `The connection to the server ${this.label} was lost during this call: ${reasonOf(error)} ` +
          "The call may or may not have run, and was not sent again. The next call reconnects.",
      );
    }
  }

  /** Past the limit, the resource that was asked for longest ago makes room. */
  watch(uri: string): void {
    this.#watched.delete(uri);
    this.#watched.add(uri);
    if (this.#watched.size > MAX_WATCHED) {
      const oldest = this.#watched.values().next().value!;
      this.#watched.delete(oldest);
      this.#current?.connection.unwatch(oldest);
    }
    this.#current?.connection.watch(uri);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    if (this.#current) await this.#drop(this.#current.connection);
  }

  /** A call cannot be sent twice, so a server that has restarted is best found out before it is sent. */
  async #connectLive(): Promise<Connection> {
    const connection = await this.connect();
    return (await connection.isLive()) ? connection : this.connect();
  }

  #open(): { connection: Connection; ready: Promise<void> } {
    const connection: Connection = new Connection(this.#location, {
      log: this.#log,
      change: (change) => ("list" in change ? this.#queueRefresh(connection) : this.onChange(change)),
      close: () => this.#forget(connection),
    });
    const ready = connection.open().then(async () => {
      await this.#refresh(connection);
      for (const uri of this.#watched) connection.watch(uri);
    });
    // A refresh that the server asks for meanwhile must not be overtaken by this one.
    this.#refreshing = ready.catch(() => {});
    return { connection, ready };
  }

  #forget(connection: Connection): void {
    if (this.#current?.connection === connection) this.#current = undefined;
  }

  #drop(connection: Connection): Promise<void> {
    this.#forget(connection);
    return connection.close();
  }

  /** One at a time, and at most one waiting, however many notifications come. */
  #queueRefresh(connection: Connection): void {
    if (this.#isRefreshQueued) return;
    this.#isRefreshQueued = true;
    this.#refreshing = this.#refreshing.then(async () => {
      this.#isRefreshQueued = false;
      await this.#refresh(connection).catch((error: unknown) => {
        if (!this.#isClosed) this.#log("warn", `Could not list ${this.label} again: ${reasonOf(error)}`);
      });
    });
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
