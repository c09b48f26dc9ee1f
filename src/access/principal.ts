import type { User } from "../core/access.ts";
import { ANONYMOUS_SHARE } from "../core/capacity.ts";
import { digest } from "../core/crypto.ts";
import type { Target } from "../core/target.ts";

/** What an access token allows. It is kept beside the user, since an app may replace that with one of its own. */
export interface TokenScopes {
  readonly granted: readonly string[];
  /** Whether the token names each scope without its API's URI in front, as Entra's tokens do. */
  readonly isShort?: boolean;
  /**
   * The scopes that every client is told to ask for at first. Were they to cover those below them, `mcp` would give
   * everyone `mcp:admin`.
   */
  readonly common?: readonly string[];
}

/** Who is calling. Everything that decides what a caller may see and do starts from this. */
export interface Principal {
  /** Whether the caller is not the operator of this machine, as over HTTP. It is then told no error's details. */
  readonly remote: boolean;
  /** Is set for a remote caller who comes through a toolset, and so not over HTTP. */
  readonly via?: "agent" | undefined;
  readonly user?: User | undefined;
  /** The scopes of the caller's access token, if it sent one. */
  readonly token?: TokenScopes | undefined;
  /** The secret id of the caller's session or stdio connection, if it has one. */
  readonly session?: string | undefined;
  readonly address?: string | undefined;
  /** The endpoint's URL, if the caller has reached it on a loopback address and through no proxy. */
  readonly loopbackUrl?: string | undefined;
  /** How the caller wants schemas listed, if not in the server's default way. */
  readonly target?: Target | undefined;
  /** The parameters of the URL that the client connects to, by which it can ask an extension for something. */
  readonly urlParams?: URLSearchParams | undefined;
  /** Replaces the profiles that the server and the app would choose. Only the console sets it, and never a client. */
  readonly profiles?: readonly string[] | undefined;
}

export const LOCAL = "local";
export const ANONYMOUS: string = ANONYMOUS_SHARE;

export function userKey(id: User["id"]): string {
  // The id is written as JSON, so that it cannot contain the newline which separates a person from a session.
  return `user ${JSON.stringify(String(id))}`;
}

export function isUserKey(key: string): boolean {
  return key.startsWith("user ");
}

/** Returns the id in a user's key, or undefined for the key of any other caller. */
export function userIdOf(key: string): string | undefined {
  return isUserKey(key) ? (JSON.parse(personOfKey(key).slice("user ".length)) as string) : undefined;
}

/** Returns the key of the person behind a call. All anonymous HTTP callers have the same key. */
export function personOf({ user, remote }: Principal): string {
  return user ? userKey(user.id) : remote ? ANONYMOUS : LOCAL;
}

/**
 * Returns the share of a limit that a call counts against: its user's, or that of all anonymous callers. Returns
 * undefined if limits are not shared out, because the caller is local or the server has no users.
 */
export function shareOf(principal: Principal, hasUsers: boolean): string | undefined {
  // A toolset is handed its user, so its app needs no `authenticate`.
  const isShared = hasUsers || (principal.via === "agent" && principal.user !== undefined);
  return principal.remote && isShared ? personOf(principal) : undefined;
}

/** Returns the key of a person within one session or connection. */
export function sessionOf(principal: Principal): string | undefined {
  return principal.session === undefined
    ? undefined
    : `${personOf(principal)}\nsession ${digest(principal.session).slice(0, 22)}`;
}

/** Returns the key that owns a call's approvals. Anonymous HTTP callers can be told apart only by their session. */
export function ownerOf(principal: Principal): string {
  return (principal.remote && !principal.user && sessionOf(principal)) || personOf(principal);
}

/** Returns the key that a remembered consent is stored under. An anonymous caller without a session has none. */
export function holderOf(principal: Principal): string | undefined {
  return sessionOf(principal) ?? (principal.user && personOf(principal));
}

/** Returns the keys whose grants count for a call. */
export function grantHolders(principal: Principal): string[] {
  const holders = [holderOf(principal), principal.user && personOf(principal), !principal.remote && LOCAL];
  return holders.filter((holder) => typeof holder === "string");
}

/** Returns a key that is the same for all calls of one caller, or undefined if there is none. It needs no hashing. */
export function callerKey(principal: Principal): string | undefined {
  const { session, user } = principal;
  return session === undefined ? user && userKey(user.id) : `${personOf(principal)}\n${session}`;
}

/** Returns the key of the person that a `callerKey` belongs to. */
export function personOfKey(key: string | undefined): string {
  return key?.split("\n", 1)[0] ?? ANONYMOUS;
}

/** Formats the key of an owner or a holder for people to read. */
export function inWords(key: string): string {
  return key.replace("\n", ", ");
}
