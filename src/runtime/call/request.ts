import type { ConsentQuestion } from "../../access/consent.ts";
import type { Client, SampleRequest } from "../../core/client.ts";
import type { ContentBlock } from "../../core/content.ts";
import type { Progress } from "../../core/context.ts";
import type { JsonSchema } from "../../core/json.ts";
import type { LogLevel } from "../../core/log.ts";
import type { Audience } from "../catalog/visible-catalog.ts";

export interface LogEntry {
  readonly level: LogLevel;
  /** The name of the tool, prompt or resource that wrote it. */
  readonly source: string;
  readonly message: string;
  readonly data?: unknown;
}

/** A request to the client's model, with every shorthand written out. */
export interface SamplingParams extends Omit<SampleRequest, "prompt" | "messages"> {
  messages: { role: "user" | "assistant"; content: ContentBlock }[];
  maxTokens: number;
}

/** Something a call needs from its caller. No two of a call's open questions share a key. */
export type InputRequest = { readonly key: string; readonly taskId?: string } & (
  | { readonly kind: "input"; readonly message: string; readonly form: JsonSchema }
  | { readonly kind: "sample"; readonly params: SamplingParams }
  | { readonly kind: "roots" }
  | ({ readonly kind: "consent" } & ConsentQuestion)
);

/** Whoever is on the other end of one call: a transport, the command line or the test client. */
export interface Caller extends Audience {
  readonly client: Client;
  /** `given`: the person said yes to everything beforehand. `cannot-ask`: it shows forms, but not to a person. */
  readonly consent?: "given" | "cannot-ask" | undefined;
  /** The answer to a consent that another process asked for, if this call carries one. */
  redeem?(key: string): { ticket: string; answer: unknown } | undefined;
  /** A question is on its way. Until the returned function is called, others wait for it, to travel in one round. */
  expectQuestion?(): () => void;
  /** Told a tool's arguments once they are repaired and valid, as the tool will get them. */
  accepted?(args: object): void;
  /** For a task: its code is at a point that it has passed before. */
  isReplaying?(): boolean;
  progress(update: Progress): void;
  log(entry: LogEntry): void;
  /** Resolves with the answer in MCP's shape, unchecked. `withdrawn` fires if the answer is no longer wanted. */
  ask(question: InputRequest, withdrawn: AbortSignal): Promise<unknown>;
}

/** Why a call is cancelled when its caller has said so, and not merely gone away. */
export const CANCELLED = "the client cancelled it";

/** A call that has been started. */
export interface Running<Result> {
  readonly result: Promise<Result>;
  /** Fires the call's signal, and fails it at once with a message that gives `why`. */
  cancel(why: string): void;
}

// For the wire, which ties a session to its user and does not import from access.
export { personOf } from "../../access/principal.ts";
