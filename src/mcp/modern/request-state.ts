import { isRecord, nestsDeeperThan } from "../../core/json.ts";
import { digest } from "../../store/digest.ts";
import { invalidParams } from "../jsonrpc.ts";

/** An answer, with a digest of the question that it was given to. */
export type Answered = readonly [question: string, answer: unknown];

/**
 * What a client carries from a question to its retry.
 *
 * It grants nothing. The process that parked the call finds it by the whole text, which cannot be guessed. Any other
 * process uses it only to run a call that the same client could have made anyway, with answers that it could have
 * given by being asked, and a consent counts only once its ticket is taken from the store. So it needs no key that
 * replicas share, and its checksum is there to refuse a damaged copy.
 */
export interface RequestState {
  readonly nonce: string;
  /** A digest of the user, method, name and arguments. */
  readonly call: string;
  /** In milliseconds since 1970. */
  readonly expires: number;
  /** A digest of each open question, by key. Empty unless the call is repeatable, as is `answered`. */
  readonly asked: Readonly<Record<string, string>>;
  readonly answered: readonly Answered[];
  /** The ticket of each open consent, by key. */
  readonly tickets: Readonly<Record<string, string>>;
  /** None of the tool's code has run yet. */
  readonly unstarted: boolean;
  /** The process that holds the call, if it can be reached through the store. */
  readonly holder?: string | undefined;
}

export function encodeState(state: RequestState): string {
  const payload = Buffer.from(JSON.stringify(state)).toString("base64url");
  return `${payload}.${digest(payload)}`;
}

/** `depth` is the limit on a message's. An answer lies as deep in a state as it did in the message that brought it. */
export function decodeState(text: unknown, depth: number): RequestState {
  const [, payload, checksum] = (typeof text === "string" && /^([\w-]+)\.([\w-]+)$/.exec(text)) || [];
  const state = payload !== undefined && checksum === digest(payload) ? parse(payload) : undefined;
  if (isState(state) && !nestsDeeperThan(state, depth)) return state;
  throw invalidParams("The requestState was altered, or is not from this server. Send it back exactly as it came.");
}

function parse(payload: string): unknown {
  try {
    return JSON.parse(Buffer.from(payload, "base64url").toString());
  } catch {
    return undefined;
  }
}

function isState(value: unknown): value is RequestState {
  if (!isRecord(value)) return false;
  const { call, expires, asked, answered, tickets } = value;
  const isAnswered = Array.isArray(answered) && answered.every(Array.isArray);
  const isTickets = isRecord(tickets) && Object.values(tickets).every((ticket) => typeof ticket === "string");
  return typeof call === "string" && typeof expires === "number" && isRecord(asked) && isAnswered && isTickets;
}
