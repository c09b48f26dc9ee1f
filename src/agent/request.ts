import type { Requester } from "../access/audit.ts";
import type { Principal } from "../access/principal.ts";
import { Cancellation } from "../core/cancellation.ts";
import type { Client, ProgressUpdate, Root } from "../core/context.ts";
import type { MaybePromise } from "../core/infer.ts";
import { isRecord, preview, type JsonSchema } from "../core/json.ts";
import type { LogEntry } from "../core/log.ts";
import { mapNumerals, parseExact, stringifyExact, toNative } from "../core/numerals.ts";
import type { CallRequest, InputRequest, SamplingParams } from "../runtime/call/request.ts";

/**
 * A question for the user, from a call that is in progress. `consent` asks for a yes or a no, `input` for the values of
 * a form, and `link` to open a page in their browser.
 */
export type Question = {
  /** The key that the tool gave the question. */
  readonly key: string;
  /** The text that the user sees. For a consent, it includes the call's arguments. */
  readonly message: string;
} & (
  | { readonly kind: "consent" | "input"; readonly form: JsonSchema }
  | { readonly kind: "link"; readonly url: string }
);

/** The form's values, or the user's refusal. */
export type Answer = Record<string, unknown> | "decline" | "cancel";

/** An answer. A consent or a link also takes `true` or `false`, and a consent `"remember"`. */
export type Reply = Answer | boolean | "remember";

/** The side of a call that the program in this process plays. */
export interface Responder extends Pick<CallRequest, "meta" | "consent" | "takeApproval"> {
  readonly signal?: AbortSignal | undefined;
  readonly roots?: readonly Root[] | undefined;
  /** The name of the model that `sample` answers with, as the tool is told it. */
  readonly model: string;
  ask(question: Question, withdrawn: AbortSignal): MaybePromise<Reply>;
  sample(params: SamplingParams, withdrawn: AbortSignal): MaybePromise<string>;
  progress(update: ProgressUpdate): void;
  log(entry: LogEntry): void;
  /** Is given what `ask` or `sample` threw, or what was wrong with its answer. Returns the error that the tool gets. */
  onError(error: unknown): unknown;
}

/** A request from a program in this process. It translates between MCP's shapes and a responder's plain values. */
export class InProcessRequest implements CallRequest {
  readonly client: Client;
  readonly principal: Principal;
  readonly meta: CallRequest["meta"];
  readonly consent: CallRequest["consent"];
  readonly takeApproval: CallRequest["takeApproval"];
  readonly cancellation = new Cancellation();
  readonly #responder: Responder;

  constructor({ client, principal }: Required<Requester>, responder: Responder) {
    this.client = client;
    this.principal = principal;
    this.meta = responder.meta && asReceived(responder.meta);
    this.consent = responder.consent;
    this.takeApproval = responder.takeApproval;
    this.#responder = responder;
  }

  progress(update: ProgressUpdate): void {
    this.#responder.progress(update);
  }

  log(entry: LogEntry): void {
    this.#responder.log(entry);
  }

  async ask(input: InputRequest, withdrawn: AbortSignal): Promise<unknown> {
    try {
      return await this.#answer(input, withdrawn);
    } catch (error) {
      throw withdrawn.aborted && error === withdrawn.reason ? error : this.#responder.onError(error);
    }
  }

  async #answer(input: InputRequest, withdrawn: AbortSignal): Promise<unknown> {
    const responder = this.#responder;
    if (input.kind === "roots") return { roots: responder.roots ?? [] };
    if (input.kind === "sample") {
      const text = await responder.sample(input.params, withdrawn);
      return { role: "assistant", model: responder.model, content: { type: "text", text } };
    }
    const { kind, key, message } = input;
    const question: Question =
      kind === "link" ? { kind, key, message, url: input.url } : { kind, key, message, form: input.form };
    return readReply(question, await responder.ask(question, withdrawn));
  }
}

const EXPECTED_REPLIES: Readonly<Record<Question["kind"], string>> = {
  consent: 'true, false or "remember"',
  input: 'the form\'s values, "decline" or "cancel"',
  link: "true or false",
};

function readReply({ kind, key }: Question, reply: Reply): object {
  if (kind === "link" && typeof reply === "boolean") return { action: reply ? "accept" : "decline" };
  if (kind === "consent" && (typeof reply === "boolean" || reply === "remember"))
    return toResponse({ confirm: reply !== false, remember: reply === "remember" });
  if (reply === "decline" || reply === "cancel" || isRecord(reply)) return toResponse(reply);
  throw new TypeError(`The answer to "${key}" must be ${EXPECTED_REPLIES[kind]}, not ${preview(reply)}.`);
}

/** Returns an answer in MCP's shape. */
export function toResponse(answer: Answer): object {
  return answer === "decline" || answer === "cancel"
    ? { action: answer }
    : { action: "accept", content: asReceived(answer) };
}

/** Returns a program's value as the server would read it from a client. A bigint is sent as a JSON number. */
export function asReceived<Value>(value: Value): Value {
  return parseExact(stringifyExact(value)) as Value;
}

/** Returns a server's value as a client would read it. A JSON integer above 2^53 becomes a bigint. */
export function overTheWire<Value>(value: Value): Value {
  return mapNumerals(JSON.parse(JSON.stringify(value)), toNative) as Value;
}
