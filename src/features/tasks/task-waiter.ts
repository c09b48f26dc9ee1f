import { YES } from "../../access/consent-form.ts";
import { asDelay, coalesce } from "../../core/async.ts";
import type { CancelReason } from "../../core/cancellation.ts";
import { getOwn } from "../../core/json.ts";
import { MAX_FORM_ATTEMPTS, showsForms, withProblem } from "../../runtime/call/input-requests.ts";
import type { CallRequest, InputRequest, LogEntry } from "../../runtime/call/request.ts";
import { withoutRound } from "./questions.ts";
import { hasEnded, type PendingInput, type Task, type TimedProgress } from "./queue/task.ts";
import { answer, cancelTask, WrongAnswer, type TaskAdmin } from "./task-admin.ts";

export interface WaitOptions {
  /** The longest wait, in milliseconds. */
  readonly wait: number;
  /** With `ask`, the caller is asked the task's questions meanwhile. With `return`, a question ends the wait. */
  readonly questions: "ask" | "return";
  /** Whether to keep waiting while the task needs an answer that this caller cannot give. */
  readonly waitsForOtherAnswers?: boolean;
  /** Whether cancelling the call cancels the task too. That is so while the caller does not know the task's id. */
  readonly cancelsTask?: boolean;
}

export interface WaitResult {
  readonly task: Task;
  /** What the task's code threw, if it ran in this process. */
  readonly error?: unknown;
}

/** The recheck finds changes whose events were lost, and shows a client that its call is alive. */
const RECHECK_INTERVAL_MS = 5000;

/** A consent that no form could show whole can only be given on the command line. */
export function fitsForm(question: PendingInput): boolean {
  return question.kind !== "consent" || !question.isTooLong;
}

/** Whether a form was closed without a choice. That does not count as an answer if the model can be told that the task waits. */
export function isDismissal(response: unknown): boolean {
  return getOwn(response, "action") === "cancel";
}

export function canBeAsked(request: Pick<CallRequest, "client" | "consent">, question: PendingInput): boolean {
  const { capabilities } = request.client;
  if (question.kind === "sample") return Boolean(capabilities.sampling);
  if (question.kind === "roots") return Boolean(capabilities.roots);
  if (question.kind === "input") return showsForms(request.client);
  return (
    request.consent === "given" ||
    (request.consent !== "cannot-ask" && showsForms(request.client) && fitsForm(question))
  );
}

/** Converts a stored question to an input request. `problem` says what was wrong with the last answer. */
export function toInputRequest(open: PendingInput, problem?: string): InputRequest {
  const key = open.name;
  if (open.kind === "roots") return { kind: "roots", key };
  if (open.kind === "sample") return { kind: "sample", key, params: open.params } as InputRequest;
  const form = { key, message: withProblem(open.message, problem), form: open.form };
  return open.kind === "input"
    ? { kind: "input", ...form }
    : { kind: "consent", ...form, ticket: open.key, isBeforeExecute: false };
}

/** A caller's wait for a task, which may run in any process. The task goes on when the wait ends, however it ends. */
export class TaskWaiter {
  readonly result: Promise<WaitResult>;
  readonly #admin: TaskAdmin;
  readonly #request: CallRequest;
  readonly #options: WaitOptions;
  /** The questions that the caller is being asked, by key. */
  readonly #asking = new Map<string, AbortController>();
  readonly #tries = new Map<string, number>();
  /** A failed read is ignored, since the next one finds whatever it missed. */
  readonly #refresh = coalesce(() => this.#read());
  readonly #release: () => void;
  #task: Task;
  #error: unknown;
  #reportedAt = 0;
  #resolve: ((followed: WaitResult) => void) | undefined;

