import type { ProgressUpdate, ListName } from "../core/context.ts";
import { getOwn, preview } from "../core/json.ts";
import type { LogEntry } from "../core/log.ts";
import type { Change } from "../core/source.ts";
import { normalizeUri } from "../core/uri-template.ts";
import type { CallRequest } from "../runtime/call/request.ts";
import type { Exchange } from "./exchange.ts";
import { invalidParams, isId, type Id } from "./jsonrpc.ts";

/** The changes that a client has subscribed to. */
interface Interest {
  readonly lists: readonly ListName[];
  /** The URIs as the client wrote them, by their normal form. */
  readonly resources: ReadonlyMap<string, string>;
}

export function byNormalUri(uris: readonly string[]): Interest["resources"] {
  return new Map(uris.map((uri) => [normalizeUri(uri), uri]));
}

/** The most characters that the URIs of one session's or stream's subscriptions may have together. */
const MAX_SUBSCRIPTIONS_LENGTH = 32_768;

/** Returns the URIs without duplicates. Throws if they are over the limit. */
export function checkSubscriptions(uris: readonly string[]): string[] {
  const unique = [...new Set(uris)];
  if (unique.reduce((size, uri) => size + uri.length + 32, 0) <= MAX_SUBSCRIPTIONS_LENGTH) return unique;
  throw invalidParams("Too many resource subscriptions. Unsubscribe from some first.");
}

/** Returns the notification for `change`, if the client has subscribed to it. */
export function toNotification(change: Change, interest: Interest): { method: string; params?: object } | undefined {
  if ("list" in change) {
    return interest.lists.includes(change.list) ? { method: `notifications/${change.list}/list_changed` } : undefined;
  }
  const uri = interest.resources.get(normalizeUri(change.resource));
  return uri === undefined ? undefined : { method: "notifications/resources/updated", params: { uri } };
}

const severities = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/** Returns the rank of one of MCP's log levels. Throws for any other value. */
export function toSeverity(level: unknown): number {
  const severity = severities.indexOf(level as string);
  if (severity >= 0) return severity;
  throw invalidParams(`The log level ${preview(level)} is not one of ${severities.join(", ")}.`);
}

/** MCP requires progress to rise with each notification, even if only the message has changed. */
const MIN_PROGRESS_STEP = 0.001;

/** Sends one request's progress and logs to the client, as far as it asked for them. */
export class Reporter {
  readonly #exchange: Pick<Exchange, "notify">;
  readonly #token: Id | undefined;
  readonly #threshold: { readonly severity: number };
  #progress = -MIN_PROGRESS_STEP;
  #total: number | undefined;

  /** `meta` is the request's `_meta`, which has its progress token. */
  constructor(exchange: Pick<Exchange, "notify">, meta: CallRequest["meta"], threshold: { readonly severity: number }) {
    const token = getOwn(meta, "progressToken");
    this.#exchange = exchange;
    this.#token = isId(token) ? token : undefined;
    this.#threshold = threshold;
  }

  progress({ percent, message, relayed }: ProgressUpdate): void {
    if (this.#token === undefined) return;
    if (relayed) {
      this.#progress = relayed.progress;
      return this.#exchange.notify("notifications/progress", { progressToken: this.#token, ...relayed, message });
    }
    this.#progress = Math.max(percent ?? 0, Number((this.#progress + MIN_PROGRESS_STEP).toFixed(3)));
    if (percent !== undefined || this.#total !== undefined) this.#total = Math.max(100, this.#progress);
    const params = { progressToken: this.#token, progress: this.#progress, total: this.#total, message };
    this.#exchange.notify("notifications/progress", params);
  }

  log({ level: ours, source, message, data, relayed }: LogEntry): void {
    const level = severities.find((known) => known === relayed?.["level"]) ?? (ours === "warn" ? "warning" : ours);
    if (toSeverity(level) < this.#threshold.severity) return;
    if (relayed) return this.#exchange.notify("notifications/message", { data: null, ...relayed, level });
    const payload = data === undefined || !isJson(data) ? String(message) : { message, data };
    this.#exchange.notify("notifications/message", { level, logger: source, data: payload });
  }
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
