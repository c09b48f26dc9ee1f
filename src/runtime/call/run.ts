import { MAX_DELAY_MS, type Timer } from "../../core/async.ts";
import { Cancellation, describeCancelReason, type CancelReason } from "../../core/cancellation.ts";
import type { ResultFields } from "../../core/context.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { MAY_HAVE_RUN } from "../../core/source.ts";
import type { Entry } from "../catalog/entries.ts";
import type { RuntimeDeps } from "../deps.ts";
import { CallStopped, maskError, RequestError } from "../errors.ts";
import type { BrowserAction, CallRequest, InputRequest, Redact } from "./request.ts";

/** One execution of a tool, prompt or resource. It owns the call's time-out, its signal and its open input requests. */
export class Run<Kind extends Entry = Entry> {
  readonly deps: RuntimeDeps;
  readonly request: CallRequest;
  readonly entry: Kind;
  readonly startedAt = performance.now();
  /** What a wrapped server's result has beside its messages or contents. */
  resultFields: ResultFields | undefined;
  /** A tool's arguments as they were sent. */
  sent: unknown;
  /** Replaces the usual way to wait for a person's browser. A task sets it, since it waits without a caller. */
  awaitInBrowser: (<Value>(action: BrowserAction<Value>) => Promise<Value>) | undefined;
  /** Hides the secrets that the call has been given. It returns the same value if that holds none. */
  redact: Redact | undefined;
  #hasEnded = false;
  #reject: ((error: unknown) => void) | undefined;
  #stopListening: (() => void) | undefined;

  #abortReason: DOMException | undefined;
  /** It is created on first use, since most calls never look at their signal. */
  #controller: AbortController | undefined;

  #timer: Timer | undefined;
  #progressAt = this.startedAt;
  #pauses = 0;
  #openInputs: Map<AbortController, string> | undefined;
  #innerCalls: Cancellation | undefined;
  #cleanUps: ((error: unknown) => Promise<void>)[] | undefined;

