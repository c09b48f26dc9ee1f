import { callerKey } from "../../access/principal.ts";
import { ToolError } from "../../core/errors.ts";
import { asDelay } from "../../core/limits.ts";
import type { Entry } from "../catalog/entries.ts";
import type { RuntimeDeps } from "../deps.ts";
import { Stopped } from "../errors.ts";
import type { Caller, Running } from "./request.ts";

/** The life of one call: its signal, its clock, and the questions that it has open. */
export class Run {
  readonly deps: RuntimeDeps;
  readonly caller: Caller;
  readonly entry: Entry;
  #place = 0;
  #ended = false;
  #abortReason: DOMException | undefined;
  // Made on first use: most calls never look at their signal, and one costs a tenth of a whole call.
  #controller: AbortController | undefined;
  #clock: NodeJS.Timeout | undefined;
  #progressAt = performance.now();
  #questions: Map<string, AbortController> | undefined;
  #fail: ((error: unknown) => void) | undefined;

  constructor(deps: RuntimeDeps, caller: Caller, entry: Entry) {
    this.deps = deps;
    this.caller = caller;
    this.entry = entry;
  }

  /** Whose it is, for what it leaves behind. Undefined if the caller cannot be told from others. */
  get owner(): string | undefined {
    return callerKey(this.caller);
  }

  get ended(): boolean {
    return this.#ended;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  /** Runs `work` until it settles, times out or is cancelled. `recover` turns a failure into a result, or throws. */
  start<Result>(work: () => Promise<Result>, recover: (error: unknown) => Result): Running<Result> {
    this.#place = this.deps.runs.add(this);
    // Over HTTP most calls are over by then, and so never need a timer.
    process.nextTick(() => this.#startClock());
    const result = new Promise<Result>((resolve, reject) => {
      this.#fail = (error) => {
        if (!this.#end()) return this.#reportLate(error);
        try {
          resolve(recover(error));
        } catch (failure) {
          reject(failure);
        }
      };
      work().then((value) => this.#end() && resolve(value), this.#fail);
    });
    return { result, cancel: (why) => this.cancel(why) };
  }

  cancel(why: string): void {
    this.#abort("AbortError", `${this.entry.subject} was cancelled: ${why}.`);
  }

  /** Ends it with no result, as a task that has to wait does. Its signal fires only if `stopped` has. */
  suspend(stopped: AbortSignal): void {
    if (!this.#end() || !stopped.aborted) return;
    this.#abortReason = stopped.reason as DOMException;
    this.#controller?.abort(this.#abortReason);
  }

  /** Throws if the call was cancelled while it waited, so that code which has not started never does. */
  checkpoint(): void {
    if (this.#abortReason) throw this.#abortReason;
  }

  noteProgress(): void {
    this.#progressAt = performance.now();
  }

  /** Stops the clock while `ask` waits for an answer. The signal it gets fires when the call ends. */
  async whileAsking<Answer>(key: string, ask: (controller: AbortController) => Promise<Answer>): Promise<Answer> {
    this.#questions ??= new Map();
    const questions = this.#questions;
    if (questions.has(key)) throw new TypeError(`Two open questions have the key "${key}". Give each its own.`);
    const controller = new AbortController();
    questions.set(key, controller);
    this.#stopClock();
    try {
      return await ask(controller);
    } finally {
      questions.delete(key);
      this.noteProgress();
      this.#startClock();
    }
  }

  #startClock(): void {
    if (this.#ended || this.#clock || this.#questions?.size) return;
    const timeout = this.entry.rules.timeout ?? this.deps.limits.timeout;
    const left = (): number => this.#progressAt + timeout - performance.now();
    const expire = (): void => {
      this.#clock = undefined;
      if (left() > 0) return this.#startClock();
      const message = `${this.entry.subject} timed out after ${timeout / 1000} s without progress.`;
      this.deps.log("warn", message);
      this.#abort("TimeoutError", message);
    };
    this.#clock = setTimeout(expire, asDelay(Math.max(0, Math.ceil(left()))));
  }

  #stopClock(): void {
    clearTimeout(this.#clock);
    this.#clock = undefined;
  }

  #abort(name: string, message: string): void {
    if (this.#ended) return;
    this.#abortReason = new DOMException(message, name);
    this.#fail?.(new Stopped(message, name === "TimeoutError"));
    this.#controller?.abort(this.#abortReason);
  }

  /** True only the first time. */
  #end(): boolean {
    if (this.#ended) return false;
    this.#ended = true;
    this.#stopClock();
    this.deps.runs.remove(this, this.#place);
    for (const question of this.#questions?.values() ?? []) {
      question.abort(new ToolError("The call ended before its question was answered.", { reason: "cancelled" }));
    }
    return true;
  }

  /** Code that goes on after a cancel usually throws because of it. Anything else is still a fault to be told about. */
  #reportLate(error: unknown): void {
    const expected = error === this.#abortReason || error instanceof ToolError;
    if (expected || (error instanceof Error && error.name === "AbortError")) return;
    this.deps.log("error", `${this.entry.subject} failed after it had been stopped`, error);
  }
}
