import { basename } from "node:path";
import { StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import { SetupError } from "../../core/errors.ts";
import { omitUndefined } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import { decodePercents } from "../../core/uri-template.ts";
import { checkHeaders } from "../headers.ts";
import { isFolder } from "../paths.ts";
import { rewritingFetch, type Rewrite } from "./rewrite.ts";
import { CommandTransport } from "./stdio.ts";

/** Stands in for the response to a request whose stream has ended without one. */
export const STREAM_ENDED = -31_000;

/** How messages name a server. Its arguments, and a URL's path, query and login, may all hold a secret. */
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
    [url.username, url.password] = ["", ""];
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
