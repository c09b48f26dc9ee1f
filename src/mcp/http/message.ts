import type { Share } from "../../core/capacity.ts";
import type { RequestHead } from "../../runtime/users.ts";

/** An HTTP request, whichever server it came through. */
export interface HttpRequest extends RequestHead {
  readonly method: string;
  /** The path and query. */
  readonly url: string;
  /** Whether it reached a server that listens on a loopback address only. */
  readonly loopbackOnly: boolean;
  /** The body's bytes, or its value if the host app has parsed it already. Undefined if it is over `limit`. */
  body(limit: number, share?: Share): Promise<Buffer | { readonly parsed: unknown } | undefined>;
}

export type Headers = Record<string, string>;

/** The response to an `HttpRequest`: either `send`, or `open`, any number of `write`s and `end`. */
export interface HttpResponse {
  /** Whom it counts against while it is unread. It is set once the caller is known, before anything is written. */
  share: Share;
  /** The bytes that were written, but that the client has not taken yet. */
  readonly backlog: number;
  /** Sets a header of whichever response follows. */
  setHeader(name: string, value: string): void;
  send(status: number, json?: string): void;
  open(headers: Headers): void;
  write(text: string): void;
  end(): void;
  /** The one `listener` is called if the client goes away before the whole response has been written. */
  onLeave(listener: () => void): void;
}
