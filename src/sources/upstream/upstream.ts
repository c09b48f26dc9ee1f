import { ProtocolError, SdkError, SdkErrorCode } from "@modelcontextprotocol/client";
import type { Context, Logger } from "../../core/context.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { member } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import type { Change } from "../../core/source.ts";
import { Connection, type Fields } from "./connection.ts";
import { fetchLists, type Lists } from "./lists.ts";
import { labelOf, STREAM_ENDED } from "./transport.ts";

const MAX_WATCHED = 200;

/** Another MCP server, and what it lists. A lost connection is opened again by the next call; no call is ever resent. */
export class Upstream {
  readonly label: string;
  lists: Lists = { tools: [], prompts: [], resources: [], resourceTemplates: [] };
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
    const connection = await this.connect().catch((error: unknown) => {
      throw new ToolError(`${messageOf(error)} The call was not sent.`);
    });
    try {
      return await connection.relay(method, params, ctx, tool);
    } catch (error) {
      if (ctx.signal.aborted || error instanceof ToolError) throw error;
      if (error instanceof ProtocolError && error.code !== STREAM_ENDED)
        throw new ToolError(error.message, { cause: error });
      if (!isConnectionFault(error)) throw error;
      this.#log("warn", `Lost the server ${this.label}: ${reasonOf(error)}`);
      void this.#drop(connection);
      throw new ToolError(
        `The connection to the server ${this.label} was lost during this call: ${reasonOf(error)} ` +
          "The call may or may not have run, and was not sent again. The next call reconnects.",
      );
    }
  }

  watch(uri: string): void {
    if (this.#watched.has(uri) || this.#watched.size >= MAX_WATCHED) return;
    this.#watched.add(uri);
    this.#current?.connection.watch(uri).catch(() => {});
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    if (this.#current) await this.#drop(this.#current.connection);
  }

  #open(): { connection: Connection; ready: Promise<void> } {
    const connection: Connection = new Connection(this.#location, {
      log: this.#log,
      change: (change) => ("list" in change ? this.#queueRefresh(connection) : this.onChange(change)),
      close: () => this.#forget(connection),
    });
    const ready = connection.open().then(async () => {
      await this.#refresh(connection);
      for (const uri of this.#watched) connection.watch(uri).catch(() => {});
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
    const [before, after] = [this.lists, await fetchLists(connection)];
    const differs = (field: keyof Lists): boolean => JSON.stringify(before[field]) !== JSON.stringify(after[field]);
    this.lists = after;
    if (differs("tools")) this.onChange({ list: "tools" });
    if (differs("prompts")) this.onChange({ list: "prompts" });
    if (differs("resources") || differs("resourceTemplates")) this.onChange({ list: "resources" });
  }
}

/** Anything but an answer that we could not use. */
function isConnectionFault(error: unknown): boolean {
  if (error instanceof SdkError)
    return error.code !== SdkErrorCode.InvalidResult && error.code !== SdkErrorCode.UnsupportedResultType;
  return error instanceof ProtocolError || /^(fetch failed|terminated|Not connected)/.test(messageOf(error));
}

/** In a sentence. Never a response's body, which may quote the credentials that it refuses. */
function reasonOf(error: unknown): string {
  const status = member(member(error, "data"), "status");
  if (status === 401 || status === 403) return `it answered HTTP ${status}. It may need a header with credentials.`;
  if (typeof status === "number") return `it answered HTTP ${status}.`;
  for (let cause = error; cause; cause = member(cause, "cause") ?? member(member(cause, "data"), "cause")) {
    const code = member(cause, "code");
    if (code === "ENOENT") return "there is no such program.";
    if (code === SdkErrorCode.ConnectionClosed) return "it exited, or closed the connection.";
    if (typeof code === "string" && /^(E[A-Z]{4,}$|UND_ERR)/.test(code) && !code.startsWith("ERA")) return `${code}.`;
  }
  return messageOf(error)
    .replace(/\s*\n[^]*/, "")
    .replace(/\.?$/, ".");
}
