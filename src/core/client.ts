import type { Content, ContentBlock } from "./content.ts";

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
