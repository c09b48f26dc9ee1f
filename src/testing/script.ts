import type { Requester } from "../access/audit.ts";
import type { Principal } from "../access/principal.ts";
import { Cancellation } from "../core/cancellation.ts";
import type { ToolResult } from "../core/content.ts";
import type { Client, Progress, Root } from "../core/context.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import type { MaybePromise } from "../core/infer.ts";
import { getOwn, preview, type JsonSchema } from "../core/json.ts";
import { mapNumerals, parseExact, stringifyExact, toNative } from "../core/numerals.ts";
import { textOf } from "../runtime/call/inner-call.ts";
import type { CallRequest, InputRequest, LogEntry, SamplingParams, ToolOutcome } from "../runtime/call/request.ts";
import type { Repair } from "../schema/repair/index.ts";

/** A question that was put to the user. */
export interface AskedQuestion {
  readonly key: string;
  readonly message: string;
  readonly form: JsonSchema;
}

/** The form's values, or the user's refusal. */
export type Answer = Record<string, unknown> | "decline" | "cancel";

/** How the pretend client responds while a call runs. */
export interface Script {
  /** By the question's key. A list answers a key that is asked more than once, in order. */
  answers?: Readonly<Record<string, Answer | readonly Answer[] | ((question: AskedQuestion) => MaybePromise<Answer>)>>;
  /** The user's answer when consent is asked for. Without it, the client is one that cannot ask. */
  consent?: boolean | "remember" | ((question: AskedQuestion) => MaybePromise<boolean | "remember">);
  /** The reply of the client's model. */
  sample?: string | ((request: SamplingParams) => MaybePromise<string>);
  roots?: readonly Root[];
  /** For a task: the step after which it stops as if its process had died, once, and is run again from the top. */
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

/** A request whose caller follows a script, and records all that it is sent. */
export class ScriptedRequest implements CallRequest {
  readonly client: Client;
  readonly principal: Principal;
  readonly meta: CallRequest["meta"];
  readonly cancellation = new Cancellation();
  readonly consent: CallRequest["consent"];
  readonly seen = { progress: [] as Progress[], logs: [] as LogEntry[], questions: [] as AskedQuestion[] };
  /** A mistake in the script. It fails the test, even if the tool catches what it is thrown. */
  mistake: unknown;
  readonly #script: Script;

  constructor({ client, principal }: Required<Requester>, script: Script) {
    checkFields("A script", script, rules);
    this.client = client;
    this.principal = principal;
    this.meta = script.meta && asReceived(script.meta);
    this.consent = script.consent === undefined ? "cannot-ask" : undefined;
    this.#script = script;
  }

  progress(update: Progress): void {
    this.seen.progress.push(update);
  }

  log(entry: LogEntry): void {
    this.seen.logs.push(entry);
  }

  async ask(question: InputRequest): Promise<unknown> {
    try {
      return await this.#answer(question);
    } catch (error) {
      this.mistake ??= error;
      throw error;
    }
  }

  async #answer(question: InputRequest): Promise<unknown> {
    const { answers, consent, sample, roots = [] } = this.#script;
    if (question.kind === "roots") return { roots };
    if (question.kind === "sample") {
      if (sample === undefined) throw new Error('The tool called ctx.sample(). Pass { sample: "the reply" }.');
      const text = typeof sample === "string" ? sample : await sample(question.params);
      return { role: "assistant", model: "scripted", content: { type: "text", text } };
    }

    const { key, message, form } = question;
    const turn = this.seen.questions.filter((earlier) => earlier.key === key).length;
    this.seen.questions.push({ key, message, form });
    if (question.kind === "consent") {
      const verdict = typeof consent === "function" ? await consent({ key, message, form }) : consent;
      if (typeof verdict !== "boolean" && verdict !== "remember") {
        throw new TypeError(`A script's "consent" must give true, false or "remember", not ${preview(verdict)}.`);
      }
      return { action: "accept", content: { confirm: verdict !== false, remember: verdict === "remember" } };
    }
    const scripted = getOwn(answers, key) as NonNullable<Script["answers"]>[string] | undefined;
    const answer: unknown =
      typeof scripted === "function"
        ? await scripted({ key, message, form })
        : Array.isArray(scripted)
          ? scripted[turn]
          : scripted;
    if (answer === undefined) {
      throw new Error(`No answer is scripted for "${key}" (${message}). Pass { answers: { ${key}: { … } } }.`);
    }
    return toResponse(answer as Answer);
  }
}

export function toResponse(answer: Answer): object {
  return answer === "decline" || answer === "cancel"
    ? { action: answer }
    : { action: "accept", content: asReceived(answer) };
}

/** What a test sends, as the server reads it from a client. A bigint is sent as a numeral. */
export function asReceived<Value>(value: Value): Value {
  return parseExact(stringifyExact(value)) as Value;
}

/** A tool's result as a client receives it, with all that happened on the way. */
export interface CallResult extends ToolResult {
  isError: boolean;
  /** The text of the content, a block to a line. */
  text: string;
  /** What was thrown, if the call failed. */
  error?: unknown;
  /** What was changed to make the arguments fit. */
  repairs: readonly Repair[];
  progress: Progress[];
  logs: LogEntry[];
  questions: AskedQuestion[];
}

export function toCallResult(outcome: ToolOutcome, seen: ScriptedRequest["seen"]): CallResult {
  const result = overTheWire(outcome.result);
  return {
    ...result,
    isError: result.isError ?? false,
    text: textOf(result),
    ...("error" in outcome && { error: outcome.error }),
    repairs: outcome.repairs,
    ...seen,
  };
}

/** What the server sends, as a client reads it. An integer above 2^53 that is sent as a numeral becomes a bigint. */
export function overTheWire<Value>(value: Value): Value {
  return mapNumerals(JSON.parse(JSON.stringify(value)), toNative) as Value;
}
