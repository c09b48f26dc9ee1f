import { toToolsetResult, type ToolsetResult } from "../agent/caller.ts";
import type { Answer, Question, Reply, Responder } from "../agent/request.ts";
import type { Progress, Root } from "../core/context.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import type { MaybePromise } from "../core/infer.ts";
import { getOwn, preview, type JsonSchema } from "../core/json.ts";
import type { LogEntry } from "../core/log.ts";
import type { SamplingParams, ToolOutcome } from "../runtime/call/request.ts";

/** A question that the user was asked, by `ctx.input` or for consent. */
export interface AskedQuestion {
  /** The key that the tool gave the question. */
  readonly key: string;
  /** The text that the user sees. */
  readonly message: string;
  /** The schema of the form. */
  readonly form: JsonSchema;
}

/** How the test client responds while a call runs. */
export interface Script {
  /** The answers to `ctx.input`, by key. A list gives the answers, in order, for a key that is asked more than once. */
  answers?: Readonly<Record<string, Answer | readonly Answer[] | ((question: AskedQuestion) => MaybePromise<Answer>)>>;
  /** The user's answer to a request for consent. Without it, the client acts as one that cannot ask for consent. */
  consent?: boolean | "remember" | ((question: AskedQuestion) => MaybePromise<boolean | "remember">);
  /** The reply of the client's model. */
  sample?: string | ((request: SamplingParams) => MaybePromise<string>);
  /** What `ctx.roots` returns. The default is an empty list. */
  roots?: readonly Root[];
  /** The step after which a task stops once, as if its process had died. The task then runs again from the top. */
  crashAfter?: string;
  /** The request's `_meta`, which the tool reads as `ctx.meta`. */
  meta?: Record<string, unknown>;
  /** Cancels the call. */
  signal?: AbortSignal;
}

const rules: Readonly<Record<keyof Script, FieldRule>> = {
  answers: is.object,
  consent: [
    'true, false, "remember" or a function',
    (value) => typeof value === "boolean" || value === "remember" || typeof value === "function",
  ],
  sample: ["a string or a function", (value) => typeof value === "string" || typeof value === "function"],
  roots: is.objects,
  crashAfter: is.name,
  meta: is.object,
  signal: is.object,
};

/** Follows a script, and records all that it is sent. */
export class ScriptedResponder implements Responder {
  readonly meta: Responder["meta"];
  readonly consent: Responder["consent"];
  readonly signal: Responder["signal"];
  readonly roots: Responder["roots"];
  readonly model = "scripted";
  readonly seen = { progress: [] as Progress[], logs: [] as LogEntry[], questions: [] as AskedQuestion[] };
  /** A mistake in the script. It fails the test, even if the tool catches the error. */
  mistake: unknown;
  readonly #script: Script;

  constructor(script: Script) {
    checkFields("A script", script, rules);
    this.meta = script.meta;
    this.consent = script.consent === undefined ? "cannot-ask" : undefined;
    this.signal = script.signal;
    this.roots = script.roots;
    this.#script = script;
  }

  progress(update: Progress): void {
    this.seen.progress.push(update);
  }

  log(entry: LogEntry): void {
    this.seen.logs.push(entry);
  }

  onError(error: unknown): unknown {
    this.mistake ??= error;
    return error;
  }

  sample(params: SamplingParams): MaybePromise<string> {
    const { sample } = this.#script;
    if (sample === undefined) throw new Error('The tool called ctx.sample(). Pass { sample: "the reply" }.');
    return typeof sample === "string" ? sample : sample(params);
  }

  async ask(question: Question): Promise<Reply> {
    if (question.kind === "link") return "cancel";
    const { kind, key, message, form } = question;
    const { answers, consent } = this.#script;
    const turn = this.seen.questions.filter((earlier) => earlier.key === key).length;
    this.seen.questions.push({ key, message, form });
    if (kind === "consent") {
      const verdict = typeof consent === "function" ? await consent({ key, message, form }) : consent;
      if (typeof verdict === "boolean" || verdict === "remember") return verdict;
      throw new TypeError(`A script's "consent" must give true, false or "remember", not ${preview(verdict)}.`);
    }
    const scripted = getOwn(answers, key) as NonNullable<Script["answers"]>[string] | undefined;
    const given: unknown = Array.isArray(scripted) ? scripted[turn] : scripted;
    const answer = typeof scripted === "function" ? await scripted({ key, message, form }) : given;
    if (answer === undefined) {
      throw new Error(`No answer is scripted for "${key}" (${message}). Pass { answers: { ${key}: { … } } }.`);
    }
    return answer as Answer;
  }
}

/** A tool's result as a client receives it, with everything that the call reported and asked. */
export interface CallResult extends ToolsetResult {
  /** What was thrown, if the call failed. */
  error?: unknown;
  /** The progress updates, in order. */
  progress: Progress[];
  /** What the tool wrote to `ctx.log`, in order. */
  logs: LogEntry[];
  /** The questions that the user was asked, in order. */
  questions: AskedQuestion[];
}

export function toCallResult(outcome: ToolOutcome, { seen }: ScriptedResponder): CallResult {
  return { ...toToolsetResult(outcome), ...("error" in outcome && { error: outcome.error }), ...seen };
}
