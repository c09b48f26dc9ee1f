import type { ContentBlock } from "../core/content.ts";
import type { Client, LogLevel, Progress, SampleRequest } from "../core/context.ts";
import type { JsonSchema } from "../core/json.ts";
import type { Target } from "../core/target.ts";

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
export type Question = { readonly key: string } & (
  | { readonly kind: "input"; readonly message: string; readonly form: JsonSchema }
  | { readonly kind: "sample"; readonly params: SamplingParams }
  | { readonly kind: "roots" }
);

/** Whoever is on the other end of one call: a transport, the command line or the test client. */
export interface Caller {
  readonly client: Client;
  /** A remote caller is never shown the text of an unexpected error. */
  readonly remote: boolean;
  /** The same for all calls of one caller. Without it, the only key to what a call leaves behind is its random id. */
  readonly id: string | undefined;
  /** How this caller's tools are listed, if not in the runtime's way. */
  readonly target?: Target | undefined;
  progress(update: Progress): void;
  log(entry: LogEntry): void;
  /** Resolves with the answer in MCP's shape, unchecked. `withdrawn` fires if the answer is no longer wanted. */
  ask(question: Question, withdrawn: AbortSignal): Promise<unknown>;
}

/** A call that has been started. */
export interface Running<Result> {
  readonly result: Promise<Result>;
  /** Fires the call's signal, and fails it at once with a message that gives `why`. */
  cancel(why: string): void;
}
