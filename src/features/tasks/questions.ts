import {
  consentForm,
  consentMessage,
  readConsent,
  showArguments,
  wholeConsentMessage,
  YES,
} from "../../access/consent-form.ts";
import { declined } from "../../access/consent.ts";
import { isRemembered, topicsToRemember, type ConsentPrompt } from "../../access/remembered-consent.ts";
import { markHandled } from "../../core/async.ts";
import type { Context } from "../../core/context.ts";
import { digest } from "../../core/crypto.ts";
import { ToolError } from "../../core/errors.ts";
import type { Schema } from "../../core/infer.ts";
import { findUnstorable, getOwn } from "../../core/json.ts";
import { checkName, type QuestionOptions } from "../../core/task.ts";
import { inUnits, readDuration } from "../../core/units.ts";
import { auditConsent, consentSubjectOf } from "../../runtime/call/consent.ts";
import type { ContextBackend } from "../../runtime/call/context.ts";
import type { UploadBackend } from "../../runtime/call/files.ts";
import { checkElicitation, readFormAnswer } from "../../runtime/call/form-questions.ts";
import {
  MAX_FORM_ATTEMPTS,
  requestRoots,
  requestSample,
  withProblem,
  type SendInput,
} from "../../runtime/call/input-requests.ts";
import { linkRefused } from "../../runtime/call/links.ts";
import type { BrowserAction } from "../../runtime/call/request.ts";
import type { Run } from "../../runtime/call/run.ts";
import type { ToolEntry } from "../../runtime/catalog/entries.ts";
import type { Execution } from "./queue/execution.ts";
import { fromStored } from "./queue/outcome.ts";
import type { InputNeed } from "./queue/task.ts";
import type { StoredCall } from "./stored-call.ts";

/**
 * Asks a task's questions. Each is stored, and waits for its answer without a worker and without a caller. `shown` is
 * what a person sees of the arguments when asked for consent.
 */
export function durableQuestions(
  run: Run<ToolEntry>,
  execution: Execution,
  call: StoredCall,
  shown: object,
): Pick<Context, "input" | "sample" | "roots"> &
  Pick<ContextBackend, "consent"> &
  Pick<Run, "awaitInBrowser"> & { askPerson: UploadBackend["input"] } {
  const keyFor = questionKeys(execution);

  const send: SendInput = async ({ key: name, ...question }) => {
    const need = { ...question, name } as InputNeed;
    return (await ask(rounds(await keyFor(need)), need, {})).answer;
  };
  return {
    input: (key, message, form, options) => markHandled(input(key, message, form, options)) as Promise<never>,
    sample: (request) => markHandled(requestSample(run, "sample", request, send)),
    roots: () => markHandled(requestRoots(run, "roots", send)),
    consent,
    awaitInBrowser,
    askPerson: (key, message, form) => input(key, message, form, {}, true),
  };

  /** Waits for a person's browser. What `check` finds may be a secret, so it is never stored, and each replay reads it again. */
  async function awaitInBrowser<Value>(action: BrowserAction<Value>): Promise<Value> {
    const { key: name, message } = action;
    const id = action.id ?? digest([execution.id, name]);
    const busy = <Result>(work: Promise<Result>): Promise<Result> => execution.suspension.whileBusy(work);
    const need = { kind: "link", name, message, id, url: "" } as const;
    // A step cannot wait, but it can use what is there already.
    const early = execution.renderedInStep ? await action.check(id) : undefined;
    if (early !== undefined) return early;
    const { asked } = execution;
    const keys = rounds(await keyFor(need));
    for (;;) {
      const key = keys.next().value;
      const earlier = asked.get(key);
      const found = earlier ? undefined : await busy(action.check(id));
      if (found !== undefined) return found;
      const question = earlier ?? { ...need, url: await busy(action.link(id, run.deps.limits.taskQuestionTtl)) };
      const reply = await askOnce(key, question, {});
      const choice = getOwn(reply?.answer, "action");
      if (choice === "decline" || choice === "cancel") throw linkRefused(choice, message);
    }
  }

  /** Asks for consent. A consent covers only the question that was asked, so if a replay's question differs, it asks again. */
  async function consent(prompt: ConsentPrompt & { question: string }, options: QuestionOptions): Promise<void> {
    const { key: name, question } = prompt;
    const { deps, entry } = run;
    checkName("ctx.consent()", name);
    const subject = consentSubjectOf(entry);
    const [topic] = topicsToRemember(subject, prompt);
    const short = consentMessage(entry.name, question, shown);
    const whole = wholeConsentMessage(entry.name, question, shown);
    const need: InputNeed = {
      kind: "consent",
      name,
      question,
      message: short ?? whole,
      form: consentForm(topic === undefined ? undefined : "For this tool, with any arguments, for a limited time."),
      topic,
      isTooLong: short === undefined,
      arguments: short === undefined || short === whole ? undefined : showArguments(shown),
    };
    const known = async (): Promise<unknown> => {
      if (!(await isRemembered(deps.store, call.holders, subject, prompt))) return undefined;
      auditConsent(run, "remembered");
      return YES;
    };
    const keys = rounds(await keyFor(need));
    for (let changes = 0; changes < MAX_FORM_ATTEMPTS; changes++) {
      const { key, answer, asked } = await ask(keys, need, options, known);
      if (!readConsent(answer).confirmed) throw declined(entry.name, question);
      if (await checkOnce(key, async () => asked.kind === "consent" && asked.question === question)) return;
    }
    throw new TypeError(
      `The consent "${name}" has other words each time that the task runs. Work out its message and context in a step.`,
    );
  }

  /** Asks for input. An answer is validated against the JSON Schema when it is given, and against refinements here. */
  async function input(
    name: string,
    text: string,
    schema: Schema,
    options: QuestionOptions = {},
    isForPerson?: boolean,
  ): Promise<unknown> {
    const { message, form } = checkElicitation(
      run.deps.validator,
      name,
      run.redacted(text),
      schema,
      run.redacted(options),
    );
    checkName("ctx.input()", name);
    const need: InputNeed = {
      kind: "input",
      name,
      message,
      form: form.json,
      schema: form.whole,
      ...(isForPerson && { isForPerson }),
    };
    const keys = rounds(await keyFor(need));
    for (let problem: string | undefined; ;) {
      const { key, answer } = await ask(keys, { ...need, message: withProblem(message, problem) }, options);
      const read = await checkOnce(key, () => readFormAnswer(form, message, answer));
      if (read.problem === undefined) return read.value;
      ({ problem } = read);
    }
  }

  /**
   * Checks an answer, and stores the verdict for later replays. A refinement such as "the name is free" would not hold
   * a second time.
   */
  async function checkOnce<Verdict>(key: string, read: () => Promise<Verdict>): Promise<Verdict> {
    const { value, error } = await execution.step({ kind: "check", name: key, retries: 0 }, async () => {
      const verdict = await read();
      return findUnstorable(verdict) ? undefined : verdict;
    });
    if (error) throw fromStored(error);
    return (value as Verdict | undefined) ?? execution.suspension.whileBusy(read());
  }

  /** Asks a question under the next of `keys`. One that a deploy has removed, and another has brought back, is asked again. */
  async function ask(
    keys: Iterator<string, never>,
    need: InputNeed,
    options: QuestionOptions,
    known?: () => Promise<unknown>,
  ): Promise<{ key: string; answer: unknown; asked: InputNeed }> {
    const key = keys.next().value;
    const url = need.kind === "consent" && run.deps.approvalUrl(approvalId(execution.id, key), run.request.principal);
    const reply = await askOnce(key, url ? { ...need, url } : need, options, known);
    return reply ? { key, ...reply } : ask(keys, need, options, known);
  }

  /** Returns undefined if the question was withdrawn, and throws if it expired. */
  async function askOnce(
    key: string,
    need: InputNeed,
    options: QuestionOptions,
    known?: () => Promise<unknown>,
  ): Promise<{ answer: unknown; asked: InputNeed } | undefined> {
    const timeout = readDuration(options.timeout) ?? run.deps.limits.taskQuestionTtl;
    const reply = await execution.ask(key, need, { timeout, known });
    if (!reply || reply.answer !== undefined) return reply;
    throw new ToolError(`The question "${need.name}" expired: it got no answer within ${inUnits(timeout)}.`, {
      reason: "expired",
    });
  }
}

