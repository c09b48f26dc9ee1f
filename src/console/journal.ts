import type { Logger } from "../core/log.ts";
import type { Caller, Running } from "../runtime/call/request.ts";
import type { Audience } from "../runtime/catalog/visible-catalog.ts";
import type { Call, Observer } from "../runtime/observer.ts";
import { PageCaller } from "./caller.ts";
import { Logbook } from "./logbook.ts";
import type { CallSummary, LogLine } from "./protocol.ts";
import { CallRecord } from "./record.ts";

const MAX_CALLS = 200;
const MAX_BYTES = 32 * 1024 * 1024;
const MAX_TASKS = 200;

/** The latest calls of all clients. It is only ever in memory, since arguments and results may be secrets. */
export class Journal implements Observer {
  onChange: () => void = () => {};
  readonly #log: Logger;
  readonly #onEnd: (call: CallSummary) => void;
  /** Oldest first. */
  readonly #records = new Map<number, CallRecord>();
  readonly #tasks = new Map<string, Logbook>();
  #lastId = 0;

  constructor(log: Logger, onEnd: (call: CallSummary) => void) {
    this.#log = log;
    this.#onEnd = onEnd;
  }

  /** The id of the call that was begun last. */
  get lastId(): number {
    return this.#lastId;
  }

  /** Newest first. */
  get calls(): CallSummary[] {
    return [...this.#records.values()].map(({ summary }) => summary).toReversed();
  }

  get(id: number): CallRecord | undefined {
    return this.#records.get(id);
  }

  logOfTask(id: string | undefined): readonly LogLine[] {
    return this.#tasks.get(id ?? "")?.lines ?? [];
  }

  /** Forgets the calls that have ended. */
  clear(): void {
    for (const [id, { hasEnded }] of this.#records) if (hasEnded) this.#records.delete(id);
    this.onChange();
  }

  call<Result>(call: Call, caller: Caller, start: (caller: Caller, log: Logger) => Running<Result>): Running<Result> {
    const record = this.#add(call, caller);
    const running = record.follow(start, { caller, log: this.#log, isOurs: caller instanceof PageCaller });
    const end = (): void => this.#ended(record);
    running.result.then(end, end);
    return running;
  }

  refused(call: Call, audience: Audience, error: Error): void {
    const record = this.#add(call, audience);
    record.fail(error);
    this.#ended(record);
  }

  taskLog(id: string): Logger {
    const logbook = this.#tasks.get(id) ?? new Logbook();
    this.#tasks.set(id, logbook);
    if (this.#tasks.size > MAX_TASKS) this.#tasks.delete(this.#tasks.keys().next().value!);
    return logbook.tee(this.#log);
  }

  #add(call: Call, audience: Audience): CallRecord {
    const record = new CallRecord(++this.#lastId, call, audience, () => this.onChange());
    this.#records.set(record.id, record);
    this.onChange();
    return record;
  }

  #ended(record: CallRecord): void {
    this.#onEnd(record.summary);
    let bytes = [...this.#records.values()].reduce((sum, { size }) => sum + size, 0);
    for (const [id, old] of this.#records) {
      if (this.#records.size <= MAX_CALLS && bytes <= MAX_BYTES) return;
      if (old.hasEnded && old !== record && this.#records.delete(id)) bytes -= old.size;
    }
  }
}
