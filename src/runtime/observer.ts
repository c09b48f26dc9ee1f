import type { Logger } from "../core/log.ts";
import type { Caller, Running } from "./call/request.ts";
import type { Entry } from "./catalog/entries.ts";
import type { Audience } from "./catalog/visible-catalog.ts";

/** What a caller has asked for. A resource's `name` is its URI. */
export interface Call {
  readonly kind: Entry["kind"];
  readonly name: string;
  readonly args: Record<string, unknown>;
}

/** Sees every call of a runtime, with its arguments, results and errors. Only `toolwright dev` sets one. */
export interface Observer {
  /** Starts the call, and may hand it a caller and a log that it listens in on. */
  call<Result>(call: Call, caller: Caller, start: (caller: Caller, log: Logger) => Running<Result>): Running<Result>;
  /** The caller has nothing of that name. */
  refused(call: Call, audience: Audience, error: Error): void;
  /** The log for one run of a task's code. */
  taskLog(id: string): Logger;
}
