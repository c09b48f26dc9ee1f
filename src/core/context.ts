import type { User } from "./access.ts";
import type { Client, Root, Sample, SampleRequest } from "./client.ts";
import type { Content } from "./content.ts";
import type { Parsed, Schema } from "./infer.ts";
import type { Log } from "./log.ts";
import type { Notify } from "./notify.ts";
import type { QuestionOptions, Step } from "./task.ts";
import type { Duration } from "./units.ts";

export interface Progress {
  /** From 0 to 100. Leave it out when the total is unknown. */
  percent?: number;
  message?: string;
}

/** Where a context keeps its caller's id, for this package's own use. Calls with equal ids have the same caller. */
export const callerId: unique symbol = Symbol("callerId");

export function callerOf(context: Context): string | undefined {
  return (context as { [callerId]?: string })[callerId];
}

/** Where a context keeps the key of its caller's share of the limits, for this package's own use. */
export const callerShare: unique symbol = Symbol("callerShare");

/** The caller whose share of a limit the call counts against. Undefined if limits are not shared out. */
export function callerShareOf(context: Context): string | undefined {
  return (context as { [callerShare]?: string })[callerShare];
}

/** What the code of a tool, prompt or resource is given. Every member may be destructured. */
export interface Context<Services = unknown, Who = User | undefined> {
  /** Fires when the call is cancelled, times out, or loses its caller. */
  readonly signal: AbortSignal;
  /** Writes to the server's log, and to the client's if it asks for that level. */
  readonly log: Log;
  readonly services: Services;
  /** Who is calling; undefined for an anonymous caller. With `auth` or `allow` there is always one. */
  readonly user: Who;
  readonly client: Client;
  readonly notify: Notify;
  /** Reports progress, and restarts the time-out. */
  readonly progress: (update: Progress) => void;
  /**
   * Asks the user to fill in a flat form. Throws a `ToolError` with a `reason` if there is no usable answer.
   * A model may relay the answer, so it proves nothing about who gave it.
   */
  readonly input: <Form extends Schema>(
    key: string,
    message: string,
    form: Form,
    options?: QuestionOptions,
  ) => Promise<Parsed<Form>>;
  /** Asks the client's model. */
  readonly sample: (request: string | SampleRequest) => Promise<Sample>;
  /** The folders that the client has open. */
  readonly roots: () => Promise<Root[]>;
}

/** What a remembered yes stands for, where that is not simply the same question again. */
export interface ConsentScope extends QuestionOptions {
  /** What a yes with `remember` keeps. With none, the form does not offer to remember. */
  readonly keeps: readonly string[];
  /** That, in words that fit "For this tool, …, until this session ends". */
  readonly label: string;
  /** Whether all that is kept for this caller and tool answers the question. */
  readonly isAnswered: (kept: readonly string[]) => boolean;
}

/** `ctx.consent`, as this package's own sources may call it. */
export type ScopedConsent = (key: string, message: string, scope?: ConsentScope) => Promise<void>;

/** What a tool's `execute` is given. */
export interface ToolContext<Services = unknown, Who = User | undefined, Prepared = unknown> extends Context<
  Services,
  Who
> {
  /** Asks for a yes that only a person can give, by the rules of the `consent` field. Throws a `ToolError` without one. */
  readonly consent: (key: string, message: string, options?: QuestionOptions) => Promise<void>;
  /** The undeclared arguments, if the tool's `additionalProperties` admits any. */
  readonly extra: Readonly<Record<string, unknown>>;
  /** Adds to the result, ahead of what `execute` returns. Text also shows as progress. */
  readonly render: (content: string | Content | readonly (string | Content)[]) => void;
  /** In a task, stores the result of `work`, which is then never run again, and retries it if it throws. Otherwise just calls it. */
  readonly step: Step;
  /** In a task, waits without holding a worker, across restarts. */
  readonly sleep: (name: string, duration: Duration) => Promise<void>;
  /** Undefined unless the call is a task. */
  readonly taskId: string | undefined;
  /** What the task's `prepare` returned. */
  readonly prepared: Prepared;
}
