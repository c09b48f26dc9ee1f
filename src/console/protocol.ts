// The messages between the console's page and its server. The page bundles this file, so it imports only types.
import type { ContentBlock, ResourceContents } from "../core/content.ts";
import type { Progress } from "../core/context.ts";
import type { MaybePromise } from "../core/infer.ts";
import type { JsonSchema } from "../core/json.ts";
import type { LogLevel } from "../core/log.ts";
import type { Target } from "../core/target.ts";
import type { ApprovalRequest, Grant } from "../features/tasks/operator.ts";
import type { Task } from "../features/tasks/queue/task.ts";
import type { TimelineEntry } from "../features/tasks/queue/timeline.ts";
import type { Finding } from "../schema/lint/index.ts";
import type { Repair } from "../schema/repair/index.ts";
import type { Line } from "./json-lines.ts";
import type { PreviewApi } from "./preview/protocol.ts";

export type Kind = "tool" | "prompt" | "resource";
export type Values = Record<string, unknown>;

/** Each method is served as `POST /api/NAME`, with its argument and its result as JSON. */
export interface Api extends PreviewApi {
  overview(request: { as: Persona }): Overview;
  /** Compares a tool with what `target` receives. The default is the target that is served. */
  inspect(request: { tool: string; target?: Target | undefined; as?: Persona }): Inspection;
  /** Returns the HTTP request that a tool of an imported API would send, for a form or for a call. */
  dryRun(request: { tool: string; args: Values; as: Persona } | { call: number }): { text: string; isError: boolean };
  complete(request: { kind: Kind; id: string; argument: string; args: Values; as: Persona }): string[];
  /** Starts a call and returns its id. A resource's `name` is its URI, or a template whose variables are in `args`. */
  start(request: { kind: Kind; name: string; args: Values; as: Persona }): number;
  again(request: { call: number }): number;
  answer(request: { call: number; question: string; response: unknown }): void;
  cancel(request: { call: number }): void;
  calls(request: object): CallSummary[];
  call(request: { call: number }): CallDetail | null;
  /** Returns a call's result with the rest of a text that was cut short. */
  wholeOutput(request: { call: number }): Output;
  clear(request: object): void;
  asTest(request: { call: number }): string;
  stored(request: object): StoreView;
  task(request: { task: string }): TaskDetail | null;
  answerTask(request: { task: string; question: string; response: unknown }): void;
  cancelTask(request: { task: string }): void;
  decide(request: { request: string; isApproved: boolean }): void;
  revoke(request: { tool: string; holder: string }): void;
}

// `GET /file` downloads a file of a call's or a task's result, and `POST /file` keeps one for `ctx.upload`.

/** `GET /events` sends the name of a topic whenever the page's data for it is out of date. */
export type Topic = "overview" | "calls";

/** The profiles and the user that the console calls as. Each defaults to what a local client would get. */
export interface Persona {
  /** An empty list selects all tools. */
  readonly profiles?: readonly string[] | undefined;
  /** `null` is an anonymous caller. */
  readonly user?: Values | null | undefined;
  /** Switches tool search on or off, as `?search=` does for a client. */
  readonly search?: boolean | undefined;
}

export interface Overview {
  readonly name: string;
  /** The URL of the MCP endpoint. It is undefined on stdio. */
  readonly endpoint: string | undefined;
  readonly profiles: readonly string[];
  /** The profiles that limit the caller. `null` means that the app's function chose none, so nothing is offered. */
  readonly activeProfiles: readonly (string | null)[];
  readonly user: string | undefined;
  readonly load: LoadReport;
  readonly items: readonly Item[];
}

export interface Item {
  readonly kind: Kind;
  /** A name, or a resource's URI or template. */
  readonly id: string;
  readonly title: string | undefined;
  readonly description: string | undefined;
  readonly origin: string | undefined;
  readonly traits: readonly string[];
  readonly form: JsonSchema;
  /** It is set for a tool that calls an imported API. */
  readonly api?: { readonly missingCredential: string | undefined } | undefined;
}

export interface LoadReport {
  readonly at: number;
  readonly took?: number;
  readonly changed: readonly string[];
  readonly problems: readonly LoadProblem[];
  /** Settings that have changed, and are read only at the start. */
  readonly needRestart: readonly string[];
}

