import type { ContentBlock } from "./content.ts";
import type { LogLevel } from "./log.ts";

/** The options of an action's `ctx.fetch`. */
export interface ActionRequest {
  method?: string;
  headers?: Readonly<Record<string, string>> | readonly (readonly [string, string])[];
  body?: string | URLSearchParams;
  /** The largest reply to accept, in bytes. It can lower the server's limit, but not raise it. */
  maxSize?: number;
  /** Milliseconds for the whole request, likewise. */
  timeout?: number;
}

/** What `ctx.fetch` resolves to. It is not a standard `Response`: `text` is a string, and `json()` is synchronous. */
export type ActionResponse = {
  readonly status: number;
  readonly statusText: string;
  json<Data = unknown>(): Data;
} & (
  | {
      readonly ok: boolean;
      readonly text: string;
      /** By lower-case name. */
      readonly headers: Readonly<Record<string, string>>;
      readonly error?: undefined;
    }
  /** There was no reply, or the request was refused. `status` is 0. */
  | { readonly ok: false; readonly error: string; readonly text?: undefined; readonly headers?: undefined }
);

/** What a manifest's script is given. Every member may be destructured. */
export interface ActionContext {
  /** Resolves for a network failure too, with `error`. */
  readonly fetch: (url: string | URL, options?: ActionRequest) => Promise<ActionResponse>;
  /**
   * A stand-in for the secret, if it has a value and `url` is in its scope. `fetch` sends the value in its place. It is
   * the value itself only if the operator has passed `--reveal-secret`.
   */
  readonly getSecret: (name: string, url: string | URL) => string | undefined;
  readonly log: (level: LogLevel, message: string) => void;
  readonly manifest: { readonly name: string; readonly version: string };
}

export interface ActionResult {
  content: ContentBlock[];
  isError?: boolean;
  structuredContent?: Record<string, unknown>;
  _meta?: Record<string, unknown>;
}

/** The default export of a manifest's script. */
export type Action<Input = Record<string, unknown>> = (
  input: Input,
  ctx: ActionContext,
) => ActionResult | Promise<ActionResult>;