  constructor(admin: TaskAdmin, task: Task, request: CallRequest, options: WaitOptions) {
    this.#admin = admin;
    this.#task = task;
    this.#request = request;
    this.#options = options;
    this.result = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    const unwatch = admin.tasks.waitFor(task.id, ({ progress, log, error }) => {
      if (progress) this.#report(progress);
      else if (log) request.log(log as LogEntry);
      else if (error !== undefined) this.#error = error;
      else void this.#refresh();
    });
    const deadline = Number.isFinite(options.wait) ? setTimeout(() => this.#end(), asDelay(options.wait)) : undefined;
    const recheck = setInterval(() => {
      request.progress({});
      void this.#refresh();
    }, RECHECK_INTERVAL_MS);
    this.#release = () => {
      unwatch();
      clearTimeout(deadline);
      clearInterval(recheck);
    };
    request.cancellation.onCancel((reason) => this.#cancel(reason));
    void this.#refresh();
  }

  #cancel(reason: CancelReason): void {
    if (reason !== "client-cancelled" || !this.#options.cancelsTask || !this.#resolve) return this.#end();
    cancelTask(this.#admin, this.#task, this.#request).then(
      () => this.#refresh(),
      () => this.#end(),
    );
  }

  async #read(): Promise<void> {
    if (!this.#resolve) return;
    const task = await this.#admin.tasks.get(this.#task.id, { evenIfExpired: true });
    if (!task || !this.#resolve) return this.#end();
    this.#task = task;
    if (hasEnded(task)) return this.#end();
    this.#report(task.progress);

    const { wait, questions, waitsForOtherAnswers } = this.#options;
    // A wait with no time limit would otherwise last until the stuck task fails.
    if (task.isStuck && wait === Infinity && !waitsForOtherAnswers) return this.#end();
    for (const [key, asking] of this.#asking) if (!task.questions.some((open) => open.key === key)) asking.abort();
    const askable = task.questions.filter((open) => this.#asking.has(open.key) || this.#mayAsk(open));
    if (task.questions.length > 0 && (questions === "return" || askable.length === 0) && !waitsForOtherAnswers)
      return this.#end();
    for (const open of askable) if (!this.#asking.has(open.key)) void this.#ask(open);
  }

  #mayAsk(open: PendingInput): boolean {
    return canBeAsked(this.#request, open) && (this.#tries.get(withoutRound(open.key)) ?? 0) < MAX_FORM_ATTEMPTS;
  }

  async #ask(open: PendingInput): Promise<void> {
    const request = this.#request;
    const asking = new AbortController();
    const question = withoutRound(open.key);
    this.#asking.set(open.key, asking);
    for (let problem: string | undefined; this.#mayAsk(open) && !asking.signal.aborted;) {
      this.#tries.set(question, (this.#tries.get(question) ?? 0) + 1);
      try {
        const response =
          open.kind === "consent" && request.consent === "given"
            ? YES
            : await request.ask(toInputRequest(open, problem), asking.signal);
        if (isDismissal(response) && !this.#options.waitsForOtherAnswers) throw new Error("The form was dismissed.");
        if (!asking.signal.aborted) await answer(this.#admin, this.#task, open, response, request);
        // The question stays in `#asking`, since a read that began before the answer may still find it open.
        return;
      } catch (error) {
        if (error instanceof WrongAnswer) ({ problem } = error);
        else this.#tries.set(question, MAX_FORM_ATTEMPTS);
      }
    }
    this.#asking.delete(open.key);
    void this.#refresh();
  }

  #report({ at = 0, ...update }: TimedProgress): void {
    if (at <= this.#reportedAt || !this.#resolve) return;
    this.#reportedAt = at;
    this.#task = { ...this.#task, progress: { ...this.#task.progress, ...update } };
    this.#request.progress(update);
  }

  #end(): void {
    const resolve = this.#resolve;
    if (!resolve) return;
    this.#resolve = undefined;
    this.#release();
    for (const asking of this.#asking.values()) asking.abort();
    resolve({ task: this.#task, ...(this.#error !== undefined && { error: this.#error }) });
  }
}
