import { messageOf, SetupError } from "../core/errors.ts";
import { getOwn } from "../core/json.ts";

/** Matched against a driver's code and message. SQLite's add-on gives no code of its own for some statements. */
const reasons: readonly [pattern: RegExp, reason: string][] = [
  [/^(53100|ENOSPC|EDQUOT) |^\w+ database or disk is full/, "its disk is full"],
  [/^(58030|EIO|EFBIG) |^\w+ disk I\/O error/, "its disk is full or failing"],
  [/^53\w{3} |^\w+ database is locked/, "it is too busy"],
  [
    /^(08\w{3}|57P0\d|CONNECT(ION)?_\w+|ECONN\w+|EPIPE|ETIMEDOUT|E(HOST|NET)UNREACH|ENOTFOUND|EAI_AGAIN) /,
    "it cannot be reached",
  ],
];

/** The store cannot do its work for now, through no fault of the call. The message is for the operator. */
export class StoreOutage extends SetupError {
  override name = "StoreOutage";
  /** What any caller may be told. It names no path or host. */
  readonly summary: string;

  constructor(message: string, summary: string) {
    super(message);
    this.summary = summary;
  }
}

/** A driver's error as a `StoreOutage` if it is one that may pass, and otherwise as it is. */
export function asOutage(error: unknown): unknown {
  const code = String(getOwn(error, "code"));
  const reason = reasons.find(([pattern]) => pattern.test(`${code} ${messageOf(error)}`))?.[1];
  if (reason === undefined) return error;
  // A connection that was tried at several addresses fails with no message.
  const detail = error instanceof AggregateError ? code : messageOf(error);
  return new StoreOutage(detail, `The server's store is unavailable: ${reason}. Try again later.`);
}
