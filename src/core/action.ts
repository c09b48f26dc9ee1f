import type { ContentBlock } from "./content.ts";
import type { LogLevel } from "./log.ts";

/** The options of an action's `ctx.fetch`. */
export interface ActionRequest {
  /** The HTTP method, which is GET by default. */
  method?: string;
  /** The request's headers, as an object or as pairs of name and value. */
  headers?: Readonly<Record<string, string>> | readonly (readonly [string, string])[];
  /** The request's body. */
  body?: string | URLSearchParams;
  /** The largest response to accept, in bytes. It can lower the server's limit, but not raise it. */
  maxSize?: number;
  /** The time allowed for the whole request, in milliseconds. It can lower the server's limit, but not raise it. */
  timeout?: number;
}

/** What `ctx.fetch` resolves to. It is not a standard `Response`: `text` is a string, and `json()` is synchronous. */
export type ActionResponse = {
  /** The HTTP status code. */
  readonly status: number;
  /** The HTTP status text. */
  readonly statusText: string;
  /** Parses the body as JSON. */
  json<Data = unknown>(): Data;
} & (
  | {
      /** Whether the status is in the range 200 to 299. */
      readonly ok: boolean;
      /** The response's body. */
      readonly text: string;
      /** The response's headers, with their names in lower case. */
      readonly headers: Readonly<Record<string, string>>;
      readonly error?: undefined;
    }
  /** This is the form when the request was refused or got no response. `status` is then 0. */
  | { readonly ok: false; readonly error: string; readonly text?: undefined; readonly headers?: undefined }
);

/** What a manifest's script is given. Every member may be destructured. */
export interface ActionContext {
  /** Sends an HTTP request. It resolves after a network failure too, with `error` set. */
  readonly fetch: (url: string | URL, options?: ActionRequest) => Promise<ActionResponse>;
  /**
   * Returns a placeholder for a secret, if the secret has a value and `url` is in its scope. `fetch` replaces the
   * placeholder with the value. The value itself is returned only if the operator has passed `--reveal-secret`.
   */
  readonly getSecret: (name: string, url: string | URL) => string | undefined;
  /** Writes a message to the log. */
  readonly log: (level: LogLevel, message: string) => void;
  /** The manifest that the script belongs to. */
  readonly manifest: { readonly name: string; readonly version: string };
}

/** What a manifest's script returns: MCP's result of a tool call. */
export interface ActionResult {
  /** The content that the model reads. */
  content: ContentBlock[];
  /** Whether the call failed. */
  isError?: boolean;
  /** The result as data, for programs. */
  structuredContent?: Record<string, unknown>;
  /** Metadata for the client. */
  _meta?: Record<string, unknown>;
}

/** The default export of a manifest's script. */
export type Action<Input = Record<string, unknown>> = (
  input: Input,
  ctx: ActionContext,
) => ActionResult | Promise<ActionResult>;
