import { consentForm, consentMessage, readConsent, wholeConsentMessage, YES } from "../../access/consent-form.ts";
import { declined, topicOf } from "../../access/consent.ts";
import { grantedTopics, pinTopic } from "../../access/grants.ts";
import type { Context } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import type { Schema } from "../../core/infer.ts";
import { findUnstorable } from "../../core/storable.ts";
import { checkName, type QuestionOptions } from "../../core/task.ts";
import { inUnits, readDuration } from "../../core/units.ts";
import type { Execution } from "../../tasks/execution.ts";
import { fromStored } from "../../tasks/outcome.ts";
import type { InputNeed } from "../../tasks/task.ts";
import { fingerprintOf } from "../call/consent.ts";
import { handled } from "../call/context.ts";
import { askRoots, askSample, ATTEMPTS, readInput, toInput, withProblem, type Put } from "../call/input-requests.ts";
import type { Run } from "../call/run.ts";
import type { ToolEntry } from "../catalog/entries.ts";
import { QuestionKeys, rounds } from "./keys.ts";
import type { StoredCall } from "./start.ts";

/** A task's questions. Each is stored, and waits for its answer without a worker and without a caller. */
export class DurableQuestions {
  readonly #run: Run;
  readonly #execution: Execution;
  readonly #call: StoredCall;
  readonly #shown: object;
  readonly #keys: QuestionKeys;

  /** `shown` is what a person sees of the arguments when asked for consent. */
  constructor(run: Run, execution: Execution, call: StoredCall, shown: object) {
    [this.#run, this.#execution, this.#call, this.#shown] = [run, execution, call, shown];
    this.#keys = new QuestionKeys(execution);
  }

  get members(): Pick<Context, "input" | "sample" | "roots"> {
    const put: Put = async ({ key: name, ...question }) => {
      const need = { ...question, name } as InputNeed;
      return (await this.#ask(rounds(await this.#keys.for(need)), need, {})).answer;
    };
    return {
      input: (key, message, form, options) => handled(this.#input(key, message, form, options)) as Promise<never>,
      sample: (request) => handled(askSample(this.#run, "sample", request, put)),
      roots: () => handled(askRoots(this.#run, "roots", put)),
    };
  }

  /** A yes is for the question that was put. If the code asks another by the time that it reads the yes, that is put too. */
  async consent(name: string, question: string, options: QuestionOptions): Promise<void> {
    const { deps, caller } = this.#run;
    const entry = this.#run.entry as ToolEntry;
    checkName("ctx.consent()", name);
    const always = entry.rules.consent === "always";
    const topic = topicOf(name);
    const short = consentMessage(entry.name, question, this.#shown);
    const need: InputNeed = {
      kind: "consent",
      name,
      question,
      message: short ?? wholeConsentMessage(entry.name, question, this.#shown),
      form: consentForm(always ? undefined : "For this tool, with any arguments, for a limited time."),
      topic: always ? undefined : pinTopic(topic, fingerprintOf(entry)),
      isTooLong: short === undefined,
    };
    const known = async (): Promise<unknown> => {
      const stored = always ? [] : await deps.store.consents.granted(this.#call.holders, entry.name);
      const granted = grantedTopics(stored, fingerprintOf(entry));
      if (!granted.includes("*") && !granted.includes(topic)) return undefined;
      deps.audit?.({ event: "consent", kind: "tool", name: entry.name, outcome: "remembered" }, caller);
      return YES;
    };
    const keys = rounds(await this.#keys.for(need));
    for (let changes = 0; changes < ATTEMPTS; changes++) {
      const { key, answer, asked } = await this.#ask(keys, need, options, known);
      if (!readConsent(answer).confirmed) throw declined(entry.name, question);
      if (await this.#judge(key, async () => asked.kind === "consent" && asked.question === question)) return;
    }
    throw new TypeError(
      `The consent "${name}" has other words each time that the task runs. Work out its message and context in a step.`,
    );
  }

  /** An answer is checked against the form's JSON Schema when it is given. What that cannot say is found here. */
  async #input(name: string, text: string, schema: Schema, options: QuestionOptions = {}): Promise<unknown> {
    const { message, form } = toInput(name, text, schema, options);
    checkName("ctx.input()", name);
    const need: InputNeed = { kind: "input", name, message, form: form.json, schema: form.whole };
    const keys = rounds(await this.#keys.for(need));
    for (let problem: string | undefined; ;) {
      const { key, answer } = await this.#ask(keys, { ...need, message: withProblem(message, problem) }, options);
      const read = await this.#judge(key, () => readInput(form, message, answer));
      if (read.problem === undefined) return read.value;
      ({ problem } = read);
    }
  }

  /**
   * The verdict on an answer is stored, so that it stands once the task has gone on. A refinement such as "the name is
   * free" would not hold a second time.
   */
  async #judge<Verdict>(key: string, read: () => Promise<Verdict>): Promise<Verdict> {
    const { value, error } = await this.#execution.step({ kind: "check", name: key, retries: 0 }, async () => {
      const verdict = await read();
      return findUnstorable(verdict) ? undefined : verdict;
    });
    if (error) throw fromStored(error);
    return (value as Verdict | undefined) ?? this.#execution.suspension.whileBusy(read());
  }

  /** Puts a question under the next of `keys`. One that a deploy has removed, and another brought back, is put again. */
  async #ask(
    keys: Iterator<string, never>,
    need: InputNeed,
    options: QuestionOptions,
    known?: () => Promise<unknown>,
  ): Promise<{ key: string; answer: unknown; asked: InputNeed }> {
    const timeout = readDuration(options.timeout) ?? this.#run.deps.limits.taskQuestionTtl;
    const key = keys.next().value;
    const reply = await this.#execution.ask(key, need, { timeout, known });
    if (!reply) return this.#ask(keys, need, options, known);
    if (reply.answer !== undefined) return { key, ...reply };
    throw new ToolError(`The question "${need.name}" expired: it got no answer within ${inUnits(timeout)}.`, {
      reason: "expired",
    });
  }
}
