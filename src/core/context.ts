import type { User } from "./access.ts";
import type { Cancellation } from "./cancellation.ts";
import type { Content, ContentBlock, ToolResult } from "./content.ts";
import type { Upload, UploadOptions } from "./file.ts";
import type { Parsed, Schema } from "./infer.ts";
import type { Log, LogEntry } from "./log.ts";
import type { QuestionOptions, Step } from "./task.ts";
import type { Duration } from "./units.ts";

/** The `ctx` that a tool, prompt or resource receives. Every member may be destructured. */
export interface Context<Services = unknown, AppUser = User | undefined> {
  /**
   * Aborts when the call is cancelled or times out, or when its client disconnects.
   *
   * @example
   * ```ts
   * const response = await fetch(url, { signal: ctx.signal });
   * ```
   */
  readonly signal: AbortSignal;
  /**
   * Writes to the server's log, and to the client's if the client asks for that level.
   *
   * @example
   * ```ts
   * ctx.log.warn("The provider is slow", { elapsedMs });
   * ```
   */
  readonly log: Log;
  /** What the app's `services` function returned. */
  readonly services: Services;
  /** The calling user, or undefined for an anonymous caller. With `auth` or `allow` there is always a user. */
  readonly user: AppUser;
  /** The calling client's name, version and capabilities. */
  readonly client: Client;
  /** The `_meta` of the request, as the client sent it. It is empty if the request had none. */
  readonly meta: Readonly<Record<string, unknown>>;
  /** Tells the connected clients that a list or a resource has changed. */
  readonly notify: Notify;
  /**
   * Calls another tool as the same caller. That tool's own validation, rate limit, consent and audit record apply.
   * Throws a `ToolError` if the call fails or is refused.
   *
   * @example
   * ```ts
   * const { text, structuredContent } = await ctx.call("find_order", { id });
   * ```
   */
  readonly call: (name: string, args?: Record<string, unknown>) => Promise<InnerResult>;
  /**
   * Reports progress to the client, and restarts the call's time-out.
   *
   * @example
   * ```ts
   * ctx.progress({ percent: 50, message: "Half of the rows are imported" });
   * ```
   */
  readonly progress: (update: Progress) => void;
  /**
   * Asks the user to fill in a flat form, which MCP calls elicitation. Throws a `ToolError` with a `reason` if there is
   * no usable answer. A model may fill in the form, so use `consent` where a person has to decide.
   *
   * @example
   * ```ts
   * const { guests } = await ctx.input("table", "How many guests are coming?", { guests: z.int().min(1) });
   * ```
   */
  readonly input: <Form extends Schema>(
    key: string,
    message: string,
    form: Form,
    options?: QuestionOptions,
  ) => Promise<Parsed<Form>>;
  /**
   * Asks the client's model for a reply, which MCP calls sampling. Throws a `ToolError` if the client cannot do that.
   *
   * @example
   * ```ts
   * const { text } = await ctx.sample(`Summarise this in one sentence: ${article}`);
   * ```
   */
  readonly sample: (request: string | SampleRequest) => Promise<Sample>;
  /** Asks the client for its roots, which are the folders that it has open. */
  readonly roots: () => Promise<Root[]>;
  /**
   * Returns the user's own access token for one of the app's `accounts`, and refreshes it if needed. A user who has not
   * connected that account is asked to do so first. The token is masked wherever it appears in a result or a log.
   *
   * @example
   * ```ts
   * const headers = { authorization: `Bearer ${await ctx.account("github")}` };
   * ```
   */
  readonly account: (name: string, options?: AccountOptions) => Promise<string>;
}

/** The options that `ctx.account` takes. */
export interface AccountOptions {
  /** A token that the provider's API has refused. It is refreshed, or else the user is asked to connect again. */
  rejected?: string;
}

/** The `ctx` that a tool's `execute` receives. Every member may be destructured. */
export interface ToolContext<
  Services = unknown,
  AppUser = User | undefined,
  Prepared = unknown,
  TaskId = string | undefined,
