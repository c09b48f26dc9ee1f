import { basename } from "node:path";
import { ProtocolError, SdkError, SdkErrorCode, SseError } from "@modelcontextprotocol/client";
import { messageOf, MissingCapability, ToolError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import { codes } from "../../core/protocol.ts";
import { STREAM_ENDED, UNREADABLE } from "./rpc.ts";

const NOT_RUN = "The call did not run.";
const MAY_HAVE_RUN = "The call may or may not have run, and was not sent again.";
const RECONNECTS = "The next call reconnects.";

/** The server has started a task, and a later request about it has failed. That failure is the `cause`. */
export class LostTask extends Error {}

interface CallFailure {
  /** The error for the caller. It says whether the call may have run. */
  readonly error: unknown;
  /** Whether the connection can take no more calls. */
  readonly endsConnection?: boolean;
  /** What the operator has to be told. */
  readonly warning?: string;
}

/** Says what follows from an error that a call to the server `label` has failed with. */
export function explainFailure(
  thrown: unknown,
  label: string,
  isSessionLost: (error: unknown) => boolean,
): CallFailure {
  const error = thrown instanceof LostTask ? thrown.cause : thrown;
  // A refused request has not run, but the task that it asks about has started.
  const ifRefused = thrown instanceof LostTask ? MAY_HAVE_RUN : NOT_RUN;
  const reason = reasonOf(error);
  if (error instanceof ProtocolError && error.code === UNREADABLE)
    return { error: new ToolError(`The server ${label} answered this call, but ${reason} ${MAY_HAVE_RUN}`) };
  if (error instanceof ProtocolError && error.code !== STREAM_ENDED) return { error: toRefusal(error) };
  if (isSessionLost(error)) {
    const message = `The server ${label} no longer knows this session: ${reason} ${ifRefused} ${RECONNECTS}`;
    return { error: new ToolError(message), endsConnection: true };
  }
  // A status answers one request. The connection, and other callers' calls on it, are as good as before.
  const status = statusOf(error);
  if (status !== undefined) {
    const consequence = status < 500 ? ifRefused : MAY_HAVE_RUN;
    return { error: new ToolError(`The server ${label} failed this call: ${reason} ${consequence}`) };
  }
  if (!isConnectionFault(error)) return { error };
  const message = `The connection to the server ${label} was lost during this call: ${reason} ${MAY_HAVE_RUN} ${RECONNECTS}`;
  return { error: new ToolError(message), endsConnection: true, warning: `Lost the server ${label}: ${reason}` };
}

/** Converts a server's own error into one for our caller. */
function toRefusal(error: ProtocolError): ToolError {
  const required = error.code === codes.missingCapability ? getOwn(error.data, "requiredCapabilities") : undefined;
  const missing = (["sampling", "roots", "elicitation"] as const).find((name) => getOwn(required, name));
  if (missing) return new MissingCapability(missing, error.message);
  // A client that cannot be given the pages to open as an error still gets them as text.
  const pages = [getOwn(error.data, "elicitations")].flat().map((elicitation) => getOwn(elicitation, "url"));
  const lines = [error.message, ...pages.filter((url) => typeof url === "string")];
  return new ToolError(lines.join("\n"), { cause: error });
}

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

/** Whether the same request may well succeed later on the same connection. */
export function isTransient(error: unknown): boolean {
  const status = statusOf(error);
  if (status !== undefined) return status === 408 || status === 429 || status >= 500;
  const isClosed = error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed;
  return isConnectionFault(error) && !isClosed;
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
