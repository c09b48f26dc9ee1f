import { ProtocolError, SdkError, SdkErrorCode } from "@modelcontextprotocol/client";
import { messageOf } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";

/** The HTTP status with which a server refused a request. */
export function statusOf(error: unknown): number | undefined {
  const status = error instanceof SdkError ? getOwn(error.data, "status") : undefined;
  return typeof status === "number" ? status : undefined;
}

/** Anything but an answer that we could not use. */
export function isConnectionFault(error: unknown): boolean {
  if (error instanceof SdkError)
    return error.code !== SdkErrorCode.InvalidResult && error.code !== SdkErrorCode.UnsupportedResultType;
  return error instanceof ProtocolError || /^(fetch failed|terminated|Not connected)/.test(messageOf(error));
}

/** In a sentence. Never a response's body, which may quote the credentials that it refuses. */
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
