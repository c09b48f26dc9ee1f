// Checks the access token of each MCP request. A busy client's token is read from the store a few times a second.
import { LRUCache } from "lru-cache";
import { AuthError } from "../../access/authenticate.ts";
import type { CheckedRequest } from "../../access/credentials.ts";
import type { User } from "../../core/access.ts";
import type { GrantProps, Library } from "./library.ts";
import type { SignedInUser, SignInContext } from "./options.ts";
import { isAllowed, toAppUser } from "./profile.ts";
import { recordsOf, TOKEN_LEASE_MS } from "./storage.ts";

/** A token that has been decrypted, and whose user `allow` has accepted. */
interface CheckedToken {
  readonly user: SignedInUser;
  /** The key of the token's record. */
  readonly key: string;
  /** When the token expires, or else when `allow` has to be asked again. */
  readonly until: number;
  /** When the latest read that found the record was begun. */
  seenAt: number;
}

export type TokenCache = LRUCache<string, CheckedToken>;

const ALLOW_INTERVAL_MS = 60_000;
const CACHED_TOKENS = 10_000;

export function createTokenCache(): TokenCache {
  return new LRUCache({ max: CACHED_TOKENS });
}

export class TokenCheck {
  readonly #context: SignInContext;
  readonly #library: () => Library;
  readonly #cache: TokenCache;
  /** The reads in progress. These are not in the cache, because a Worker's request must not wait for another's. */
  readonly #reads = new Map<string, Promise<CheckedToken>>();

  constructor(context: SignInContext, library: () => Library, cache: TokenCache) {
    this.#context = context;
    this.#library = library;
    this.#cache = cache;
  }

  /** Whether a token can be checked now without a read of the store. */
  isLeased(token: string): boolean {
    const checked = this.#cache.peek(token);
    return checked !== undefined && isLeased(checked, Date.now());
  }

  /** Returns a token's user, or throws an `AuthError`. */
  async check(token: string, services: unknown, request: CheckedRequest): Promise<User> {
    const now = Date.now();
    let checked = this.#cache.get(token);
    // A read that began before this request may have missed a revocation, so its result counts only within the lease.
    while (!checked || !isLeased(checked, now)) checked = await this.#read(token, checked);
    const { settings, usualScopes } = this.#context;
    request.token = { granted: checked.user.scopes, common: usualScopes };
    return settings.user ? toAppUser(settings, checked.user, services) : checked.user;
  }

  #read(token: string, known: CheckedToken | undefined): Promise<CheckedToken> {
    let read = this.#reads.get(token);
    if (read) return read;
    const isCurrent = known && Date.now() < known.until && Date.now() >= known.seenAt;
    read = (isCurrent ? this.#confirm(known) : this.#decrypt(token)).finally(() => this.#reads.delete(token));
    this.#reads.set(token, read);
    return read;
  }

  async #confirm(known: CheckedToken): Promise<CheckedToken> {
    const seenAt = Date.now();
    if (!(await recordsOf(this.#context.host.store, "token").get(known.key))) throw notValid();
    return Object.assign(known, { seenAt });
  }

  async #decrypt(token: string): Promise<CheckedToken> {
    const seenAt = Date.now();
    const found = await this.#library().api.unwrapToken<GrantProps>(token);
    if (!found || found.audience !== this.#context.url || found.expiresAt * 1000 <= seenAt) throw notValid();
    const { identity } = found.grant.props;
    if (!(await isAllowed(this.#context, identity)))
      throw new AuthError(401, "The user may no longer use this server.", { cause: "allow() refused the user" });
    const checked = {
      // All of the token's requests get this one object.
      user: Object.freeze({ ...identity.user, scopes: Object.freeze(found.scope) }),
      key: `token:${found.userId}:${found.grantId}:${found.id}`,
      until: Math.min(found.expiresAt * 1000, seenAt + ALLOW_INTERVAL_MS),
      seenAt,
    };
    this.#cache.set(token, checked);
    return checked;
  }
}

/** Whether a check holds for a request that came at `time`. One that seems far ahead was made before a clock was set back. */
function isLeased({ seenAt, until }: CheckedToken, time: number): boolean {
  return time < seenAt + TOKEN_LEASE_MS && time < until && seenAt <= Date.now();
}

function notValid(): AuthError {
  return new AuthError(401, "The token has expired, or has been revoked.");
}
