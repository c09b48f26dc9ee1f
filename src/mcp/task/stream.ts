import { hasEnded, type Task } from "../../runtime/tasks/index.ts";
import type { ResponseWriter } from "../exchange.ts";
import { encodeNotification, type RpcRequest } from "../jsonrpc.ts";
import { Reporter } from "../reporter.ts";
import type { Scope } from "../scope.ts";
import { describeTask, observeTask } from "./shapes.ts";

/** Tells a 2025-11-25 session, on its own stream, how the tasks that it has started are doing. */
export class TaskStream {
  readonly #writer: ResponseWriter;
  #stops: Set<() => void> | undefined = new Set();

  constructor(writer: ResponseWriter) {
    this.#writer = writer;
  }

  /** The progress token of `request`, which started the task, stays valid while that runs. */
  follow(task: Task, { params, ...request }: RpcRequest, scope: Scope): void {
    if (!this.#stops) return;
    const notify = (method: string, fields?: object): void => {
      if (!this.#writer.hasBackpressure) this.#writer.write(encodeNotification(method, fields));
    };
    // Without the arguments, which need not be held for as long as the task waits.
    const reporter = new Reporter(
      { request: { ...request, params: { _meta: params["_meta"] } }, notify },
      { severity: Infinity },
    );
    let last = task;
    const stop = observeTask(task, scope, (now) => {
      if (now.progress.at !== last.progress.at && !hasEnded(now)) reporter.progress(now.progress);
      if (now.status !== last.status) notify("notifications/tasks/status", describeTask(now, scope));
      if (hasEnded(now)) this.#stops?.delete(stop);
      last = now;
    });
    this.#stops.add(stop);
  }

  close(): void {
    for (const stop of this.#stops ?? []) stop();
    this.#stops = undefined;
  }
}
