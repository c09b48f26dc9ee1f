import { consentForm, consentMessage, readConsent, wholeConsentMessage } from "../../access/consent-form.ts";
import { declined, topicOf } from "../../access/consent.ts";
import type { Context } from "../../core/context.ts";
import { inUnits, readDuration } from "../../core/duration.ts";
import { ToolError } from "../../core/errors.ts";
import type { Schema } from "../../core/infer.ts";
import { checkName, type QuestionOptions } from "../../core/task.ts";
import type { Execution } from "../../tasks/execution.ts";
import type { Need } from "../../tasks/task.ts";
import { handled } from "../context.ts";
import { askRoots, askSample, readInput, toInput, withProblem, type Put } from "../questions.ts";
import type { Run } from "../run.ts";
import type { StoredCall } from "./start.ts";

const YES = { action: "accept", content: { confirm: true } };

/** A task's questions. Each is stored, and waits for its answer without a worker and without a caller. */
export class DurableQuestions {
  readonly #run: Run;
  readonly #execution: Execution;
  readonly #call: StoredCall;
  readonly #shown: object;
  /** How often each key has been used. */
  readonly #uses = new Map<string, number>();
  #unnamed = 0;

  /** `shown` is what a person sees of the arguments when asked for consent. */
  constructor(run: Run, execution: Execution, call: StoredCall, shown: object) {
    [this.#run, this.#execution, this.#call, this.#shown] = [run, execution, call, shown];
  }

  get members(): Pick<Context, "input" | "sample" | "roots"> {
    const put: Put = async ({ key, ...need }) => (await this.#ask(key, { ...need, name: key } as Need, {})).answer;
    return {
      input: (key, message, form, options) => handled(this.#input(key, message, form, options)) as Promise<never>,
      sample: (request) => handled(askSample(this.#run, `sample-${++this.#unnamed}`, request, put)),
      roots: () => handled(askRoots(this.#run, `roots-${++this.#unnamed}`, put)),
    };
  }

  /** A yes is for the question that was put. If the code now asks another, that is put too. */
  async consent(name: string, question: string, options: QuestionOptions): Promise<void> {
    const { entry, host, caller } = this.#run;
    const keys = this.#keysFor("ctx.consent()", name);
    const always = entry.rules.consent === "always";
    const topic = topicOf(name);
    const short = consentMessage(entry.name, question, this.#shown);
    const need: Need = {
      kind: "consent",
      name,
      question,
      message: short ?? wholeConsentMessage(entry.name, question, this.#shown),
      form: consentForm(always ? undefined : "For this tool, with any arguments, for a limited time."),
      topic: always ? undefined : topic,
      isTooLong: short === undefined,
    };
    const known = async (): Promise<unknown> => {
      const granted = always ? [] : await host.store.consents.granted(this.#call.holders, entry.name);
      if (!granted.includes("*") && !granted.includes(topic)) return undefined;
      host.audit?.({ event: "consent", kind: "tool", name: entry.name, outcome: "remembered" }, caller);
      return YES;
    };
    for (;;) {
      const { answer, asked } = await this.#ask(keys.next().value, need, options, known);
      if (!readConsent(answer).confirmed) throw declined(entry.name, question);
      if (asked.kind === "consent" && asked.question === question) return;
    }
  }

  /** An answer is checked against the form's JSON Schema when it is given. What that cannot say is found here. */
  async #input(name: string, text: string, schema: Schema, options: QuestionOptions = {}): Promise<unknown> {
    const { message, form } = toInput(name, text, schema, options);
    const keys = this.#keysFor("ctx.input()", name);
    for (let problem: string | undefined; ;) {
      const need: Need = {
        kind: "input",
        name,
        message: withProblem(message, problem),
        form: form.json,
        schema: form.whole,
      };
      const { answer } = await this.#ask(keys.next().value, need, options);
      const read = await this.#execution.whileBusy(readInput(form, message, answer));
      if (read.problem === undefined) return read.value;
      ({ problem } = read);
    }
  }

  async #ask(
    key: string,
    need: Need,
    options: QuestionOptions,
    known?: () => Promise<unknown>,
  ): ReturnType<Execution["ask"]> {
    const timeout = readDuration(options.timeout) ?? this.#run.host.limits.taskQuestionTtl;
    const reply = await this.#execution.ask(key, need, { timeout, known });
    if (reply.answer !== undefined) return reply;
    throw new ToolError(`The question "${need.name}" expired: it got no answer within ${inUnits(timeout)}.`, {
      reason: "expired",
    });
  }

  /** A key for each time that one question has to be put. Clients are promised that a task never uses a key twice. */
  #keysFor(method: string, name: string): Generator<string, never> {
    checkName(method, name);
    const use = (this.#uses.get(name) ?? 0) + 1;
    this.#uses.set(name, use);
    return rounds(use === 1 ? name : `${name}#${use}`);
  }
}

function* rounds(key: string): Generator<string, never> {
  yield key;
  for (let round = 2; ; round++) yield `${key}~${round}`;
}

/** The same for all keys of one question. */
export function withoutRound(key: string): string {
  return key.replace(/~\d+$/, "");
}
