import type { Requester } from "../access/audit.ts";
import type { Principal } from "../access/principal.ts";
import { Cancellation } from "../core/cancellation.ts";
import type { ToolResult } from "../core/content.ts";
import type { Client, Progress, Root } from "../core/context.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import type { MaybePromise } from "../core/infer.ts";
import { getOwn, preview, type JsonSchema } from "../core/json.ts";
import type { LogEntry } from "../core/log.ts";
import { mapNumerals, parseExact, stringifyExact, toNative } from "../core/numerals.ts";
import { textOf } from "../runtime/call/inner-call.ts";
import type { CallRequest, InputRequest, SamplingParams, ToolOutcome } from "../runtime/call/request.ts";
import type { Repair } from "../schema/repair/index.ts";

/** A question that the user was asked, by `ctx.input` or for consent. */
export interface AskedQuestion {
  /** The key that the tool gave the question. */
  readonly key: string;
  /** The text that the user sees. */
  readonly message: string;
  /** The schema of the form. */
  readonly form: JsonSchema;
}

/** The form's values, or the user's refusal. */
export type Answer = Record<string, unknown> | "decline" | "cancel";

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

/** A request whose caller follows a script, and records all that it is sent. */
export class ScriptedRequest implements CallRequest {
  readonly client: Client;
  readonly principal: Principal;
  readonly meta: CallRequest["meta"];
  readonly cancellation = new Cancellation();
  readonly consent: CallRequest["consent"];
  readonly seen = { progress: [] as Progress[], logs: [] as LogEntry[], questions: [] as AskedQuestion[] };
  /** A mistake in the script. It fails the test, even if the tool catches the error. */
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
    if (question.kind === "link") return { action: "cancel" };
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

/** Returns a test's value as the server would read it from a client. A bigint is sent as a JSON number. */
export function asReceived<Value>(value: Value): Value {
  return parseExact(stringifyExact(value)) as Value;
}

/** A tool's result as a client receives it, with everything that the call reported and asked. */
export interface CallResult extends ToolResult {
  /** Whether the call failed. */
  isError: boolean;
  /** The text of the content, with one block on each line. */
  text: string;
  /** What was thrown, if the call failed. */
  error?: unknown;
  /** What was changed to make the arguments fit. */
  repairs: readonly Repair[];
  /** The progress updates, in order. */
  progress: Progress[];
  /** What the tool wrote to `ctx.log`, in order. */
  logs: LogEntry[];
  /** The questions that the user was asked, in order. */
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

/** Returns a server's value as a client would read it. A JSON integer above 2^53 becomes a bigint. */
export function overTheWire<Value>(value: Value): Value {
  return mapNumerals(JSON.parse(JSON.stringify(value)), toNative) as Value;
}
