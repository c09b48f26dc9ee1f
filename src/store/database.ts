import { messageOf, SetupError } from "../core/errors.ts";
import { getOwn } from "../core/json.ts";

export type Value = string | number | null;

/**
 * Runs one statement, written in the SQL that both databases share, with `?` for each parameter. In a store's `query`,
 * `:app` stands for the id of the app whose rows it may touch. May throw a `StoreOutage`.
 */
export type Query = <Row = unknown>(sql: string, ...params: Value[]) => Promise<Row[]>;

export interface SqliteStatement {
  all(...params: Value[]): unknown[];
  get(...params: Value[]): unknown;
  run(...params: Value[]): unknown;
}

/** SQLite's own, synchronous interface. Statements are prepared once. */
export interface SqliteConnection {
  readonly exec: (sql: string) => void;
  readonly prepare: (sql: string) => SqliteStatement;
  /** Runs `work` in a write transaction. It must not await, as other callers share the connection. */
  readonly atomically: <Result>(work: () => Result) => Result;
  /** Runs `work` without flushing its commits to disk until a later commit does. Only a power cut can lose them. */
  readonly unsynced: <Result>(work: () => Result) => Result;
}

/** An open connection to either database. */
export interface Database {
  readonly dialect: "sqlite" | "postgres";
  readonly query: Query;
  readonly sqlite?: SqliteConnection;
  hasTable(name: string): Promise<boolean>;
  /** Runs the statements in one transaction, which no other `batch` overlaps. Use it only while opening the store. */
  batch(statements: readonly string[]): Promise<void>;
  /**
   * Like `batch`, for work that also reads. Only PostgreSQL has it. SQLite waits for a lock by blocking the thread, so
   * a transaction that awaits could never end once another connection on that thread waited for it.
   */
  readonly exclusively?: (work: (query: Query) => Promise<void>) => Promise<void>;
  /** Prepares the database for writing, once it is known to be a sound store. Nothing may write before this. */
  adopt(): Promise<void>;
  /** Adds an event and wakes the processes that watch for one. Events become visible in the order of their ids. */
  appendEvent(app: string, origin: string, body: string, expiresAt: number): Promise<void>;
  /** Calls `wake` whenever there may be a new event, until the connection is closed. */
  watchEvents(wake: () => void): Promise<void>;
  close(): Promise<void>;
}

/** Each pattern is matched against a driver's code and message, since SQLite's add-on sometimes gives no code. */
const reasons: readonly [pattern: RegExp, reason: string][] = [
  [/^(53100|ENOSPC|EDQUOT) |^\w+ database or disk is full/, "its disk is full"],
  [/^(58030|EIO|EFBIG) |^\w+ disk I\/O error/, "its disk is full or failing"],
  [/^53\w{3} |^\w+ database is locked/, "it is too busy"],
  [
    /^(08\w{3}|57P0\d|CONNECT(ION)?_\w+|ECONN\w+|EPIPE|ETIMEDOUT|E(HOST|NET)UNREACH|ENOTFOUND|EAI_AGAIN) /,
    "it cannot be reached",
  ],
];

/** The store cannot do its work for now, through no fault of the call. The message is for the operator. */
export class StoreOutage extends SetupError {
  override name = "StoreOutage";
  /** What any caller may be told. It names no path or host. */
  readonly summary: string;

  constructor(message: string, summary: string) {
    super(message);
    this.summary = summary;
  }
}

/** Converts a driver's error to a `StoreOutage` if it may be temporary. Any other error is returned as it is. */
export function asOutage(error: unknown): unknown {
  const code = String(getOwn(error, "code"));
  const reason = reasons.find(([pattern]) => pattern.test(`${code} ${messageOf(error)}`))?.[1];
  if (reason === undefined) return error;
  // A connection that was tried at several addresses fails with no message.
  const detail = error instanceof AggregateError ? code : messageOf(error);
  return new StoreOutage(detail, `The server's store is unavailable: ${reason}. Try again later.`);
}

export interface StoreLocation {
  /** A `postgres://` URL, an absolute path, or `:memory:`. A URL may hold a password, so show `label` instead. */
  readonly address: string;
  readonly label: string;
  readonly isPostgres: boolean;
  /** Whether it is a D1 database, which a Worker reaches as a binding. */
  readonly isBinding?: boolean;
  /** The flag that names the store in a command. There is none if it would show a password or could not work. */
  readonly flag?: string | undefined;
  /** Whether this is the default store, and not one that somebody named. */
  readonly isDefault: boolean;
  /** The value of TOOLWRIGHT_DEPLOYMENT, which keeps apart the state of two installations of one app. */
  readonly deployment?: string | undefined;
  /** A store inside node_modules, which is moved to `address` when that is first opened. */
  readonly former?: string | undefined;
}

/** Connects a store to its database. The drivers in `drivers/` are the only part of the store that needs Node. */
export interface StoreDriver {
  /** Returns false only for a file that is not there yet. */
  exists(): boolean;
  connect(): Promise<Database>;
  /** Returns the keys that encrypt stored values, separated by commas. It is empty if there are none. */
  secrets?(): Promise<string>;
  /** Says why the database will not outlive the process, if connecting had to fall back to memory. */
  notDurableReason?: string | undefined;
}
