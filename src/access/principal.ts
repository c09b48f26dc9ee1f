import type { User } from "../core/access.ts";
import { ANONYMOUS_SHARE } from "../core/capacity.ts";
import { digest } from "../store/digest.ts";

/** What is known of a caller that bears on access. */
export interface Identity {
  /** It came over HTTP. */
  readonly remote: boolean;
  readonly user?: User | undefined;
  /** The secret id of its session or stdio connection, if it has one. */
  readonly session?: string | undefined;
  /** Its network address. */
  readonly address?: string | undefined;
}

export const LOCAL = "local";
export const ANONYMOUS: string = ANONYMOUS_SHARE;

export function userKey(id: User["id"]): string {
  // As JSON, an id cannot hold the newline that sets a session apart.
  return `user ${JSON.stringify(String(id))}`;
}

export function isUserKey(key: string): boolean {
  return key.startsWith("user ");
}

/** The person behind a call, as far as that can be told. All anonymous HTTP callers are one. */
export function personOf({ user, remote }: Identity): string {
  return user ? userKey(user.id) : remote ? ANONYMOUS : LOCAL;
}

/**
 * The caller whose share of a limit a call counts against: its user, or all anonymous callers together. Undefined if
 * limits are not shared out, because the caller is local or the server has no users.
 */
export function shareOf(identity: Identity, hasUsers: boolean): string | undefined {
  return identity.remote && hasUsers ? personOf(identity) : undefined;
}

/** That person within one session or connection. */
export function sessionOf(identity: Identity): string | undefined {
  return identity.session === undefined
    ? undefined
    : `${personOf(identity)}\nsession ${digest(identity.session).slice(0, 22)}`;
}

/** Whose an approval is. Only a session tells one anonymous HTTP caller from another. */
export function ownerOf(identity: Identity): string {
  return (identity.remote && !identity.user && sessionOf(identity)) || personOf(identity);
}

/** Who a remembered yes is kept for. Nobody, for an anonymous caller without a session. */
export function holderOf(identity: Identity): string | undefined {
  return sessionOf(identity) ?? (identity.user && personOf(identity));
}

/** Whose grants count for a call. */
export function grantHolders(identity: Identity): string[] {
  const holders = [holderOf(identity), identity.user && personOf(identity), !identity.remote && LOCAL];
  return holders.filter((holder) => typeof holder === "string");
}

/** The same for all calls of one caller, and cheap. Undefined if that cannot be told. */
export function callerKey(identity: Identity): string | undefined {
  const { session, user } = identity;
  return session === undefined ? user && userKey(user.id) : `${personOf(identity)}\n${session}`;
}

/** The person that a `callerKey` belongs to. */
export function personOfKey(key: string | undefined): string {
  return key?.split("\n", 1)[0] ?? ANONYMOUS;
}

/** An owner or a holder, for people to read. */
export function inWords(key: string): string {
  return key.replace("\n", ", ");
}
