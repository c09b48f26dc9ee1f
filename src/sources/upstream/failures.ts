import { basename } from "node:path";
import { ProtocolError, SdkError, SdkErrorCode, SseError } from "@modelcontextprotocol/client";
import { messageOf } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import { STREAM_ENDED, UNREADABLE } from "./rpc.ts";

/** Names a server for messages. Its arguments, and a URL's path, query and login, may all hold a secret. */
export function labelOf(location: ServerLocation & { readonly prefix?: string }): string {
  const label = "url" in location ? new URL(location.url).origin : `"${basename(location.command[0]!)}"`;
  return location.prefix === undefined ? label : `${label} (${location.prefix})`;
}

export function statusOf(error: unknown): number | undefined {
  if (error instanceof SseError) return error.code;
  const status = error instanceof SdkError ? getOwn(error.data, "status") : undefined;
  return typeof status === "number" ? status : undefined;
}

/** Whether an error means that the connection is broken, and not only that one answer was unusable. */
export function isConnectionFault(error: unknown): boolean {
  if (error instanceof ProtocolError) return error.code === STREAM_ENDED;
  return error instanceof SdkError || /^(fetch failed|terminated|Not connected)/.test(messageOf(error));
}

/** Describes an error in a sentence. It never quotes a response's body, which may hold the refused credentials. */
export function reasonOf(error: unknown): string {
  if (error instanceof ProtocolError && error.code === UNREADABLE)
    return `its answer cannot be read: ${error.message}.`;
  const status = statusOf(error);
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
