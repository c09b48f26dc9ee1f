import { LRUCache } from "lru-cache";
import { CLOCK_TOLERANCE_SECONDS, type Claims } from "./claims.ts";

/** The most characters of tokens and claims that are kept, which is room for about 5,000 usual tokens. */
const MAX_SIZE = 8 * 1024 * 1024;

/** The tokens that have lately been verified. A signature or an introspection costs more than the rest of a call. */
export class RememberedTokens {
  /** The claims are kept as JSON, so that no request can change those that the next one gets. */
  readonly #tokens = new LRUCache<string, { readonly json: string; readonly until: number }>({
    maxSize: MAX_SIZE,
    sizeCalculation: ({ json }, token) => json.length + token.length,
  });
  readonly #lifetime: number;

  /** `lifetime` is the most milliseconds for which a token is trusted without being verified again. */
  constructor(lifetime: number) {
    this.#lifetime = lifetime;
  }

  has(token: string): boolean {
    return (this.#tokens.peek(token)?.until ?? 0) > Date.now();
  }

  get(token: string): Claims | undefined {
    const known = this.#tokens.get(token);
    if (known && known.until > Date.now()) return JSON.parse(known.json) as Claims;
    if (known) this.#tokens.delete(token);
    return undefined;
  }

  /** `askedAt` is when the verification began, since a token may have been revoked while the answer was on its way. */
  add(token: string, claims: Claims, askedAt: number): void {
    const { exp } = claims;
    const expiry = typeof exp === "number" ? (exp + CLOCK_TOLERANCE_SECONDS) * 1000 : Infinity;
    const until = Math.min(askedAt + this.#lifetime, expiry);
    if (until > Date.now()) this.#tokens.set(token, { json: JSON.stringify(claims), until });
  }
}