> extends Context<Services, AppUser> {
  /**
   * Asks a person to allow something, by the same rules as the `consent` field. Throws a `ToolError` if they do not.
   *
   * @example
   * ```ts
   * await ctx.consent("delete", `Delete ${files.length} files?`, { context: files });
   * ```
   */
  readonly consent: (key: string, message: string, options?: QuestionOptions) => Promise<void>;
  /**
   * Asks the user for a file: on a page over HTTP, and by its path on stdio and the command line. The model never
   * chooses it. Throws a `ToolError` with a `reason` if no file is given.
   *
   * @example
   * ```ts
   * const sheet = await ctx.upload("sheet", "Which orders should be imported?", { accept: [".csv"] });
   * const rows = (await sheet.text()).split("\n");
   * ```
   */
  readonly upload: (key: string, message: string, options?: UploadOptions) => Promise<Upload>;
  /** The undeclared arguments, if the tool's `additionalProperties` admits any. */
  readonly extra: Readonly<Record<string, unknown>>;
  /** Adds content to the result, ahead of what `execute` returns. Text is also reported as progress. */
  readonly render: (content: string | Content | readonly (string | Content)[]) => void;
  /**
   * Runs `work` as a named step. A task retries a step that throws, and stores its result so that it does not run again
   * when the task resumes. Outside a task, `work` is simply called.
   *
   * @example
   * ```ts
   * const receipt = await ctx.step("charge", ({ idempotencyKey }) => payments.charge(amount, { idempotencyKey }));
   * ```
   */
  readonly step: Step;
  /**
   * Waits for a time. In a task, the wait survives restarts and holds no worker.
   *
   * @example
   * ```ts
   * await ctx.sleep("before-reminder", "3d");
   * ```
   */
  readonly sleep: (name: string, duration: Duration) => Promise<void>;
  /** The task's id, or undefined if the call is not a task. */
  readonly taskId: TaskId;
  /** What the task's `prepare` returned. */
  readonly prepared: Prepared;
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

export interface ProgressUpdate extends Progress {
  /** The numbers as a wrapped server sent them. */
  readonly relayed?: { readonly progress: number; readonly total: number | undefined };
}

/** The way to the caller for a wrapped server's messages, which pass as they are. */
export interface RelayChannel {
  /** The name that the definition is served under. */
  readonly name: string;
  /** Is cancelled when `ctx.signal` fires, and costs far less to create. */
  readonly cancellation: Cancellation;
  progress(update: ProgressUpdate): void;
  log(entry: LogEntry): void;
  /** Sets the fields of a prompt's or a resource's result that its `execute` cannot return. */
  setResultFields(fields: ResultFields): void;
  /** Sends an elicitation, sampling or roots request, and resolves with the answer, unchecked. */
  request(request: RelayedRequest): Promise<unknown>;
}

export interface ResultFields {
  readonly description?: string;
  readonly _meta?: Record<string, unknown>;
}

export interface RelayedRequest {
  readonly key: string;
  readonly method: string;
  readonly params: Readonly<Record<string, unknown>>;
  readonly meta: object | undefined;
}

/** Where the context of a wrapped server's call keeps its channel, for this package's own use. */
export const relayChannel: unique symbol = Symbol("relayChannel");

export function channelOf(context: Context): RelayChannel {
  return (context as unknown as { [relayChannel]: RelayChannel })[relayChannel];
}

/** Says what a remembered consent covers, if that is something other than the same question asked again. */
export interface ConsentScope extends QuestionOptions {
  /** The topics to store if the user chooses to remember the consent. If it is empty, the form does not offer that. */
  readonly keeps: readonly string[];
  /** Describes those topics, in words that fit "For this tool, …, until this session ends". */
  readonly label: string;
  /** Whether the topics that are stored for this caller and tool cover the question. */
  readonly isAnswered: (kept: readonly string[]) => boolean;
}

/** `ctx.consent`, as this package's own sources may call it. */
export type ScopedConsent = (key: string, message: string, scope?: ConsentScope) => Promise<void>;

/** An update that `ctx.progress` sends to the client. */
export interface Progress {
  /** How much is done, from 0 to 100. Leave it out when the total is unknown. */
  percent?: number;
  /** What the call is doing now. */
  message?: string;
}

/** What `ctx.call` resolves to: the other tool's result, with its text uncut. A tool can return it as its own result. */
export interface InnerResult extends ToolResult {
  /** The text of the content, with one block on each line. */
  readonly text: string;
}

/** The MCP client that is calling, as it describes itself. */
export interface Client {
  /** The name of the client's program. */
  readonly name: string;
  /** The version of the client's program. */
  readonly version: string;
  /** The MCP capabilities that the client has declared. */
  readonly capabilities: {
    readonly elicitation?: { readonly form?: object; readonly url?: object };
    readonly sampling?: object;
    readonly roots?: object;
    readonly [capability: string]: unknown;
  };
}

/** A request to the client's model. Give `prompt`, or `messages` for a conversation. */
export interface SampleRequest {
  /** One message from the user. It follows `messages` if both are given. */
  prompt?: string;
  /** The conversation so far. */
  messages?: readonly { role: "user" | "assistant"; content: string | Content }[];
  /** Instructions for the model. The client may change or ignore them. */
  systemPrompt?: string;
  /** The most tokens that the reply may have. The default is 1,024. */
  maxTokens?: number;
  /** How varied the reply may be. */
  temperature?: number;
  /** Texts at which the model stops. */
  stopSequences?: readonly string[];
  /** Hints for the client's choice of a model. Each priority is from 0 to 1. */
  modelPreferences?: {
    hints?: readonly { name?: string }[];
    costPriority?: number;
    speedPriority?: number;
    intelligencePriority?: number;
  };
}

/** The reply of the client's model. */
export interface Sample {
  /** The text of the reply, which is empty if the reply has none. */
  text: string;
  /** The whole reply, including any image or audio. */
  content: ContentBlock[];
  /** The name of the model that replied. */
  model: string;
  /** Why the model stopped, such as `endTurn` or `maxTokens`. */
  stopReason?: string;
}

/** A folder or file that the client has open. */
export interface Root {
  /** Its `file://` URI. */
  uri: string;
  /** Its display name. */
  name?: string;
}

export type ListName = "tools" | "prompts" | "resources";

export const listNames: readonly ListName[] = ["tools", "prompts", "resources"];

/** Tells the clients that are listening that something has changed. */
export interface Notify {
  /** Tells the clients to fetch a list again. */
  readonly listChanged: (list: ListName) => void;
  /** Tells a resource's subscribers that it has changed. */
  readonly resourceUpdated: (uri: string) => void;
}

/** One run of a tool, prompt or resource, as middleware sees it. */
export interface Call<Services = unknown, Args = Record<string, unknown>, AppUser = User> {
  /** The kind of definition that is running. */
  readonly kind: "tool" | "prompt" | "resource";
  /** The name that the definition is served under. */
  readonly name: string;
  /** The arguments, validated and with their defaults applied. */
  readonly args: Args;
  /** Whether this is a task whose code has run before, and now runs again from the top. */
  readonly resumed: boolean;
  /** The context that `execute` receives. */
  readonly ctx: Context<Services, AppUser | undefined>;
}

/**
 * A function that runs around `execute`. Call `next()` at most once, and return its result or one of your own. Throw a
 * `ToolError` to refuse the call.
 *
 * @example
 * ```ts
 * const timed: Middleware = async ({ name, ctx }, next) => {
 *   const startedAt = Date.now();
 *   const result = await next();
 *   ctx.log.info(`${name} took ${Date.now() - startedAt} ms`);
 *   return result;
 * };
 * ```
 */
export type Middleware<Services = unknown, Args = Record<string, unknown>, AppUser = User> = (
  call: Call<Services, Args, AppUser>,
  next: () => Promise<unknown>,
) => unknown;
