/** The severity of a log message. */
export type LogLevel = "debug" | "info" | "warn" | "error";

/** Receives the server's own log. `data` is whatever came with the message, such as an error. */
export type Logger = (level: LogLevel, message: string, data?: unknown) => void;

/** Each method takes a message and, optionally, data to go with it. */
export type Log = Readonly<Record<LogLevel, (message: string, data?: unknown) => void>>;

/** Returns log data with each error in it replaced. Data below `depth` levels is left out. */
export function replaceErrors(data: unknown, replace: (error: Error) => string, depth = 5): unknown {
  if (data instanceof Error) return replace(data);
  // A URL's login and query are left out, because they often hold keys.
  if (data instanceof URL) return `${data.protocol}//${data.host}${data.pathname}`;
  if (typeof data !== "object" || data === null || data instanceof Date) return data;
  if (depth === 0 || ArrayBuffer.isView(data)) return "…";
  const inner = (item: unknown): unknown => replaceErrors(item, replace, depth - 1);
  if (Array.isArray(data) || data instanceof Set || data instanceof Map)
    return Array.from(data as Iterable<unknown>, inner);
  return Object.fromEntries(Object.entries(data).map(([key, item]) => [key, inner(item)]));
}

/** One line that a tool, prompt or resource logs for its caller. */
export interface LogEntry {
  readonly level: LogLevel;
  /** The name of the tool, prompt or resource that wrote it. */
  readonly source: string;
  readonly message: string;
  readonly data?: unknown;
  /** The notification's parameters as a wrapped server sent them. */
  readonly relayed?: Readonly<Record<string, unknown>>;
}
