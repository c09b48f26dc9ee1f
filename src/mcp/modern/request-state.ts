import { decode, encodeURL } from "js-base64";
import type { ConsentReply } from "../../access/consent.ts";
import { digest, randomId, sign } from "../../core/crypto.ts";
import { getOwn, isRecord, nestsDeeperThan } from "../../core/json.ts";
import { sharedKey } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import { invalidParams } from "../jsonrpc.ts";

/** An answer, with a digest of the question that it was given to. */
export type Answered = readonly [question: string, answer: unknown];

/**
 * What a client carries from a question to its retry, written as `payload.signature.checksum`.
 *
 * The process that suspended the call finds it by the whole text. Any other process believes `unstarted` and `holder` only
 * if it can verify the signature. One that cannot, because it shares no store with the signer, may still run a call that
 * is repeatable: the client could have made that call anyway, and given those answers. The checksum lets every process
 * refuse a damaged copy.
 */
export interface RequestState {
  readonly nonce: string;
  /** A digest of the user, method, name and arguments. */
  readonly call: string;
  /** When the state expires, in milliseconds since 1970. */
  readonly expires: number;
  /** A digest of each open question, by key. This and `answered` are empty unless the call may run again. */
  readonly asked: Readonly<Record<string, string>>;
  readonly answered: readonly Answered[];
  /** The ticket of each open consent, by key. */
  readonly tickets: Readonly<Record<string, string>>;
  /** Whether none of the tool's code has run yet. */
  readonly unstarted: boolean;
  /** The process that holds the call, if it can be reached through the store, or `NO_HOLDER`. */
  readonly holder?: string | undefined;
  /** A new ticket for each consent that a call with `NO_HOLDER` has already passed, by key. */
  readonly renewed?: Readonly<Record<string, ConsentReply>> | undefined;
}

/** The holder of a call that ended with its request, and that its retry runs again. */
export const NO_HOLDER = "";

export class StateSigner {
  readonly #store: Store;
  readonly #processKey = randomId(32);
  #storeKey: string | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Opens the store, and from then on signs with the key that its processes share. */
  async useStoreKey(): Promise<string> {
    this.#storeKey ??= await sharedKey(this.#store.query, "request-state");
    return this.#storeKey;
  }

  encode(state: RequestState): string {
    const payload = encodeURL(JSON.stringify(state));
    const signed = `${payload}.${sign(payload, this.#storeKey ?? this.#processKey)}`;
    return `${signed}.${digest(signed)}`;
  }

  /** Whether the store's key signed a state that `decodeState` has accepted. */
  async verify(text: string): Promise<boolean> {
    if (!this.#store.mayHaveData) return false;
    const [payload = "", signature = ""] = text.split(".");
    const expected = sign(payload, await this.useStoreKey());
    // Digests are compared, so that the time a guess takes says nothing about the signature.
    return digest(signature) === digest(expected);
  }
}

/**
 * Reads a state without verifying its signature. `depth` is the limit on a message's depth: an answer lies as deep in a
 * state as it did in the message that brought it.
 */
export function decodeState(text: unknown, depth: number): RequestState {
  const parts = typeof text === "string" ? /^(([\w-]+)\.[\w-]{43})\.([\w-]+)$/.exec(text) : null;
  const [, signed, payload = "", checksum] = parts ?? [];
  const state = parts && checksum === digest(signed) ? parse(payload) : undefined;
  if (isState(state) && !nestsDeeperThan(state, depth)) return state;
  throw invalidParams("The requestState was altered, or is not from this server. Send it back exactly as it came.");
}

function parse(payload: string): unknown {
  try {
    return JSON.parse(decode(payload));
  } catch {
    return undefined;
  }
}

function isState(value: unknown): value is RequestState {
  if (!isRecord(value)) return false;
  const { call, expires, asked, answered, tickets, renewed = {} } = value;
  const isRenewed =
    isRecord(renewed) && Object.values(renewed).every((reply) => typeof getOwn(reply, "ticket") === "string");
  const isAnswered = Array.isArray(answered) && answered.every(Array.isArray);
  const isTickets = isRecord(tickets) && Object.values(tickets).every((ticket) => typeof ticket === "string");
  return (
    typeof call === "string" && typeof expires === "number" && isRecord(asked) && isAnswered && isTickets && isRenewed
  );
}
