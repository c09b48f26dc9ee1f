import type { Progress } from "../core/context.ts";
import { getOwn, preview } from "../core/json.ts";
import type { LogLevel } from "../core/log.ts";
import type { LogEntry } from "../runtime/call/request.ts";
import type { Exchange } from "./exchange.ts";
import { invalidParams, isId, type Id } from "./jsonrpc.ts";

const severities = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/** A level's rank among MCP's. Throws if it is none of them. */
export function toSeverity(level: unknown): number {
  const severity = severities.indexOf(level as string);
  if (severity >= 0) return severity;
  throw invalidParams(`The log level ${preview(level)} is not one of ${severities.join(", ")}.`);
}

/** MCP's progress has to rise with each notification, also when only the message is new. */
const LEAST_RISE = 0.001;

/** Sends one request's progress and logs to the client, as far as it asked for them. */
export class Reporter {
  readonly #exchange: Pick<Exchange, "notify">;
  readonly #token: Id | undefined;
  readonly #threshold: { readonly severity: number };
  #progress = -LEAST_RISE;
  #total: number | undefined;

  constructor(exchange: Pick<Exchange, "request" | "notify">, threshold: { readonly severity: number }) {
    const token = getOwn(exchange.request.params["_meta"], "progressToken");
    this.#exchange = exchange;
    this.#token = isId(token) ? token : undefined;
    this.#threshold = threshold;
  }

  progress({ percent, message }: Progress): void {
    if (this.#token === undefined) return;
    this.#progress = Math.max(percent ?? 0, Number((this.#progress + LEAST_RISE).toFixed(3)));
    if (percent !== undefined || this.#total !== undefined) this.#total = Math.max(100, this.#progress);
    const params = { progressToken: this.#token, progress: this.#progress, total: this.#total, message };
    this.#exchange.notify("notifications/progress", params);
  }

  log({ level: ours, source, message, data }: LogEntry): void {
    const level = wireLevel(ours);
    if (toSeverity(level) < this.#threshold.severity) return;
    const payload = data === undefined || !isJson(data) ? String(message) : { message, data };
    this.#exchange.notify("notifications/message", { level, logger: source, data: payload });
  }
}

function wireLevel(level: LogLevel): string {
  return level === "warn" ? "warning" : level;
}

/** Logging something with a cycle in it must not fail the call. */
function isJson(value: unknown): boolean {
  try {
    JSON.stringify(value);
    return true;
  } catch {
    return false;
  }
}
