import type { Caller, Running } from "../runtime/call/request.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Task } from "../runtime/tasks/index.ts";
import type { Params } from "./jsonrpc.ts";
import type { Dialect } from "./results.ts";

/** Everything a method needs beside its parameters. */
export interface Scope extends Dialect {
  readonly runtime: Runtime;
  readonly caller: Caller;
  /** The request is about to be answered with this task. */
  readonly onTask?: (task: Task) => void;
}

/** Gives its result as JSON text. */
export type Method = (params: Params, scope: Scope) => string | Running<string>;

export function map<Result>(running: Running<Result>, encode: (result: Result) => string): Running<string> {
  return { result: running.result.then(encode), cancel: (why) => running.cancel(why) };
}
