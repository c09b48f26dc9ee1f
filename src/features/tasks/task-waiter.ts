import { approvalPrompt, YES } from "../../access/consent-form.ts";
import { asDelay, coalesce } from "../../core/async.ts";
import { isDeliberate, type CancelReason } from "../../core/cancellation.ts";
import { digest } from "../../core/crypto.ts";
import { getOwn } from "../../core/json.ts";
import type { LogEntry } from "../../core/log.ts";
import { MAX_FORM_ATTEMPTS, showsForms, withProblem } from "../../runtime/call/input-requests.ts";
import { opensLinks } from "../../runtime/call/links.ts";
import type { CallRequest, InputRequest } from "../../runtime/call/request.ts";
import { withoutRound } from "./questions.ts";
import { hasEnded, type PendingInput, type Task, type TimedProgress } from "./queue/task.ts";
import { answer, cancelTask, isOutOfReach, WrongAnswer, type TaskAdmin } from "./task-admin.ts";

export interface WaitOptions {
  /** The longest wait, in milliseconds. */
  readonly wait: number;
  /** With `ask`, the caller is asked the task's questions meanwhile. With `return`, a question ends the wait. */
  readonly questions: "ask" | "return";
  /** Whether to keep waiting while the task needs an answer that this caller cannot give. */
  readonly waitsForOtherAnswers?: boolean;
  /** The keys of the links that the person has agreed to open. The wait goes on while they are busy there. */
  readonly opened?: readonly string[];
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

type Asked = Pick<CallRequest, "client" | "consent" | "principal">;

export function canBeAsked(request: Asked, question: PendingInput): boolean {
  const { capabilities } = request.client;
  if (question.kind === "sample") return Boolean(capabilities.sampling);
  if (question.kind === "roots") return Boolean(capabilities.roots);
  if (question.kind === "link") return request.consent !== "cannot-ask" && opensLinks(request.client);
  if (question.kind === "input") return showsForms(request.client) && !isOutOfReach(question, request.principal);
  return (
    request.consent === "given" ||
    (request.consent !== "cannot-ask" && showsForms(request.client) && fitsForm(question))
  );
}

/** Returns a task as one caller is asked about it. A consent that its client cannot show in a form becomes a link. */
export function askedOf(request: Asked, task: Task): Task {
  const questions = task.questions.map((open): PendingInput => {
    if (open.kind !== "consent" || open.url === undefined || canBeAsked(request, open)) return open;
    const { name, key, until, url } = open;
    return {
      kind: "link",
      name,
      key,
      until,
      url,
      id: key,
      isConsent: true,
      message: approvalPrompt(task.tool, open.question),
    };
  });
  return { ...task, questions };
}

/** Converts a stored question to an input request. `problem` says what was wrong with the last answer. */
export function toInputRequest(open: PendingInput, problem?: string): InputRequest {
  const key = open.name;
  if (open.kind === "roots") return { kind: "roots", key };
  if (open.kind === "sample") return { kind: "sample", key, params: open.params } as InputRequest;
  if (open.kind === "link") {
    const { message, url, id } = open;
    return { kind: "link", key, message, url, elicitationId: digest([id, url]), isBeforeExecute: false };
  }
  const form = { key, message: withProblem(open.message, problem), form: open.form };
  return open.kind === "input"
    ? { kind: "input", ...form, ...(open.isForPerson && { isForPerson: true }) }
    : { kind: "consent", ...form, ticket: open.key, isBeforeExecute: false };
}

/** Waits for a task, which may run in any process. The task goes on when the wait ends, however it ends. */
export function waitForTask(
  admin: TaskAdmin,
  task: Task,
  request: CallRequest,
  options: WaitOptions,
): Promise<WaitResult> {
  /** The questions that the caller is being asked, by key. */
  const openAsks = new Map<string, AbortController>();
  const tries = new Map<string, number>();
  // A failed read is ignored, since the next one finds whatever it missed.
  const refresh = coalesce(read);
  let thrown: unknown;
  let reportedAt = 0;
  let resolve: ((result: WaitResult) => void) | undefined;
  const result = new Promise<WaitResult>((settle) => {
    resolve = settle;
  });
  const unwatch = admin.tasks.waitFor(task.id, ({ progress, log, error }) => {
    if (progress) report(progress);
    else if (log) request.log(log as LogEntry);
    else if (error !== undefined) thrown = error;
    else void refresh();
  });
  const deadline = Number.isFinite(options.wait) ? setTimeout(end, asDelay(options.wait)) : undefined;
  const recheck = setInterval(() => {
    request.progress({});
    void refresh();
  }, RECHECK_INTERVAL_MS);
  const stopListening = request.cancellation.onCancel(cancel);
  void refresh();
  return result.finally(stopListening);

  function cancel(reason: CancelReason): void {
    if (!isDeliberate(reason) || !options.cancelsTask || !resolve) return end();
    cancelTask(admin, task, request).then(refresh, end);
  }

  async function read(): Promise<void> {
    if (!resolve) return;
    const latest = await admin.tasks.get(task.id, { evenIfExpired: true });
    if (!latest || !resolve) return end();
    task = latest;
    if (hasEnded(task)) return end();
    report(task.progress);

    const { wait, questions, waitsForOtherAnswers } = options;
    // A wait with no time limit would otherwise last until the stuck task fails.
    if (task.isStuck && wait === Infinity && !waitsForOtherAnswers) return end();
    for (const [key, asking] of openAsks) if (!task.questions.some((open) => open.key === key)) asking.abort();
    const unanswered = askedOf(request, task).questions.filter(({ key }) => !options.opened?.includes(key));
    const askable = unanswered.filter((open) => openAsks.has(open.key) || mayAsk(open));
    if (unanswered.length > 0 && (questions === "return" || askable.length === 0) && !waitsForOtherAnswers)
      return end();
    for (const open of askable) if (!openAsks.has(open.key)) void ask(open);
  }

  function mayAsk(open: PendingInput): boolean {
    return canBeAsked(request, open) && (tries.get(withoutRound(open.key)) ?? 0) < MAX_FORM_ATTEMPTS;
  }

  async function ask(open: PendingInput): Promise<void> {
    const asking = new AbortController();
    const question = withoutRound(open.key);
    openAsks.set(open.key, asking);
    for (let problem: string | undefined; mayAsk(open) && !asking.signal.aborted;) {
      tries.set(question, (tries.get(question) ?? 0) + 1);
      try {
        const response =
          open.kind === "consent" && request.consent === "given"
            ? YES
            : await request.ask(toInputRequest(open, problem), asking.signal);
        if (isDismissal(response) && !options.waitsForOtherAnswers) throw new Error("The form was dismissed.");
        if (!asking.signal.aborted) await answer(admin, task, [[open, response]], request);
        // The question stays in `openAsks`, since a read that began before the answer may still find it open.
        return;
      } catch (error) {
        if (error instanceof WrongAnswer) ({ problem } = error);
        else tries.set(question, MAX_FORM_ATTEMPTS);
      }
    }
    openAsks.delete(open.key);
    void refresh();
  }

  function report({ at = 0, ...update }: TimedProgress): void {
    if (at <= reportedAt || !resolve) return;
    reportedAt = at;
    task = { ...task, progress: { ...task.progress, ...update } };
    request.progress(update);
  }

  function end(): void {
    if (!resolve) return;
    resolve({ task, ...(thrown !== undefined && { error: thrown }) });
    resolve = undefined;
    unwatch();
    clearTimeout(deadline);
    clearInterval(recheck);
    for (const asking of openAsks.values()) asking.abort();
  }
}