export interface LoadProblem {
  readonly origin: string;
  readonly message: string;
  /** Tells whether one file or everything is served in its last good version because of this problem. */
  readonly kept: keyof typeof keptNotes | undefined;
  readonly lines: readonly { readonly number: number; readonly text: string; readonly isAt: boolean }[];
}

export const keptNotes = {
  file: "Its last good version is still served.",
  everything: "Nothing was reloaded. The last good version is still served.",
};

/** One tool as it is written, and as one target receives it. */
export interface Inspection {
  readonly served: Target;
  readonly shown: Target;
  readonly targets: readonly { target: Target; purpose: string; findings: readonly Finding[] }[];
  readonly tokens: { readonly before: number; readonly after: number };
  readonly blocks: readonly DiffBlock[];
}

/** Lines that correspond in two listings. If there are no reasons, they are the same on both sides. */
export interface DiffBlock {
  readonly before: readonly Line[];
  readonly after: readonly Line[];
  readonly reasons: readonly string[];
}

export interface CallSummary {
  readonly id: number;
  /** A counter that rises whenever the call's detail changes. */
  readonly revision: number;
  readonly kind: Kind;
  readonly name: string;
  readonly client: string;
  /** The call that made this one, such as a script's. */
  readonly outer: { readonly id: number; readonly name: string } | undefined;
  readonly startedAt: number;
  readonly took: number | undefined;
  /** `running`, `asking`, `task`, or an outcome of the audit log. */
  readonly outcome: string;
}

export interface CallDetail extends CallSummary {
  readonly user: string | undefined;
  readonly sent: Values;
  /** The arguments as the tool got them. */
  readonly accepted: Values | undefined;
  /** The arguments in the form of the tool's own schema, if a target or a repair made them differ from `sent`. */
  readonly editable: Values | undefined;
  readonly repairs: readonly Repair[];
  readonly progress: Progress | undefined;
  readonly questions: readonly OpenQuestion[];
  readonly logs: readonly LogLine[];
  readonly output: Output | undefined;
  /** Whether `wholeOutput` has more than the client got. */
  readonly isCutShort: boolean;
  /** The stack trace, if the call threw something other than a `ToolError`. */
  readonly stack: string | undefined;
  readonly task: string | undefined;
  readonly canRepeat: boolean;
  readonly callsApi: boolean;
}

/** The result of a call of any kind, as its client got it. */
export interface Output {
  readonly isError?: boolean | undefined;
  readonly content?: readonly ContentBlock[];
  readonly structuredContent?: unknown;
  readonly messages?: readonly { readonly role: string; readonly content: ContentBlock }[];
  readonly contents?: readonly ResourceContents[];
}

export interface OpenQuestion {
  readonly id: string;
  /** The key that the tool gave the question. It stays the same when an answer is refused. */
  readonly key: string;
  readonly kind: "input" | "consent" | "link" | "sample" | "roots";
  readonly message: string;
  /** The call's arguments, if the question asks for consent. */
  readonly arguments?: string;
  /** The page to open, if the question is a link. */
  readonly url?: string;
  /** Whether the form's `path` is that of a file for `ctx.upload`. */
  readonly wantsFile?: boolean | undefined;
  readonly form: JsonSchema | undefined;
  /** False if the question was sent to another client. */
  readonly isOurs: boolean;
}

export interface LogLine {
  readonly at: number;
  readonly level: LogLevel;
  readonly text: string;
}

/** The tasks, consent requests and grants in the store. */
export interface StoreView {
  readonly tasks: readonly TaskSummary[];
  readonly requests: readonly ApprovalRequest[];
  readonly grants: readonly Grant[];
}

export interface TaskSummary extends Pick<Task, "id" | "tool" | "createdAt"> {
  /** MCP's status, except that a task which completed with an error has its outcome in the audit log's terms. */
  readonly status: string;
  readonly caller: string;
}

export interface TaskDetail extends TaskSummary, Pick<CallDetail, "progress" | "questions" | "logs" | "output"> {
  readonly sent: unknown;
  readonly timeline: readonly TimelineEntry[];
}

/** An implementation of the API whose results may be promised. */
export type Handlers = {
  [Name in keyof Api]: (request: Parameters<Api[Name]>[0]) => MaybePromise<ReturnType<Api[Name]>>;
};
