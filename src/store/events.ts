import { randomId } from "../core/crypto.ts";
import { messageOf } from "../core/errors.ts";
import type { Logger } from "../core/log.ts";
import type { Database } from "./database.ts";

/** An open store, and the id of the app whose messages these are. */
interface Connection {
  readonly database: Database;
  readonly app: string;
}

const TTL_MS = 30_000;
const BACKPRESSURE_MESSAGES = 200;

/** Sends short-lived messages between the processes of one app. Each receives the others' messages in order. */
export class Events {
  /** The id of this process. */
  readonly node: string = randomId(8);
  readonly #open: () => Promise<Connection>;
  readonly #log: Logger;
  readonly #listeners = new Map<string, Set<(data: never) => void>>();
  #started: Promise<void> | undefined;
  #outbox: Promise<unknown> = Promise.resolve();
  #queued = 0;
  #isFailing = false;
  #lastId = 0;
  #state: "idle" | "reading" | "woken" | "closed" = "idle";

  constructor(open: () => Promise<Connection>, log: Logger) {
    this.#open = open;
    this.#log = log;
  }

  get isStarted(): boolean {
    return this.#started !== undefined;
  }

  /** Whether messages are being published faster than they can be stored. */
  get hasBackpressure(): boolean {
    return this.#queued > BACKPRESSURE_MESSAGES;
  }

  /** Opens the store. Listeners receive every message that is published after this has resolved. */
  start(): Promise<void> {
    this.#started ??= this.#watch().catch((error: unknown) => {
      this.#started = undefined;
      throw error;
    });
    return this.#started;
  }

  /** Subscribes to a topic, without opening the store. Returns a function that ends the subscription. */
  on<Data>(topic: string, listener: (data: Data) => void): () => void {
    const listeners = this.#listeners.get(topic) ?? new Set();
    this.#listeners.set(topic, listeners.add(listener));
    return () => listeners.delete(listener);
  }

  /** Resolves once all that was published has been stored, or has failed to be. */
  async flush(): Promise<void> {
    await this.#outbox;
  }

  /** Sends a message to the other processes. If it cannot be stored, whoever waits for it times out. */
  publish(topic: string, data: object): void {
    const body = JSON.stringify([topic, data]);
    const expiresAt = Date.now() + TTL_MS;
    this.#queued++;
    this.#outbox = this.#outbox.then(() => this.#append(body, expiresAt));
  }

  async close(): Promise<void> {
    this.#state = "closed";
    await this.#outbox;
  }

  async #watch(): Promise<void> {
    const connection = await this.#open();
    const [row] = await connection.database.query<{ id: unknown }>("SELECT MAX(id) AS id FROM toolwright_events");
    this.#lastId = Number(row?.id ?? 0);
    if (this.#state !== "closed") await connection.database.watchEvents(() => void this.#read(connection));
  }

  async #append(body: string, expiresAt: number): Promise<void> {
    try {
      // Expired messages are skipped. While the database is down each attempt is slow, and the queue would only grow.
      if (expiresAt <= Date.now()) return;
      const { database, app } = await this.#open();
      await database.appendEvent(app, this.node, body, expiresAt);
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) this.#log("error", `Could not reach the other processes: ${messageOf(error)}`);
      this.#isFailing = true;
    } finally {
      this.#queued--;
    }
  }

  async #read({ database, app }: Connection): Promise<void> {
    if (this.#state === "reading") this.#state = "woken";
    if (this.#state !== "idle") return;
    this.#state = "reading";
    const sql =
      "SELECT id, CASE WHEN origin = ? OR app <> ? THEN NULL ELSE body END AS body FROM toolwright_events WHERE id > ? ORDER BY id";
    // If the database is down, the next wake-up finds whatever this one missed.
    const rows = await database
      .query<{ id: unknown; body: string | null }>(sql, this.node, app, this.#lastId)
      .catch(() => []);
    for (const { id, body } of rows) {
      this.#lastId = Number(id);
      if (body !== null) this.#deliver(body);
    }
    const state: string = this.#state;
    if (state === "closed") return;
    this.#state = "idle";
    if (state === "woken") await this.#read({ database, app });
  }

  #deliver(body: string): void {
    try {
      const [topic, data] = JSON.parse(body) as [string, never];
      for (const listener of this.#listeners.get(topic) ?? []) listener(data);
    } catch (error) {
      this.#log("error", "Could not handle a message from another process", error);
    }
  }
}
