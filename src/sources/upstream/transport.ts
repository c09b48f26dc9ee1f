import { basename } from "node:path";
import {
  ProtocolError,
  SdkError,
  SdkErrorCode,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { messageOf, SetupError } from "../../core/errors.ts";
import { getOwn, omitUndefined } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import { decodePercents } from "../../core/uri-template.ts";
import { checkHeaders } from "../locations.ts";
import { isFolder } from "../paths.ts";
import { rewritingFetch, type Rewrite } from "./rewrite.ts";
import { CommandTransport } from "./stdio.ts";

/** The error code that replaces the response to a request whose stream has ended without one. */
export const STREAM_ENDED = -31_000;

/** Names a server for messages. Its arguments, and a URL's path, query and login, may all hold a secret. */
export function labelOf(location: ServerLocation): string {
  return "url" in location ? new URL(location.url).origin : `"${basename(location.command[0]!)}"`;
}

/** What the server sends goes through `rewrite` before the client reads it. */
export function createTransport(location: ServerLocation, rewrite: Rewrite, isProbe = false): Transport {
  if (!("url" in location)) {
    const { command, env, cwd } = location;
    // Node would report that the program is missing.
    if (cwd !== undefined && !isFolder(cwd)) throw new SetupError(`there is no folder ${cwd} to start it in.`);
    return new CommandTransport({ command, env, cwd, isProbe }, rewrite);
  }
  const url = new URL(location.url);
  const headers = checkHeaders(location.headers);
  // Fetch refuses a URL that has a login, and quotes it in the refusal.
  if (url.username || url.password) {
    const login = [url.username, url.password].map(decodePercents).join(":");
    headers["authorization"] ??= `Basic ${Buffer.from(login).toString("base64")}`;
    url.username = "";
    url.password = "";
  }
  return new HttpTransport(url, { requestInit: { headers }, fetch: rewritingFetch(rewrite) });
}

/** The official transport leaves a request waiting for its time-out when the server dies in mid-stream. */
class HttpTransport extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport["send"]>): Promise<void> {
    if (!("method" in message && "id" in message)) return super.send(message, options);
    // If the real response came first, the client ignores this one.
    const onRequestStreamEnd = (): void =>
      this.onmessage?.({ jsonrpc: "2.0", id: message.id, error: { code: STREAM_ENDED, message: "Connection lost" } });
    return super.send(message, { onRequestStreamEnd, ...omitUndefined(options ?? {}) });
  }
}

export function statusOf(error: unknown): number | undefined {
  const status = error instanceof SdkError ? getOwn(error.data, "status") : undefined;
  return typeof status === "number" ? status : undefined;
}

/** Whether an error means that the connection is broken, and not only that one answer was unusable. */
export function isConnectionFault(error: unknown): boolean {
  if (error instanceof SdkError)
    return error.code !== SdkErrorCode.InvalidResult && error.code !== SdkErrorCode.UnsupportedResultType;
  return error instanceof ProtocolError || /^(fetch failed|terminated|Not connected)/.test(messageOf(error));
}

/** Describes an error in a sentence. It never quotes a response's body, which may hold the refused credentials. */
export function reasonOf(error: unknown): string {
  const status = getOwn(getOwn(error, "data"), "status");
  if (status === 401 || status === 403) return `it answered HTTP ${status}. It may need a header with credentials.`;
  if (typeof status === "number") return `it answered HTTP ${status}.`;
  for (let cause = error; cause; cause = getOwn(cause, "cause") ?? getOwn(getOwn(cause, "data"), "cause")) {
    const code = getOwn(cause, "code");
    if (code === "ENOENT") return "there is no such program.";
    if (code === SdkErrorCode.ConnectionClosed) return "it exited, or closed the connection.";
    if (typeof code === "string" && /^(E[A-Z]{4,}$|UND_ERR)/.test(code) && !code.startsWith("ERA")) return `${code}.`;
  }
  return messageOf(error)
    .replace(/\s*\n[^]*/, "")
    .replace(/\.?$/, ".");
}