  constructor(deps: RuntimeDeps, request: CallRequest, entry: Kind) {
    this.deps = deps;
    this.request = request;
    this.entry = entry;
    this.redact = request.redact;
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** The signal that the tool gets as `ctx.signal`. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  /** The token for the calls that this one makes. It is cancelled when this one is cancelled or times out. */
  get innerCalls(): Cancellation {
    this.#innerCalls ??= new Cancellation();
    return this.#innerCalls;
  }

  /** Settles as `work` does, unless the request is cancelled or times out first. It then rejects with `CallStopped`. */
  perform<Result>(work: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#reject = reject;
      this.#stopListening = this.request.cancellation.onCancel((reason) => {
        this.#stop(`${this.entry.subject} was cancelled: ${describeCancelReason(reason)}.`, reason);
      });
      if (this.#hasEnded) return;
      this.#startTimer(this.#timeout);
      work().then(
        (given) => {
          const result = this.redacted(given);
          this.#end();
          resolve(this.#cleanUps ? this.#cleanUp(undefined).then(() => result) : result);
        },
        (thrown: unknown) => {
          const error = this.redacted(thrown);
          if (this.#hasEnded) this.#reportLate(error);
          this.#end();
          if (this.#cleanUps) void this.#cleanUp(error).then(() => reject(error));
          else reject(error);
        },
      );
    });
  }

  /** Adds work that follows the run's code, and that its result waits for. It is given what the run failed with. */
  afterEnd(cleanUp: (error: unknown) => Promise<void>): void {
    this.#cleanUps ??= [];
    this.#cleanUps.push(cleanUp);
  }

  /** Ends the run without a result, so that it can be run again later. `ctx.signal` fires only if `stopped` has fired. */
  suspend(stopped: AbortSignal): void {
    if (this.#hasEnded) return;
    this.#end();
    if (stopped.aborted) this.#abort(stopped.reason as DOMException, "outer-call-stopped");
  }

  /** Throws if the call was stopped while it waited, so that code which has not started never does. */
  throwIfStopped(): void {
    if (this.#abortReason) throw this.#abortReason;
  }

  throwIfEnded(): void {
    if (this.#hasEnded) throw new ToolError("The call has already ended.", { reason: "cancelled" });
  }

  redacted<Value>(value: Value): Value {
    return this.redact ? this.redact(value) : value;
  }

  /** Restarts the time-out. */
  noteProgress(): void {
    this.#progressAt = performance.now();
  }

  /** Suspends the time-out while `work` runs. It is for work that has a time-out of its own. */
  async withoutTimeout<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#pauses++;
    clearTimeout(this.#timer);
    try {
      return await work();
    } finally {
      this.#pauses--;
      this.noteProgress();
      if (this.#pauses === 0 && !this.#hasEnded) this.#startTimer(this.#timeout);
    }
  }

  isAsking(key: string): boolean {
    return [...(this.#openInputs?.values() ?? [])].includes(key);
  }

  /** Sends an input request, and waits for the answer. It is withdrawn if `controller` is aborted or the call ends. */
  async ask(input: InputRequest, controller: AbortController): Promise<unknown> {
    const { signal } = controller;
    this.throwIfEnded();
    this.#openInputs ??= new Map();
    const open = this.#openInputs;
    open.set(controller, input.key);
    const answer = new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      const refuse = (error: unknown): void => reject(error instanceof ToolError ? error : couldNotAnswer(error));
      this.request.ask(this.redacted(input), signal).then(resolve, refuse);
    });
    return this.withoutTimeout(() => answer).finally(() => open.delete(controller));
  }

  get #timeout(): number {
    const { rules, relayed, callsApi } = this.entry;
    const isWrapped = relayed && !callsApi;
    return rules.timeout ?? (isWrapped && !this.deps.isTimeoutSet ? Infinity : this.deps.limits.timeout);
  }

  #startTimer(delay: number): void {
    this.#timer = setTimeout(() => this.#checkTimeout(), Math.min(delay, MAX_DELAY_MS));
  }

  #checkTimeout(): void {
    const left = this.#progressAt + this.#timeout - performance.now();
    if (left > 0) return this.#startTimer(Math.ceil(left));
    const message = `${this.entry.subject} timed out after ${this.#timeout / 1000} s without progress.`;
    this.deps.log("warn", message);
    const { entry } = this;
    const isApiWrite = entry.kind === "tool" && entry.callsApi && entry.arguments.effect !== "read";
    this.#stop(isApiWrite ? `${message}\n${MAY_HAVE_RUN}` : message, "timeout");
  }

  #stop(message: string, reason: CancelReason | "timeout"): void {
    if (this.#hasEnded) return;
    const isTimeout = reason === "timeout";
    this.#end();
    this.#reject?.(new CallStopped(message, isTimeout));
    const abortReason = new DOMException(message, isTimeout ? "TimeoutError" : "AbortError");
    this.#abort(abortReason, isTimeout ? "outer-call-stopped" : reason);
  }

  #abort(abortReason: DOMException, innerReason: CancelReason): void {
    this.#abortReason = abortReason;
    this.#controller?.abort(abortReason);
    this.innerCalls.cancel(innerReason);
  }

  #end(): void {
    this.#hasEnded = true;
    clearTimeout(this.#timer);
    this.#stopListening?.();
    for (const controller of this.#openInputs?.keys() ?? []) {
      controller.abort(new ToolError("The call ended before its question was answered.", { reason: "cancelled" }));
    }
  }

  async #cleanUp(error: unknown): Promise<void> {
    const report = (cause: unknown): void => this.deps.log("warn", `Could not clean up a call: ${messageOf(cause)}`);
    for (const cleanUp of this.#cleanUps!) await cleanUp(error).catch(report);
  }

  /** Code that goes on after it was stopped usually throws because of that. Any other error is a fault worth logging. */
  #reportLate(error: unknown): void {
    const isExpected = error === this.#abortReason || error instanceof ToolError;
    if (isExpected || (error instanceof Error && error.name === "AbortError")) return;
    this.deps.log("error", `${this.entry.subject} failed after it had been stopped`, error);
  }
}

function couldNotAnswer(cause: unknown): ToolError {
  return new ToolError(`The client could not answer: ${messageOf(cause)}`, { reason: "unsupported", cause });
}

/** Performs a run that has no failed form of its result, such as a prompt's. A failure becomes a `RequestError`. */
export async function performRequest<Result>(run: Run, work: () => Promise<Result>): Promise<Result> {
  try {
    return await run.perform(work);
  } catch (error) {
    const message = maskError(error, run.entry.subject, run.request.principal, run.deps.log);
    throw new RequestError(error instanceof ToolError ? "invalid" : "internal", message, { cause: error });
  }
}
