import { inspect } from "node:util";
import { replaceErrors, type Logger, type LogLevel } from "../core/log.ts";
import { currentSpan } from "../core/telemetry.ts";
import { printable } from "../core/text.ts";

/** How much of the log may wait for a reader. Some clients never read a server's stderr. */
const MAX_BACKLOG_BYTES = 8 * 1024 * 1024;
let dropped = 0;

/** Logs to stderr, as text on a terminal and otherwise as lines of JSON. `debug` needs TOOLWRIGHT_DEBUG to be set. */
export const stderrLogger: Logger = (level, message, data) => {
  const { TOOLWRIGHT_DEBUG, TOOLWRIGHT_LOG } = process.env;
  if (level === "debug" && !TOOLWRIGHT_DEBUG) return;
  if (process.stderr.writableLength > MAX_BACKLOG_BYTES) {
    dropped++;
    return;
  }
  const isText = TOOLWRIGHT_LOG === "text" || (TOOLWRIGHT_LOG !== "json" && process.stderr.isTTY);
  const format = isText ? asText : asJson;
  if (dropped > 0)
    process.stderr.write(
      `${format("warn", `${dropped} entries of the log were dropped, as nothing was reading it.`, undefined)}\n`,
    );
  dropped = 0;
  try {
    process.stderr.write(`${format(level, message, data)}\n`);
  } catch {
    process.stderr.write(`${format(level, message, "[data that could not be read]")}\n`);
  }
};

function asText(level: LogLevel, message: string, data: unknown): string {
  const details = data === undefined ? "" : `${data instanceof Error ? "\n" : " "}${render(data)}`;
  return printable(`${level}: ${message}${details}`).replaceAll("\n", "\n  ");
}

function asJson(level: LogLevel, message: string, data: unknown): string {
  const details = data instanceof Error ? { error: render(data) } : { data: replaceErrors(data, String) };
  const span = currentSpan();
  const record = {
    time: new Date().toISOString(),
    level,
    message,
    ...details,
    trace_id: span?.traceId,
    span_id: span?.spanId,
  };
  return printable(
    JSON.stringify(record, (_key, value: unknown) => (typeof value === "bigint" ? String(value) : value)),
  );
}

/** Formats log data. An error gives only its stack and causes, since HTTP libraries attach credentials to their errors. */
export function render(data: unknown, causes = 4): string {
  if (!(data instanceof Error)) return inspect(replaceErrors(data, String), { breakLength: Infinity, depth: 4 });
  const cause = data.cause instanceof Error && causes > 0 ? `\nCaused by ${render(data.cause, causes - 1)}` : "";
  return `${data.stack ?? String(data)}${cause}`;
}
