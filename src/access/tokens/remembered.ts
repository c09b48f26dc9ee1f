import { LRUCache } from "lru-cache";
import { bearerToken, type ReadHeader } from "../credentials.ts";
import type { TokenScopes } from "../principal.ts";
import { CLOCK_TOLERANCE_SECONDS, type Claims } from "./claims.ts";

/** The most characters of tokens and claims that are kept, which is room for about 5,000 usual tokens. */
const MAX_SIZE = 8 * 1024 * 1024;

/** What a token says. All of the token's requests share it, so an app is only ever given a copy. */
export interface VerifiedToken {
  readonly claims: Claims;
  readonly scopes: TokenScopes;
}

/** The tokens that have lately been verified. A signature or an introspection costs more than the rest of a call. */
export class RememberedTokens {
  readonly #tokens = new LRUCache<string, { readonly token: VerifiedToken; readonly until: number }>({
    maxSize: MAX_SIZE,
    sizeCalculation: ({ token }, key) => JSON.stringify(token).length + key.length,
  });
  readonly #lifetime: number;

  /** `lifetime` is the most milliseconds for which a token is trusted without being verified again. */
  constructor(lifetime: number) {
    this.#lifetime = lifetime;
  }

  /** Returns the request's token, if it is remembered and still trusted. */
  get(header: ReadHeader): VerifiedToken | undefined {
    const key = keyOf(header);
    const known = this.#tokens.get(key);
    if (known && known.until > Date.now()) return known.token;
    if (known) this.#tokens.delete(key);
    return undefined;
  }

  /** `askedAt` is when the verification began, since a token may have been revoked while the answer was on its way. */
  add(header: ReadHeader, token: VerifiedToken, askedAt: number): void {
    const { exp } = token.claims;
    const expiry = typeof exp === "number" ? (exp + CLOCK_TOLERANCE_SECONDS) * 1000 : Infinity;
    const until = Math.min(askedAt + this.#lifetime, expiry);
    if (until > Date.now()) this.#tokens.set(keyOf(header), { token, until });
  }
}

/** Returns the `Authorization` header in its usual spelling. Most have that already, and their long token is not scanned. */
function keyOf(header: ReadHeader): string {
  const value = header("authorization") ?? "";
  return /^Bearer \S/.test(value) ? value : `Bearer ${bearerToken(header) ?? ""}`;
}