/**
 * Gives each of a task's questions the key that it had before, or a new one: its name, then `name#2` and so on.
 * Parallel branches reach their questions in another order on a replay, so those with one name are told apart by their
 * text.
 */
function questionKeys(execution: Execution): (need: InputNeed) => Promise<string> {
  const taken = new Set<string>();
  const { asked } = execution;

  return async (need) => {
    const nth = (count: number): string => (count === 1 ? need.name : `${need.name}#${count}`);
    const earlier: string[] = [];
    while (asked.has(nth(earlier.length + 1))) earlier.push(nth(earlier.length + 1));
    const free = (): string[] => earlier.filter((key) => !taken.has(key) && asked.get(key)!.kind === need.kind);

    let key = free().find((candidate) => questionText(asked.get(candidate)!) === questionText(need));
    // A key that is still free after the other branches have taken theirs belongs to a question that was reworded.
    for (const candidate of key === undefined ? free() : []) {
      await execution.justBefore(candidate);
      if (taken.has(candidate)) continue;
      key = candidate;
      break;
    }
    for (let count = earlier.length + 1; key === undefined; count++) if (!taken.has(nth(count))) key = nth(count);
    taken.add(key);
    return key;
  };
}

function questionText(need: InputNeed): string {
  if (need.kind === "sample") return JSON.stringify(need.params);
  return need.kind === "roots" ? "" : need.kind === "consent" ? need.question : need.message;
}

/** Yields a key for each time that one question is asked. Clients are promised that a task never uses a key twice. */
export function* rounds(key: string): Generator<string, never> {
  yield key;
  for (let round = 2; ; round++) yield `${key}~${round}`;
}

/** Names one question of one task. A task never uses a key twice, so an answer cannot land on its next question. */
export function approvalId(task: string, key: string): string {
  return `${task}.${digest(key).slice(0, 12)}`;
}

/** Returns a question's key without the suffix that `rounds` adds. */
export function withoutRound(key: string): string {
  return key.replace(/~\d+$/, "");
}
