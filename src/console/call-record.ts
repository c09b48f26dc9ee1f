import type { Requester } from "../access/audit.ts";
import { callerKey, type Principal } from "../access/principal.ts";
import type { Cancellation } from "../core/cancellation.ts";
import type { Client, Progress } from "../core/context.ts";
import { messageOf, ToolError } from "../core/errors.ts";
import { getOwn } from "../core/json.ts";
import type { Logger } from "../core/log.ts";
import { toNumeral } from "../core/numerals.ts";
import { hasEnded, type Task } from "../features/tasks/queue/task.ts";
import type { StoredAnswer } from "../features/tasks/queue/timeline.ts";
import type { TaskOutcome } from "../features/tasks/service.ts";
import { withoutProtocolKeys } from "../features/tasks/stored-call.ts";
import { classifyFailure } from "../runtime/call/audit.ts";
import type { CallRequest, InputRequest } from "../runtime/call/request.ts";
import { RequestError } from "../runtime/errors.ts";
import type { ObservedCall } from "../runtime/runtime.ts";
import { sameJson } from "../schema/values.ts";
import { render } from "../server/logger.ts";
import { LogBuffer } from "./log-buffer.ts";
import { isCutShort } from "./output.ts";
import { PageRequest, type Caller } from "./page-request.ts";
import type { CallDetail, CallSummary, Output, Values } from "./protocol.ts";
import { toOpenQuestion } from "./questions.ts";

export interface CallResult extends Partial<Pick<CallDetail, "repairs" | "stack" | "task">> {
  readonly outcome: string;
  readonly output: Output;
  /** Whether the call failed because its client could not be asked something. */
  readonly couldNotAsk?: boolean;
}

export interface Consent {
  readonly key: string;
  readonly isYes: boolean;
}

/** What a call that another call or a task made has needed, and how it ended. */
export interface InnerCall extends Pick<CallResult, "outcome" | "task"> {
  readonly browserActions: readonly string[];
  readonly hadConsent: boolean;
}

/** The record of one call. Once the call has ended, the record holds only data, so it keeps no replaced code in memory. */
export class CallRecord {
  readonly call: ObservedCall;
  readonly principal: Caller & Pick<Principal, "remote">;
  /** The key by which the caller can read the rest of a long text. */
  readonly callerKey: string | undefined;
  readonly client: Client | undefined;
  /** The questions that the caller answered, including those of inner calls. */
  readonly answers: (StoredAnswer & { readonly askedAt: number })[] = [];
  /** Each yes or no that the call got, from a form, an approval or a grant. */
  readonly consents: Consent[] = [];
  /** How the calls that this one made have ended, at any depth. */
  readonly innerCalls: InnerCall[] = [];
  /** The approximate number of bytes that the record holds. */
  size = 0;
  /** The parts of the summary that never change. */
  readonly #identity: Omit<CallSummary, "revision" | "took" | "outcome">;
  readonly #onChange: () => void;
  readonly #logBuffer = new LogBuffer();
  readonly #asking = new Map<string, { question: InputRequest; answer: ((response: unknown) => void) | undefined }>();
  readonly #browserActions = new Set<string>();
  readonly #began = performance.now();
  #asked = 0;
  #revision = 0;
  #meta: Values = {};
  #outer: CallRecord | undefined;
  #cancellation: Cancellation | undefined;
  #editable: Values | undefined;
  #accepted: Values | undefined;
  #progress: Progress | undefined;
  #ending: (CallResult & { took: number }) | undefined;

