import { callerId, callerShare, type Context, type Progress } from "../../core/context.ts";
import { isRecord } from "../../core/json.ts";
import type { Log, LogLevel } from "../../core/log.ts";
import { replaceErrors } from "../logger.ts";
import { askInput, askRoots, askSample } from "./input-requests.ts";
import type { Run } from "./run.ts";

const RUN = Symbol("run");

/** One getter for all contexts. With one each, every context is a slow object that outlives its call. */
const signalProperty: PropertyDescriptor & ThisType<{ [RUN]: Run }> = {
  enumerable: true,
  configurable: true,
  get() {
    return this[RUN].signal;
  },
};

/** The `ctx` of one run, with the members that are particular to its kind. */
export function createContext<Own extends object>(run: Run, services: unknown, own: Own): Context & Own {
  let asked = 0;
  const context: Omit<Context, "signal"> & { [callerId]?: unknown; [callerShare]?: unknown; [RUN]?: Run } = {
    log: createLog(run),
    services,
    user: run.caller.user,
    client: run.caller.client,
    notify: run.deps.notify,
    progress: (update) => reportProgress(run, update),
    input: (key, message, form, options) => handled(askInput(run, key, message, form, options)) as Promise<never>,
    sample: (request) => handled(askSample(run, `sample-${++asked}`, request)),
    roots: () => handled(askRoots(run, `roots-${++asked}`)),
  };
  context[callerId] = run.owner;
  context[callerShare] = run.deps.shareOf(run.caller);
  context[RUN] = run;
  return Object.assign(Object.defineProperty(context, "signal", signalProperty) as Context, own);
}

/** For this package's own tools. */
export function runOf(context: Context): Run {
  return (context as unknown as { [RUN]: Run })[RUN];
}

export function reportProgress(run: Run, update: Progress): void {
  if (!isRecord(update as unknown)) throw new TypeError("ctx.progress() takes { percent, message }.");
  if (run.ended) return;
  const { percent, message } = update;
  run.noteProgress();
  // A division by zero in a tool's arithmetic is no reason to fail its call.
  run.caller.progress({
    ...(Number.isFinite(percent) && { percent: Math.min(100, Math.max(0, percent!)) }),
    ...(typeof message === "string" && { message }),
  });
}

function createLog(run: Run): Log {
  const at = (level: LogLevel) => (message: string, data?: unknown) => {
    if (run.caller.isReplaying?.()) return;
    const source = run.entry.name;
    run.deps.log(level, `${source}: ${message}`, data);
    // An error's text may hold a secret, whether it is thrown or logged.
    const shared = replaceErrors(data, (error) => (run.caller.remote ? error.name : error.message));
    if (!run.ended) run.caller.log({ level, source, message, ...(shared !== undefined && { data: shared }) });
  };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

/** A question that is still open when its call ends is rejected, and nothing may be waiting for it by then. */
export function handled<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => {});
  return promise;
}
