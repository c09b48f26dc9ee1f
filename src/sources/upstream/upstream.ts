import { ProtocolError } from "@modelcontextprotocol/client";
import { coalesce } from "../../core/coalesce.ts";
import type { Context } from "../../core/context.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import type { ServerLocation } from "../../core/location.ts";
import type { Logger } from "../../core/log.ts";
import type { Change } from "../../core/source.ts";
import { Connection, type Fields } from "./connection.ts";
import { isConnectionFault, reasonOf, statusOf } from "./faults.ts";
import { fetchLists, type Lists } from "./lists.ts";
import { labelOf, STREAM_ENDED } from "./transport.ts";

const MAX_WATCHED = 200;
const NOT_RUN = "The call did not run.";
const MAY_HAVE_RUN = "The call may or may not have run, and was not sent again.";
const RECONNECTS = "The next call reconnects.";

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
      throw ctx.signal.aborted || error instanceof ToolError ? error : this.#handleFailure(error, connection);
    }
  }

  /** Past the limit, the resource that was asked for longest ago makes room. */
  watch(uri: string): void {
    this.#watched.delete(uri);
    this.#watched.add(uri);
    if (this.#watched.size > MAX_WATCHED) {
      const oldest = this.#watched.values().next().value!;
      this.#watched.delete(oldest);
      this.#current?.connection.subscriptions.delete(oldest);
    }
    this.#current?.connection.subscriptions.add(uri);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    if (this.#current) await this.#drop(this.#current.connection);
  }

  /** Gives up a connection that is at fault. The error that it gives says whether the call may have run. */
  #handleFailure(error: unknown, connection: Connection): unknown {
    if (error instanceof ProtocolError && error.code !== STREAM_ENDED)
      return new ToolError(error.message, { cause: error });
    const [server, reason] = [`server ${this.label}`, reasonOf(error)];
    if (connection.isSessionLost(error)) {
      connection.retire();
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

  /** A call cannot be sent twice, so a server that has restarted is best found out before it is sent. */
  async #connectLive(): Promise<Connection> {
    const connection = await this.connect();
    return (await connection.isLive()) ? connection : this.connect();
  }

  #open(): { connection: Connection; ready: Promise<void> } {
    const connection: Connection = new Connection(this.#location, {
      log: this.#log,
      change: (change) => ("list" in change ? void refreshSoon() : this.onChange(change)),
      close: () => this.#forget(connection),
    });
    const ready = connection.open().then(async () => {
      await this.#refresh(connection);
      for (const uri of this.#watched) connection.subscriptions.add(uri);
    });
    const refreshSoon = coalesce(async () => {
      // The first listing must not overtake one that the server asks for meanwhile.
      await ready;
      await this.#refresh(connection).catch((error: unknown) => {
        if (!this.#isClosed) this.#log("warn", `Could not list ${this.label} again: ${reasonOf(error)}`);
      });
    });
    return { connection, ready };
  }

  #forget(connection: Connection): void {
    if (this.#current?.connection === connection) this.#current = undefined;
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
