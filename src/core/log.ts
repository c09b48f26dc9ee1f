export type LogLevel = "debug" | "info" | "warn" | "error";

/** Receives the server's own log. `data` is whatever came with the message, such as an error. */
export type Logger = (level: LogLevel, message: string, data?: unknown) => void;

/** Each method takes a message and, optionally, data to go with it. */
export type Log = Readonly<Record<LogLevel, (message: string, data?: unknown) => void>>;
