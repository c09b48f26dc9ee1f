import { encode } from "js-base64";
import { isRecord } from "../../core/json.ts";
import { AuthError } from "../authenticate.ts";
import { claimRefused, CLOCK_TOLERANCE_SECONDS, type Claims } from "./claims.ts";
import { discoverEndpoint, FETCH_TIMEOUT_MS } from "./issuer.ts";

/** How `oauth()` asks the issuer about a token, by RFC 7662. */
export interface IntrospectionOptions {
  /** The id that this server has at the issuer. */
  clientId: string | undefined;
  /** The secret for that id. If either is not set, the app cannot serve HTTP, but it still works on stdio. */
  clientSecret: string | undefined;
  /** The introspection endpoint. By default it is read from the issuer's metadata. */
  url?: string;
}

/** Returns a function that resolves with the claims of a token which its issuer says is active. */
export function introspector(
  issuer: string,
  issuers: readonly string[],
  { clientId = "", clientSecret = "", url: given }: IntrospectionOptions,
): (token: string) => Promise<Claims> {
  const authorization = `Basic ${encode(`${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`)}`;
  let url = given;

  return async (token) => {
    url ??= await discoverEndpoint(issuer, "introspection_endpoint", "an introspection.url");
    const response = await fetch(url, {
      method: "POST",
      headers: { authorization, accept: "application/json" },
      body: new URLSearchParams({ token, token_type_hint: "access_token" }),
      // A redirect would take the token to an address that nobody has named.
      redirect: "manual",
      signal: AbortSignal.timeout(FETCH_TIMEOUT_MS),
    });
    const claims: unknown = await response.json().catch(() => undefined);
    // Some issuers answer so for a JWT that is not theirs.
    if (isRecord(claims) && claims["error"] === "unsupported_token_type") throw notActive();
    if (!response.ok || !isRecord(claims)) {
      const hint = response.status === 401 ? " Check its clientId and clientSecret." : "";
      throw new Error(`The introspection endpoint gave no verdict, with status ${response.status}.${hint}`);
    }
    checkVerdict(claims, issuers);
    return claims;
  };
}

function notActive(): AuthError {
  return new AuthError(401, undefined, { cause: "the issuer says that the token is not active" });
}

function checkVerdict(claims: Claims, issuers: readonly string[]): void {
  const { active, iss, exp, token_type: type, token_use: use, typ, cnf } = claims;
  if (active !== true) throw notActive();
  if (iss !== undefined && !issuers.includes(iss as string)) throw claimRefused("iss", issuers, iss);
  if (typeof exp === "number" && (exp + CLOCK_TOLERANCE_SECONDS) * 1000 <= Date.now())
    throw new AuthError(401, "The token has expired.");
  if ([type, use, typ].some((kind) => typeof kind === "string" && /refresh|offline/i.test(kind)))
    throw new AuthError(401, "The token is a refresh token. Send an access token.");
  if (cnf !== undefined) throw new AuthError(401, "The token is bound to a key, and so is not a bearer token.");
}
