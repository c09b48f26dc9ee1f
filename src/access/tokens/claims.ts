// The rules for a token's claims, whether those come from a JWT or from introspection.
import { preview } from "../../core/json.ts";
import { AuthError } from "../authenticate.ts";
import type { TokenScopes } from "../principal.ts";

export type Claims = Readonly<Record<string, unknown>>;

export const CLOCK_TOLERANCE_SECONDS = 5;

/** The parameters that a client may add to this server's URL, and that leave it the same server. */
const OWN_PARAMS = ["target", "search"];

export function claimRefused(claim: string, expected: readonly string[], found: unknown): AuthError {
  const cause = `expected "${expected.join('" or "')}", and found ${found === undefined ? "none" : preview(found, 200)}`;
  return new AuthError(401, `The token's ${claim} claim is not accepted.`, { cause });
}

/** Throws unless the token is an access token for one of `audiences`. */
export function checkClaims(claims: Claims, audiences: readonly string[]): void {
  // Without resource binding, a token of Cognito's names only the client that it was given to.
  const audience = claims["aud"] ?? (claims["token_use"] === "access" ? claims["client_id"] : undefined);
  const accepted = audiences.map(canonicalAudience);
  const isForUs = [audience].flat().some((one) => typeof one === "string" && accepted.includes(canonicalAudience(one)));
  if (!isForUs) throw claimRefused("aud", audiences, claims["aud"]);
  if (isIdToken(claims)) throw new AuthError(401, "The token is an ID token. Send an access token.");
}

/**
 * A token's audience is the URL as its client spelt it. Clients differ in the final slash, the host's case and the
 * default port, and some keep the query that their user gave them. Another path may be another server, so that counts.
 */
function canonicalAudience(audience: string): string {
  if (!/^https?:\/\/[^#@\\]+$/i.test(audience) || !URL.canParse(audience)) return audience;
  const { origin, pathname, searchParams } = new URL(audience);
  for (const name of OWN_PARAMS) searchParams.delete(name);
  return `${origin}${pathname.replace(/\/$/, "")}?${searchParams.toString()}`;
}

/** An ID token says who signed in, and grants no access. Cognito and Keycloak mark theirs, and Entra's have no `scp`. */
function isIdToken(claims: Claims): boolean {
  if (claims["token_use"] === "id" || claims["typ"] === "ID") return true;
  return isEntraToken(claims) && claims["scp"] === undefined && !isAppToken(claims);
}

function isEntraToken({ tid, ver }: Claims): boolean {
  return typeof tid === "string" && (ver === "1.0" || ver === "2.0");
}

/** Whether Entra gave the token to a program that acts for no person. */
function isAppToken({ idtyp, sub, oid }: Claims): boolean {
  return idtyp === "app" || sub === oid;
}

/** Reads the scopes that a token grants. Entra gives a program roles in their place. */
export function scopesIn(claims: Claims): TokenScopes {
  const roles = isEntraToken(claims) && isAppToken(claims) ? claims["roles"] : undefined;
  const given = claims["scope"] ?? claims["scp"] ?? roles;
  const listed = (Array.isArray(given) ? given : [given]).filter((scope) => typeof scope === "string");
  const granted = listed.join(" ").split(" ").filter(Boolean);
  return { granted, isShort: isEntraToken(claims) || typeof claims["scp"] === "string" };
}
