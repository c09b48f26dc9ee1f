import type { User } from "./access.ts";
import type { Content, ContentBlock, ToolResult } from "./content.ts";
import type { Parsed, Schema } from "./infer.ts";
import type { Log } from "./log.ts";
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
  /** The `_meta` of the request, as the client sent it. It is empty if the request had none. */
  readonly meta: Readonly<Record<string, unknown>>;
  /** Tells the connected clients that a list or a resource has changed. */
  readonly notify: Notify;
  /**
   * Calls another tool as the same caller. The call is validated, limited, asked about and audited under that tool's
   * own name. Throws a `ToolError` if it fails or is refused.
   *
   * @example
   * ```ts
   * const { text, structuredContent } = await ctx.call("find_order", { id });
   * ```
   */
  readonly call: (name: string, args?: Record<string, unknown>) => Promise<InnerResult>;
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

/** The program that is calling, as it describes itself. */
export interface Client {
  readonly name: string;
  readonly version: string;
  readonly capabilities: {
    readonly elicitation?: { readonly form?: object; readonly url?: object };
    readonly sampling?: object;
    readonly roots?: object;
    readonly [capability: string]: unknown;
  };
}

/** A request to the client's model. Give `prompt`, or `messages` for a conversation. */
export interface SampleRequest {
  prompt?: string;
  messages?: readonly { role: "user" | "assistant"; content: string | Content }[];
  systemPrompt?: string;
  /** 1,024 unless given. */
  maxTokens?: number;
  temperature?: number;
  stopSequences?: readonly string[];
  modelPreferences?: {
    hints?: readonly { name?: string }[];
    costPriority?: number;
    speedPriority?: number;
    intelligencePriority?: number;
  };
}

export interface Sample {
  /** The text of the reply; empty if it has none. */
  text: string;
  content: ContentBlock[];
  model: string;
  stopReason?: string;
}

/** A folder or file that the client has open. */
export interface Root {
  uri: string;
  name?: string;
}

export type ListName = "tools" | "prompts" | "resources";

export const listNames: readonly ListName[] = ["tools", "prompts", "resources"];

/** Tells the clients that are listening that something has changed. */
export interface Notify {
  readonly listChanged: (list: ListName) => void;
  readonly resourceUpdated: (uri: string) => void;
}

/** One run of a tool, prompt or resource, as middleware sees it. */
export interface Call<Services = unknown, Args = Record<string, unknown>, Who = User> {
  readonly kind: "tool" | "prompt" | "resource";
  readonly name: string;
  /** Already checked, with defaults applied. */
  readonly args: Args;
  /** It is a task whose code has run before, and now runs again from the top. */
  readonly resumed: boolean;
  readonly ctx: Context<Services, Who | undefined>;
}

/**
 * Wraps `execute`. Call `next()` at most once, and return what it gives or a result of your own. Throw a `ToolError` to
 * refuse the call.
 */
export type Middleware<Services = unknown, Args = Record<string, unknown>, Who = User> = (
  call: Call<Services, Args, Who>,
  next: () => Promise<unknown>,
) => unknown;

/** What `ctx.call` resolves to: the other tool's result, with its text uncut. A tool can return it as its own result. */
export interface InnerResult extends ToolResult {
  /** The text of the content, with one block on each line. */
  readonly text: string;
}
