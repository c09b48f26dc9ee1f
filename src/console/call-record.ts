import type { Requester } from "../access/audit.ts";
import { argumentsIn } from "../access/consent-form.ts";
import type { Principal } from "../access/principal.ts";
import type { Cancellation } from "../core/cancellation.ts";
import type { Progress } from "../core/context.ts";
import { messageOf, ToolError } from "../core/errors.ts";
import { getOwn, isRecord } from "../core/json.ts";
import type { Logger } from "../core/log.ts";
import { toNumeral } from "../core/numerals.ts";
import { shorten } from "../core/text.ts";
import { hasEnded } from "../features/tasks/queue/task.ts";
import type { TaskOutcome } from "../features/tasks/service.ts";
import { classifyFailure } from "../runtime/call/audit.ts";
import type { CallRequest, InputRequest, SamplingParams } from "../runtime/call/request.ts";
import { RequestError } from "../runtime/errors.ts";
import type { ObservedCall } from "../runtime/runtime.ts";
import { render } from "../server/logger.ts";
import { PageRequest } from "./page-request.ts";
import type { CallDetail, CallSummary, LogLine, OpenQuestion, Output, Values } from "./protocol.ts";

type CallResult = Pick<CallDetail, "outcome" | "output"> & Partial<Pick<CallDetail, "repairs" | "stack" | "task">>;

/** The record of one call. Once the call has ended, the record holds only data, so it keeps no replaced code in memory. */
export class CallRecord {
  readonly call: ObservedCall;
  readonly principal: Pick<Principal, "user" | "target" | "profiles">;
  /** The questions that were answered, each with its response. */
  readonly answers: { question: InputRequest; response: unknown }[] = [];
  /** The approximate number of bytes that the record holds. */
  size = 0;
  /** The parts of the summary that never change. */
  readonly #identity: Omit<CallSummary, "revision" | "took" | "outcome">;
  readonly #onChange: () => void;
  readonly #logBuffer = new LogBuffer();
  readonly #asking = new Map<string, { question: InputRequest; answer: ((response: unknown) => void) | undefined }>();
  readonly #began = performance.now();
  #asked = 0;
  #revision = 0;
  #cancellation: Cancellation | undefined;
  #accepted: Values | undefined;
  #progress: Progress | undefined;
  #ending: (CallResult & { took: number }) | undefined;

  constructor(id: number, call: ObservedCall, { principal, client }: Requester, onChange: () => void) {
    const { user, target, profiles } = principal;
    this.principal = { user, target, profiles };
    this.#onChange = onChange;
    this.call = { ...call, args: this.#copy(call.args) };
    this.#identity = { id, kind: call.kind, name: call.name, client: client?.name ?? "unknown", startedAt: Date.now() };
  }

  get hasEnded(): boolean {
    return this.#ending !== undefined;
  }

  get summary(): CallSummary {
    const { outcome = this.#asking.size > 0 ? "asking" : "running", took } = this.#ending ?? {};
    return { ...this.#identity, revision: this.#revision, took, outcome };
  }

  get detail(): CallDetail {
    const { output, repairs = [], stack, task } = this.#ending ?? {};
    const { user } = this.principal;
    return {
      ...this.summary,
      user: user && String(user.id),
      sent: this.call.args,
      accepted: this.#accepted,
      repairs,
      progress: this.#ending ? undefined : this.#progress,
      questions: [...this.#asking].map(([id, { question, answer }]) => ({
        ...toOpenQuestion(id, question, answer !== undefined),
        given: this.#givenTo(question),
      })),
      logs: this.#logBuffer.lines,
      output,
      stack,
      task,
      // A call of an unknown name is refused before its arguments are read, so they were not recorded.
      canRepeat: this.hasEnded && this.summary.outcome !== "not-found",
    };
  }

  /** Starts the call and records what happens. The questions of the console's own calls wait for `answer`. */
  follow<Result>(
    start: (request: CallRequest, log: Logger) => Promise<Result>,
    request: CallRequest,
    log: Logger,
  ): Promise<Result> {
    const tapped = overriding(request, {
      onAccepted: (args) => {
        this.#accepted = this.#copy(args as Values);
        this.#changed();
      },
      progress: (update) => {
        this.#progress = { ...this.#progress, ...update };
        this.#changed();
        request.progress(update);
      },
      ask: (question, withdrawn) =>
        this.#ask(question, withdrawn, request instanceof PageRequest ? undefined : request),
    });
    const teed = this.#logBuffer.tee((...line) => {
      this.#changed();
      log(...line);
    });
    this.#cancellation = request.cancellation;
    const running = start(tapped, teed);
    running.then(
      (value) =>
        this.#end(this.call.kind === "tool" ? ofTool(value as TaskOutcome) : { outcome: "ok", output: value! }),
      (error: unknown) => this.fail(error),
    );
    return running;
  }

  fail(error: unknown): void {
    const cause = error instanceof RequestError ? (error.cause ?? error) : error;
    this.#end({ ...ofError(cause), output: { isError: true, content: [{ type: "text", text: messageOf(error) }] } });
  }

  /** Answers a question. Returns false if it is not open, or was sent to another client. */
  answer(question: string, response: unknown): boolean {
    const { answer } = this.#asking.get(question) ?? {};
    answer?.(response);
    return answer !== undefined;
  }

  cancel(): void {
    this.#cancellation?.cancel("console-cancelled");
  }

  #givenTo({ kind, key }: InputRequest): Values | undefined {
    const last = this.answers.findLast(({ question }) => question.key === key);
    const content = getOwn(last?.response, "content");
    return kind === "input" && isRecord(content) ? content : undefined;
  }

  async #ask(question: InputRequest, withdrawn: AbortSignal, other: CallRequest | undefined): Promise<unknown> {
    const id = String(++this.#asked);
    try {
      const response = await new Promise((resolve, reject) => {
        this.#asking.set(id, { question, answer: other ? undefined : resolve });
        this.#changed();
        withdrawn.addEventListener("abort", () => reject(withdrawn.reason));
        other?.ask(question, withdrawn).then(resolve, reject);
      });
      this.answers.push({ question, response });
      return response;
    } finally {
      this.#asking.delete(id);
      this.#changed();
    }
  }

  #end(ending: CallResult): void {
    this.#ending = { ...this.#copy(ending), took: performance.now() - this.#began };
    this.#cancellation = undefined;
    this.#changed();
  }

  #changed(): void {
    this.#revision++;
    this.#onChange();
  }

  /** Copies a value through JSON, since a tool may change its arguments, and a schema may turn them into values that JSON lacks. */
  #copy<Value extends object>(value: Value): Value {
    let json: string;
    try {
      json = JSON.stringify(value, (_key, item: unknown) =>
        typeof item === "bigint" ? toNumeral(String(item)) : item,
      );
    } catch (error) {
      json = JSON.stringify({ "(not shown)": messageOf(error) });
    }
    this.size += json.length;
    return JSON.parse(json) as Value;
  }
}

