import type { Principal } from "../access/principal.ts";
import { randomId } from "../core/crypto.ts";
import { messageOf, ToolError } from "../core/errors.ts";
import { NotJsonError } from "../core/json.ts";
import type { Logger } from "../core/log.ts";
import { StoreOutage } from "../store/database.ts";

/** A request that has to be answered with an error. A failed tool call is not one, since the model reads its result. */
export class RequestError extends Error {
  override name = "RequestError";
  readonly kind: "invalid" | "resource-not-found" | "internal";
  readonly data: unknown;

  constructor(kind: RequestError["kind"], message: string, details?: { data?: unknown; cause?: unknown }) {
    super(message, details);
    this.kind = kind;
    this.data = details?.data;
  }
}

export class BadArguments extends ToolError {
  constructor(name: string, problem: string) {
    super(`Invalid arguments for ${name}:\n${problem}`);
  }
}

export class CallStopped extends ToolError {
  readonly timedOut: boolean;

  constructor(message: string, timedOut: boolean) {
    super(message);
    this.timedOut = timedOut;
  }
}

/**
 * Returns what a caller is told about something thrown. Only a `ToolError` was written for the caller, and anything else may hold a
 * secret, so it is logged, and a remote caller gets only an id to look it up by.
 */
export function maskError(
  thrown: unknown,
  subject: string,
  { remote }: Pick<Principal, "remote">,
  log: Logger,
): string {
  if (thrown instanceof ToolError) return thrown.message;
  if (thrown instanceof StoreOutage) {
    const whole = `${thrown.summary} (${thrown.message})`;
    log("error", `${subject} failed: ${whole}`);
    return remote ? thrown.summary : whole;
  }
  if (thrown instanceof NotJsonError) {
    log("error", `${subject} failed: ${thrown.message}`);
    return thrown.message;
  }
  const id = randomId(6);
  log("error", `${subject} failed (error id ${id})`, thrown);
  return remote ? `${subject} failed unexpectedly. The server's log has error id ${id}.` : messageOf(thrown);
}