  constructor(
    id: number,
    call: ObservedCall,
    requester: Requester,
    outer: CallRecord | undefined,
    onChange: () => void,
  ) {
    const { principal, client } = requester;
    const { remote, user, token, target, profiles, urlParams } = principal;
    // Code calls a tool by its own schema, whichever way the client has it listed.
    const isFromCode = outer !== undefined || getOwn(requester, "outer") !== undefined;
    this.principal = { remote, user, token, profiles, urlParams, target: isFromCode ? "raw" : target };
    this.callerKey = callerKey(principal);
    this.client = client;
    this.#outer = outer;
    this.#onChange = onChange;
    this.call = { ...call, args: this.#copy(call.args) };
    this.#identity = {
      id,
      kind: call.kind,
      name: call.name,
      client: client?.name ?? "unknown",
      outer: outer && { id: outer.#identity.id, name: outer.call.name },
      startedAt: Date.now(),
    };
  }

  get hasEnded(): boolean {
    return this.#ending !== undefined;
  }

  /** The request's `_meta`, without the protocol's own keys. */
  get meta(): Values {
    return this.#meta;
  }

  get ending(): CallResult | undefined {
    return this.#ending;
  }

  /** The keys of what the call needed a person on a page for, except for a consent that was then decided. */
  get browserActions(): string[] {
    return [...this.#browserActions].filter((key) => !this.consents.some((consent) => consent.key === key));
  }

  /** This call and those that it made, for the list of whatever made it. */
  get asInnerCalls(): InnerCall[] {
    const { browserActions, consents, summary, ending } = this;
    const hadConsent = consents.some(({ isYes }) => isYes);
    return [{ outcome: summary.outcome, task: ending?.task, browserActions, hadConsent }, ...this.innerCalls];
  }

  get summary(): CallSummary {
    const { outcome = this.#asking.size > 0 ? "asking" : "running", took } = this.#ending ?? {};
    return { ...this.#identity, revision: this.#revision, took, outcome };
  }

  get detail(): Omit<CallDetail, "callsApi"> {
    const { output, repairs = [], stack, task } = this.#ending ?? {};
    const { user } = this.principal;
    return {
      ...this.summary,
      user: user && String(user.id),
      sent: this.call.args,
      accepted: this.#accepted,
      editable: this.#editable,
      repairs,
      progress: this.#ending ? undefined : this.#progress,
      questions: [...this.#asking].map(([id, { question, answer }]) =>
        toOpenQuestion(id, question, answer !== undefined),
      ),
      logs: this.#logBuffer.lines,
      output,
      isCutShort: output !== undefined && isCutShort(output),
      stack,
      task,
      // A call of an unknown name is refused before its arguments are read, so they were not recorded.
      canRepeat: this.hasEnded && this.summary.outcome !== "not-found",
    };
  }

  /** Returns a request that records what passes through it. The questions of the console's own calls wait for `answer`. */
  tap(request: CallRequest): CallRequest {
    // An inner call's questions are answered on the outermost call.
    const isOurs = request instanceof PageRequest && !this.#outer;
    this.#cancellation = request.cancellation;
    this.#meta = this.#copy(withoutProtocolKeys(request.meta));
    return overriding(request, {
      onAccepted: (args, given) => {
        this.#accepted = this.#copy(args as Values);
        if (!sameJson(given, this.call.args)) this.#editable = this.#copy(given as Values);
        this.#changed();
      },
      onConsent: (key, isYes) => {
        this.consents.push({ key, isYes });
        request.onConsent?.(key, isYes);
      },
      onBrowserAction: (key) => this.#browserActions.add(key),
      progress: (update) => {
        this.#progress = { ...this.#progress, ...update };
        this.#changed();
        request.progress(update);
      },
      ask: (question, withdrawn) => this.#ask(question, withdrawn, isOurs ? undefined : request),
    });
  }

  /** Starts the call, and records its log and its end. */
  follow<Result>(start: (log: Logger) => Promise<Result>, log: Logger): Promise<Result> {
    const teed = this.#logBuffer.tee((...line) => {
      this.#changed();
      log(...line);
    });
    const running = start(teed);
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

  async #ask(question: InputRequest, withdrawn: AbortSignal, other: CallRequest | undefined): Promise<unknown> {
    const id = String(++this.#asked);
    const askedAt = Date.now();
    try {
      const response = await new Promise((resolve, reject) => {
        this.#asking.set(id, { question, answer: other ? undefined : resolve });
        this.#changed();
        withdrawn.addEventListener("abort", () => reject(withdrawn.reason));
        other?.ask(question, withdrawn).then(resolve, reject);
      });
      this.answers.push({ kind: question.kind, key: question.key, response, askedAt });
      return response;
    } finally {
      this.#asking.delete(id);
      this.#changed();
    }
  }

  #end(ending: CallResult): void {
    this.#ending = { ...this.#copy(ending), took: performance.now() - this.#began };
    this.#outer?.innerCalls.push(...this.asInnerCalls);
    this.#outer = undefined;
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
  if (task) return { ...ending, outcome: hasEnded(task) ? outcomeOfTask(task) : "task" };
  return { ...ending, outcome: result.isError ? "failed" : "ok" };
}

/** Returns how a task ended, in the audit log's terms. MCP calls a task "completed" even if its result is an error. */
export function outcomeOfTask({ ending }: Task): string {
  if (!ending) return "cancelled";
  if (ending.failure) return ending.failure.isThrown ? "crashed" : "failed";
  return ending.outcome ?? (ending.result.isError ? "failed" : "ok");
}

function ofError(error: unknown): Pick<CallResult, "outcome" | "stack" | "couldNotAsk"> {
  // A `ToolError` is thrown on purpose, so only the stack of its cause is shown.
  const fault = error instanceof ToolError || error instanceof RequestError ? getOwn(error, "cause") : error;
  return {
    outcome: classifyFailure(error).outcome,
    stack: fault === undefined ? undefined : render(fault),
    couldNotAsk: error instanceof ToolError && error.reason === "unsupported",
  };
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
