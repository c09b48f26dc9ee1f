import type { Refusal } from "../access/authenticate.ts";
import { withoutCredentials, type RequestHead } from "../access/credentials.ts";
import { unref } from "../core/async.ts";
import { shorten } from "../core/text.ts";
import type { RuntimeDeps } from "./deps.ts";

export type RecordRefusal = (refusal: Omit<Refusal, "message">, request: RequestHead) => void;

const WINDOW_MS = 60_000;
/** How many different reasons of one outcome are logged in a window. */
const LOGGED_REASONS = 10;
/** How many refusals of one outcome get their own audit record in a window. */
const AUDITED_REFUSALS = 60;
const MAX_REASON_LENGTH = 500;

/** The refusals of one outcome since its window began. */
interface Window {
  readonly loggedReasons: Set<string>;
  count: number;
}

/**
 * Logs and audits the HTTP requests that are refused before their caller is known. Anyone can send these, so repeats
 * are only counted: a flood must not fill the log, or rotate the users' records out of the audit log.
 */
export function createRefusalLog({ log, audit }: RuntimeDeps): RecordRefusal {
  /** Each outcome has its own window, so that a flood of wrong keys cannot hide an outage. */
  const windows = new Map<Refusal["outcome"], Window>();

  return ({ outcome, status, reason }, request) => {
    const { address } = request;
    const window = windows.get(outcome) ?? openWindow(outcome);
    window.count++;
    if (window.count <= AUDITED_REFUSALS)
      audit?.({ event: "refusal", outcome }, { principal: { remote: true, address } });

    const { loggedReasons } = window;
    if (loggedReasons.size >= LOGGED_REASONS || loggedReasons.has(reason)) return;
    loggedReasons.add(reason);
    const sender = address === undefined ? "" : ` from ${address}`;
    log(status === 503 ? "error" : "warn", `A request${sender} was refused with ${status}. ${masked(reason, request)}`);
  };

  function openWindow(outcome: Refusal["outcome"]): Window {
    const window = { loggedReasons: new Set<string>(), count: 0 };
    windows.set(outcome, window);
    unref(setTimeout(() => closeWindow(outcome, window), WINDOW_MS));
    return window;
  }

  function closeWindow(outcome: Refusal["outcome"], { loggedReasons, count }: Window): void {
    windows.delete(outcome);
    const unlogged = count - loggedReasons.size;
    if (unlogged > 0) log("warn", `In the last minute, ${unlogged} more requests were refused as "${outcome}".`);
    const unaudited = count - AUDITED_REFUSALS;
    if (unaudited > 0) audit?.({ event: "refusal", outcome, count: unaudited }, { principal: { remote: true } });
  }
}

function masked(reason: string, request: RequestHead): string {
  try {
    return shorten(withoutCredentials(reason, request.withoutBody()), MAX_REASON_LENGTH);
  } catch {
    // Without the request's headers the reason cannot be masked, so it is not logged.
    return "Its Host header is not a host name.";
  }
}
