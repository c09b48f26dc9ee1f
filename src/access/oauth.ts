import type { JWTVerifyGetKey } from "jose";
import type { Authenticator, User } from "../core/access.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import { checkFields, is } from "../core/fields.ts";
import type { MaybePromise } from "../core/infer.ts";
import { getOwn, preview } from "../core/json.ts";
import { AuthError, MissingScope } from "./authenticate.ts";
import { bearerToken, toAuthenticator, type ReadHeader } from "./credentials.ts";

/** The user of a valid access token. */
export interface TokenUser extends User {
  /** The token's subject. */
  readonly id: string;
  /** The scopes that the token grants. */
  readonly scopes: readonly string[];
  /** All of the token's claims. */
  readonly claims: Readonly<Record<string, unknown>>;
}

/** The options that `oauth()` takes. */
export interface OAuthOptions<Services = unknown, AppUser = TokenUser> {
  /** The authorization server's URL, exactly as it appears in the `iss` claim of its tokens. */
  issuer: string;
  /** This server's public URL, such as `https://mcp.example.com/mcp`. */
  resource: string;
  /** The audience that tokens must have. The default is `resource`. */
  audience?: string;
  /** The scopes that every token must have. */
  scopes?: readonly string[];
  /** The URL of the issuer's keys. By default it is read from the issuer's metadata. */
  jwksUri?: string;
  /** Turns the token's user into your own. Returning nothing refuses the token, as does throwing an `AuthError`. */
  user?: (token: TokenUser, services: Services) => MaybePromise<AppUser | undefined>;
}

const CLOCK_TOLERANCE_SECONDS = 5;
const FETCH_TIMEOUT_MS = 5000;

const isSecureUrl = (value: unknown): boolean =>
  typeof value === "string" &&
  URL.canParse(value) &&
  /^(https:|http:\/\/(localhost|127\.0\.0\.1|\[::1\])([:/]|$))/.test(value);
const secureUrl = ["an https URL, or an http one on localhost", isSecureUrl] as const;
const rules = {
  issuer: secureUrl,
  resource: secureUrl,
  audience: is.name,
  scopes: is.strings,
  jwksUri: secureUrl,
  user: is.function,
};

/**
 * Authenticates users by JWT access tokens, which makes the server an OAuth 2.1 resource server.
 *
 * @example
 * ```ts
 * export default defineApp({
 *   authenticate: oauth({ issuer: "https://login.example.com", resource: "https://mcp.example.com/mcp" }),
 * });
 * ```
 */
export function oauth<Services = unknown, AppUser extends User = TokenUser>(
  options: OAuthOptions<Services, AppUser>,
): Authenticator<Services, AppUser> {
  checkFields("oauth()", options, rules, ["issuer", "resource"]);
  const { issuer, resource, audience = resource, scopes = [] } = options;
  if (scopes.some((scope) => !/^[!#-[\]-~]+$/.test(scope)))
    throw new SetupError("oauth(): give each scope as a string of its own.");

  let keys: Promise<JWTVerifyGetKey> | undefined;
  /** The keys are fetched only once a token has turned out to be well formed. */
  const getKey: JWTVerifyGetKey = async (header, token) => {
    keys ??= findKeys(options).catch((error: unknown) => {
      keys = undefined;
      throw error;
    });
    return (await keys)(header, token);
  };

  const identify = async (header: ReadHeader, services: Services): Promise<AppUser | undefined> => {
    const token = bearerToken(header);
    if (token === undefined) return undefined;
    const { jwtVerify } = await import("jose");
    const expected = { issuer, audience, requiredClaims: ["exp", "sub"], clockTolerance: CLOCK_TOLERANCE_SECONDS };
    const { payload: claims } = await jwtVerify(token, getKey, expected).catch((error: unknown) => {
      throw toAuthError(error, { iss: issuer, aud: audience });
    });
    // Cognito and Keycloak mark their ID tokens in these ways. Such a token says who signed in, and grants no access.
    if (claims["token_use"] === "id" || claims["typ"] === "ID")
      throw new AuthError(401, "The token is an ID token. Send an access token.");

    const granted = [claims["scope"] ?? claims["scp"] ?? []]
      .flat()
      .filter((scope) => typeof scope === "string")
      .flatMap((scope) => scope.split(" "));
    const missing = scopes.filter((scope) => !granted.includes(scope));
    if (missing.length > 0) throw new MissingScope(missing);

    const tokenUser: TokenUser = { id: String(claims.sub), scopes: granted, claims };
    const user = options.user ? await options.user(tokenUser, services) : (tokenUser as User as AppUser);
    if (!user) throw new AuthError(401, undefined, { cause: "oauth()'s user() gave no user for the token" });
    return user;
  };

  const metadata = {
    resource,
    authorization_servers: [issuer],
    bearer_methods_supported: ["header"],
    ...(scopes.length > 0 && { scopes_supported: scopes }),
  };
  return Object.assign(toAuthenticator<Services, AppUser>({ identify }), {
    resource: { metadataUrl: wellKnown(resource, "oauth-protected-resource"), metadata, scopes },
  });
}

/** Turns what jose throws into an `AuthError` if the token is at fault. `expected` has the values of claims, for the log. */
function toAuthError(error: unknown, expected: Readonly<Record<string, string>>): Error {
  const code = String(getOwn(error, "code"));
  if (!/^ERR_(JW[TS]_|JOSE_(NOT_SUPPORTED|ALG)|JWKS_(NO|MULTIPLE)_MATCHING)/.test(code))
    return new Error("The authorization server's keys cannot be fetched.", { cause: error });
  if (code === "ERR_JWT_EXPIRED") return new AuthError(401, "The token has expired.");
  const claim = getOwn(error, "claim");
  if (typeof claim !== "string") return new AuthError(401, undefined, { cause: error });
  const found = getOwn(getOwn(error, "payload"), claim);
  const cause = expected[claim]
    ? `expected "${expected[claim]}", and found ${found === undefined ? "none" : preview(found, 200)}`
    : messageOf(error);
  return new AuthError(401, `The token's ${claim} claim is not accepted.`, { cause });
}

async function findKeys({ issuer, jwksUri }: Pick<OAuthOptions, "issuer" | "jwksUri">): Promise<JWTVerifyGetKey> {
  const { createRemoteJWKSet } = await import("jose");
  return createRemoteJWKSet(new URL(jwksUri ?? (await discoverJwksUri(issuer))), { timeoutDuration: FETCH_TIMEOUT_MS });
}

/** Finds the issuer's `jwks_uri`. It tries the URLs of RFC 8414 and OpenID Connect, in the order that MCP's clients do. */
async function discoverJwksUri(issuer: string): Promise<string> {
  const appended = `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
  for (const url of new Set([
    wellKnown(issuer, "oauth-authorization-server"),
    wellKnown(issuer, "openid-configuration"),
    appended,
  ])) {
    const response = await fetch(url, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
    const metadata: unknown = await response.json().catch(() => undefined);
    const uri = getOwn(metadata, "jwks_uri");
    if (response.ok && getOwn(metadata, "issuer") === issuer && isSecureUrl(uri)) return uri as string;
  }
  throw new Error(
    `${issuer} publishes no metadata with that exact issuer and a jwks_uri. Check its final slash, or give oauth() a jwksUri.`,
  );
}

function wellKnown(base: string, name: string): string {
  const { origin, pathname } = new URL(base);
  return `${origin}/.well-known/${name}${pathname.replace(/\/$/, "")}`;
}
