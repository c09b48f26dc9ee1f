import type { Requester } from "../access/audit.ts";
import type { Logger } from "../core/log.ts";
import type { CallRequest } from "../runtime/call/request.ts";
import type { ObservedCall, Observer } from "../runtime/runtime.ts";
import { CallRecord, type InnerCall } from "./call-record.ts";
import { LogBuffer } from "./log-buffer.ts";
import type { CallSummary, LogLine } from "./protocol.ts";

const MAX_CALLS = 200;
const MAX_BYTES = 32 * 1024 * 1024;
const MAX_TASKS = 200;

/** What the runs of a task in this process did, which the store does not keep. */
export interface TaskRecord {
  readonly logBuffer: LogBuffer;
  readonly browserActions: Set<string>;
  readonly innerCalls: InnerCall[];
}

/** The latest calls of all clients. They are kept only in memory, since arguments and results may be secrets. */
export class CallHistory implements Observer {
  onChange: () => void = () => {};
  /** The id of the call that was begun last. */
  lastId = 0;
  readonly #log: Logger;
  readonly #onEnd: (call: CallSummary) => void;
  /** The records, oldest first. */
  readonly #records = new Map<number, CallRecord>();
  /** The record of each running call, by the request that its tool was given. */
  readonly #running = new WeakMap<CallRequest, CallRecord>();
  readonly #tasks = new Map<string, TaskRecord>();

  constructor(log: Logger, onEnd: (call: CallSummary) => void) {
    this.#log = log;
    this.#onEnd = onEnd;
  }

  /** The summaries of the calls, newest first. */
  get calls(): CallSummary[] {
    return [...this.#records.values()].map(({ summary }) => summary).toReversed();
  }

  get(id: number): CallRecord | undefined {
    return this.#records.get(id);
  }

  getTask(id: string | undefined): TaskRecord | undefined {
    return id === undefined ? undefined : this.#tasks.get(id);
  }

  logOfTask(id: string | undefined): readonly LogLine[] {
    return this.getTask(id)?.logBuffer.lines ?? [];
  }

  /** Forgets the calls that have ended. */
  clear(): void {
    for (const [id, { hasEnded }] of this.#records) if (hasEnded) this.#records.delete(id);
    this.onChange();
  }

  call<Result>(
    call: ObservedCall,
    request: CallRequest,
    start: (request: CallRequest, log: Logger) => Promise<Result>,
  ): Promise<Result> {
    // `call_tool` hands its own request on, while `ctx.call` and scripts make a new one.
    const outer = this.#running.get(request.outer ?? request);
    const record = this.#add(call, request, outer);
    const task = outer ? undefined : this.getTask(request.taskId);
    const tapped = record.tap(request);
    this.#running.set(tapped, record);
    const running = record.follow((log) => start(tapped, log), this.#log);
    const end = (): void => {
      task?.innerCalls.push(...record.asInnerCalls);
      this.#ended(record);
    };
    running.then(end, end);
    return running;
  }

  refused(call: ObservedCall, requester: Requester, error: Error): void {
    const record = this.#add(call, requester);
    record.fail(error);
    this.#ended(record);
  }

  followTask(id: string): ReturnType<Observer["followTask"]> {
    const task = this.getTask(id) ?? { logBuffer: new LogBuffer(), browserActions: new Set(), innerCalls: [] };
    this.#tasks.set(id, task);
    if (this.#tasks.size > MAX_TASKS) this.#tasks.delete(this.#tasks.keys().next().value!);
    return { log: task.logBuffer.tee(this.#log), onBrowserAction: (key) => task.browserActions.add(key) };
  }

  #add(call: ObservedCall, requester: Requester, outer?: CallRecord): CallRecord {
    const record = new CallRecord(++this.lastId, call, requester, outer, () => this.onChange());
    this.#records.set(this.lastId, record);
    this.onChange();
    return record;
  }

  #ended(record: CallRecord): void {
    this.#onEnd(record.summary);
    let bytes = [...this.#records.values()].reduce((sum, { size }) => sum + size, 0);
    for (const [id, old] of this.#records) {
      if (this.#records.size <= MAX_CALLS && bytes <= MAX_BYTES) return;
      if (!old.hasEnded || old === record) continue;
      this.#records.delete(id);
      bytes -= old.size;
    }
  }
}
