import type { JWTVerifyGetKey } from "jose";
import { messageOf } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { AuthError } from "../authenticate.ts";
import { claimRefused, CLOCK_TOLERANCE_SECONDS, type Claims } from "./claims.ts";
import { discoverEndpoint, FETCH_TIMEOUT_MS } from "./issuer.ts";

/** Returns a function that checks a JWT's signature, issuer and times, and resolves with its claims. */
export function jwtVerifier(
  issuer: string,
  issuers: string[],
  jwksUri: string | undefined,
): (token: string) => Promise<Claims> {
  let keys: Promise<JWTVerifyGetKey> | undefined;
  /** The keys are fetched only once a token has turned out to be well formed. */
  const getKey: JWTVerifyGetKey = async (header, token) => {
    keys ??= findKeys(issuer, jwksUri).catch((error: unknown) => {
      keys = undefined;
      throw error;
    });
    return (await keys)(header, token);
  };

  return async (token) => {
    const { jwtVerify } = await import("jose");
    const expected = { issuer: issuers, requiredClaims: ["exp", "sub"], clockTolerance: CLOCK_TOLERANCE_SECONDS };
    const { payload } = await jwtVerify(token, getKey, expected).catch((error: unknown) => {
      throw toAuthError(error, issuers);
    });
    return payload;
  };
}

/** Turns what jose throws into an `AuthError` if the token is at fault. */
function toAuthError(error: unknown, issuers: readonly string[]): Error {
  const code = String(getOwn(error, "code"));
  if (!/^ERR_(JW[TS]_|JOSE_(NOT_SUPPORTED|ALG)|JWKS_(NO|MULTIPLE)_MATCHING)/.test(code))
    return new Error("The authorization server's keys cannot be fetched.", { cause: error });
  if (code === "ERR_JWT_EXPIRED") return new AuthError(401, "The token has expired.");
  const claim = getOwn(error, "claim");
  if (typeof claim !== "string") return new AuthError(401, undefined, { cause: error });
  if (claim === "iss") return claimRefused(claim, issuers, getOwn(getOwn(error, "payload"), claim));
  return new AuthError(401, `The token's ${claim} claim is not accepted.`, { cause: messageOf(error) });
}

async function findKeys(issuer: string, jwksUri: string | undefined): Promise<JWTVerifyGetKey> {
  const { createRemoteJWKSet } = await import("jose");
  const url = jwksUri ?? (await discoverEndpoint(issuer, "jwks_uri", "a jwksUri"));
  return createRemoteJWKSet(new URL(url), { timeoutDuration: FETCH_TIMEOUT_MS });
}
