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
  /** What `work` commits before it awaits is not flushed to disk until a later commit is. Only a power cut can lose it. */
  readonly unsynced: <Result>(work: () => Result) => Result;
}

/** An open connection to either database. */
export interface Database {
  readonly dialect: "sqlite" | "postgres";
  readonly query: Query;
  readonly sqlite?: SqliteConnection;
  hasTable(name: string): Promise<boolean>;
  /** Runs `work` in a transaction that no other process's `exclusively` overlaps. Only for use while opening. */
  exclusively(work: (query: Query) => Promise<void>): Promise<void>;
  /** Called once the store is known to be ours and sound. Nothing before this may write. */
  adopt(): Promise<void>;
  /** Adds an event, such that ids become visible in their order, and wakes those who wait for one. */
  appendEvent(app: string, origin: string, body: string, expiresAt: number): Promise<void>;
  /** Calls `wake` whenever there may be a new event, until the connection is closed. */
  watchEvents(wake: () => void): Promise<void>;
  close(): Promise<void>;
}
