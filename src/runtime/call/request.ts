import type { ConsentReply, ConsentRequest } from "../../access/consent.ts";
import type { Principal } from "../../access/principal.ts";
import type { ConsentPrompt, ConsentSubject } from "../../access/remembered-consent.ts";
import type { Cancellation } from "../../core/cancellation.ts";
import type { ContentBlock, ToolResult } from "../../core/content.ts";
import type { Client, ProgressUpdate, SampleRequest } from "../../core/context.ts";
import type { JsonSchema } from "../../core/json.ts";
import type { LogEntry } from "../../core/log.ts";
import type { Repair } from "../../schema/repair/walk.ts";

/** A request to the client's model, with every shorthand written out. */
export interface SamplingParams extends Omit<SampleRequest, "prompt" | "messages"> {
  messages: { role: "user" | "assistant"; content: ContentBlock }[];
  maxTokens: number;
}

/** Something that a person has to do on one of the server's pages. */
export interface BrowserAction<Value> {
  /** No two open questions of a call may share a key. */
  readonly key: string;
  /** A sentence for the person, such as "Connect your GitHub account." */
  readonly message: string;
  /**
   * Identifies what has to be done. The default is the same whenever this caller makes this call again with the same
   * arguments, and in each replay of a task. It can be guessed, so it does not belong in a link.
   */
  readonly id?: string;
  /** Looks in the store. Returns undefined while the person has not finished, and throws if they have refused. */
  check(id: string): Promise<Value | undefined>;
  /** Returns the page's URL, which has to work for `ttl` milliseconds. It is called only if the person must be asked. */
  link(id: string, ttl: number): Promise<string>;
  /** Whether the tool's `consent` field is asking, so that none of the tool's code has run. */
  readonly isBeforeExecute?: boolean;
}

/** A request to open one of the server's pages, which MCP calls URL elicitation. */
export interface LinkRequest {
  readonly message: string;
  readonly url: string;
  readonly elicitationId: string;
  /** Whether the tool's `consent` field is asking, so that none of the tool's code has run. */
  readonly isBeforeExecute: boolean;
}

/**
 * Something that a call needs from its caller: a form, a consent, a link, a sample or the roots. No two of a call's
 * open requests share a key. `meta` is sent as the request's `_meta`, and `relayed` holds the parameters of an
 * elicitation as a wrapped server sent them.
 */
export type InputRequest = { readonly key: string; readonly meta?: object } & (
  | {
      readonly kind: "input";
      readonly message: string;
      readonly form: JsonSchema;
      readonly relayed?: object;
      /** Whether it asks for a path on this machine, which no model may choose. */
      readonly isForPerson?: boolean;
    }
  | { readonly kind: "sample"; readonly params: SamplingParams }
  | { readonly kind: "roots" }
  | ({ readonly kind: "consent" } & ConsentRequest)
  | ({ readonly kind: "link" } & LinkRequest)
);

/** The tool that an approval is for, with the author's words for its question. */
export type ApprovalSubject = ConsentSubject & Pick<ConsentPrompt, "message">;

/**
 * One request to the runtime: who makes it, how it is cancelled, and the way back to its caller. The transports, the
 * command line, the console, the test client, task workers and `ctx.call` each make one of these.
 */
export interface CallRequest {
  readonly principal: Principal;
  readonly client: Client;
  readonly cancellation: Cancellation;
  readonly meta?: Readonly<Record<string, unknown>> | undefined;
  /** The id of the task that this request is a part of. */
  readonly taskId?: string | undefined;
  /** How many `ctx.call`s lie between this request and the client's own. */
  readonly depth?: number | undefined;
  /** Hides the secrets of the outer call, which may have put one in the arguments. */
  readonly redact?: Redact | undefined;
  /** The request of the call that made this one. */
  readonly outer?: CallRequest | undefined;
  /** `given` means that the person consented to everything beforehand, and `cannot-ask` that no person sees the forms. */
  readonly consent?: "given" | "cannot-ask" | undefined;
  /** Whether it continues a call that has already been counted against the rate limits. */
  readonly isCounted?: boolean | undefined;

  progress(update: ProgressUpdate): void;
  log(entry: LogEntry): void;
  /** Resolves with the answer in MCP's shape, unchecked. `withdrawn` fires if the answer is no longer wanted. */
  ask(input: InputRequest, withdrawn: AbortSignal): Promise<unknown>;

  /** Returns the answer to a consent that another process asked for, if this request carries one. */
  redeem?(key: string): ConsentReply | undefined;
  /**
   * Uses up the approval that an agent framework got before the call, if the request claims one. It answers only the
   * tool's own `consent` field, and is `rejected` if it is not good for this call.
   */
  readonly takeApproval?: ((subject: ApprovalSubject) => Promise<"confirmed" | "rejected" | undefined>) | undefined;
  /** Announces an input request. Others wait for it until the returned function is called, so that all are sent together. */
  expectInput?(): () => void;
  /** Receives a tool's valid arguments: as the tool gets them, and as they were `given`, with only the repairs applied. */
  onAccepted?(args: object, given: object): void;
  /** Is called for each yes or no that the call gets, whether from a form, an approval or a grant. */
  onConsent?(key: string, isYes: boolean): void;
  /** Is called when the call needs something that is done in a browser, even if that has been done already. */
  onBrowserAction?(key: string): void;
  /** Tells the client that the person has finished on the page that a link led to. */
  completeLink?(elicitationId: string): void;
}

export interface ToolOutcome {
  readonly result: ToolResult;
  /** What was thrown, if the call failed. It is for the process's own use, and is never sent to a client. */
  readonly error?: unknown;
  /** What `execute` returned, if it ran in this call. It too is for the process's own use. */
  readonly returned?: unknown;
  /** What was changed to make the arguments fit. */
  readonly repairs: readonly Repair[];
}

export type Redact = <Value>(value: Value) => Value;