function ofTool({ result, error, repairs, task }: TaskOutcome): CallResult {
  const ending = { output: result as Output, repairs, task: task?.id };
  if (error !== undefined) return { ...ending, ...ofError(error) };
  if (task && !hasEnded(task)) return { ...ending, outcome: "task" };
  return { ...ending, outcome: task?.status === "cancelled" ? "cancelled" : result.isError ? "failed" : "ok" };
}

function ofError(error: unknown): Pick<CallResult, "outcome" | "stack"> {
  // A `ToolError` is thrown on purpose, so only the stack of its cause is shown.
  const fault = error instanceof ToolError || error instanceof RequestError ? getOwn(error, "cause") : error;
  return { outcome: classifyFailure(error).outcome, stack: fault === undefined ? undefined : render(fault) };
}

/** Overrides some members of a request. It uses a proxy, because a copy would lack the request's private fields. */
function overriding(request: CallRequest, overrides: Partial<CallRequest>): CallRequest {
  return new Proxy(request, {
    get(target, key) {
      const value: unknown = Reflect.get(Object.hasOwn(overrides, key) ? overrides : target, key);
      return typeof value === "function" ? (value.bind(target) as unknown) : value;
    },
  });
}

const MAX_LINES = 200;
const MAX_LINE_LENGTH = 4000;

/** The latest lines that one call or task has logged. */
export class LogBuffer {
  readonly lines: LogLine[] = [];

  /** Returns a logger that writes to this buffer, and then to `next`. */
  tee(next: Logger): Logger {
    return (level, message, data) => {
      const text = data === undefined ? message : `${message}${data instanceof Error ? "\n" : " "}${render(data)}`;
      this.lines.push({ at: Date.now(), level, text: shorten(text, MAX_LINE_LENGTH) });
      if (this.lines.length > MAX_LINES) this.lines.shift();
      next(level, message, data);
    };
  }
}

export function toOpenQuestion(id: string, question: InputRequest, isOurs: boolean): OpenQuestion {
  if (question.kind === "link") {
    const form = { type: "object", properties: {} };
    return { id, kind: "input", message: `${question.message}\n${question.url}`, form, isOurs };
  }
  const { kind } = question;
  if (question.kind === "consent") {
    const args = argumentsIn(question.message);
    const end = question.message.lastIndexOf("\n\n", question.message.length - args.length);
    const message = question.message.slice(0, end);
    return { id, kind, message, arguments: args, form: question.form, isOurs };
  }
  if (question.kind === "input") return { id, kind, message: question.message, form: question.form, isOurs };
  const message = question.kind === "sample" ? transcript(question.params) : "Which folders are open?";
  return { id, kind, message, form: undefined, isOurs };
}

function transcript({ systemPrompt, messages }: SamplingParams): string {
  const turns = messages.map(
    ({ role, content }) => `${role}: ${content.type === "text" ? content.text : `[${content.type}]`}`,
  );
  return [...(systemPrompt ? [`system: ${systemPrompt}`] : []), ...turns].join("\n\n");
}
